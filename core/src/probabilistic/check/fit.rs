//! Fits error bars to errors.

use crate::number::{Elementary, Linear, Real, Scalar, Time};
use crate::probabilistic::Wide;
use crate::problem::{State, TimeOf};

/// Errors and variances are compared over this share of the span, and of the checked times, to either side.
const WINDOW: f64 = 0.08;
/// No checked error is left larger than this many deviations.
const MOST_DEVIATIONS: f64 = 2.0;
/// Deviations are this much wider than the errors nearby, since errors between the checked times can be larger.
const MARGIN: f64 = 1.1;

/// Bars may be this many times the largest of three errors in a row, or the second number if those may all be small by chance.
const HEADROOM: (f64, f64) = (2.0, 6.0);

/// The entries of the correction that fits `deviations` to `errors`, which are uncertain by `doubt(point, entry)`. Errors are rough if they
/// come and go within each step.
pub fn fit<S: State>(
    times: &[f64],
    (errors, is_rough): (&[S], bool),
    means: &[S],
    deviations: &[Wide<S>],
    steps: &[usize],
    doubt: impl Fn(usize, usize) -> f64,
) -> Vec<(Wide<S>, Wide<S>)> {
    let (count, size, zero) = (errors.len(), means[0].components().len(), Wide::<S>::constant(0.0));
    let reach = ((WINDOW * count as f64).round() as usize).clamp(2, 8);
    let narrowness = times.last().map_or(0.0, |end| (WINDOW * (end - times[0]).abs()).recip());
    let root = |x: Wide<S>| if x.value() > 0.0 { x.apply(Elementary::Sqrt) } else { zero };
    let (mut entries, mut largest) = (Vec::with_capacity(count * size), vec![0.0; size]);
    let mut room = vec![zero; 5 * size];
    let (sums, ratios) = room.split_at_mut(2 * size);
    let (squares, variances) = sums.split_at_mut(size);
    let headroom = if is_rough { HEADROOM.1 } else { HEADROOM.0 };
    // The largest gains that three points in a row allow, or NaN.
    let note_ratios = |ratios: &mut [Wide<S>], point: usize| {
        let out = &mut ratios[point % 3 * size..][..size];
        for ((out, error), &deviation) in
            out.iter_mut().zip(errors[point].components()).zip(&deviations[point * size..])
        {
            let ratio = error.widen() / deviation;
            *out = if ratio.finite() {
                ratio.times(headroom.copysign(ratio.value()))
            } else {
                Scalar::constant(f64::NAN)
            };
        }
    };
    for point in 0..count {
        (if point == 0 { 0 } else { point + 1 }..count.min(point + 2))
            .for_each(|point| note_ratios(ratios, point));
        // Times that are all but equal have different neighbours, and must not get different bars.
        if point > 0
            && (times[point] - times[point - 1]).abs() < 1e-9 * (times[point] - times[0]).abs()
            && steps[point] == steps[point - 1]
        {
            entries.extend_from_within(entries.len() - size..);
            continue;
        }
        squares.fill(zero);
        variances.fill(zero);
        for near in point.saturating_sub(reach)..count.min(point + reach + 1) {
            let (error, deviation) = (&errors[near].components()[..size], &deviations[near * size..][..size]);
            let weight = if near == point {
                1.0
            } else {
                (1.0 - (times[near] - times[point]).abs() * narrowness).max(0.0)
            };
            for i in 0..if weight > 0.0 { size } else { 0 } {
                squares[i] = squares[i] + error[i].widen().times(weight) * error[i].widen();
                variances[i] = variances[i] + deviation[i].times(weight) * deviation[i];
            }
        }
        let adjacent = [point.saturating_sub(1), point, (point + 1).min(count - 1)];
        let (mean, errors) =
            (&means[point].components()[..size], adjacent.map(|near| &errors[near].components()[..size]));
        let ratios = adjacent.map(|near| &ratios[near % 3 * size..][..size]);
        for i in 0..size {
            // Rounding adds up like a random walk, and neither solve can see below it.
            largest[i] = mean[i].value().abs().max(largest[i]);
            let rounding = 0.5 * TimeOf::<S>::EPSILON * largest[i];
            let doubt = if steps[point] > 0 && squares[i].value() > 0.0 { doubt(point, i) } else { 0.0 };
            let floor = Wide::<S>::constant(rounding * rounding * steps[point] as f64 + doubt * doubt);
            let gain = if variances[i].value() > 1e-200 {
                root(squares[i] / variances[i]).times(MARGIN)
            } else {
                zero
            };
            // A front nearby rules the sums, and must not widen the bars far beyond the errors right here.
            let larger =
                |a: Wide<S>, b: Wide<S>| if a.value() > b.value() || b.value().is_nan() { a } else { b };
            let enough = larger(larger(ratios[0][i], ratios[1][i]), ratios[2][i]);
            let gain = if enough.value() < gain.value() { enough } else { gain };
            // The filter's variance can dip between checked times where the error does not.
            // An error that is smaller than both its neighbours may merely be passing through zero.
            let [before, here, after] = [errors[0][i], errors[1][i], errors[2][i]].map(Real::widen);
            let lesser = if before.value().abs() < after.value().abs() { before } else { after };
            let own = if lesser.value().abs() > here.value().abs() { lesser } else { here }
                .times(MOST_DEVIATIONS.recip());
            entries.push((gain, root(own * own + floor)));
        }
    }
    entries
}
