//! Output between steps.
//!
//! A method's own interpolant is used where it is accurate enough. Otherwise one is built, and its error counts
//! against the step like the step's own.

use super::families::second_order::integrate_velocities;
use super::formula::{Formula, is};
use super::plan::has_node;
use super::polynomial::{MOST_INNER, evaluate, evaluate_with_rate, fit, push_excess, refit};
use super::richardson::Richardson;
use super::step::Workspace;
use crate::number::simd::{Portable, dispatch_by_size};
use crate::number::slices::{add_scaled, zero_if_finite};
use crate::number::{Linear, Scalar};
use crate::problem::{Error, Nature, RightSide, State, dimension, may_stream, zeros_like};

/// Where the defect is taken, away from the nodes at which it vanishes: for an implicit method, a collocation polynomial and
/// an explicit method.
pub const DEFECT_NODES: [f64; 3] = [0.22, 0.4, 0.68];

/// The error of a high-order interpolant swings within about this share of the step.
const SWING: f64 = 0.1;

pub struct Interpolant<S: State> {
    pub rows: Vec<S::Scalar>,
    /// `h` times the slope, less the change, at each node of a fit.
    excess: Vec<S::Scalar>,
    /// A point on the interpolant, the field there, and two earlier points.
    probes: Vec<S>,
}

impl<M: Formula, F: ?Sized, S: State> Workspace<'_, M, F, S> {
    /// Whether only the defect of the interpolant would show a jump or a kink.
    #[inline]
    pub fn may_miss_jumps(&self) -> bool {
        (self.method.plan().has_blind_spot || self.method.is_stabilised())
            && self.system.nature == Nature::Opaque
            && self.system.adaptive
    }
}

impl<S: State> Interpolant<S> {
    pub fn new() -> Self {
        Self { rows: Vec::new(), excess: Vec::new(), probes: Vec::new() }
    }

    /// Fits it to the attempted step, and returns its squared error.
    #[inline]
    pub fn fit<M: Formula, F: RightSide<S> + ?Sized>(
        &mut self,
        work: &mut Workspace<M, F, S>,
        richardson: Option<&Richardson<S>>,
        t: f64,
        h: f64,
    ) -> Result<f64, Error> {
        let (method, d) = (work.method, dimension(&work.u));
        let (plan, tableau) = (method.plan(), method.plan().tableau);
        work.make_slopes(plan.output_slopes);
        let own = plan.own_interpolant && richardson.is_none();
        let blind = work.may_miss_jumps();
        let sure = own && plan.sure_interpolant && !blind;
        if !sure && self.probes.is_empty() {
            self.probes = vec![zeros_like(&work.u); 4];
        }
        let mut error = 0.0;
        if own {
            error = dispatch_by_size!(
                M::IS_CHOSEN && may_stream::<S>(),
                (work.system.cpu, d),
                &mut (&mut *work, &mut *self),
                |simd, (work, this)| {
                    this.begin(work, tableau.steps.dense.len());
                    work.dense_rows(simd, (t, h), &mut this.rows[d..])?;
                    Ok::<_, Error>(zero_if_finite(&this.rows))
                }
            )?;
        } else {
            self.hermite(work, t, h)?;
            if M::MAY_BE_IMPLICIT && !tableau.explicit {
                self.refine_implicit(work, richardson, h);
            } else {
                error = self.bootstrap(
                    work,
                    richardson.map_or(tableau.order, |richardson| richardson.order),
                    t,
                    h,
                )?;
            }
            error += zero_if_finite(&self.rows);
        }
        if work.system.adaptive && !sure && (own || blind || !tableau.explicit) {
            let theta = DEFECT_NODES[match tableau.explicit {
                true => 2,
                false if own && tableau.dense_order.is_none() && tableau.family.is_butcher() => 1,
                false => 0,
            }];
            error += self.defect(work, t, h, theta)?;
        }
        // A method's own interpolant knows no more of an end of the step than its stages do.
        for end in [0.0, 1.0].into_iter().filter(|&end| blind && own && !has_node(tableau.c, end)) {
            error += 0.05 * self.defect(work, t, h, end)?;
        }
        Ok(error)
    }

    /// As `fit`, with a cubic, whose defect errs over the share `reach` of the step.
    pub fn fit_cubic<M: Formula, F: RightSide<S> + ?Sized>(
        &mut self,
        work: &mut Workspace<M, F, S>,
        (t, h): (f64, f64),
        reach: f64,
    ) -> Result<f64, Error> {
        self.hermite(work, t, h)?;
        if self.probes.is_empty() {
            self.probes = vec![zeros_like(&work.u); 4];
        }
        Ok(if work.system.adaptive {
            (reach / SWING).powi(2) * self.defect(work, t, h, DEFECT_NODES[0])?
        } else {
            0.0
        })
    }

    /// Writes the step's change, and makes room for `more` rows.
    #[inline(always)]
    fn begin<M, F: ?Sized>(&mut self, work: &Workspace<M, F, S>, more: usize) {
        let d = dimension(&work.u);
        self.rows.resize(d * (1 + more), Scalar::constant(0.0));
        for (i, change) in self.rows[..d].iter_mut().enumerate() {
            *change = work.next.components()[i] - work.u.components()[i];
        }
    }

    /// The cubic through the values and slopes at both ends.
    fn hermite<M: Formula, F: RightSide<S> + ?Sized>(
        &mut self,
        work: &mut Workspace<M, F, S>,
        t: f64,
        h: f64,
    ) -> Result<(), Error> {
        self.begin(work, 2);
        work.start_slope(t)?;
        if !work.method.plan().ends_on_slope {
            work.find_end_slope(t + h)?;
        }
        self.excess.clear();
        for end in [work.method.plan().start, work.method.plan().end] {
            push_excess(&mut self.excess, &work.k[end], h, &self.rows);
        }
        refit(&mut self.rows, &self.excess, dimension(&work.u));
        Ok(())
    }

