//! The coefficients of a stabilised method of order 4, for any number of stages.
//!
//! It is built as ROCK4 is (Abdulle, SIAM J. Sci. Comput. 23, 2002): a three-term recurrence damps the stiff modes, and four
//! classical stages then make up the order. ROCK4 tabulates its recurrence. That of Jacobi's polynomials has a closed form, and
//! 98% of the stability.

use nalgebra::{DMatrix, DVector};
use std::sync::OnceLock;

pub const FEWEST_STAGES: usize = 5;
/// The last stages magnify rounding by about the eighth power of the stages, so more would not be used.
pub const MOST_STAGES: usize = 100;
/// Jacobi's parameters. The first makes the polynomial decay as fast as the last stages grow.
const ALPHA: f64 = 7.5;
const BETA: f64 = -0.5;
/// The polynomial is 1 where its argument is 1 plus this, over the square of the stages.
const DAMPING: f64 = 3.0;
/// The stable interval is the first times the square of the stages, less the second.
const INTERVAL: (f64, f64) = (0.346, 2.8);
/// The second and third of the last nodes, as shares of what the recurrence leaves of the step. They keep all nodes inside the
/// step, and the coefficients small, for every number of stages.
const NODES: [f64; 2] = [-0.15, 0.5];
/// The error estimate is about this times `h^4` times the fourth derivative, which is the error of the cubic interpolant.
const ESTIMATE: f64 = 1.0 / 384.0;

/// `next = last + inertia (last - before) + weight h f(t + node h, last)`.
#[derive(Clone, Copy, Debug)]
pub struct Recurrence {
    pub node: f64,
    pub weight: f64,
    pub inertia: f64,
}

#[derive(Debug)]
pub struct Coefficients {
    pub recurrence: Vec<Recurrence>,
    /// The last four stages and then the result, as steps from the end of the recurrence.
    pub c: [f64; 5],
    pub a: [[f64; 4]; 5],
    /// The weights of the slope at the step's start, and of those at these five.
    pub error: [f64; 6],
}

/// The elementary weights of a value, for the trees 1, c, c^2, Ac, c^3, cAc, Ac^2 and AAc.
type Weights = [f64; 8];
const EXACT: Weights = [1.0, 1.0 / 2.0, 1.0 / 3.0, 1.0 / 6.0, 1.0 / 4.0, 1.0 / 8.0, 1.0 / 12.0, 1.0 / 24.0];

/// Those of `h f` at a value.
fn slope(&[c, ac, ac2, aac, ..]: &Weights) -> Weights {
    [1.0, c, c * c, ac, c * c * c, c * ac, ac2, aac]
}

/// The largest `h |lambda|` on the negative axis at which so many stages are stable.
pub const fn interval(stages: usize) -> f64 {
    INTERVAL.0 * (stages * stages) as f64 - INTERVAL.1
}

/// The fewest stages whose interval is that long, or else the most that there are.
pub fn stages_for(length: f64) -> usize {
    (((length + INTERVAL.1) / INTERVAL.0).sqrt().ceil() as usize).clamp(FEWEST_STAGES, MOST_STAGES)
}

impl Coefficients {
    pub fn of(stages: usize) -> &'static Self {
        static ALL: [OnceLock<Coefficients>; MOST_STAGES + 1] = [const { OnceLock::new() }; MOST_STAGES + 1];
        ALL[stages].get_or_init(|| {
            let (recurrence, reached) = recurrence(stages);
            let a = finish(&reached);
            let mut slopes: [Weights; 5] = Default::default();
            for (i, row) in a.iter().enumerate() {
                let value =
                    |tree: usize| reached[tree] + (0..4).map(|j| row[j] * slopes[j][tree]).sum::<f64>();
                slopes[i] = slope(&std::array::from_fn(value));
            }
            Self { recurrence, c: slopes.map(|slope| slope[1]), a, error: estimate(&slopes) }
        })
    }
}

/// The recurrence of Jacobi's polynomials, each scaled to 1 at `z = 0`, and the weights of its last value.
fn recurrence(stages: usize) -> (Vec<Recurrence>, Weights) {
    let origin = 1.0 + DAMPING / (stages * stages) as f64;
    let (mut before, mut last, mut ratio) = ([0.0; 8], [0.0; 8], f64::INFINITY);
    let step = |n: usize| {
        let (n, m) = (n as f64, 2.0 * n as f64 + ALPHA + BETA);
        let centre = (BETA * BETA - ALPHA * ALPHA) / (m * (m + 2.0));
        let pull = 4.0 * n * (n + ALPHA) * (n + BETA) * (n + ALPHA + BETA) / (m * m * (m * m - 1.0) * ratio);
        ratio = origin - centre - pull;
        let (node, weight, inertia) = (last[0], (1.0 + origin) / (interval(stages) * ratio), pull / ratio);
        let next =
            std::array::from_fn(|k| last[k] + inertia * (last[k] - before[k]) + weight * slope(&last)[k]);
        (before, last) = (last, next);
        Recurrence { node, weight, inertia }
    };
    ((0..stages - 4).map(step).collect(), last)
}

