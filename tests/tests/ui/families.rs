use kutta::tableau;

tableau! {
    #[order(2)]
    struct CouplingFails {
        explicit { 0 | ; 1 | 1; --- | 1/2, 1/2; }
        implicit { 1/2 | 1/2; 1/2 | 0, 1/2; --- | 1, 0; }
    }
}

tableau! {
    struct ExplicitPartIsImplicit {
        explicit { | 1; --- | 1; }
        implicit { | 1; --- | 1; }
    }
}

tableau! {
    struct ImplicitPartMissing {
        explicit { 0 | ; --- | 1; }
    }
}

tableau! {
    #[order(3, embedded = 2)]
    struct SlipInGamma {
        0 | ;
        0 | 0;
        1 | 1;
        1 | 3/4, -1/4, 1/2;
        -------------------------
          | 5/6, -1/6, -1/6, 1/2;
          | 3/4, -1/4, 1/2,  0;
        gamma {
            1/2;
            1,    1/2;
            -1/4, -1/4, 1/2;
            1/12, 1/21, -2/3, 1/2;
        }
    }
}

tableau! {
    #[order(2, inexact_jacobian = 2)]
    struct NotAWMethod {
        0 | ;
        -----
          | 1;
        gamma { 1/2; }
    }
}

tableau! {
    struct GammaTooShort {
        0 | ;
        1 | 1;
        -------------
          | 1/2, 1/2;
        gamma { 1/2; }
    }
}

tableau! {
    #[order(4)]
    struct SlipInANode {
        position {
            0   | ;
            1/3 | 1/8;
            1   | 0,   1/2;
            ------------------
                | 1/6, 1/3, 0;
        }
        velocity { --- | 1/6, 2/3, 1/6; }
    }
}

tableau! {
    struct NodeMissing {
        position { | ; --- | 1/2; }
        velocity { --- | 1; }
    }
}

tableau! {
    #[order(3)]
    struct SlipInADrift {
        kick  { 7/24, 3/4, -1/24; }
        drift { 2/3,  2/3, 1; }
    }
}

tableau! {
    struct DriftMissing {
        kick  { 1/2, 1/2; }
        drift { 1; }
    }
}

tableau! {
    struct DriftFirst {
        drift { 1/2, 1/2; }
        kick  { 1, 0; }
    }
}

tableau! {
    #[order(3)]
    struct SlipInARegister {
        williamson {
            0,        1/3;
            -5/9,     15/16;
            -135/128, 8/15;
        }
    }
}

tableau! {
    struct UnknownBlock {
        kicks { 1; }
    }
}

tableau! {
    struct JuliaFraction {
        kick {
            1//2, 1//2;
        }
        drift { 1, 0; }
    }
}

fn main() {}
