//! The Gauss methods, which are symplectic and have the highest order for their stages.

use crate::tableau;

tableau! {
    /// The implicit midpoint rule. Butcher, Math. Comp. 18 (1964) 50-64.
    ///
    /// The cheapest symplectic method, for long runs of Hamiltonian problems on a fixed grid.
    #[order(2)]
    #[require(a_stable, symplectic)]
    pub struct ImplicitMidpoint {
        1/2 | 1/2;
        ----------
            | 1;
    }
}

tableau! {
    /// The two-stage Gauss method. Hammer, Hollingsworth, Math. Tables Aids Comput. 9 (1955) 92-96.
    ///
    /// For long runs on a fixed grid that must keep quadratic invariants. It does not damp stiff components.
    #[order(4)]
    #[require(a_stable, symplectic)]
    pub struct Gauss4 {
        1/2 - sqrt(3)/6 | 1/4,             1/4 - sqrt(3)/6;
        1/2 + sqrt(3)/6 | 1/4 + sqrt(3)/6, 1/4;
        ---------------------------------------------------
                        | 1/2,             1/2;
    }
}

tableau! {
    /// The three-stage Gauss method. Butcher, Math. Comp. 18 (1964) 50-64.
    ///
    /// Like [`Gauss4`], for higher accuracy.
    #[order(6)]
    #[require(a_stable, symplectic)]
    pub struct Gauss6 {
        1/2 - sqrt(15)/10 | 5/36,               2/9 - sqrt(15)/15, 5/36 - sqrt(15)/30;
        1/2               | 5/36 + sqrt(15)/24, 2/9,               5/36 - sqrt(15)/24;
        1/2 + sqrt(15)/10 | 5/36 + sqrt(15)/30, 2/9 + sqrt(15)/15, 5/36;
        ------------------------------------------------------------------------------
                          | 5/18,               4/9,               5/18;
    }
}
