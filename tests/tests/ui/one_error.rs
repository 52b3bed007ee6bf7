use kutta::prelude::*;
use kutta::property::{AStable, OrderAtLeast};

tableau! {
    struct Broken {
        | 1/0;
        ---
        | 1;
    }
}

const _: () = assert!(Broken::ORDER == 2 && Broken::A_STABLE);

fn demanding(_: impl AStable + OrderAtLeast<2>) {}

fn main() {
    demanding(Broken);
    println!("{}", Broken::stability(Complex::I) + Broken::TABLEAU.b[0]);
}
