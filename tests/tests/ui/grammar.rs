use kutta::tableau;

tableau! {
    struct RowTooLong {
        0 | ;
        1 | 1, 0, 0;
        -------------
          | 1/2, 1/2;
    }
}

tableau! {
    struct WeightsTooShort {
        0   | ;
        1/2 | 1/2;
        1/2 | 0,   1/2;
        1   | 0,   0,   1;
        -------------------------
            | 1/6, 2/3, 1/6;
    }
}

tableau! {
    struct FirstStageLeftOut {
        1 | 1;
        -------------
          | 1/2, 1/2;
    }
}

tableau! {
    struct MissingComma {
        0   | ;
        1/2 | 1/2;
        1   | -1   2;
        --------------------
            | 1/6, 2/3, 1/6;
    }
}

tableau! {
    struct MissingCommaBeforeMinus {
        0   | ;
        1/2 | 1/2;
        1/4 | 1/2 -1/4;
        --------------
            | 0, 1, 0;
    }
}

tableau! {
    struct MissingSemicolon {
        0   | ;
        1/2 | 1/2
        1   | -1,  2;
        --------------------
            | 1/6, 2/3, 1/6;
    }
}

tableau! {
    struct MissingBar {
        0 | ;
        1, 1;
        -------------
          | 1/2, 1/2;
    }
}

tableau! {
    struct MissingRule {
        0 | ;
        1 | 1;
          | 1/2, 1/2;
    }
}

tableau! {
    struct FortranExponent {
        | 1.5d-3;
        ---
        | 1;
    }
}

tableau! {
    struct Suffix {
        | 0.5f64;
        ---
        | 1;
    }
}

tableau! {
    struct Power {
        | 2^0.5;
        ---
        | 1;
    }
}

tableau! {
    struct UnknownName {
        | 1 - gamma;
        ---
        | 1;
    }
}

tableau! {
    #[require(astable)]
    struct UnknownProperty {
        | 1;
        ---
        | 1;
    }
}

tableau! {
    #[order(1, embeded = 2)]
    struct UnknownArgument {
        | 1;
        ---
        | 1;
    }
}

tableau! {
    struct DenseRowMissing {
        0 | ;
        1 | 1;
        -------------
          | 1/2, 1/2;
        dense { 1, -1/2; }
    }
}

fn main() {}
