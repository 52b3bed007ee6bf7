//! Seeded random programs, with NaN, zeros and branches among them.

use crate::{bare, held, slope};
use kutta::graph::{Paths, Point};
use kutta::prelude::*;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

const SPECIAL: [f64; 9] = [0.0, -0.0, 1.0, -1.0, 2.0, 0.5, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];

/// Each instruction is an operation and the earlier results that it reads. The outputs are the last results.
pub struct Random {
    constants: [f64; 3],
    instructions: Vec<(usize, [usize; 3])>,
}

const STATES: usize = 3;
const PARAMS: usize = 2;

/// With probability `special`, a number at which something happens.
fn number(rng: &mut SmallRng, special: f64) -> f64 {
    if rng.random_bool(special) {
        SPECIAL[rng.random_range(0..SPECIAL.len())]
    } else {
        rng.random_range(-2.0..2.0)
    }
}

impl Random {
    fn new(rng: &mut SmallRng, special: f64) -> Self {
        let leaves = 1 + STATES + PARAMS + 3;
        let constants = [(); 3].map(|()| number(rng, special));
        let instructions = (leaves..leaves + rng.random_range(STATES..40))
            .map(|known| (rng.random_range(0..40), [(); 3].map(|()| rng.random_range(0..known))))
            .collect();
        Self { constants, instructions }
    }
}

impl Model for Random {
    fn eval<S: Scalar>(&self, t: Num<S>, u: &[Num<S>], p: &[Num<S>], du: &mut [Num<S>]) {
        let mut results = [&[t], u, p, &self.constants.map(Num::from)].concat();
        for (operation, operands) in &self.instructions {
            let [x, y, z] = operands.map(|index| results[index]);
            results.push(match operation {
                0..5 => x + y,
                5..9 => x - y,
                9..14 => x * y,
                14 => x * y + z,
                15 => z - x * y,
                16 | 17 => x / y,
                18 | 19 => -x,
                20 => x.sqrt(),
                21 => x.exp(),
                22 => x.ln(),
                23 => x.sin(),
                24 => x.tanh(),
                25 => x.powi(4),
                26 => x.powi(-1),
                27 => x.abs().powf(y),
                28 => x.abs(),
                29 => x.max(y),
                30 => x.min(y),
                31 => x.floor() + 0.25,
                32 => x.signum(),
                33 => x.if_below(y, z, x),
                34 if x < y => z,
                35 if x >= y => z,
                36 if x == y => z,
                37 if x.partial_cmp(&y).is_none() => z,
                38 => x.atan2(y),
                _ => 3.0 * x,
            });
        }
        du.copy_from_slice(&results[results.len() - STATES..]);
    }
}

/// Calls `check` on many programs, at several points each.
fn for_random_cases(special: f64, mut check: impl FnMut(&Random, &mut Paths, Point<'_, f64>, u64)) {
    for seed in 0..400 {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let (model, mut paths) = (Random::new(rng, special), Paths::default());
        for _ in 0..8 {
            let x = [(); 1 + STATES + PARAMS].map(|()| number(rng, special));
            check(&model, &mut paths, Point { t: x[0], u: &x[1..=STATES], p: &x[1 + STATES..] }, seed);
        }
    }
}

fn bits(numbers: &[f64]) -> Vec<Option<u64>> {
    numbers.iter().map(|x| (!x.is_nan()).then_some(x.to_bits())).collect()
}

#[test]
fn a_path_gives_the_bits_that_its_model_does() {
    for_random_cases(0.4, |model, paths, at, seed| {
        let path = paths.at(&bare(model), at).unwrap();
        assert!(path.holds(at, &mut Vec::new()), "seed {seed}");
        assert_eq!(bits(&held(path, at)), bits(&slope(model, at)), "seed {seed}");
    });
}
