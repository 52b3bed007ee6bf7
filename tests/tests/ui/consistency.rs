use kutta::tableau;

tableau! {
    struct WrongNode {
        0   | ;
        1/2 | 1/2;
        1/2 | 0,   1/2;
        0   | 0,   0,   1;
        -------------------------
            | 1/6, 1/3, 1/3, 1/6;
    }
}

tableau! {
    struct WrongEntry {
        0   | ;
        1/2 | 1/2;
        1   | -1,  3;
        --------------------
            | 1/6, 2/3, 1/6;
    }
}

tableau! {
    struct WrongSign {
        0   | ;
        1/2 | 1/2;
        1   | 1,   2;
        --------------------
            | 1/6, 2/3, 1/6;
    }
}

tableau! {
    struct WrongWeight {
        0   | ;
        1/2 | 1/2;
        1/2 | 0,   1/2;
        1   | 0,   0,   1;
        -------------------------
            | 1/6, 1/3, 1/4, 1/6;
    }
}

tableau! {
    struct EmbeddedSum {
        0 | ;
        1 | 1;
        -------------
          | 1/2, 1/2;
          | 1,   1/2;
    }
}

tableau! {
    struct EmbeddedEqualsB {
        0 | ;
        1 | 1;
        -------------
          | 1/2, 1/2;
          | 0.5, 0.5;
    }
}

tableau! {
    struct EmbeddedDifferences {
        0 | ;
        1 | 1;
        -------------
          | 1/2, 1/2;
          | 1/2, -1/2;
    }
}

tableau! {
    struct DenseMissesTheEnd {
        0 | ;
        1 | 1;
        -------------
          | 1/2, 1/2;
        dense {
            1, -1/2;
            0, 1/3;
        }
    }
}

tableau! {
    #[nodes(as_given)]
    struct FirstNodeNotZero {
        1 | ;
        1 | 1;
        -------------
          | 1/2, 1/2;
    }
}

fn main() {}
