//! The inner level of the time loop, which only steps.

use super::TimeLoop;
use crate::number::simd::{Portable, Simd, dispatch};
use crate::problem::{Error, TimeOf, dimension};
use crate::stepping::control::{QUIET, Tuning, end_of_step};
use crate::stepping::diagnosis;
use crate::stepping::floors::REJECTION;
use crate::stepping::schedule::representable;
use crate::stepping::scheme::Scheme;

/// Why the inner level returned.
pub(super) enum Halt {
    /// A step to this time was accepted, but not committed. It may be known to need no search.
    Accepted { end: f64, clear: Option<bool> },
    /// A step was rejected, perhaps for a discontinuity. The field may have given a reason.
    Rejected { h: f64, error: f64, reason: Option<Error> },
    /// The floors of the tolerance are due for review.
    Review,
    /// A planned number of attempts has been made.
    Pause,
}

/// What the inner level needs of a scheme. One that changes its method has another for each that it knows by type.
pub trait Stride<'a, C: Scheme<'a>> {
    /// Whether [`Scheme::mark`] is called.
    const MARKS: bool = true;
    /// Whether it is also compiled for the longest vectors.
    const STREAMS: bool = false;

    #[inline(always)]
    fn tuning(scheme: &C) -> Tuning {
        scheme.tuning()
    }

    #[inline(always)]
    fn longest_step(scheme: &C) -> Option<f64> {
        scheme.longest_step()
    }

    #[inline(always)]
    fn attempt(scheme: &mut C, simd: impl Simd, (t, h): (f64, f64), adaptive: bool) -> Result<f64, Error> {
        scheme.attempt(simd, t, h, adaptive)
    }

    #[inline(always)]
    fn commit(scheme: &mut C) {
        scheme.commit();
    }
}

/// The scheme's own.
pub struct Own;

impl<'a, C: Scheme<'a>> Stride<'a, C> for Own {}

/// From a limit and the time that needs attention.
pub(super) type Inner<L> = fn(&mut L, f64, f64) -> Result<Halt, Error>;

