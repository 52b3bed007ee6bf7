//! The arguments of a solve, checked as SciPy checks them, and the problem that they make.

use crate::arrays::floats;
use crate::callback::{Alarm, Callback};
use kutta::nalgebra::DMatrix;
use kutta::{BoxedProblem, Crossing, Events, Field, Flow, PerComponent, Problem, Save, State, Terms};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// What every solve has.
pub struct Basics {
    pub span: (f64, f64),
    pub save: Save,
    rtol: Option<PerComponent>,
    atol: Option<PerComponent>,
}

/// The arguments for [`Basics`]: `t_span`, `t_eval`, `rtol` and `atol`.
pub type Given<'py> =
    (Bound<'py, PyAny>, Option<Bound<'py, PyAny>>, Option<Bound<'py, PyAny>>, Option<Bound<'py, PyAny>>);

fn invalid<T>(message: impl Into<String>) -> PyResult<T> {
    Err(PyValueError::new_err(message.into()))
}

/// A plain float that is at least `usual` is read at once. SciPy's rules for the rest are in Python.
fn tolerance(
    given: Option<&Bound<PyAny>>,
    name: &str,
    usual: f64,
    d: usize,
) -> PyResult<Option<PerComponent>> {
    let Some(given) = given else { return Ok(None) };
    if let Some(value) =
        given.cast::<PyFloat>().ok().map(|float| float.value()).filter(|&value| value >= usual)
    {
        return Ok(Some(value.into()));
    }
    let values = floats(&given.py().import("kutta._arguments")?.call_method1(name, (given, d))?, name)?;
    Ok(match values[..] {
        [] => None,
        [value] => Some(value.into()),
        _ => Some(values.into()),
    })
}

/// `rtol` and `atol`.
pub fn tolerances([rtol, atol]: [Option<&Bound<PyAny>>; 2], d: usize) -> PyResult<[Option<PerComponent>; 2]> {
    Ok([tolerance(rtol, "rtol", 100.0 * f64::EPSILON, d)?, tolerance(atol, "atol", 1e-100, d)?])
}

/// The terms of a sparse matrix, which Python gives as a row, a column and a value each.
pub fn terms(flat: &[f64]) -> impl Iterator<Item = (usize, usize, f64)> {
    flat.as_chunks().0.iter().map(|&[row, column, value]| (row as usize, column as usize, value))
}

impl Basics {
    pub fn new((t_span, t_eval, rtol, atol): &Given, d: usize) -> PyResult<Self> {
        let [start, end] = floats(t_span, "t_span")?[..] else {
            return invalid("`t_span` must be two numbers, the first time and the last.");
        };
        let save = match t_eval {
            None => Save::StepEnds,
            Some(times) => {
                let times = floats(times, "t_eval")?;
                if !times.iter().all(|t| (start.min(end)..=start.max(end)).contains(t)) {
                    return invalid("Values in `t_eval` are not within `t_span`.");
                }
                if times.windows(2).any(|pair| (pair[1] - pair[0]) * (end - start) < 0.0) {
                    return invalid("Values in `t_eval` are not properly sorted.");
                }
                Save::At(times)
            }
        };
        let [rtol, atol] = tolerances([rtol.as_ref(), atol.as_ref()], d)?;
        Ok(Self { span: (start, end), save, rtol, atol })
    }

    #[inline]
    pub fn problem<F: Field<S>, S: State<Scalar = f64>>(
        &self,
        field: F,
        start: S,
        alarm: &Arc<Alarm>,
    ) -> Problem<F, S> {
        let mut problem = Problem::new(field, start, self.span).save(self.save.clone());
        if let Some(rtol) = &self.rtol {
            problem = problem.rtol(rtol.clone());
        }
        if let Some(atol) = &self.atol {
            problem = problem.atol(atol.clone());
        }
        problem.interrupt_if(alarm.question())
    }
}

pub fn start(y0: &Bound<PyAny>) -> PyResult<Vec<f64>> {
    let start = floats(y0, "y0")?;
    if !start.iter().all(|x| x.is_finite()) {
        return invalid("All components of the initial state `y0` must be finite.");
    }
    Ok(start)
}

/// A condition, its direction, the crossing that ends the solve or 0, and what it does to the state.
type Event = (Py<Callback>, f64, usize, Option<Py<Callback>>);

/// The other options, as Python has normalised them. A dense matrix comes by columns, and the others as [`terms`].
#[derive(Default)]
pub struct Extras {
    pub dense_output: bool,
    pub has_limit: bool,
    first_step: Option<f64>,
    max_step: Option<f64>,
    fixed_step: Option<f64>,
    max_steps: Option<usize>,
    second_order: bool,
    stops: Vec<f64>,
    mass: Option<Vec<f64>>,
    /// The time, component and amount of each.
    doses: Vec<(f64, usize, f64)>,
    events: Vec<Event>,
    jac: Option<Py<Callback>>,
    sparse_jac: Option<Py<Callback>>,
    pattern: Option<Vec<f64>>,
}

