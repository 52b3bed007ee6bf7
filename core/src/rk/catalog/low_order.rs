//! Explicit methods of orders 1 to 3.

use crate::tableau;

tableau! {
    /// Euler's method. Euler, Institutiones calculi integralis I (1768).
    ///
    /// One evaluation a step. For teaching, and as the baseline of neural ODEs.
    #[order(1)]
    pub struct Euler {
        0 | ;
        ------
          | 1;
    }
}

tableau! {
    /// The explicit midpoint rule. Runge, Math. Ann. 46 (1895) 167-178.
    ///
    /// Two evaluations a step, for rough answers on a fixed grid.
    #[order(2)]
    pub struct Midpoint {
        0   | ;
        1/2 | 1/2;
        -------------
            | 0,   1;
    }
}

tableau! {
    /// Heun's method, the explicit trapezoidal rule. Heun, Z. Math. Phys. 45 (1900) 23-38.
    ///
    /// Choose it over [`Midpoint`] to keep the bounds that Euler steps keep, or when the field is known only
    /// at grid points.
    #[order(2)]
    #[require(ssp)]
    pub struct Heun {
        0 | ;
        1 | 1;
        -------------
          | 1/2, 1/2;
    }
}

tableau! {
    /// Ralston's second-order method. Ralston, Math. Comp. 16 (1962) 431-437.
    ///
    /// The two-stage method with the smallest error norm.
    #[order(2)]
    pub struct Ralston2 {
        0   | ;
        2/3 | 2/3;
        ---------------
            | 1/4, 3/4;
    }
}

tableau! {
    /// Heun's third-order method. Heun, Z. Math. Phys. 45 (1900) 23-38.
    ///
    /// For a fixed grid. It is torchdiffeq's `heun3`.
    #[order(3)]
    pub struct Heun3 {
        0   | ;
        1/3 | 1/3;
        2/3 | 0,   2/3;
        --------------------
            | 1/4, 0,   3/4;
    }
}

tableau! {
    /// Kutta's third-order method. Kutta, Z. Math. Phys. 46 (1901) 435-453.
    ///
    /// For a fixed grid. With adaptive steps prefer [`Bs3`], which costs the same.
    #[order(3)]
    pub struct Kutta3 {
        0   | ;
        1/2 | 1/2;
        1   | -1,  2;
        --------------------
            | 1/6, 2/3, 1/6;
    }
}

tableau! {
    /// Bogacki and Shampine's 3(2) pair. Bogacki, Shampine, Appl. Math. Lett. 2 (1989) 321-325.
    ///
    /// The choice for loose tolerances, about 1e-3, and for fields that are not very smooth.
    #[order(3, embedded = 2, dense = 3)]
    #[require(fsal)]
    pub struct Bs3 {
        0   | ;
        1/2 | 1/2;
        3/4 | 0,    3/4;
        1   | 2/9,  1/3, 4/9;
        --------------------------
            | 2/9,  1/3, 4/9, 0;
            | 7/24, 1/4, 1/3, 1/8;
        dense {
            1, -4/3, 5/9;
            0, 1,    -2/3;
            0, 4/3,  -8/9;
            0, -1,   1;
        }
    }
}
