//! The solver that chooses a method.

use super::catalog::{Radau5, Radau9, Rodas5P, Tsit5, Vern7, Vern9};
use super::declared::{Method, Tableau};
use super::fused::Fused;
use super::plan::Plan;
use super::scheme::{Purpose, RungeKutta};
use super::solution::Solution;
use crate::problem::{Error, RightSide, Save, State, System, Task, compiled_once, dimension};
use crate::stepping::{Conversions, Outlook, Scheme, Solved, Solver, SymbolicScheme, TimeLoop, rates};

/// Chooses a method by the tolerance, and changes between an explicit and an implicit one as stiffness comes and goes.
///
/// ```
/// use kutta::prelude::*;
///
/// let stiff = field!(|t, u, du| du[0] = -1e6 * (u[0] - t.cos()) - t.sin());
/// let solution = Problem::new(stiff, vec![1.0], (0.0, 10.0)).solve(Auto)?;
/// assert!((solution.end()[0] - f64::cos(10.0)).abs() < 1e-5 && solution.stats().steps < 1000);
/// # Ok::<(), kutta::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Auto;

impl<S: State> Solver<S> for Auto {
    type Output = Solution<S>;

    fn solve(&self, task: Task<S>) -> Solved<Solution<S>> {
        solve(task)
    }

    /// In lanes one method serves the whole span. Only Tsit5 passes saved times without ending a step on each.
    fn in_lanes(
        &self,
        Outlook { options, is_stiff, attempts }: Outlook<'_>,
    ) -> Option<Box<dyn SymbolicScheme + '_>> {
        let method = match options.rtol.get(0) {
            _ if is_stiff => Rodas5P::TABLEAU,
            _ if options.save == Save::Steps || options.save.times().len() > 2 * attempts => Tsit5::TABLEAU,
            rtol => explicit_method(rtol).tableau,
        };
        super::in_lanes(method, options).filter(|_| options.adaptive())
    }

    fn conversions(&self) -> Option<Conversions<S, Solution<S>>> {
        Some(Solution::CONVERSIONS)
    }
}

type Run<'a, S> = TimeLoop<'a, RungeKutta<'a, Plan<'static>, dyn RightSide<S> + 'a, S>>;

fn plan<M: Method>() -> &'static Plan<'static> {
    const { &Plan::of(M::TABLEAU) }
}

fn explicit_method(rtol: f64) -> &'static Plan<'static> {
    match rtol {
        5e-4.. => plan::<Tsit5>(),
        5e-6.. => plan::<Vern7>(),
        _ => plan::<Vern9>(),
    }
}

/// The implicit method, and the explicit steps that cost as much as one of its own.
fn implicit_method<S: State>(system: &System<S>) -> (&'static Plan<'static>, f64) {
    let (rtol, d) = (system.tolerance.rtol, dimension(system.task.start) as f64);
    if rtol > 5e-9 && Fused::new(plan::<Rodas5P>(), system).is_some() {
        return (plan::<Rodas5P>(), LEAST_COST);
    }
    // A closure's Jacobian is taken to be dense.
    let algebra = if system.task.field.model().is_some() { 0.3 * d.sqrt() } else { 0.03 * d + 4e-4 * d * d };
    // The higher order has twice the factors, which a large system feels.
    let loosest_for_radau9 = if d <= 32.0 { 5e-6 } else { 5e-8 };
    (if rtol > loosest_for_radau9 { plan::<Radau5>() } else { plan::<Radau9>() }, 4.0 + algebra.min(400.0))
}

compiled_once! {
    fn solve<S>(task: Task<S>) -> Solved<Solution<S>> {
        let rtol = task.options.rtol.least_of("rtol", dimension(task.start) / S::PARTS)?;
        let explicit = explicit_method(rtol);
        let first = if task.options.mass.is_some() { implicit_method(&System::new(task)?).0 } else { explicit };
        let mut run = TimeLoop::new(RungeKutta::new(*first, task.field, task, Purpose::Result)?);
        if task.options.mass.is_some() || !task.options.adaptive() {
            return run.solve();
        }
        let outcome = alternate(&mut run, explicit);
        run.conclude(outcome)
    }
}