    /// Each round evaluates the field on the interpolant and fits one of a degree more, which gains an
    /// order (Enright, Jackson, Norsett and Thomsen, 1986), or two if the field reads only positions. Returns the change in the last round.
    fn bootstrap<M: Formula, F: RightSide<S> + ?Sized>(
        &mut self,
        work: &mut Workspace<M, F, S>,
        order: usize,
        t: f64,
        h: f64,
    ) -> Result<f64, Error> {
        const WATCHED: [f64; 2] = [0.2, 0.6];
        let (d, adaptive) = (dimension(&work.u), work.system.adaptive);
        let plan = work.method.plan();
        let integrates = is!(M, plan, Nystrom | Splitting) && !plan.forms_velocities;
        let (gain, check) = (1 + usize::from(integrates), usize::from(adaptive));
        let rounds = if order <= 3 { 0 } else { ((order - 3) / gain + check).min(MOST_INNER / gain) };
        let Self { rows, excess, probes } = self;
        let [point, slope, earlier @ ..] = &mut probes[..] else { return Ok(0.0) };
        let mut change = 0.0;
        if integrates && rounds > 0 {
            integrate_velocities(rows, d, h);
        }
        for (theta, earlier) in WATCHED.into_iter().zip(&mut *earlier) {
            evaluate(rows, &work.u, theta, earlier);
        }
        for inner in (1..=rounds).map(|round| gain * round) {
            excess.truncate(2 * d);
            for &theta in &fit(inner).0[2..] {
                evaluate(rows, &work.u, theta, point);
                work.system.eval(t + theta * h, point, slope)?;
                push_excess(excess, slope, h, rows);
            }
            refit(rows, excess, d);
            if integrates {
                integrate_velocities(rows, d, h);
            }
            if adaptive {
                change = 0.0;
                for (theta, earlier) in WATCHED.into_iter().zip(&mut *earlier) {
                    evaluate(rows, &work.u, theta, point);
                    add_scaled(Portable, earlier.components_mut(), -1.0, point.components());
                    let (u, next) = (work.u.components(), work.next.components());
                    change +=
                        0.5 * work.system.tolerance.mean_square(Portable, earlier.components(), u, next);
                    std::mem::swap(earlier, point);
                }
                // Another round is cheaper than the smaller steps that a near miss would bring.
                if change <= 0.05 {
                    return Ok(0.0);
                }
            }
        }
        Ok(change)
    }

    /// Adds the middle of a doubled step to the cubic. Then, unless the method's slopes can be trusted
    /// there, falls back on values alone in stiff directions, where the field magnifies every error.
    fn refine_implicit<M: Formula, F: RightSide<S> + ?Sized>(
        &mut self,
        work: &mut Workspace<M, F, S>,
        richardson: Option<&Richardson<S>>,
        h: f64,
    ) {
        let d = dimension(&work.u);
        let Self { rows, probes, .. } = self;
        if let Some(richardson) = richardson {
            rows.resize(5 * d, Scalar::constant(0.0));
            for i in 0..d {
                let rise = richardson.middle.components()[i] - work.u.components()[i];
                let even = rise.times(4.0) - rows[i].times(2.0);
                let odd = (richardson.middle_slope.components()[i].times(h) - rows[i]).times(2.0);
                (rows[3 * d + i], rows[4 * d + i]) = (rows[d + i] - even, rows[2 * d + i] - odd);
                (rows[d + i], rows[2 * d + i]) = (even, odd);
            }
        }
        let Some(newton) = &mut work.newton else { return };
        if work.method.plan().ends_on_slope && work.method.plan().tableau.l_stable && work.system.adaptive {
            return;
        }
        let [stiff, damped, ..] = &mut probes[..] else { return };
        let (stiff, damped) = (stiff.components_mut(), damped.components_mut());
        for row in rows.chunks_exact_mut(d).skip(if richardson.is_some() { 2 } else { 1 }) {
            stiff.copy_from_slice(row);
            // Each pass leaves a further power of h of the part that is not stiff.
            for _ in 0..3 {
                damped.copy_from_slice(stiff);
                newton.damp(Portable, &work.method, &mut work.system, damped);
                add_scaled(Portable, stiff, -1.0, damped);
            }
            add_scaled(Portable, row, -1.0, stiff);
        }
    }

    /// The interpolant's error, from how far it is from solving the equation at `theta`. An implicit
    /// method can take steps that are accurate at their ends and nowhere between.
    fn defect<M: Formula, F: RightSide<S> + ?Sized>(
        &mut self,
        work: &mut Workspace<M, F, S>,
        t: f64,
        h: f64,
        theta: f64,
    ) -> Result<f64, Error> {
        let Self { rows, probes, .. } = self;
        let [point, slope, rate, ..] = &mut probes[..] else { return Ok(0.0) };
        evaluate_with_rate(work.system.cpu, rows, &work.u, theta, [point, rate]);
        work.system.eval(t + theta * h, point, slope)?;
        let rate = rate.components_mut();
        work.make_factors(t, h)?;
        match &mut work.newton {
            Some(newton) if M::MAY_BE_IMPLICIT => {
                newton.defect_to_error(&work.method, &mut work.system, rate, h, slope.components())
            }
            _ => rate
                .iter_mut()
                .zip(slope.components())
                .for_each(|(rate, slope)| *rate = (*rate - slope.times(h)).times(SWING)),
        }
        Ok(work.system.tolerance.mean_square(Portable, rate, work.u.components(), work.next.components()))
    }
}