impl Extras {
    pub fn new(given: &Bound<PyDict>, d: usize) -> PyResult<Self> {
        let mut extras = Self::default();
        for (name, value) in given {
            match name.extract()? {
                "dense_output" => extras.dense_output = value.extract()?,
                "first_step" => extras.first_step = value.extract()?,
                "max_step" => extras.max_step = value.extract()?,
                "fixed_step" => extras.fixed_step = value.extract()?,
                "max_steps" => extras.max_steps = value.extract()?,
                "second_order" => extras.second_order = value.extract()?,
                "stops" => extras.stops = floats(&value, "stops")?,
                "mass" => extras.mass = Some(floats(&value, "mass")?),
                "pattern" => extras.pattern = Some(floats(&value, "jac_sparsity")?),
                "sparse_jac" => extras.sparse_jac = value.extract()?,
                "doses" => extras.doses = value.extract()?,
                "events" => extras.events = value.extract()?,
                "jac" => extras.jac = value.extract()?,
                other => return invalid(format!("there is no option `{other}`")),
            }
        }
        extras.has_limit = extras.max_steps.is_some() || extras.fixed_step.is_some();
        match extras.doses.iter().find(|dose| dose.1 >= d || !dose.2.is_finite()) {
            Some((t, component, amount)) => invalid(format!(
                "the dose ({t}, {component}, {amount}) needs a finite amount, and one of the {d} components"
            )),
            None => Ok(extras),
        }
    }

    pub fn has_events(&self) -> bool {
        !self.events.is_empty()
    }

    /// The problem with these options.
    pub fn apply<'a, F: Field<Vec<f64>> + Send + Sync + 'a>(
        &'a self,
        problem: Problem<F, Vec<f64>>,
        alarm: &'a Alarm,
    ) -> BoxedProblem<'a, Vec<f64>> {
        let mut problem = self.settings(problem).boxed();
        if let Some(jac) = &self.jac {
            let jacobian = move |t, u: &Vec<f64>, out: &mut DMatrix<f64>| {
                alarm.guard(|py| jac.get().fill(py, t, u, out.as_mut_slice())).ok_or("it raised an exception")
            };
            problem = problem.jacobian(jacobian).boxed();
        }
        if let Some(jac) = &self.sparse_jac {
            let jacobian = move |t, u: &Vec<f64>, out: &mut Terms| {
                let flat = alarm
                    .guard(|py| floats(&jac.get().call(py, t, u)?, "jac"))
                    .ok_or("it raised an exception")?;
                terms(&flat).for_each(|(row, column, value)| out.add(row, column, value));
                Ok::<_, &str>(())
            };
            problem = problem.sparse_jacobian(jacobian).boxed();
        }
        if !self.doses.is_empty() {
            let times: Vec<_> = self.doses.iter().map(|dose| dose.0).collect();
            problem = problem.actions(times, |i, _, u| u[self.doses[i].1] += self.doses[i].2).boxed();
        }
        if self.has_events() { self.with_events(problem, alarm) } else { problem }
    }

    /// The problem with the options that are plain numbers.
    pub fn settings<F: Field<Vec<f64>>, E: Events<Vec<f64>>>(
        &self,
        mut problem: Problem<F, Vec<f64>, E>,
    ) -> Problem<F, Vec<f64>, E> {
        macro_rules! set {
            ($($option:ident)*) => {$(
                if let Some(value) = self.$option {
                    problem = problem.$option(value);
                }
            )*};
        }
        set!(first_step max_step fixed_step max_steps);
        if self.second_order {
            problem = problem.second_order();
        }
        if let Some(mass) = &self.mass {
            problem = problem.sparse_mass_matrix(terms(mass));
        }
        if let Some(pattern) = &self.pattern {
            problem = problem.jacobian_pattern(terms(pattern).map(|(row, column, _)| (row, column)));
        }
        problem.stops(&self.stops)
    }

    fn with_events<'a>(
        &'a self,
        problem: BoxedProblem<'a, Vec<f64>>,
        alarm: &'a Alarm,
    ) -> BoxedProblem<'a, Vec<f64>> {
        let crossing = |event: &Event| match event.1 {
            0.0 => Crossing::Any,
            ..0.0 => Crossing::Down,
            _ => Crossing::Up,
        };
        let condition = move |i: usize, t, u: &Vec<f64>| {
            let value = alarm.guard(|py| {
                let (result, mut value) = (self.events[i].0.get().call(py, t, u)?, [0.0]);
                result
                    .cast::<PyFloat>()
                    .map(|float| float.value())
                    .or_else(|_| crate::callback::read(&result, &mut value).map(|()| value[0]))
            });
            value.unwrap_or(f64::NAN)
        };
        let counts: Vec<_> = self.events.iter().map(|_| AtomicUsize::new(0)).collect();
        let action = move |i: usize, t, u: &mut Vec<f64>| {
            let (_, _, terminal, action) = &self.events[i];
            let done = action
                .as_ref()
                .is_none_or(|action| alarm.guard(|py| action.get().fill(py, t, &u.clone(), u)).is_some());
            if !done || counts[i].fetch_add(1, Relaxed) + 1 == *terminal {
                Flow::Stop
            } else {
                Flow::Continue
            }
        };
        problem.events(self.events.iter().map(crossing).collect::<Vec<_>>(), condition, action).boxed()
    }
}
