//! Puts a method of one's own through a convergence study and a comparison with the catalog.

use kutta::methods::{Bs3, Tsit5};
use kutta::prelude::*;
use kutta::study::problems;

tableau! {
    /// Zonneveld's 4(3) pair (Hairer, Norsett and Wanner, II.4).
    #[order(4, embedded = 3)]
    struct Zonneveld {
        0   | ;
        1/2 | 1/2;
        1/2 | 0,    1/2;
        1   | 0,    0,    1;
        3/4 | 5/32, 7/32, 13/32, -1/32;
        --------------------------------------
            | 1/6,  1/3,  1/3,   1/6,   0;
            | -1/2, 7/3,  7/3,   13/6,  -16/3;
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let convergence = problems::fehlberg().convergence(Zonneveld)?;
    let comparison = problems::rigid_body().compare().with(Zonneveld).with(Bs3).with(Tsit5);
    println!("{convergence}\n{comparison}");

    convergence.figure().save("pictures/convergence.svg")?;
    comparison.figure().save("pictures/work_precision.svg")?;
    println!("Wrote pictures/convergence.svg and pictures/work_precision.svg");
    Ok(())
}
