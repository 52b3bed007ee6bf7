//! Components that are mere rounding.

use super::probe::Probe;
use crate::number::scattered;
use crate::problem::rounding;

/// A filter's derivatives magnify rounding, so a floor must be well above it.
const MARGIN: f64 = 1e3;

/// Renews the `floors` of the `small` components.
pub fn find(probe: &mut Probe, small: &[bool], rtol: f64, floors: &mut Vec<f64>) {
    let noise = per_step(probe).unwrap_or_else(|| vec![0.0; small.len()]);
    floors.resize(small.len(), 0.0);
    for (i, (kept, noise)) in floors.iter_mut().zip(noise).enumerate() {
        let (found, size) = (f64::from(small[i]) * MARGIN * noise.abs(), probe.u[i].abs());
        // Where there is nothing else, a Jacobian by differences adds far more.
        let found = if found > size { MARGIN * found } else { found };
        // One estimate may be small by chance. Noise that does not matter yet would outlast the sizes that it came from.
        *kept = Some(found.max(0.3 * *kept)).filter(|&noise| noise > rtol * size).unwrap_or(0.0);
    }
}

/// How much a step can change each component through rounding in the field. That is all that a fourth difference leaves
/// (after More and Wild, 2011).
fn per_step(probe: &mut Probe) -> Option<Vec<f64>> {
    let Probe { t, h, u, epsilon, .. } = *probe;
    let (share, mut differences) = (0.1 * epsilon.sqrt().sqrt(), vec![0.0; u.len()]);
    // A zero adds no rounding, but will once it has moved.
    let mut u = u.to_vec();
    if u.contains(&0.0)
        && let Some(slope) = probe.at(t, &u)
    {
        u.iter_mut().zip(slope).filter(|(x, _)| **x == 0.0).for_each(|(x, slope)| *x = h * slope);
    }
    // A power of two, so that the times are evenly spaced after rounding.
    let tick = f64::from_bits((share * h.abs()).max(4.0 * rounding(t, t, epsilon)).to_bits() >> 52 << 52)
        .copysign(h);
    for (k, weight) in (0..5).map(f64::from).zip([1.0, -4.0, 6.0, -4.0, 1.0]) {
        let moved: Vec<f64> =
            u.iter().enumerate().map(|(i, x)| x * (1.0 + k * share * scattered(i, 1))).collect();
        let slope = probe.relaxing(t + k * tick, &moved, h)?;
        differences.iter_mut().zip(slope).for_each(|(sum, slope)| *sum += weight * slope);
    }
    differences.iter_mut().for_each(|difference| *difference *= h);
    Some(differences)
}
