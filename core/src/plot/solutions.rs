//! Pictures of what a solve returns.

use rand::Rng;

use super::axis::percentile;
use super::timeline::{Table, Timeline};
use super::{Colour, Components, Figure, Series};
use crate::problem::TimeOf;
use crate::{Ensemble, Error, Posterior, Scalar, State, Trajectory};

/// The components of a [`Solution`](crate::Solution), or of a [`Posterior`]'s mean, over time.
///
/// ```
/// use kutta::{methods::Tsit5, plot, prelude::*};
///
/// let spring = field!(|_t, u, du| (du[0], du[1]) = (u[1], -u[0]));
/// let solution = Problem::new(spring, [1.0, 0.0], (0.0, 10.0)).solve(Tsit5)?;
/// let figure = plot::solution(&solution, ["position", "velocity"])?.title("A spring");
/// assert!(figure.to_svg().contains("velocity"));
/// # Ok::<(), kutta::Error>(())
/// ```
///
/// # Errors
/// If nothing was saved, or the state does not have the components.
pub fn solution(solution: &impl Trajectory, components: impl Into<Components>) -> Result<Figure, Error> {
    let timeline = Timeline::of(solution, components.into())?;
    let [states] = timeline.read(|t| Ok([solution.state_at(t)?]))?;
    Ok(over_time("Solution", timeline.named_curves(&states)))
}

/// One component against another, with a dot at the start.
///
/// # Errors
/// As [`solution`], and unless there are two components.
pub fn phase_portrait(
    solution: &impl Trajectory,
    components: impl Into<Components>,
) -> Result<Figure, Error> {
    let timeline = Timeline::of(solution, components.into())?;
    let [x, y] = &timeline.components[..] else {
        let count = timeline.components.len();
        return Err(Error::invalid(format!(
            "a phase portrait takes two components, such as `[0, 1]`, not {count}"
        )));
    };
    let [states] = timeline.read(|t| Ok([solution.state_at(t)?]))?;
    let points = states.iter().map(|state| (state[0], state[1]));
    let start = Series::markers(points.clone().take(1)).colour(Colour::Black).label("start");
    Ok(Figure::new("Phase portrait")
        .x_label(&x.name)
        .y_label(&y.name)
        .with(timeline.curve(points))
        .with(start))
}

/// The means over time, in bands of two standard deviations either side.
///
/// # Errors
/// As [`solution`].
pub fn posterior<S: State>(
    posterior: &Posterior<S>,
    components: impl Into<Components>,
) -> Result<Figure, Error> {
    let timeline = Timeline::of(posterior, components.into())?;
    let [means, deviations] = moments(&timeline, posterior)?;
    let [lower, upper] =
        [-2.0, 2.0].map(|reach| combine(&means, &deviations, |mean, std| mean + reach * std));
    let bands = timeline.bands(&lower, &upper, "± 2 deviations");
    Ok(over_time("Posterior", bands.into_iter().chain(timeline.named_curves(&means))))
}

/// `count` joint samples, round the means.
///
/// # Errors
/// As [`solution`] and [`Posterior::sample`], and for more than 1,000 samples.
pub fn samples<S: State, R: Rng + ?Sized>(
    posterior: &Posterior<S>,
    components: impl Into<Components>,
    count: usize,
    rng: &mut R,
) -> Result<Figure, Error> {
    if count > 1000 {
        return Err(Error::invalid(format!("a picture takes at most 1000 samples, not {count}")));
    }
    let timeline = Timeline::of(posterior, components.into())?;
    let times: Vec<_> = timeline.times.iter().map(|&t| Scalar::constant(t)).collect();
    let mut series = Vec::new();
    for _ in 0..count {
        let sample = posterior.sample(&times, rng)?;
        let sample = sample.iter().map(|state| timeline.row(state)).collect::<Result<_, _>>()?;
        series.extend(timeline.curves(&sample).map(Series::faint));
    }
    let [means, _] = moments(&timeline, posterior)?;
    Ok(over_time("Samples of the posterior", series.into_iter().chain(timeline.named_curves(&means))))
}

/// The true error of the mean beside the reported standard deviation, on a logarithmic axis. `exact` is a
/// formula, as in `|t| Ok([t.exp()])`, or a much tighter solve, as in `|t| reference.at(t)`.
///
/// # Errors
/// As [`solution`], and those of `exact`.
pub fn errors<S: State>(
    posterior: &Posterior<S>,
    components: impl Into<Components>,
    mut exact: impl FnMut(TimeOf<S>) -> Result<S, Error>,
) -> Result<Figure, Error> {
    let timeline = Timeline::of(posterior, components.into())?;
    let ([means, deviations], [truth]) =
        (moments(&timeline, posterior)?, timeline.read(|t| Ok([exact(t)?]))?);
    let errors = combine(&means, &truth, |mean, exact| (mean - exact).abs());
    let key = |label: &str| Series::line([]).colour(Colour::Grey).label(label);
    let series = timeline.curves(&deviations).map(Series::dashed).chain(timeline.named_curves(&errors));
    let series = series.chain([key("true error"), key("reported deviation").dashed()]);
    // Both vanish at the start, and the error wherever it changes sign. The axis does not follow them there.
    let values = || errors.iter().chain(&deviations).flatten().copied();
    let range = percentile(values(), 5) / 2.0..=2.0 * percentile(values(), 100);
    Ok(over_time("True error and reported deviation", series).log_y().y_range(range))
}

/// The members' mean over time, in a band from their 5% to their 95% quantile. A member that ended early
/// counts as far as it got.
///
/// # Errors
/// As [`solution`] and [`Ensemble::at`].
pub fn ensemble<O: Trajectory>(
    ensemble: &Ensemble<O>,
    components: impl Into<Components>,
) -> Result<Figure, Error> {
    let paths =
        ensemble.members().iter().filter_map(|member| member.as_ref().map_or_else(|f| f.partial(), Some));
    let span = |path: &&O| match path.times() {
        [first, .., last] => (last.value() - first.value()).abs(),
        fewer => fewer.len() as f64 - 1.0,
    };
    let Some(longest) = paths.max_by(|a, b| span(a).total_cmp(&span(b))) else {
        let cause = ensemble.members().iter().find_map(|member| member.as_ref().err());
        let cause =
            cause.map_or("it has no members".into(), |failure| format!("every member failed: {failure}"));
        return Err(Error::invalid(format!("the ensemble cannot be drawn, since {cause}")));
    };
    let timeline = Timeline::of(longest, components.into())?;
    let [means, lower, upper] = timeline.read(|t| {
        let spread = ensemble.at(t)?;
        Ok([spread.mean(), spread.quantile(0.05)?, spread.quantile(0.95)?])
    })?;
    let series = timeline.bands(&lower, &upper, "5% to 95%").into_iter().chain(timeline.named_curves(&means));
    Ok(over_time(&format!("Mean of {} solves", ensemble.members().len()), series))
}

fn moments<S: State>(timeline: &Timeline, posterior: &Posterior<S>) -> Result<[Table; 2], Error> {
    timeline.read(|t| posterior.at(t).map(|found| [found.mean().clone(), found.std().clone()]))
}

fn combine(left: &Table, right: &Table, operation: impl Fn(f64, f64) -> f64) -> Table {
    let row = |(left, right): (&Vec<f64>, &Vec<f64>)| {
        left.iter().zip(right).map(|(&a, &b)| operation(a, b)).collect()
    };
    left.iter().zip(right).map(row).collect()
}

fn over_time(title: &str, series: impl Iterator<Item = Series>) -> Figure {
    series.fold(Figure::new(title).x_label("t"), Figure::with)
}
