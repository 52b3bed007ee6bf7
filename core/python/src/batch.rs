//! Many solves of one traced model.

use crate::arrays::Vector;
use crate::callback::Alarm;
use crate::graph::Graph;
use crate::method::{Kind, Method};
use crate::options::{Basics, Extras, Given};
use crate::{in_python_terms, refusal};
use kutta::{Auto, BatchSolution, Error, Failure, Gpu, Model, Solver, Summary, Trajectory};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

/// How the members differ, and what is kept of them.
#[derive(FromPyObject)]
pub enum Members<'py> {
    /// The rows of their starts, each parameter that varies after its index, and the levels of a summary's quantiles.
    Listed(Option<PyReadonlyArray1<'py, f64>>, Vec<(usize, PyReadonlyArray1<'py, f64>)>, Option<Vec<f64>>),
    /// The deviations of the start and of the parameters, the number of samples, their seed, and a cubature's points.
    Uncertain(Vec<f64>, Vec<f64>, usize, u64, Option<usize>),
}

/// The same without Python.
enum Job<'j> {
    Listed(Option<&'j [f64]>, Vec<(usize, &'j [f64])>, Option<&'j [f64]>),
    Uncertain([&'j [f64]; 2], (usize, u64), Option<usize>),
}

enum Outcome {
    Members(Result<BatchSolution, Failure<BatchSolution>>),
    Summary(Result<Summary, Failure<Summary>>),
}

#[derive(IntoPyObject)]
pub enum Arrays<'py> {
    /// The states by member, time and component, a filter's deviations, each failed member with its cause, and how many were
    /// solved alone.
    Members(Vector<'py>, Vector<'py>, Vec<(usize, String)>, usize),
    /// The mean, the deviation, the solver's share of it and the quantiles, and why members failed.
    Summary(Vec<Vector<'py>>, Option<String>),
}

/// Each is opened once, since it keeps its kernels.
fn gpu((number, is_single): (usize, bool)) -> PyResult<Gpu> {
    static OPEN: Mutex<BTreeMap<usize, Gpu>> = Mutex::new(BTreeMap::new());
    let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
    let known = open.get(&number).cloned().map_or_else(|| Gpu::numbered(number), Ok);
    let gpu =
        open.entry(number).or_insert(known.map_err(|error| PyRuntimeError::new_err(error.to_string()))?);
    Ok(if is_single { gpu.in_f32() } else { gpu.clone() })
}

/// `first` is the start and the parameters of one member. `place` is the number of threads or 0, and a GPU's number and whether
/// it is to compute in `f32`.
#[pyfunction]
pub fn batch<'py>(
    graph: &Graph,
    first: (Vec<f64>, Vec<f64>),
    members: Members<'py>,
    given: Given<'py>,
    method: &Method,
    extras: &Bound<'py, PyDict>,
    place: (usize, Option<(usize, bool)>),
) -> PyResult<Arrays<'py>> {
    let (py, (start, params), alarm) = (extras.py(), first, Arc::<Alarm>::default());
    let (basics, extras) = (Basics::new(&given, start.len())?, Extras::new(extras, start.len())?);
    let field = (&graph.model).params([&params[..], &graph.constants].concat());
    let problem = extras.for_batch(basics.problem(field, start, &alarm), &alarm)?;
    let param_stds;
    let gpu = place.1.map(self::gpu).transpose()?;
    let job = match &members {
        Members::Listed(starts, swept, levels) => {
            let swept = swept
                .iter()
                .map(|(index, values)| Ok((*index, values.as_slice()?)))
                .collect::<PyResult<_>>()?;
            Job::Listed(
                starts.as_ref().map(|starts| starts.as_slice()).transpose()?,
                swept,
                levels.as_deref(),
            )
        }
        Members::Uncertain(start_stds, stds, samples, seed, points) => {
            param_stds = [&stds[..], &vec![0.0; graph.constants.len()]].concat();
            Job::Uncertain([start_stds, &param_stds], (*samples, *seed), *points)
        }
    };
    // The global pool would hang in a process that has been forked.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(place.0).build();
    let pool = pool.map_err(|error| PyRuntimeError::new_err(error.to_string()))?;
    let solve = || match &method.0 {
        Kind::Auto => run(&problem, &job, gpu.as_ref(), &Auto),
        Kind::Stabilised => run(&problem, &job, gpu.as_ref(), &kutta::methods::Stabilised),
Kind::Tableau(tableau) => run(&problem, &job, gpu.as_ref(), tableau),
        Kind::Filter { solver, .. } => run(&problem, &job, gpu.as_ref(), &**solver),
    };
    let outcome = alarm.supervise(py, || pool.install(solve));
    alarm.raise(false)?;
    Ok(match outcome {
        Outcome::Members(outcome) => {
            let (solved, _) = with_cause(outcome)?;
            let failures =
                solved.failures().iter().map(|(member, error)| (*member, in_python_terms(error))).collect();
            let (alone, (states, stds)) = (solved.solved_alone(), solved.into_arrays());
            Arrays::Members(PyArray1::from_vec(py, states), PyArray1::from_vec(py, stds), failures, alone)
        }
        Outcome::Summary(outcome) => {
            let (summary, cause) = with_cause(outcome)?;
            let moments = [summary.mean(), summary.std(), summary.solver_std()].into_iter();
            let arrays = moments
                .chain(summary.quantiles().iter().map(Vec::as_slice))
                .map(|x| PyArray1::from_slice(py, x));
            Arrays::Summary(arrays.collect(), cause.as_ref().map(in_python_terms))
        }
    })
}

/// Raises a refusal. The failure of members belongs to the result.
fn with_cause<O>(outcome: Result<O, Failure<O>>) -> PyResult<(O, Option<Error>)> {
    match outcome.map_err(Failure::into_parts) {
        Ok(result) => Ok((result, None)),
        Err((error, Some(partial))) => Ok((partial, Some(error))),
        Err((error, None)) => Err(refusal(error)),
    }
}

fn run<E: kutta::Events<Vec<f64>> + Sync, O: Trajectory<State = Vec<f64>>>(
    problem: &kutta::Problem<kutta::ModelField<&kutta::Traced, Vec<f64>>, Vec<f64>, E>,
    job: &Job,
    gpu: Option<&Gpu>,
    solver: &(dyn Solver<Vec<f64>, Output = O> + Sync),
) -> Outcome {
    match *job {
        Job::Listed(starts, ref swept, levels) => {
            let batch =
                swept.iter().fold(problem.batch(), |batch, &(index, values)| batch.param(index, values));
            let batch =
                gpu.into_iter().fold(starts.into_iter().fold(batch, kutta::Batch::starts), kutta::Batch::on);
            match levels {
                Some(levels) => Outcome::Summary(batch.summarise(solver, levels)),
                None => Outcome::Members(batch.solve(solver)),
            }
        }
        Job::Uncertain([starts, params], (samples, seed), points) => {
            let uncertain = problem.uncertain().starts(starts).samples(samples, seed);
            let uncertain = if params.is_empty() { uncertain } else { uncertain.params(params) };
            let uncertain = points.into_iter().fold(uncertain, kutta::Uncertain::cubature);
            Outcome::Summary(gpu.into_iter().fold(uncertain, kutta::Uncertain::on).solve(solver))
        }
    }
}
