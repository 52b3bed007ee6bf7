//! Many solves of one traced model.

use crate::arrays::Vector;
use crate::callback::Alarm;
use crate::graph::Graph;
use crate::method::{Kind, Method};
use crate::options::{Basics, Extras, Given};
use crate::{in_python_terms, refusal};
use kutta::nalgebra::DMatrix;
use kutta::{Auto, BatchSolution, Error, Failure, Gpu, Model, Solver, Summary, Trajectory};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

/// How the members differ.
#[derive(FromPyObject)]
pub enum Members<'py> {
    /// The rows of their starts, and each parameter that varies after its index.
    Listed(Option<PyReadonlyArray1<'py, f64>>, Vec<(usize, PyReadonlyArray1<'py, f64>)>),
    /// The covariance of the parameters and the start, the number of samples, their seed, and a cubature's points.
    Uncertain(Vec<f64>, usize, u64, Option<usize>),
}

/// The same without Python.
enum Job<'j> {
    Listed(Option<&'j [f64]>, Vec<(usize, &'j [f64])>),
    Uncertain(DMatrix<f64>, (usize, u64), Option<usize>),
}

/// A time, a component, and one amount or each member's.
type Dose = (f64, usize, Vec<f64>);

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

/// `first` is the start and the parameters of one member. `posed` has the doses, and for a summary the levels of its quantiles.
/// `place` is the number of threads or 0, and a GPU's number and whether
/// it is to compute in `f32`.
#[pyfunction]
pub fn batch<'py>(
    graph: &Graph,
    first: (Vec<f64>, Vec<f64>),
    posed: (Members<'py>, Vec<Dose>, Option<Vec<f64>>),
    given: Given<'py>,
    method: &Method,
    extras: &Bound<'py, PyDict>,
    place: (usize, Option<(usize, bool)>),
) -> PyResult<Arrays<'py>> {
    let (py, (start, params), alarm) = (extras.py(), first, Arc::<Alarm>::default());
    let (basics, extras) = (Basics::new(&given, start.len())?, Extras::new(extras, start.len())?);
    let field = (&graph.model).params([&params[..], &graph.constants].concat());
    let ((members, doses, levels), own) = (posed, params.len());
    let (problem, gpu) =
        (extras.settings(basics.problem(field, start, &alarm)), place.1.map(gpu).transpose()?);
    let (common, varying): (Vec<_>, Vec<_>) = doses.iter().partition(|dose| dose.2.len() == 1);
    let times: Vec<_> = common.iter().map(|dose| dose.0).collect();
    let problem = problem.actions(times, |i, _, u| u[common[i].1] += common[i].2[0]);
    let job = match &members {
        Members::Listed(starts, swept) => {
            let swept = swept
                .iter()
                .map(|(index, values)| Ok((*index, values.as_slice()?)))
                .collect::<PyResult<_>>()?;
            Job::Listed(starts.as_ref().map(|starts| starts.as_slice()).transpose()?, swept)
        }
        Members::Uncertain(entries, samples, seed, points) => {
            let (size, constants) = (entries.len().isqrt(), graph.constants.len());
            let covariance = DMatrix::from_column_slice(size, size, entries);
            Job::Uncertain(
                covariance.insert_rows(own, constants, 0.0).insert_columns(own, constants, 0.0),
                (*samples, *seed),
                *points,
            )
        }
    };
    let more = (&varying[..], levels.as_deref(), gpu.as_ref());
    // The global pool would hang in a process that has been forked.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(place.0).build();
    let pool = pool.map_err(|error| PyRuntimeError::new_err(error.to_string()))?;
    let solve = || match &method.0 {
        Kind::Auto => run(&problem, &job, more, &Auto),
        Kind::Stabilised => run(&problem, &job, more, &kutta::methods::Stabilised),
        Kind::Tableau(tableau) => run(&problem, &job, more, tableau),
        Kind::Filter { solver, .. } => run(&problem, &job, more, &**solver),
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
    (doses, levels, gpu): (&[&Dose], Option<&[f64]>, Option<&Gpu>),
    solver: &(dyn Solver<Vec<f64>, Output = O> + Sync),
) -> Outcome {
    match *job {
        Job::Listed(starts, ref swept) => {
            let times: Vec<_> = doses.iter().map(|dose| dose.0).collect();
            let dose = |member: usize, i: usize, _, u: &mut Vec<f64>| u[doses[i].1] += doses[i].2[member];
            let batch =
                swept.iter().fold(problem.batch().actions(&times, &dose), |batch, &(index, values)| {
                    batch.param(index, values)
                });
            let batch =
                gpu.into_iter().fold(starts.into_iter().fold(batch, kutta::Batch::starts), kutta::Batch::on);
            match levels {
                Some(levels) => Outcome::Summary(batch.summarise(solver, levels)),
                None => Outcome::Members(batch.solve(solver)),
            }
        }
        Job::Uncertain(ref covariance, (samples, seed), points) => {
            let uncertain = problem
                .uncertain()
                .covariance(covariance)
                .samples(samples, seed)
                .quantiles(levels.unwrap_or_default());
            let uncertain = points.into_iter().fold(uncertain, kutta::Uncertain::cubature);
            Outcome::Summary(gpu.into_iter().fold(uncertain, kutta::Uncertain::on).solve(solver))
        }
    }
}
