//! Explicit methods with four stages and order 4.

use crate::tableau;

tableau! {
    /// The classical Runge-Kutta method. Kutta, Z. Math. Phys. 46 (1901) 435-453.
    ///
    /// The usual choice on a fixed grid. With adaptive steps prefer [`Tsit5`](super::Tsit5).
    ///
    /// Dense output: Hairer, Norsett, Wanner, Solving ODEs I (1993), II.6.
    #[order(4, dense = 3)]
    pub struct Rk4 {
        0   | ;
        1/2 | 1/2;
        1/2 | 0,   1/2;
        1   | 0,   0,   1;
        -------------------------
            | 1/6, 1/3, 1/3, 1/6;
        dense {
            1, -3/2, 2/3;
            0, 1,    -2/3;
            0, 1,    -2/3;
            0, -1/2, 2/3;
        }
    }
}

tableau! {
    /// Kutta's 3/8 rule. Kutta, Z. Math. Phys. 46 (1901) 435-453.
    ///
    /// A slightly smaller error than [`Rk4`] for a few more additions. It is what torchdiffeq calls `rk4`.
    #[order(4)]
    pub struct ThreeEighths {
        0   | ;
        1/3 | 1/3;
        2/3 | -1/3, 1;
        1   | 1,    -1,  1;
        --------------------------
            | 1/8,  3/8, 3/8, 1/8;
    }
}

tableau! {
    /// Gill's method. Gill, Proc. Cambridge Philos. Soc. 47 (1951) 96-108.
    ///
    /// Designed to save storage. Choose it to reproduce programs that use it.
    #[order(4)]
    pub struct Gill {
        0   | ;
        1/2 | 1/2;
        1/2 | (sqrt(2) - 1)/2, (2 - sqrt(2))/2;
        1   | 0,               -sqrt(2)/2,      1 + sqrt(2)/2;
        -------------------------------------------------------------
            | 1/6,             (2 - sqrt(2))/6, (2 + sqrt(2))/6, 1/6;
    }
}
