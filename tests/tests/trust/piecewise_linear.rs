//! Random linear systems that switch at a threshold and at a time, and are reset, against matrix exponentials.

use crate::kinds::{Case, some};
use kutta::methods::Tsit5;
use kutta::nalgebra::{Matrix3, Vector3};
use kutta::prelude::*;
use kutta::{Dual, Num, Scalar, Slope};
use kutta_tests::assert_near;
use rand::{RngExt, SeedableRng};

const END: f64 = 4.0;

/// The state is `(x, y, 1)`. The parameters are the level of the threshold on x, the time of the switch and the time of the
/// reset. The threshold changes only the equation of y, so that nothing slides.
#[derive(Clone, Copy)]
struct Switched {
    /// By the side of the threshold, and then of the time.
    matrices: [[Matrix3<f64>; 2]; 2],
    reset: Option<Matrix3<f64>>,
}

impl Model for Switched {
    fn eval<S: Scalar>(&self, t: Num<S>, u: &[Num<S>], p: &[Num<S>], du: &mut [Num<S>]) {
        let matrix = &self.matrices[usize::from(u[0] > p[0])][usize::from(t > p[1])];
        (0..2).for_each(|i| du[i] = matrix[(i, 0)] * u[0] + matrix[(i, 1)] * u[1] + matrix[(i, 2)]);
    }
}

impl Switched {
    fn random(rng: &mut impl RngExt, resets: bool) -> Self {
        let mut noise = |rows: std::ops::Range<usize>, size: f64| {
            Matrix3::from_fn(|i, _| if rows.contains(&i) { size * rng.random_range(-1.0..1.0) } else { 0.0 })
        };
        let spin = Matrix3::new(0.0, 3.0, 0.0, -3.0, 0.0, 0.0, 0.0, 0.0, 0.0);
        let below = [spin + noise(0..2, 0.4), spin + noise(0..2, 0.4)];
        let above = below.map(|matrix| matrix + noise(1..2, 1.5));
        Self {
            matrices: [below, above],
            reset: Some(Matrix3::identity() + noise(0..2, 0.3)).filter(|_| resets),
        }
    }

    /// The end, and the least speed with which x crossed or distance by which it missed.
    fn exact(&self, [level, switch, reset]: [f64; 3]) -> (Vector3<f64>, f64) {
        let (mut t, mut u, mut margin) = (0.0, Vector3::new(1.0, 0.0, 1.0), f64::INFINITY);
        while t < END {
            let (above, until) = (
                u[0] > level,
                [switch, reset, END].into_iter().filter(|&time| time > t).fold(t + 0.02, f64::min),
            );
            let matrix = self.matrices[usize::from(above)][usize::from(t >= switch)];
            let after = |time: f64| (matrix * (time - t)).exp() * u;
            let (mut near, mut far) = (t, until);
            while (after(far)[0] > level) != above && far - near > 1e-14 {
                let middle = 0.5 * (near + far);
                *(if (after(middle)[0] > level) == above { &mut near } else { &mut far }) = middle;
            }
            (u, t) = (after(far), far);
            margin = margin.min((u[0] - level).abs() + (matrix * u)[0].abs());
            u = self.reset.filter(|_| t == reset).map_or(u, |matrix| matrix * u);
        }
        (u, margin)
    }

    fn problem<T: kutta::Real<Time = f64> + kutta::ActionTime<T>>(self, p: [T; 3], hidden: bool) -> Case<T>
    where
        Vec<T>: kutta::State<Scalar = T>,
    {
        let (field, start) = (self.params(p), vec![T::constant(1.0), T::constant(0.0)]);
        let closure = move |t: f64, u: &Vec<T>, du: &mut Vec<T>| Slope::eval(&field, t, u, du);
        let problem = if hidden {
            Problem::new(closure, start, (0.0, END)).boxed()
        } else {
            Problem::new(field, start, (0.0, END)).boxed()
        };
        let times: Vec<T> = self.reset.iter().map(|_| p[2]).collect();
        let matrix = self.reset.unwrap_or_default().map(T::constant);
        let reset = move |_, _, u: &mut Vec<T>| {
            *u = (0..2).map(|i| matrix[(i, 0)] * u[0] + matrix[(i, 1)] * u[1] + matrix[(i, 2)]).collect()
        };
        problem.rtol(1e-8).save(Save::End).actions(times, reset).boxed()
    }
}

#[test]
fn solutions_and_derivatives_match_matrix_exponentials() {
    let (mut rng, plain, on_duals) =
        (rand::rngs::Xoshiro256PlusPlus::seed_from_u64(16), some::<f64>(), some::<Dual<3>>());
    let mut checked = 0;
    for index in 0..40 {
        let system = Switched::random(&mut rng, index % 2 == 0);
        let p = [rng.random_range(-0.5..0.5), rng.random_range(0.1..3.9), rng.random_range(0.1..3.9)];
        let (end, margin) = system.exact(p);
        // Derivatives grow without bound at a graze.
        if margin < 0.2 {
            continue;
        }
        checked += 1;
        let moved = |i: usize, by: f64| {
            system.exact(std::array::from_fn(|j| p[j] + if i == j { by } else { 0.0 })).0[0]
        };
        let (slopes, scale) = ([0, 1, 2].map(|i| (moved(i, 1e-5) - moved(i, -1e-5)) / 2e-5), end.amax());
        for (kind, on_duals) in plain.iter().zip(&on_duals) {
            for hidden in [false, true] {
                let found = kind.run(&system.problem(p, hidden));
                assert_near!(found.u[0], end[0], 1e-5 * scale, "{} on {index}, hidden: {hidden}", kind.name);
                assert!(
                    found.std.first().is_none_or(|std| (found.u[0] - end[0]).abs() < 5.0 * std),
                    "{} on {index}: {found:?}, {end:?}",
                    kind.name
                );
            }
            let found = on_duals.run(&system.problem(Dual::variables(p), false)).u[0].derivatives();
            (0..3).for_each(|i| {
                assert_near!(found[i], slopes[i], 1e-4 * scale, "{} on {index} by {i}", kind.name)
            });
        }
        if system.reset.is_none() {
            let loss = |_: &[f64], states: &[Vec<f64>], by_states: &mut [Vec<f64>]| {
                (by_states[0][0] = 1.0, states[0][0]).1
            };
            let gradient = system.problem(p, false).gradient(Tsit5, loss).unwrap();
            (0..3).for_each(|i| {
                assert_near!(gradient.params()[i], slopes[i], 1e-5 * scale, "reverse mode on {index} by {i}")
            });
        }
    }
    assert!(checked >= 30, "{checked}");
}
