use kutta::tableau;

tableau! {
    #[order(5)]
    struct OrderTooHigh {
        0   | ;
        1/2 | 1/2;
        1/2 | 0,   1/2;
        1   | 0,   0,   1;
        -------------------------
            | 1/6, 1/3, 1/3, 1/6;
    }
}

tableau! {
    #[order(3)]
    struct OrderTooLow {
        0   | ;
        1/2 | 1/2;
        1/2 | 0,   1/2;
        1   | 0,   0,   1;
        -------------------------
            | 1/6, 1/3, 1/3, 1/6;
    }
}

tableau! {
    #[order(3)]
    struct TypoWithoutNodes {
        | ;
        | 1/2;
        | -1,  3;
        ----------------
        | 1/6, 2/3, 1/6;
    }
}

tableau! {
    #[order(4)]
    struct ZeroLeftOut {
        0   | ;
        1/2 | 1/2;
        1/2 | 0,   1/2;
        1   | 0,   1;
        -------------------------
            | 1/6, 1/3, 1/3, 1/6;
    }
}

tableau! {
    #[order(1, embedded = 2)]
    struct RowsExchanged {
        0 | ;
        1 | 1;
        -------------
          | 1/2, 1/2;
          | 1,   0;
    }
}

tableau! {
    #[order(2, embedded = 2)]
    struct EmbeddedOrder {
        0 | ;
        1 | 1;
        -------------
          | 1/2, 1/2;
          | 1,   0;
    }
}

tableau! {
    #[order(2, embedded = 1)]
    struct NoEmbeddedRow {
        0 | ;
        1 | 1;
        -------------
          | 1/2, 1/2;
    }
}

tableau! {
    #[order(2, dense = 2)]
    struct DenseOrder {
        0 | ;
        1 | 1;
        -------------
          | 1/2, 1/2;
        dense { 1/2; 1/2; }
    }
}

tableau! {
    #[order(2)]
    struct TooFewDigits {
        | ;
        | 0.6667;
        -------------
        | 0.25, 0.75;
    }
}

tableau! {
    #[order(2, tolerance = 1e-14)]
    struct TightTolerance {
        | ;
        | 0.6666666667;
        -------------
        | 0.25, 0.75;
    }
}

tableau! {
    #[order(2, tolerance = 1e-3)]
    struct LooseTolerance {
        0 | ;
        1 | 1;
        -------------
          | 1/2, 1/2;
    }
}

tableau! {
    #[require(explicit, a_stable)]
    struct NotAStable {
        0   | ;
        1/2 | 1/2;
        1/2 | 0,   1/2;
        1   | 0,   0,   1;
        -------------------------
            | 1/6, 1/3, 1/3, 1/6;
    }
}

tableau! {
    #[require(l_stable)]
    struct NotLStable {
        | 1/2;
        ---
        | 1;
    }
}

tableau! {
    #[require(symplectic)]
    struct NotSymplectic {
        | 1;
        ---
        | 1;
    }
}

tableau! {
    #[require(fsal)]
    struct NotFsal {
        0 | ;
        1 | 1;
        -------------
          | 1/2, 1/2;
    }
}

tableau! {
    #[estimate(hairer_wanner)]
    struct NotRadau {
        0 | ;
        1 | 1;
        -------------
          | 1/2, 1/2;
    }
}

fn main() {}
