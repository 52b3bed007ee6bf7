//! Lobatto methods, which have a node at each end of the step.

use crate::tableau;

tableau! {
    /// The trapezoidal rule, or Crank-Nicolson method. Hairer, Wanner, Solving ODEs II (1996), IV.5.
    ///
    /// For oscillations that must not be damped. On very stiff problems it rings: prefer
    /// [`TrBdf2`](super::TrBdf2).
    #[order(2)]
    #[require(a_stable, stiffly_accurate, fsal)]
    pub struct Trapezoidal {
        0 | ;
        1 | 1/2, 1/2;
        -------------
          | 1/2, 1/2;
    }
}

tableau! {
    /// Lobatto IIIC with three stages. Chipman, BIT 11 (1971) 384-388.
    ///
    /// Damps stiff components like 1 / z^2, faster than Radau methods do.
    #[order(4)]
    #[require(l_stable, algebraically_stable, stiffly_accurate)]
    pub struct LobattoIIIC4 {
        0   | 1/6, -1/3, 1/6;
        1/2 | 1/6, 5/12, -1/12;
        1   | 1/6, 2/3,  1/6;
        -----------------------
            | 1/6, 2/3,  1/6;
    }
}
