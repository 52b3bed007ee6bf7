//! EK0's step on symbols, for the lanes of a batch. It filters, and keeps nothing to smooth with.

use super::MAX_ORDER;
use super::covariance::Covariance;
use crate::graph::{Path, Point, Symbol};
use crate::number::simd::Fusing;
use crate::number::{Lane, Linear, Scalar};
use crate::probabilistic::filter::belief::tuning;
use crate::probabilistic::filter::diffusion::{LEAST_NOISE, rounding_floor};
use crate::probabilistic::layout::Form;
use crate::probabilistic::prior::Prior;
use crate::probabilistic::prior::wiener::{self, LEVELS};
use crate::probabilistic::settings::{Calibration, Settings};
use crate::problem::Options;
use crate::rk;
use crate::rk::catalog::{Tsit5, Vern9};
use crate::rk::declared::{Method, Tableau};
use crate::stepping::{Attempt, Departure, Outlook, SymbolicScheme, Tuning};
use nalgebra::Const;

/// An observation after a step of less than this share of the last one would ruin the derivatives, so there is none.
const SLIVER: f64 = 0.1;

/// It carries the last step's size, each component's derivatives, and the entries of the covariance.
struct InLanes<const Q: usize> {
    /// The one to check with, if the user has named one.
    method: Option<&'static Tableau>,
}

/// `None` unless the filter is EK0 as it is by default, and lanes can check it with `method`.
pub fn in_lanes(
    settings: &Settings,
    method: &'static Tableau,
    options: &Options,
) -> Option<Box<dyn SymbolicScheme>> {
    let is_plain =
        settings.form(0) == Form::Isotropic && !settings.jacobian && settings.prior == Prior::Wiener;
    let is_default =
        settings.calibration == Calibration::Checked && options.adaptive() && !options.second_order;
    rk::in_lanes(method, options).filter(|_| is_plain && is_default)?;
    let method = (!settings.taylor).then_some(method);
    Some(match settings.order {
        1 => Box::new(InLanes::<1> { method }),
        2 => Box::new(InLanes::<2> { method }),
        3 => Box::new(InLanes::<3> { method }),
        4 => Box::new(InLanes::<4> { method }),
        MAX_ORDER => Box::new(InLanes::<MAX_ORDER> { method }),
        _ => return None,
    })
}

impl<const Q: usize> SymbolicScheme for InLanes<Q> {
    fn key(&self) -> [usize; 4] {
        [Q, 0, 0, 0]
    }

    fn tuning(&self) -> Tuning {
        tuning(Q, false)
    }

    fn evaluations(&self) -> usize {
        1
    }

    /// Variances are squares of errors, and must not underflow.
    fn least_floor(&self, tiny: f64) -> f64 {
        tiny.cbrt()
    }

    fn carried(&self, d: usize) -> usize {
        1 + Q * d + Q * (Q + 1) / 2
    }

    fn rows(&self) -> usize {
        Q + 1
    }

    fn begin(&self, field: &Path, at: Point<'_, Symbol>, h: Symbol) -> Option<Vec<Symbol>> {
        let mut carried = vec![h];
        carried.extend(field.taylor(Q)?.results(&[&[at.t], at.u, at.p, &[h]], &mut Vec::new()));
        carried.resize(self.carried(at.u.len()), Symbol::constant(0.0));
        Some(carried)
    }

    fn attempt(
        &self,
        Departure { field, h, time, u, p, carried, norm, precision }: Departure<'_>,
    ) -> Option<Attempt> {
        let (d, ratio, zero) = (u.len(), h / carried[0], Symbol::constant(-0.0));
        let (powers, (derivatives, entries)) =
            (wiener::powers(Const::<Q>, ratio), carried[1..].split_at(Q * d));
        let predicted = |i: usize| {
            let mut x = [u[i]; LEVELS];
            (0..Q).for_each(|k| x[k + 1] = derivatives[k * d + i]);
            wiener::advance(Fusing, Const::<Q>, &mut x, &powers);
            x
        };
        let x: Vec<_> = (0..d).map(predicted).collect();
        let point: Vec<_> = x.iter().map(|x| x[0]).collect();
        let slope = field.retrace(Point { t: time(1.0), u: &point, p });
        let residuals: Vec<_> = (0..d).map(|i| slope[i].times_plus(Fusing, -h, x[i][1])).collect();
        let gain = wiener::noise(Q, 0, 1) / wiener::noise(Q, 1, 1);
        let error =
            norm?(&residuals.iter().map(|residual| residual.scale_by(gain)).collect::<Vec<_>>(), &point);

        let add_square = |sum: Symbol, x: Symbol| x.times_plus(Fusing, x, sum);
        let floor = x.iter().map(|x| x[1]).fold(zero, add_square).times_plus(
            Fusing,
            Symbol::constant(rounding_floor::<f64>(Q) * (precision.0 / f64::EPSILON).powi(2)),
            Symbol::constant(LEAST_NOISE.max(1e4 * precision.1)),
        );
        let noise = residuals
            .iter()
            .copied()
            .fold(floor, add_square)
            .scale_by(1.0 / (d as f64 * wiener::noise(Q, 1, 1)));
        let mut covariance = Covariance::zero();
        covariance.entries::<Q>().zip(entries).for_each(|(entry, &value)| *entry = value);
        let noise = noise.larger(covariance.least_noise::<Q>(&powers, precision.0));
        let (gains, _) = covariance.predict::<Q>(Fusing, &powers, noise).update::<Q>(Fusing, &mut covariance);

        let is_observed = ratio.magnitude().if_less(Symbol::constant(SLIVER), zero, Symbol::constant(1.0));
        let mean = |k: usize| (0..d).map(move |i| (i, k));
        let updated =
            |(i, k): (usize, usize)| (-gains[k]).times_plus(Fusing, residuals[i] * is_observed, x[i][k]);
        let rows: Vec<_> = (0..=Q).flat_map(mean).map(updated).collect();
        let carried =
            [h].into_iter().chain(rows[d..].iter().copied()).chain(covariance.entries::<Q>().map(|x| *x));
        // A variance that overflows shows in the gains.
        let error = rows[0].times_plus(Fusing, zero, error);
        Some(Attempt { next: rows[..d].to_vec(), error, carried: carried.collect(), rows })
    }

    /// The polynomial of the step's end, with what it misses of the start spread over the step.
    fn interpolate(&self, rows: &[Symbol], start: &[Symbol], theta: Symbol) -> Vec<Symbol> {
        let (d, back) = (start.len(), theta - Symbol::constant(1.0));
        let at = |i: usize, x: Symbol| {
            (0..Q).rev().fold(rows[Q * d + i], |sum, k| sum.times_plus(Fusing, x, rows[k * d + i]))
        };
        (0..d)
            .map(|i| (at(i, Symbol::constant(-1.0)) - start[i]).times_plus(Fusing, back, at(i, back)))
            .collect()
    }

    /// At the check's tolerance a high order is faster, unless it must end a step on each of many saved times.
    fn checked_by(&self, Outlook { options, attempts, .. }: Outlook<'_>) -> Option<Box<dyn SymbolicScheme>> {
        let usual = if 2 * options.save.times().len() < attempts { Vern9::TABLEAU } else { Tsit5::TABLEAU };
        rk::in_lanes(self.method.unwrap_or(usual), options)
    }
}
