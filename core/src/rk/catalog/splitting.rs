//! Splitting methods, which are symplectic, for `q'' = f(t, q)` on a fixed grid.

use crate::tableau;

tableau! {
    /// The velocity form of the Stormer-Verlet method. Verlet, Phys. Rev. 159 (1967) 98-103.
    ///
    /// One evaluation a step: for long runs at modest accuracy, as in molecular dynamics.
    #[order(2, any_kinetic_energy = 2)]
    #[require(fsal)]
    pub struct Verlet {
        kick  { 1/2, 1/2; }
        drift { 1,   0; }
    }
}

tableau! {
    /// The six-stage fourth-order splitting S6. Blanes and Moan, J. Comput. Appl. Math. 142 (2002) 313-330.
    ///
    /// Its error is so small that it is the first choice beyond a few digits.
    #[order(4, any_kinetic_energy = 4)]
    #[require(fsal)]
    pub struct BlanesMoan4 {
        let a1 = 0.0792036964311957;
        let a2 = 0.353172906049774;
        let a3 = -0.0420650803577195;
        let b1 = 0.209515106613362;
        let b2 = -0.143851773179818;
        let b3 = 1/2 - b1 - b2;
        kick  { a1, a2, a3, 1 - 2*(a1 + a2 + a3), a3, a2, a1; }
        drift { b1, b2, b3, b3,                   b2, b1, 0; }
    }
}

tableau! {
    /// Yoshida's sixth-order composition of seven Verlet steps, solution A. Yoshida, Phys. Lett. A 150 (1990) 262-268.
    ///
    /// For long runs at high accuracy.
    #[order(6, any_kinetic_energy = 6)]
    #[require(fsal)]
    pub struct Yoshida6 {
        let w3 = 0.7845136104775572638194976338663498757768;
        let w2 = 0.2355732133593581336847931829785346016865;
        let w1 = -1.177679984178871006946415680964315734639;
        let w0 = 1.315186320683911218884249728238862514352;
        kick  { w3/2, (w3 + w2)/2, (w2 + w1)/2, (w1 + w0)/2, (w0 + w1)/2, (w1 + w2)/2, (w2 + w3)/2, w3/2; }
        drift { w3,   w2,          w1,          w0,          w1,          w2,          w3,          0; }
    }
}
