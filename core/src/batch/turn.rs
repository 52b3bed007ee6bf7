//! The time loop's inner level, with selections for branches.

use super::slots::*;
use super::switches::{self, Attempted};
use crate::graph::{Piecewise, Point, Symbol};
use crate::number::simd::Fusing;
use crate::number::{Lane, Linear, Scalar, nearest};
use crate::problem::{Options, Steps, Tolerance};
use crate::stepping::{
    Controller, Departure, OVERSHOOT, Outset, QUIET, SymbolicScheme, Tuning, end_of_step, largest, quiet_step,
};
use std::ops::Range;

/// A component that leaves zero is held to its own size on a step of more than this share of the first one.
const FINE_SHARE: f64 = 1e-6;

/// After so many gross failures a member may be resting on a kink that is only rounded off, which a single solve is wary of.
const MOST_GROSS: f64 = 4.0;

/// What is the same for all members.
pub struct Turns<'t> {
    pub scheme: &'t dyn SymbolicScheme,
    pub field: &'t Piecewise,
    pub layout: &'t Layout,
    pub options: &'t Options,
    pub tolerance: Tolerance,
    /// The squared error that may show a stiff bend, if the step can be fooled by one.
    pub gross: Option<f64>,
    /// Whether steps must end on saved times.
    pub lands: bool,
    /// See [`Departure::precision`].
    pub precision: (f64, f64),
}

fn number(value: f64) -> Symbol {
    Symbol::constant(value)
}

/// Takes the `new` values of some slots where `x < bound`.
fn set_below(slots: &mut [Symbol], (x, bound): (Symbol, f64), place: Range<usize>, new: &[Symbol]) {
    slots[place].iter_mut().zip(new).for_each(|(old, &new)| *old = x.if_less(number(bound), new, *old));
}

/// Zero if all are finite, and else NaN.
fn zero_if_finite(values: &[Symbol]) -> Symbol {
    values.iter().fold(number(-0.0), |sum, x| x.times_plus(Fusing, number(0.0), sum))
}

fn inside(slots: &[Symbol], t: Symbol) -> Symbol {
    t.larger(slots[EARLIEST]).smaller(slots[LATEST])
}

