//! Whether a field needs any care, from one evaluation that keeps no graph.
//!
//! All of it is `inline(always)`: the results of a smooth field are not used, so the compiler drops its arithmetic.

use super::node::Reads;
use super::path::Point;
use crate::number::{Elementary, Scalar};
use std::cell::Cell;
use std::cmp::Ordering;
use std::ops::{Add, Div, Mul, Neg, Sub};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// What one evaluation showed. If it neither switches nor is opaque, every other shows the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Survey {
    /// It compared something that moves with t or u. Only a trace can tell what lies on the other side.
    pub switches: bool,
    /// It called `value()` on something that moves with t or u.
    pub opaque: bool,
    /// It took `min`, `max` or `abs` of such a number.
    pub kinks: bool,
    pub reads_time: bool,
    /// It is a polynomial in t and u, whose Jacobian changes only as fast as they do.
    pub polynomial: bool,
}

/// The number on which a field is surveyed.
#[derive(Clone, Copy, Debug)]
pub struct Probe {
    value: f64,
    reads: Reads,
    polynomial: bool,
}

thread_local! {
    static FOUND: Cell<Option<Survey>> = const { Cell::new(None) };
}

/// Counts the findings on threads that were making no survey. They may belong to any survey that is under way.
static STRAYS: AtomicUsize = AtomicUsize::new(0);

impl Survey {
    /// Inputs and outputs up to this number stay on the stack.
    const SMALL: usize = 32;

    /// Evaluates `field`, as `|t, u, p, du|`, at the values of a point.
    #[inline(always)]
    pub fn of<S: Scalar>(
        field: impl FnOnce(Probe, &[Probe], &[Probe], &mut [Probe]),
        at: Point<'_, S>,
    ) -> Self {
        let (d, zero) = (at.u.len(), Probe::constant(0.0));
        let (mut small, mut large) = ([zero; Self::SMALL], Vec::new());
        let count = 2 * d + at.p.len();
        let probes = small.get_mut(..count).unwrap_or_else(|| {
            large.resize(count, zero);
            &mut large
        });
        let (u, rest) = probes.split_at_mut(d);
        let (du, p) = rest.split_at_mut(d);
        for i in 0..d {
            u[i] = Probe { value: at.u[i].value(), reads: Reads { time: false, state: true }, ..zero };
        }
        for i in 0..p.len() {
            p[i] = Probe::constant(at.p[i].value());
        }
        let (earlier, strays) = (FOUND.replace(Some(Self::default())), STRAYS.load(Relaxed));
        field(Probe { value: at.t.value(), reads: Reads { time: true, state: false }, ..zero }, u, p, du);
        let mut found = FOUND.replace(earlier).unwrap_or_default();
        found.switches |= STRAYS.load(Relaxed) != strays;
        found.reads_time |= du.iter().fold(false, |any, du| any | du.reads.time);
        found.polynomial =
            du.iter().fold(!(found.switches | found.opaque | found.kinks), |all, du| all & du.polynomial);
        found
    }
}

impl Probe {
    #[inline(always)]
    fn note(self, finding: impl FnOnce(&mut Survey)) {
        if self.reads == Reads::default() {
            return;
        }
        let Some(mut found) = FOUND.get() else {
            STRAYS.fetch_add(1, Relaxed);
            return;
        };
        finding(&mut found);
        found.reads_time |= self.reads.time;
        FOUND.set(Some(found));
    }

    #[inline(always)]
    fn with(self, other: Self, value: f64) -> Self {
        Self { value, reads: self.reads | other.reads, polynomial: self.polynomial & other.polynomial }
    }

    /// For the operand of a function that is no polynomial.
    #[inline(always)]
    fn curved(self) -> Self {
        Self { polynomial: self.reads == Reads::default(), ..self }
    }
}

impl Scalar for Probe {
    #[inline(always)]
    fn constant(value: f64) -> Self {
        Self { value, reads: Reads::default(), polynomial: true }
    }
    #[inline(always)]
    fn value(self) -> f64 {
        self.note(|found| found.opaque = true);
        self.value
    }
    #[inline(always)]
    fn peek(self) -> f64 {
        self.value
    }
    #[inline(always)]
    fn apply(self, function: Elementary) -> Self {
        if function == Elementary::Floor {
            self.note(|found| found.switches = true);
        }
        let operand = if matches!(function, Elementary::Powi(0..)) { self } else { self.curved() };
        Self { value: self.value.apply(function), ..operand }
    }
    #[inline(always)]
    fn compare(self, other: Self) -> Option<Ordering> {
        self.with(other, 0.0).note(|found| found.switches = true);
        self.value.partial_cmp(&other.value)
    }
    #[inline(always)]
    fn if_less(self, other: Self, less: Self, otherwise: Self) -> Self {
        self.with(other, 0.0).note(|found| found.kinks = true);
        let value = self.value.if_less(other.value, less.value, otherwise.value);
        self.with(other, 0.0).with(less, 0.0).with(otherwise, value)
    }
    #[inline(always)]
    fn switch(self, other: Self, less: Self, otherwise: Self) -> Self {
        if self.compare(other) == Some(Ordering::Less) { less } else { otherwise }
    }
    #[inline(always)]
    fn power(self, exponent: Self) -> Self {
        self.with(exponent, self.value.powf(exponent.value)).curved()
    }
}

macro_rules! operators {
    ($($op:ident $name:ident),*) => {$(
        impl $op for Probe {
            type Output = Self;
            #[inline(always)]
            fn $name(self, other: Self) -> Self {
                self.with(other, self.value.$name(other.value))
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul);

impl Div for Probe {
    type Output = Self;
    #[inline(always)]
    fn div(self, other: Self) -> Self {
        self.with(other.curved(), self.value / other.value)
    }
}

impl Neg for Probe {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self { value: -self.value, ..self }
    }
}