impl<'a, C: Scheme<'a>> TimeLoop<'a, C> {
    /// Takes adaptive steps by `K` on wide instructions, if the CPU has them, until the loop starts afresh. Otherwise a
    /// scheme that changes its method has only the portable ones, since its own level is slow to compile.
    #[inline]
    pub fn specialise<K: Stride<'a, C>>(&mut self) {
        let system = self.scheme.system();
        if const { cfg!(debug_assertions) } || !system.adaptive || !system.cpu.is_wide() {
            return;
        }
        if const { K::STREAMS } && system.cpu.widest(dimension(system.task.start)).is_some() {
            self.specialised = Some(|this, limit, attention| {
                let system = this.scheme.system();
                system.cpu.widest(dimension(system.task.start)).expect("it was there before").run(
                    this,
                    #[inline(always)]
                    |simd, this| this.run::<K, true>(simd, limit, attention, true),
                )
            });
        } else {
            self.specialised = Some(|this, limit, attention| {
                this.scheme.system().cpu.run(
                    this,
                    #[inline(always)]
                    |simd, this| this.run::<K, true>(simd, limit, attention, true),
                    |_, _| unreachable!("the instructions are wide"),
                )
            });
        }
    }

    #[inline(always)]
    pub(super) fn step_until(&mut self, limit: f64, attention: f64) -> Result<Halt, Error> {
        let (cpu, adaptive) = (self.scheme.system().cpu, self.scheme.system().adaptive);
        if const { C::CHANGES_METHOD } {
            return match self.specialised {
                Some(inner) => inner(self, limit, attention),
                None => Portable.run(
                    self,
                    #[inline(always)]
                    |simd, this| this.run::<Own, true>(simd, limit, attention, adaptive),
                ),
            };
        }
        dispatch!(cpu, self, |simd, this| if C::FIXED_APART && !adaptive && this.watch.is_none() {
            this.run::<Own, false>(simd, limit, attention, false)
        } else {
            this.run::<Own, true>(simd, limit, attention, adaptive)
        })
    }

    /// Steps until one reaches `attention`, or may have met a discontinuity.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn run<K: Stride<'a, C>, const WATCHED: bool>(
        &mut self,
        simd: impl Simd,
        limit: f64,
        attention: f64,
        adaptive: bool,
    ) -> Result<Halt, Error> {
        let (tuning, direction, max_step) = (K::tuning(&self.scheme), self.schedule.direction, self.max_step);
        loop {
            // This comes first, since choosing the end of a fixed step uses up a point of the grid.
            if (1..=self.left_at_review.max(self.left_at_pause)).contains(&self.attempts_left) {
                return Ok(if self.attempts_left <= self.left_at_pause { Halt::Pause } else { Halt::Review });
            }
            let t = self.t;
            let end = if adaptive {
                // A branch keeps the selections near the limit off the chain from one step to the next.
                representable::<TimeOf<C::State>>(if (limit - t) * direction >= 2.0 * self.size {
                    t + direction * self.size
                } else {
                    std::hint::cold_path();
                    end_of_step(t, limit, self.size, direction, max_step)
                })
            } else {
                self.schedule.next_fixed(t, limit, tuning.sliver)
            };
            let h = end - t;
            if self.attempts_left == 0 || h == 0.0 {
                return Err(self.cannot_go_on(h));
            }
            self.attempts_left -= 1;
            let (error, reason) = match K::attempt(&mut self.scheme, simd, (t, h), adaptive) {
                Ok(error) => (error, None),
                failed => self.without_fatal(failed)?,
            };
            if !(error <= 1.0) {
                self.reject::<K>(h, error)?;
                if self.is_suspicious(error) {
                    return Ok(Halt::Rejected { h, error, reason });
                }
                continue;
            }
            // A step that was shortened to land says little about the next.
            if adaptive && (end != limit || h.abs() > 0.5 * self.size) {
                self.size = self.controller.accept(simd, &tuning, h.abs(), error);
                self.size = K::longest_step(&self.scheme).map_or(self.size, |longest| longest.min(self.size));
                if self.size > max_step || error < QUIET {
                    std::hint::cold_path();
                    self.size = self.size.min(if error < QUIET { self.quiet_step } else { max_step });
                }
            }
            if (end - attention) * direction >= 0.0 || (adaptive && !self.keeps_signs()) {
                return Ok(Halt::Accepted { end, clear: None });
            }
            if !WATCHED {
                self.move_to::<K>(end);
            } else if self.glance(end) {
                self.commit::<K>(end);
            } else {
                return Ok(Halt::Accepted { end, clear: Some(false) });
            }
        }
    }

    /// Whether the attempted step is seen to need no search.
    #[inline(always)]
    pub(super) fn glance(&mut self, end: f64) -> bool {
        let Some(watch) = &mut self.watch else { return true };
        std::hint::cold_path();
        let (system, outcome) = self.scheme.outcome();
        watch.glance(system, (self.t, end), outcome)
    }

    #[inline(always)]
    pub(super) fn commit<K: Stride<'a, C>>(&mut self, end: f64) {
        if let Some(watch) = &mut self.watch {
            std::hint::cold_path();
            watch.commit(self.scheme.outcome().1);
        }
        self.move_to::<K>(end);
    }

    #[inline(always)]
    pub(super) fn move_to<K: Stride<'a, C>>(&mut self, end: f64) {
        if K::MARKS {
            self.scheme.mark(self.t);
        }
        K::commit(&mut self.scheme);
        self.scheme.system().stats.steps += 1;
        self.t = end;
    }

    #[inline(always)]
    pub(super) fn reject<K: Stride<'a, C>>(&mut self, h: f64, error: f64) -> Result<(), Error> {
        if !self.scheme.system().adaptive {
            return Err(diagnosis::fixed_step_diverged(h));
        }
        self.scheme.system().stats.rejected += 1;
        self.left_at_review += if self.left_at_review > 0 { REJECTION } else { 0 };
        self.size = self.controller.reject(&K::tuning(&self.scheme), h.abs(), error);
        Ok(())
    }
}
