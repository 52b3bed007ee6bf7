//! One solve, from Python's arguments to the fields of its result.

use crate::arrays::{Matrix, Vector, columns, floats, vector};
use crate::callback::{Alarm, Callback};
use crate::graph::Graph;
use crate::method::{Kind, Method};
use crate::options::{Basics, Extras, start};
use crate::output::{Dense, Path};
use crate::refusal;
use kutta::methods::Stabilised;
use kutta::{
    Auto, BoxedProblem, Error, ErrorKind, Event, Events, Failure, Field, Flow, Model, Problem, Save,
};
use kutta::{Solution, Solver, State, Stats};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use std::sync::Arc;

/// As in SciPy there is no limit on steps. Ctrl-C ends a solve, and so does the limit on what is saved.
const UNLIMITED: usize = usize::MAX / 4;

/// `t`, `y`, `nfev`, `njev`, `nlu`, and the other fields if any is not at its default.
type Fields<'py> = (Vector<'py>, Matrix<'py>, usize, usize, usize, Option<Bound<'py, PyDict>>);

#[pyfunction]
#[allow(clippy::too_many_arguments, reason = "a tuple or keywords would slow the smallest solves")]
pub fn solve<'py>(
    field: &Bound<'py, PyAny>,
    params: &Bound<'py, PyAny>,
    t_span: Bound<'py, PyAny>,
    y0: &Bound<'py, PyAny>,
    method: &Method,
    t_eval: Option<Bound<'py, PyAny>>,
    rtol: Option<Bound<'py, PyAny>>,
    atol: Option<Bound<'py, PyAny>>,
    extras: Option<&Bound<'py, PyDict>>,
) -> PyResult<Fields<'py>> {
    let (py, start) = (field.py(), start(y0)?);
    let mut basics = Basics::new(&(t_span, t_eval, rtol, atol), start.len())?;
    let (alarm, d, is_filter) = (Arc::default(), start.len(), matches!(method.0, Kind::Filter { .. }));
    let graph = field.cast_exact::<Graph>().ok().map(Bound::get);
    let mut params = floats(params, "args")?;
    params.extend(graph.iter().flat_map(|graph| &graph.constants));
    let traced = graph.map(|graph| (&graph.model).params(&params[..]));

    if let (Some(field), None, false) = (traced, extras, is_filter) {
        // Solvers unroll their loops on an array.
        macro_rules! on {
            ($start:expr) => {{
                let problem = basics.problem(field, $start, &alarm).max_steps(UNLIMITED);
                let (solution, error) = settle(py.detach(|| classical(&problem, method)), &alarm)?;
                let mut fields =
                    fields(py, (solution.times(), solution.states().iter()), d, solution.stats(), error)?;
                if graph.is_some_and(|graph| graph.branches.has_failed()) {
                    fields.5.get_or_insert_with(|| PyDict::new(py));
                }
                Ok(fields)
            }};
        }
        return match start[..] {
            [a, b] => on!([a, b]),
            [a, b, c] => on!([a, b, c]),
            [a, b, c, e] => on!([a, b, c, e]),
            _ => on!(start),
        };
    }

    let extras = extras.map(|extras| Extras::new(extras, d)).transpose()?.unwrap_or_default();
    // A posterior keeps every step only if it is asked about other times.
    let wanted = match &basics.save {
        Save::At(_) if !extras.dense_output => None,
        _ if extras.dense_output || is_filter => Some(std::mem::replace(&mut basics.save, Save::Steps)),
        _ => None,
    };
    let run = |problem: BoxedProblem<Vec<f64>>| {
        let problem = if extras.has_limit { problem } else { problem.max_steps(UNLIMITED) };
        match &method.0 {
            Kind::Filter { solver, .. } => parts(problem.solve(&**solver), Path::from),
            _ => parts(classical(&problem, method), Path::from),
        }
    };
    let outcome = if let Some(field) = traced {
        py.detach(|| run(extras.apply(basics.problem(field, start, &alarm), &alarm)))
    } else {
        let callback = field.cast::<Callback>()?.get();
        let field =
            |t, u: &Vec<f64>, du: &mut Vec<f64>| Python::attach(|py| callback.slope(py, &alarm, t, u, du));
        run(extras.apply(basics.problem(field, start, &alarm).dear_field(), &alarm))
    };
    let (path, error) = settle_parts(outcome, &alarm)?;
    let times = match wanted {
        Some(Save::At(mut times)) => {
            let end = path.end_time();
            times.retain(|&t| (t - end) * (basics.span.1 - basics.span.0) <= 0.0);
            Some(times)
        }
        _ => None,
    };
    full_fields(py, path, times, (d, &extras), error)
}