impl Turns<'_> {
    /// Lanes need not start a step before the last one's error is known.
    fn tuning(&self) -> Tuning {
        Tuning { patience: 0.0, ..self.scheme.tuning() }
    }

    /// `x` as far as it points in the direction of the solve.
    pub fn forward(&self, x: Symbol) -> Symbol {
        x.scale_by(self.options.direction())
    }

    /// `yes` if the time `a` comes before `b`.
    pub fn if_before(&self, a: Symbol, b: Symbol, yes: Symbol, no: Symbol) -> Symbol {
        if self.options.direction() > 0.0 { a.if_less(b, yes, no) } else { b.if_less(a, yes, no) }
    }

    /// Starts the members that are beginning afresh, from their time and state.
    pub fn begin(&self, slots: &mut [Symbol]) -> Option<()> {
        let (layout, tuning, options, old) = (self.layout, self.tuning(), self.options, slots.to_vec());
        let (t, u) = (old[T], &old[layout.u.clone()]);
        let (holds, is_known) =
            self.field.choose(Point { t: inside(&old, t), u, p: &old[layout.params.clone()] });
        let p = &[&old[layout.params.clone()], &holds].concat();
        let at = Point { t: inside(&old, t), u, p };
        let slope = self.field.field.retrace(at);

        let [size, speed] = [u, &slope].map(|values| largest(values.iter().copied()));
        let outset = Outset::new(&self.tolerance, options.span, self.precision.0, size, speed);
        let probe = outset.probe();
        let moved: Vec<_> =
            u.iter().zip(&slope).map(|(&u, f)| f.times_plus(Fusing, self.forward(probe), u)).collect();
        let turned =
            self.field.field.retrace(Point { t: inside(&old, t + self.forward(probe)), u: &moved, p });
        let bend = largest(turned.iter().zip(&slope).map(|(&a, &b)| a - b)) / probe;
        let mut size = bend.if_less(number(f64::INFINITY), outset.step(&tuning, bend), probe);
        if let Some(first) = options.first_step {
            size = self.if_before(number(options.span.0), t, size, number(first));
        }
        let resolution = t.magnitude().scale_by(64.0 * self.precision.0);
        let size = size.larger(resolution).smaller(old[LONGEST]);

        let carried = self.scheme.begin(&self.field.field, at, self.forward(size))?;
        let flaw = zero_if_finite(&[u, &old[layout.params.clone()], &slope, &carried].concat());
        let phase = flaw.if_less(is_known, number(STEPPING), number(LOST));
        let beginning = ((old[PHASE] - number(BEGINNING)).magnitude(), 0.5);
        set_below(slots, beginning, layout.holds.clone(), &holds);
        set_below(slots, beginning, layout.carried.clone(), &carried);
        set_below(slots, beginning, CONTROLLER, &Controller::new(&tuning).memory().map(|x| *x));
        let (fine, never) =
            (size.scale_by(FINE_SHARE).larger(resolution), self.forward(number(f64::INFINITY)));
        for (slot, value) in [(SIZE, size), (FINE, fine), (AIM, never), (GROSS, number(0.0)), (PHASE, phase)]
        {
            set_below(slots, beginning, slot..slot + 1, &[value]);
        }
        Some(())
    }

    /// One attempt at a step.
    pub fn turn(&self, slots: &mut [Symbol]) -> Option<()> {
        let (layout, old, one) = (self.layout, slots.to_vec(), number(1.0));
        let (t, u, p) = (old[T], &old[layout.u.clone()], &old[layout.with_holds()]);
        let if_stepping = |yes, no| old[PHASE].if_less(number(0.5), yes, no);
        let end = self.end_of_step(&old);
        let h = end - t;
        let time = |node: f64| {
            let time = if node == 0.0 { t } else { h.times_plus(Fusing, number(node), t) };
            if (0.0..=1.0).contains(&node) { inside(&old, time) } else { time }
        };
        let norm = |error: &[Symbol], next: &[Symbol]| self.norm(&old, h, error, next);
        let attempt = self.scheme.attempt(Departure {
            field: &self.field.field,
            h,
            time: &time,
            u,
            p,
            carried: &old[layout.carried.clone()],
            norm: self.options.adaptive().then_some(&norm),
            precision: self.precision,
        })?;
        let (mut error, to) = (attempt.error, Point { t: time(1.0), u: &attempt.next, p });
        if !self.options.adaptive() {
            error = error + zero_if_finite(to.u);
        }
        if self.tolerance.follows_sizes() {
            error = self.wrong_crossings(u, to).if_less(number(0.5), error, self.doubted(error));
        }
        if !layout.interpolant.is_empty() {
            slots[layout.interpolant.clone()].copy_from_slice(&[u, &attempt.rows].concat());
            (slots[LAST[0]], slots[LAST[1]]) = (t, h);
        }
        error = if_stepping(error, number(2.0));

        // A step that overshoots a switch is taken again, though its error passes.
        let (mut verdict, mut phase) = (error, number(STEPPING));
        if let Some(margins) = &self.field.margins {
            let step = Attempted { from: Point { t: time(0.0), u, p }, to, end, h, error };
            let found = switches::watch(self, margins, &old, step);
            (error, verdict, phase, slots[AIM]) = (found.error, found.verdict, found.phase, found.aim);
        }
        set_below(slots, (verdict, 1.0), T..T + 1, &[end]);
        set_below(slots, (verdict, 1.0), layout.u.clone(), to.u);
        set_below(slots, (verdict, 1.0), layout.carried.clone(), &attempt.carried);
        set_below(slots, (verdict, 1.0), STEPS..STEPS + 1, &[old[STEPS] + one]);
        slots[ATTEMPTS] = if_stepping(old[ATTEMPTS] + one, old[ATTEMPTS]);

        phase = match self.options.adaptive() {
            true => {
                self.control(slots, h.magnitude(), error, verdict);
                t.magnitude().scale_by(4.0 * self.precision.0).if_less(slots[SIZE], phase, number(LOST))
            }
            false => verdict.if_less(one, phase, number(LOST)),
        };
        if let Some(gross) = self.gross {
            slots[GROSS] = number(gross).if_less(attempt.error, old[GROSS] + one, old[GROSS]);
            phase = slots[GROSS].if_less(number(MOST_GROSS), phase, number(LOST));
        }
        phase = old[ATTEMPTS].if_less(old[BUDGET], phase, number(LOST));
        slots[PHASE] = if_stepping(self.if_before(slots[T], old[REACH], phase, number(DONE)), old[PHASE]);
        Some(())
    }

    /// The state at the next saved time, for a member whose last step has passed it.
    pub fn output(&self, slots: &mut [Symbol]) -> Option<()> {
        if let Some((start, rows)) =
            slots[self.layout.interpolant.clone()].split_at_checked(self.layout.u.len())
        {
            let state = self.scheme.interpolate(rows, start, (slots[SAVE] - slots[LAST[0]]) / slots[LAST[1]]);
            slots[self.layout.output.clone()].copy_from_slice(&state);
        }
        Some(())
    }

    /// A squared error that rejects the step, and at least halves it.
    pub fn doubted(&self, error: Symbol) -> Symbol {
        number(self.tuning().halving_error()).larger(error)
    }

    fn end_of_step(&self, slots: &[Symbol]) -> Symbol {
        let (options, t, sooner) = (self.options, slots[T], |a, b| self.if_before(a, b, a, b));
        let limit = if self.lands { sooner(slots[SAVE], slots[REACH]) } else { slots[REACH] };
        let Steps::Fixed(h) = options.steps else {
            let end = end_of_step(t, limit, slots[SIZE], options.direction(), options.max_step);
            return if self.field.margins.is_some() { sooner(slots[AIM], end) } else { end };
        };
        let (start, spacing, slack) =
            (number(options.span.0), h * options.direction(), grid_slack(options, self.precision.0));
        let index = nearest((t - start).scale_by(spacing.recip()) + number(0.5 + slack), self.precision.0);
        let next = start + index.scale_by(spacing);
        self.if_before(next + number(slack * spacing), limit, next, limit)
    }

    fn norm(&self, slots: &[Symbol], h: Symbol, error: &[Symbol], next: &[Symbol]) -> Symbol {
        let mut before = slots[self.layout.u.clone()].to_vec();
        if self.tolerance.follows_sizes() {
            // The tolerance spares a component that is leaving zero.
            let least = slots[FINE].if_less(h.magnitude(), number(self.precision.1), number(0.0));
            before.iter_mut().for_each(|x| *x = x.magnitude().larger(least));
        }
        self.tolerance.mean_square(Fusing, error, &before, next)
    }

    /// 1 if a component has changed sign although the field does not carry it across zero, and else 0.
    fn wrong_crossings(&self, u: &[Symbol], to: Point<'_, Symbol>) -> Symbol {
        let ([zero, one], beyond) =
            ([0.0, 1.0].map(number), number(-OVERSHOOT * self.tolerance.common_floor()));
        let sides: Vec<_> =
            u.iter().map(|x| x.scale_by(self.precision.1.recip()).smaller(one).larger(-one)).collect();
        let if_crossed = |i: usize, yes, no| (sides[i] * to.u[i]).if_less(beyond, yes, no);
        let at_zero: Vec<_> = (0..u.len()).map(|i| if_crossed(i, zero, to.u[i])).collect();
        let slope = self.field.field.retrace(Point { u: &at_zero, ..to });
        (0..u.len()).fold(zero, |any, i| {
            if_crossed(i, self.forward(sides[i] * slope[i]).if_less(zero, any, one), any)
        })
    }

    /// Chooses the next size, after an attempt of length `h`.
    fn control(&self, slots: &mut [Symbol], h: Symbol, error: Symbol, verdict: Symbol) {
        let (tuning, one, size) = (self.tuning(), number(1.0), slots[SIZE]);
        let mut accepting = Controller::new(&tuning);
        accepting.memory().into_iter().zip(&slots[CONTROLLER]).for_each(|(to, &from)| *to = from);
        let (mut rejecting, longest) = (accepting, slots[LONGEST]);
        let longest =
            error.if_less(number(QUIET), longest.smaller(number(quiet_step(self.options))), longest);
        let grown = accepting.accept(Fusing, &tuning, h, error).smaller(longest);
        let shrunk = rejecting.reject(&tuning, h, error);
        // A step that was shortened to land says little about the next, and one that is taken again says nothing.
        let is_shortened = self.lands || self.field.margins.is_some();
        let counts = verdict.if_less(one, h, number(0.0));
        let choose = |accepted, rejected, old| {
            let accepted =
                if is_shortened { size.scale_by(0.5).if_less(counts, accepted, old) } else { accepted };
            error.if_less(one, accepted, rejected)
        };
        slots[SIZE] = choose(grown, shrunk, size);
        // The last of its numbers serves patience alone.
        for ((slot, accepted), rejected) in CONTROLLER.zip(accepting.memory()).zip(rejecting.memory()).take(3)
        {
            slots[slot] = choose(*accepted, *rejected, slots[slot]);
        }
    }
}

/// The share of a fixed step within which a time counts as on the grid.
pub fn grid_slack(options: &Options, epsilon: f64) -> f64 {
    let Steps::Fixed(h) = options.steps else { return 0.0 };
    8.0 * epsilon * (1.0 + options.span.0.abs().max(options.span.1.abs()) / h)
}
