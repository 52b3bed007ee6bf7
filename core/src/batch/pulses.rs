//! Keeps a batch's steps from passing over a smooth pulse, by a limit on their length.

use super::kernel::Kernel;
use super::rows::Inputs;
use crate::graph::{Features, Point};
use crate::number::{Scalar, Swept};

/// A stretch that is not tame after so many halvings has a pole or a cusp, which single solves step up to.
const MOST_HALVINGS: i32 = 14;

/// A length over which no member's field has a narrow feature, anywhere between two times. Zero if there is none.
pub fn longest_step(kernel: &Kernel, inputs: Inputs, (from, to): (f64, f64)) -> f64 {
    let members = match kernel.features {
        Features::None => 0,
        Features::Shared => 1,
        Features::Own => inputs.count,
    };
    let (mut numbers, mut room, mut waiting, mut halvings) = (Vec::new(), Vec::new(), Vec::new(), 0);
    for member in 0..members {
        // A factor that is zero here would hide a pulse from other members, or from later.
        let telling = |x: f64| Swept::constant(if x == 0.0 || !x.is_finite() { 1.0 } else { x });
        numbers.clear();
        numbers.extend(inputs.start(member).chain(inputs.row(member)).map(telling));
        let (slope, rest) = numbers.split_at_mut(inputs.components);
        let (u, p) = rest.split_at(inputs.components);
        waiting.push((from, to, 0));
        while let Some((a, b, depth)) = waiting.pop() {
            let is_tame = kernel.field.paths.iter().all(|path| {
                path.eval(Point { t: Swept::over(a, b), u, p }, slope, &mut room);
                slope.iter().all(|slope| slope.is_tame())
            });
            if !is_tame {
                if depth == MOST_HALVINGS {
                    return 0.0;
                }
                halvings = halvings.max(depth + 1);
                waiting.extend([(a, 0.5 * (a + b), depth + 1), (0.5 * (a + b), b, depth + 1)]);
            }
        }
    }
    if halvings == 0 { f64::INFINITY } else { (to - from) * 0.5f64.powi(halvings) }
}
