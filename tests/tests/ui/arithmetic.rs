use kutta::tableau;

tableau! {
    struct DivisionByZero {
        | 1 / (sqrt(2) * sqrt(3) - sqrt(6));
        ---
        | 1;
    }
}

tableau! {
    struct NegativeRoot {
        | sqrt(1/4 - 1/3);
        ---
        | 1;
    }
}

tableau! {
    struct HugeExponent {
        | 1e-999;
        ---
        | 1;
    }
}

tableau! {
    struct HugeCoefficient {
        | 4358665215;
        ---
        | 1;
    }
}

tableau! {
    struct DeepNesting {
        | (((((((((((((((((((((((((((((((((1)))))))))))))))))))))))))))))))));
        ---
        | 1;
    }
}

fn main() {}