/// Solves with a method that is no filter.
#[inline]
pub fn classical<F: Field<S>, S: State, E: Events<S>>(
    problem: &Problem<F, S, E>,
    method: &Method,
) -> Result<Solution<S>, Failure<Solution<S>>> {
    match method.0 {
        Kind::Tableau(tableau) => problem.solve(tableau),
        Kind::Stabilised => problem.solve(Stabilised),
        // A graph gains nothing from being inlined.
        _ => problem.solve(&Auto as &dyn Solver<S, Output = _>),
    }
}

fn parts<O, P>(outcome: Result<O, Failure<O>>, convert: impl Fn(O) -> P) -> (Option<P>, Option<Error>) {
    match outcome.map_err(Failure::into_parts) {
        Ok(output) => (Some(convert(output)), None),
        Err((error, partial)) => (partial.map(convert), Some(error)),
    }
}

#[inline]
fn settle<O>(outcome: Result<O, Failure<O>>, alarm: &Alarm) -> PyResult<(O, Option<Error>)> {
    settle_parts(parts(outcome, |output| output), alarm)
}

/// Raises Python's exception or a refusal of the input. Any other failure belongs to the result.
#[inline]
fn settle_parts<O>(
    (output, error): (Option<O>, Option<Error>),
    alarm: &Alarm,
) -> PyResult<(O, Option<Error>)> {
    alarm.raise(
        error.as_ref().is_some_and(|error| !matches!(error.kind(), ErrorKind::StepLimit | ErrorKind::Stiff)),
    )?;
    match (output, error) {
        (Some(output), error) => Ok((output, error)),
        (None, error) => Err(refusal(error.expect("a solve gives a result or an error"))),
    }
}

#[inline]
fn fields<'py, 's, S: State<Scalar = f64> + 's>(
    py: Python<'py>,
    (times, states): (&[f64], impl ExactSizeIterator<Item = &'s S>),
    d: usize,
    stats: Stats,
    error: Option<Error>,
) -> PyResult<Fields<'py>> {
    let rest = error.map(|error| failure(py, &error)).transpose()?;
    let (t, y) = (vector(py, times), columns(py, d, states.map(S::components)));
    Ok((t, y, stats.evaluations, stats.jacobians, stats.factorisations, rest))
}

#[cold]
fn failure<'py>(py: Python<'py>, error: &Error) -> PyResult<Bound<'py, PyDict>> {
    let rest = PyDict::new(py);
    rest.set_item("status", -1)?;
    rest.set_item("success", false)?;
    rest.set_item("failure", format!("{:?}", error.kind()))?;
    rest.set_item("message", crate::in_python_terms(error))?;
    Ok(rest)
}

/// The fields at `times`, or else at those that were saved.
fn full_fields<'py>(
    py: Python<'py>,
    path: Path,
    times: Option<Vec<f64>>,
    (d, extras): (usize, &Extras),
    error: Option<Error>,
) -> PyResult<Fields<'py>> {
    let (means, deviations) = py.detach(|| path.read(times.as_deref())).map_err(refusal)?;
    let mut fields =
        fields(py, (times.as_deref().unwrap_or(path.times()), means.iter()), d, path.stats(), error)?;
    let rest = fields.5.get_or_insert_with(|| PyDict::new(py));
    if let Some(deviations) = deviations {
        rest.set_item("std", columns(py, d, deviations.iter().map(|std| &std[..])))?;
    }
    if extras.has_events() {
        let row = |event: &Event<Vec<f64>>| {
            (event.index, event.t, vector(py, &event.state), event.flow == Flow::Stop)
        };
        rest.set_item("events", path.events().iter().map(row).collect::<Vec<_>>())?;
    }
    if extras.dense_output || matches!(path, Path::Posterior(_)) {
        rest.set_item("dense", Dense(path))?;
    }
    Ok(fields)
}