/// Four stages and their weights, which lead from the weights `p` to those of the exact solution.
fn finish(p: &Weights) -> [[f64; 4]; 5] {
    // What they must give on their own, by the rule of composition (Hairer, Norsett and Wanner, II.12).
    let (mut t, s): (Weights, _) = (std::array::from_fn(|k| EXACT[k] - p[k]), p[0]);
    t[1] -= s * t[0];
    t[2] -= s * s * t[0] + 2.0 * s * t[1];
    t[3] -= p[1] * t[0] + s * t[1];
    t[4] -= s * s * s * t[0] + 3.0 * s * (s * t[1] + t[2]);
    t[5] -= s * p[1] * t[0] + (p[1] + s * s) * t[1] + s * (t[2] + t[3]);
    t[6] -= p[2] * t[0] + s * s * t[1] + 2.0 * s * t[3];
    t[7] -= p[3] * t[0] + p[1] * t[1] + s * t[3];

    // As for the classical methods of four stages, the last node follows from the conditions (ibid., II.1).
    let [c2, c3] = NODES.map(|share| share * t[0]);
    let bent = t[6] - c2 * t[3];
    let c4 = (bent * t[5] - t[7] * (t[4] - c2 * t[2])) / (bent * t[3] - t[7] * (t[2] - c2 * t[1]));
    let weight = |c: f64, x: f64, y: f64| (t[4] - (x + y) * t[2] + x * y * t[1]) / (c * (c - x) * (c - y));
    let [b2, b3, b4] = [weight(c2, c3, c4), weight(c3, c2, c4), weight(c4, c2, c3)];
    let a32 = (c4 * t[3] - t[5]) / (b3 * c2 * (c4 - c3));
    let a43 = bent / (b4 * c3 * (c3 - c2));
    let a42 = ((t[3] - b3 * a32 * c2) / b4 - a43 * c3) / c2;
    [
        [0.0; 4],
        [c2, 0.0, 0.0, 0.0],
        [c3 - a32, a32, 0.0, 0.0],
        [c4 - a42 - a43, a42, a43, 0.0],
        [t[0] - b2 - b3 - b4, b2, b3, b4],
    ]
}

/// The combination that vanishes up to order 3, and is right on quadratures and on linear equations.
fn estimate(slopes: &[Weights; 5]) -> [f64; 6] {
    let (start, trees) = (slope(&[0.0; 8]), [0, 1, 2, 3, 4, 7]);
    let terms = DMatrix::from_fn(6, 6, |row, j| j.checked_sub(1).map_or(&start, |j| &slopes[j])[trees[row]]);
    let wanted = DVector::from_row_slice(&[0.0, 0.0, 0.0, 0.0, 6.0 * ESTIMATE, ESTIMATE]);
    let weights = terms.lu().solve(&wanted).expect("it is regular for every number of stages");
    std::array::from_fn(|j| weights[j])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn amplification(method: &Coefficients, z: f64) -> f64 {
        let step = |(before, last): (f64, f64), stage: &Recurrence| {
            (last, last + stage.inertia * (last - before) + stage.weight * z * last)
        };
        let (start, mut values) = (method.recurrence.iter().fold((1.0, 1.0), step).1, [0.0; 5]);
        for (i, row) in method.a.iter().enumerate() {
            values[i] = start + z * (0..4).map(|j| row[j] * values[j]).sum::<f64>();
        }
        values[4]
    }

    #[test]
    fn every_number_of_stages_is_damped_on_its_interval_and_has_order_four() {
        for stages in FEWEST_STAGES..=MOST_STAGES {
            let (method, length) = (Coefficients::of(stages), interval(stages));
            assert_eq!(stages_for(0.999 * length), stages);
            for z in (1..=2000).map(|i| -length * (f64::from(i) / 2000.0).powi(2)) {
                assert!(amplification(method, z).abs() <= z.exp().max(0.9) + 1e-6, "{stages} stages at {z}");
            }
            let [long, short] = [-0.1, -0.05].map(|z: f64| amplification(method, z) - z.exp());
            assert!(((long / short).log2() - 5.0).abs() < 0.2, "{stages} stages");
            assert!(
                (method.c[4] - 1.0).abs() < 1e-12 && method.c[..4].iter().all(|c| (0.0..1.0).contains(c))
            );
            assert!(method.a.as_flattened().iter().chain(&method.error).all(|a| a.abs() < 1.5));
        }
    }
}
