//! The kernels that use the CPU's wider instructions, against the portable ones. Debug builds have only the
//! portable ones, so CI also runs this in the `training` profile, which has no debug assertions.

use kutta::methods::{Radau5, Tsit5};
use kutta::prelude::*;

#[test]
fn solvers_agree_on_every_set_of_instructions() {
    let ring = field!(|_t, u, du| {
        let d = u.len();
        (0..d).for_each(|i| du[i] = (u[(i + 1) % d] - u[(i + d - 2) % d]) * u[(i + d - 1) % d] - u[i] + 8.0);
    });
    let small = Problem::new(ring, [1.0, 0.0, 0.9, 2.0], (0.0, 0.5));
    let wide = Problem::new(ring, (0..19).map(|i| f64::from(i).sin()).collect::<Vec<_>>(), (0.0, 0.5));
    let duals = Problem::new(ring, [1.0, 0.0, 0.9, 2.0].map(|x| kutta::Dual::new(x, [1.0 - x])), (0.0, 0.5));
    macro_rules! compare {
        ($problem:expr, $solver:expr, |$found:ident| $values:expr) => {
            for save in [Save::Steps, Save::End] {
                let [fast, plain] = [false, true].map(|portable| {
                    let $found = $problem
                        .clone()
                        .portable(portable)
                        .save(save.clone())
                        .fixed_step(0.05)
                        .solve($solver)
                        .unwrap();
                    let $found = $found.at(if save == Save::End { $found.end_time() } else { 0.33 }).unwrap();
                    $values
                });
                fast.into_iter().zip(plain).for_each(|(fast, plain): (f64, f64)| {
                    assert!((fast - plain).abs() <= 1e-7 * plain.abs(), "{fast} against {plain}")
                });
            }
        };
    }
    let (ek0, ek1) = (
        Ek0::<3>::new().calibration(Calibration::Dynamic),
        Ek1::<3>::new().calibration(Calibration::Dynamic),
    );
    compare!(small, Tsit5, |u| u);
    compare!(wide, Tsit5, |u| u);
    compare!(wide, Radau5, |u| u);
    compare!(small, ek0, |u| [*u.mean(), *u.std()].concat());
    compare!(small, ek1, |u| [*u.mean(), *u.std()].concat());
    compare!(duals, ek1, |u| [u.mean(), u.std()].map(|x| x[0].derivatives()[0]));
    compare!(wide, ek0, |u| [u.mean().clone(), u.std().clone()].concat());
    compare!(wide, ek1, |u| [u.mean().clone(), u.std().clone()].concat());
    compare!(wide, ek1.diagonal(), |u| [u.mean().clone(), u.std().clone()].concat());
}
