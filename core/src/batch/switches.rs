//! Finds a member's switches and kinks, without a branch.
//!
//! Each is where a margin of the [`Piecewise`](crate::graph::Piecewise) field turns negative. A step counts only if bounds on
//! the margins' rates rule out a dip between its ends. Once one ends beyond a switch, Newton's iteration moves its end, one
//! attempt at a time, until that lies just beyond. The member begins afresh from there.

use super::slots::{AIM, BEGINNING, FINE, SIZE, STEPPING};
use super::turn::Turns;
use crate::graph::{Point, Program, Symbol};
use crate::number::{Bounds, Lane, Scalar};

/// The share of `rtol` times a step by which a switch at a threshold may be overshot.
const OVERSHOOT: f64 = 1e-4;

#[derive(Clone, Copy)]
pub struct Attempted<'a> {
    pub from: Point<'a, Symbol>,
    pub to: Point<'a, Symbol>,
    pub end: Symbol,
    pub h: Symbol,
    pub error: Symbol,
}

pub struct Found {
    /// The squared error for step control.
    pub error: Symbol,
    /// The step counts if this is below 1.
    pub verdict: Symbol,
    pub phase: Symbol,
    pub aim: Symbol,
}

pub fn watch(turns: &Turns, [margins, rates]: &[Program; 2], slots: &[Symbol], step: Attempted) -> Found {
    let Attempted { from, to, end, h, error } = step;
    let ([zero, one, never], length) = ([0.0, 1.0, f64::INFINITY].map(Symbol::constant), h.magnitude());
    let [before, after] = [from, to].map(|at| margins.results(&at.inputs(), &mut Vec::new()).to_vec());
    // From here on, rates are by the fraction of the step.
    let [first, last] =
        [from, to].map(|at| turns.field.field.retrace(at).into_iter().map(|f| h * f).collect::<Vec<_>>());
    let final_rates =
        rates.results(&[&[to.t], to.u, to.p, &[&[h], &last[..]].concat()], &mut Vec::new()).to_vec();
    let bounds = bounds_on(rates, step, [&first, &last]);

    let rounding = (end.magnitude() + slots[SIZE]).scale_by(8.0 * turns.precision.0);
    let at_threshold =
        rounding + slots[SIZE].scale_by((OVERSHOOT * turns.tolerance.rtol).max(256.0 * turns.precision.0));
    let (mut may_dip, mut has_crossed, mut overshoots, mut lead) = (zero, zero, zero, never);
    for (k, reads_state) in turns.field.margins_read_state().into_iter().enumerate() {
        let (g0, g1, Bounds { low, high, .. }) = (before[k], after[k], bounds[k]);
        let least = (g0 + zero.smaller(low)).larger(zero.larger(g1) - zero.larger(high));
        may_dip = Symbol::constant(-turns.precision.1).if_less(least, may_dip, one);

        let window = if reads_state { at_threshold } else { rounding };
        // How far beyond the end of the step it turns negative. One that was zero at the start does so there.
        let ahead =
            final_rates[k].if_less(zero, -(length * g1 / final_rates[k]), g1.if_less(zero, -length, never));
        let ahead = g1.if_less(zero, zero.if_less(g0, ahead, -length), ahead);
        has_crossed = g1.if_less(zero, one, has_crossed);
        overshoots = ahead.if_less(-window, one, overshoots);
        lead = (ahead + window.scale_by(0.5)).smaller(lead);
    }
    let may_dip = slots[FINE].if_less(length, may_dip, zero);
    let error = zero.if_less(may_dip, turns.doubted(error), error);
    let verdict = zero.if_less(overshoots, one, error);

    let aimed = end + turns.forward(zero.if_less(length + lead, lead, length.scale_by(-0.5)));
    let after_step = turns.if_before(end, slots[AIM], slots[AIM], aimed);
    let aim = error.if_less(one, zero.if_less(overshoots, aimed, after_step), slots[AIM]);
    let [stepping, beginning] = [STEPPING, BEGINNING].map(Symbol::constant);
    Found {
        error,
        verdict,
        phase: verdict.if_less(one, zero.if_less(has_crossed, beginning, stepping), stepping),
        aim,
    }
}

/// On the `rates` along the cubic through both ends of a step, which lies between its Bezier points as its derivative does.
fn bounds_on(
    rates: &Program,
    Attempted { from, to, h, .. }: Attempted,
    [first, last]: [&[Symbol]; 2],
) -> Vec<Bounds<Symbol>> {
    let (mut states, mut slopes) = (Vec::new(), vec![Bounds::point(h)]);
    for (i, (&u0, &u1)) in from.u.iter().zip(to.u).enumerate() {
        states.push(Bounds::around(&[
            u0,
            u0 + first[i].scale_by(1.0 / 3.0),
            u1 - last[i].scale_by(1.0 / 3.0),
            u1,
        ]));
        slopes.push(Bounds::around(&[first[i], (u1 - u0).scale_by(3.0) - first[i] - last[i], last[i]]));
    }
    let params: Vec<_> = to.p.iter().copied().map(Bounds::point).collect();
    rates.results(&[&[Bounds::around(&[from.t, to.t])], &states, &params, &slopes], &mut Vec::new()).to_vec()
}