/// The explicit stages before the first look at the stiffness, and the most attempts between two looks.
const FIRST_LOOK: usize = 80;
const RAREST_LOOK: usize = 96;
/// The implicit attempts by which their pace is judged.
const PACE_WINDOW: usize = 48;
/// The implicit steps that a problem is likely to need. Fewer explicit ones than they would cost are simply taken.
const IMPLICIT_STEPS: f64 = 40.0;
/// The share of its limit of stability from which a step counts as held back by it.
const HELD_BACK: f64 = 0.25;
/// How many times as fast as the solution its fastest mode must be.
const SEPARATION: f64 = 10.0;
/// The fewest explicit steps that an implicit one costs.
const LEAST_COST: f64 = 2.0;

fn alternate<S: State>(run: &mut Run<S>, explicit: &Plan<'static>) -> Result<(), Error> {
    let first_look = FIRST_LOOK / explicit.stages;
    let (mut patience, mut chosen, end) = (first_look, None, run.scheme.system().task.options.span.1);
    while let Some(held_step) =
        until_stiff(run, explicit.tableau, patience, chosen.map_or(LEAST_COST, |(_, cost)| cost))?
    {
        // Choosing may compile a step, so it waits until one is likely to be needed.
        let (implicit, cost) = *chosen.get_or_insert_with(|| implicit_method(run.scheme.system()));
        if (end - run.t).abs() < IMPLICIT_STEPS * cost * held_step {
            continue;
        }
        let (since, before) = (run.t, run.attempts());
        // Where the matrices are too large, the explicit method goes on.
        if run.scheme.change_method(*implicit).is_err() {
            return run.attempt(usize::MAX);
        }
        run.start_afresh();
        // A fast oscillation must be followed until it has died down, so each try lasts longer.
        until_mild(run, explicit.tableau, (patience / 4).max(PACE_WINDOW), cost)?;
        if run.finished() {
            break;
        }
        let paid = (run.t - since).abs() > cost * held_step * (run.attempts() - before) as f64;
        patience = if paid { first_look } else { patience.saturating_mul(8) };
        run.scheme.change_method(*explicit)?;
        run.start_afresh();
    }
    Ok(())
}

/// Steps to the end, or until stability holds so many steps back that an implicit method would pay. Returns their size.
fn until_stiff<S: State>(
    run: &mut Run<S>,
    explicit: &Tableau,
    mut wait: usize,
    cost: f64,
) -> Result<Option<f64>, Error> {
    let (held, end) = (HELD_BACK * explicit.real_stability_interval, run.scheme.system().task.options.span.1);
    loop {
        run.attempt(wait)?;
        wait = wait.saturating_mul(2).min(RAREST_LOOK);
        let mut seen = None;
        while seen.is_none() && !run.finished() {
            run.show_step(|scheme, step| seen = Some((step.h.abs(), scheme.stiffness())))?;
        }
        let Some((h, stiffness)) = seen.filter(|_| !run.finished()) else { return Ok(None) };
        // Rounding can make either estimate NaN, which only the second must rule out.
        if (end - run.t).abs() > IMPLICIT_STEPS * cost * h && !(stiffness < held) {
            let (t, u) = (run.t, run.state());
            let (radius, own_rate) = rates(run.scheme.system(), t, &u).unwrap_or_default();
            if h * radius > held && radius > SEPARATION * own_rate {
                return Ok(Some(h));
            }
        }
    }
}

/// Steps to the end, or until stable explicit steps would be cheaper.
fn until_mild<S: State>(
    run: &mut Run<S>,
    explicit: &Tableau,
    mut wait: usize,
    cost: f64,
) -> Result<(), Error> {
    loop {
        run.attempt(wait - PACE_WINDOW)?;
        let since = run.t;
        run.attempt(PACE_WINDOW)?;
        if run.finished() {
            return Ok(());
        }
        let (t, u) = (run.t, run.state());
        let radius = rates(run.scheme.system(), t, &u).map_or(f64::NAN, |(radius, _)| radius);
        if (t - since).abs() * radius
            < HELD_BACK * cost * explicit.real_stability_interval * (PACE_WINDOW) as f64
        {
            return Ok(());
        }
        wait = RAREST_LOOK;
    }
}
