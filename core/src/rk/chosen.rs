//! The methods that one solve can change between.
//!
//! They share the outer level of the time loop. The fastest have an inner level of their own, which is that of a declared method.

use super::catalog::{Dop853, Radau5, Radau9, Rodas4, Rodas5P, Tsit5, Vern7, Vern9};
use super::declared::Method;
use super::declared::unrolled::Unrolled;
use super::formula::{Formula, StagesByRow, SumsByRow, sum_rows};
use super::plan::Plan;
use super::scheme::RungeKutta;
use super::step::Workspace;
use crate::number::simd::Simd;
use crate::problem::{Error, RightSide, State, is_inlined, may_stream};
use crate::stepping::{Own, Stride, TimeLoop, Tuning, rates_along};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chosen {
    Tsit5,
    Dop853,
    Vern7,
    Vern9,
    /// It has no tableau, but keeps its slopes where Tsit5 does.
    Stabilised,
    Rodas4,
    Rodas5P,
    Radau5,
    Radau9,
}

impl Chosen {
    #[inline(always)]
    pub fn own_plan(self) -> &'static Plan<'static> {
        // A `match` would have the optimiser copy the code that goes by rows for each method.
        static PLANS: [Plan; 9] = [
            Plan::of(Tsit5::TABLEAU),
            Plan::of(Dop853::TABLEAU),
            Plan::of(Vern7::TABLEAU),
            Plan::of(Vern9::TABLEAU),
            Plan::of(Tsit5::TABLEAU),
            Plan::of(Rodas4::TABLEAU),
            Plan::of(Rodas5P::TABLEAU),
            Plan::of(Radau5::TABLEAU),
            Plan::of(Radau9::TABLEAU),
        ];
        &PLANS[self as usize]
    }
}

impl Formula for Chosen {
    const MAY_BE_IMPRECISE: bool = false;
    const IS_CHOSEN: bool = true;

    #[inline(always)]
    fn plan(&self) -> &Plan<'_> {
        self.own_plan()
    }

    #[inline(always)]
    fn is_stabilised(&self) -> bool {
        *self == Self::Stabilised
    }

    #[inline(always)]
    fn dense_stages<K: StagesByRow>(&self, kernel: &mut K) -> Result<(), K::Error> {
        match self {
            Self::Dop853 => <Dop853 as Unrolled>::dense_stages(kernel),
            _ => self.plan().dense_stages(kernel),
        }
    }

    #[inline(always)]
    fn dense(&self, kernel: &mut impl SumsByRow) {
        match self {
            Self::Tsit5 => <Tsit5 as Unrolled>::dense(kernel),
            Self::Dop853 => <Dop853 as Unrolled>::dense(kernel),
            _ => sum_rows(kernel, self.plan().tableau.steps.dense),
        }
    }
}

impl<F: RightSide<S> + ?Sized, S: State> RungeKutta<'_, Chosen, F, S> {
    #[inline(always)]
    pub fn method(&self) -> Chosen {
        self.work.method
    }

    /// Goes on with another method, once the time loop has started afresh. After an error it is as it was.
    pub fn change_method(&mut self, method: Chosen) -> Result<(), Error> {
        self.work.change_method(method)?;
        self.stabiliser = method.is_stabilised().then(Box::default);
        if method.plan().tableau.explicit {
            self.wariness.alert();
        }
        Ok(())
    }

    /// Between explicit steps: [`rates_along`] the last error estimate, in which a mode that holds them back prevails.
    pub fn rates_along_error(&mut self, t: f64) -> ((f64, f64), f64) {
        let Workspace { system, u, next, argument, second_error, k, .. } = &mut self.work;
        // The stages of Dop853's interpolant overwrite its first estimate.
        let error = second_error.as_ref().unwrap_or(argument);
        let [_, here, there, ..] = &mut k[..] else { return Default::default() };
        rates_along(system, t, [u, error], [next, here, there]).unwrap_or_default()
    }

    pub fn keeps_failing_grossly(&self) -> bool {
        self.wariness.is_chronic()
    }

    pub fn stabilised_radius(&self) -> f64 {
        self.stabiliser.as_ref().map_or(f64::NAN, |stabiliser| stabiliser.radius())
    }
}

pub type Run<'a, F, S> = TimeLoop<'a, RungeKutta<'a, Chosen, F, S>>;

impl<'a, F: RightSide<S> + ?Sized, S: State> Run<'a, F, S> {
    /// Gives the present method an inner level for an inlined field. With machine code for its step it needs none.
    pub(super) fn unroll_inlined(&mut self) {
        match self.scheme.method() {
            _ if self.scheme.work.is_fused() => return,
            Chosen::Rodas4 => self.specialise::<Rodas4>(),
            Chosen::Radau9 => self.specialise::<Radau9>(),
            _ => self.unroll_explicit(),
        }
        self.scheme.recording.marks = false;
    }

    /// The same for one that is called. An implicit method then spends its time in linear algebra, and on a few components
    /// so does an explicit one in the call.
    pub(super) fn unroll(&mut self) {
        self.specialise::<Own>();
        if const { !is_inlined::<S>() } {
            self.unroll_explicit();
        }
    }

    fn unroll_explicit(&mut self) {
        match self.scheme.method() {
            Chosen::Tsit5 => self.specialise::<Tsit5>(),
            Chosen::Dop853 => self.specialise::<Dop853>(),
            Chosen::Vern7 => self.specialise::<Vern7>(),
            Chosen::Vern9 => self.specialise::<Vern9>(),
            _ => {}
        }
    }
}

impl<'a, M: Method, F: RightSide<S> + ?Sized, S: State> Stride<'a, RungeKutta<'a, Chosen, F, S>> for M {
    const MARKS: bool = !is_inlined::<S>();
    const STREAMS: bool = may_stream::<S>();

    #[inline(always)]
    fn tuning(scheme: &RungeKutta<'a, Chosen, F, S>) -> Tuning {
        scheme.tuning_of(M::default())
    }

    #[inline(always)]
    fn longest_step(_: &RungeKutta<'a, Chosen, F, S>) -> Option<f64> {
        None
    }

    #[inline(always)]
    fn attempt(
        scheme: &mut RungeKutta<'a, Chosen, F, S>,
        simd: impl Simd,
        (t, h): (f64, f64),
        adaptive: bool,
    ) -> Result<f64, Error> {
        scheme.attempt_with(M::default(), simd, (t, h), adaptive)
    }

    #[inline(always)]
    fn commit(scheme: &mut RungeKutta<'a, Chosen, F, S>) {
        scheme.work.commit(M::default());
    }
}
