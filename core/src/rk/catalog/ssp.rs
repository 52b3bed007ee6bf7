//! Explicit methods that preserve strong stability.

use crate::tableau;

tableau! {
    /// Shu and Osher's three-stage SSP method. Shu, Osher, J. Comput. Phys. 77 (1988) 439-471.
    ///
    /// For discretised conservation laws: it keeps any convex bound that Euler steps of the same size keep.
    #[order(3)]
    #[require(ssp)]
    pub struct Ssprk33 {
        0   | ;
        1   | 1;
        1/2 | 1/4, 1/4;
        --------------------
            | 1/6, 1/6, 2/3;
    }
}

tableau! {
    /// Ketcheson's ten-stage SSP method of order 4. Ketcheson, SIAM J. Sci. Comput. 30 (2008) 2113-2136.
    ///
    /// Keeps such bounds at six times Euler's step, so it is cheaper than [`Ssprk33`] where they limit the
    /// step.
    #[order(4)]
    #[require(ssp)]
    pub struct Ssprk104 {
        0   | ;
        1/6 | 1/6;
        1/3 | 1/6,  1/6;
        1/2 | 1/6,  1/6,  1/6;
        2/3 | 1/6,  1/6,  1/6,  1/6;
        1/3 | 1/15, 1/15, 1/15, 1/15, 1/15;
        1/2 | 1/15, 1/15, 1/15, 1/15, 1/15, 1/6;
        2/3 | 1/15, 1/15, 1/15, 1/15, 1/15, 1/6,  1/6;
        5/6 | 1/15, 1/15, 1/15, 1/15, 1/15, 1/6,  1/6,  1/6;
        1   | 1/15, 1/15, 1/15, 1/15, 1/15, 1/6,  1/6,  1/6,  1/6;
        -----------------------------------------------------------------
            | 1/10, 1/10, 1/10, 1/10, 1/10, 1/10, 1/10, 1/10, 1/10, 1/10;
    }
}
