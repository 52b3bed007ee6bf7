//! What a few members show when they are solved alone: the paths of the field, its stiffness, and the work to expect.

use crate::graph::{Point, Recording};
use crate::number::{Real, Scalar, Time};
use crate::problem::{Nature, Options, Save, State, Steps, System, Task, TimeOf, dimension};
use crate::stepping::{Outlook, Solver, Trajectory};

/// Every lane computes all paths, so more would cost more than single solves do.
const MOST_PATHS: usize = 32;
/// Beyond this a single solve vectorises well enough.
const LARGEST_STATE: usize = 200;
/// The most operations of a field that are recorded.
const LARGEST_FIELD: usize = 20_000;

/// Only a stabilised method takes more evaluations a step.
const MOST_STAGES: usize = 40;

#[derive(Clone, Default)]
pub struct Pilots {
    /// One for each path that they took.
    pub recordings: Vec<Recording>,
    pub is_stiff: bool,
    /// The most steps that one of them attempted. Zero if none got to the end.
    pub attempts: usize,
}

/// Whether nothing but the members' own ways can keep a task from lanes.
pub fn may_use_lanes<S: State, V: Solver<S>>(solver: &V, task: Task<S>) -> bool {
    let options = task.options;
    let is_plain = TimeOf::<S>::EPSILON == f64::EPSILON && !S::Scalar::HAS_DERIVATIVES && S::PARTS == 1;
    is_plain
        && dimension(task.start) <= LARGEST_STATE
        && task.field.model().is_some()
        && task.field.invariants() + task.events.count() == 0
        && options.mass.is_none()
        && options.span.0 != options.span.1
        && !matches!(options.steps, Steps::Grid(_))
        && solver.in_lanes(Pilots::default().outlook(options)).is_some()
}

impl Pilots {
    pub fn outlook<'o>(&self, options: &'o Options) -> Outlook<'o> {
        Outlook { options, is_stiff: self.is_stiff, attempts: self.attempts }
    }

    /// Learns from one member. `path` shows the solver's result.
    pub fn fly<S: State, V: Solver<S>>(
        &mut self,
        solver: &V,
        task: Task<S>,
        path: fn(&V::Output) -> &dyn Trajectory<State = S>,
    ) {
        let Ok(System { nature: nature @ (Nature::Smooth | Nature::Guarded), .. }) = System::new(task) else {
            return;
        };
        let options = Options {
            save: if nature == Nature::Smooth { Save::End } else { Save::Steps },
            ..task.options.clone()
        };
        let Ok(output) = solver.solve(Task { options: &options, ..task }) else { return };
        let (path, stats) = (path(&output), path(&output).stats());
        self.is_stiff |=
            stats.factorisations > 0 || stats.evaluations > MOST_STAGES * (stats.steps + stats.rejected + 2);
        self.attempts = self.attempts.max(stats.steps + stats.rejected);
        self.record(task, options.span.0, task.start);
        // Steps end on switches, so their middles are what lies on the paths.
        for pair in path.times().windows(2) {
            let middle = (pair[0] + pair[1]).scale_by(0.5);
            path.state_at(middle).iter().for_each(|u| self.record(task, middle.value(), u));
        }
    }

    fn record<S: State>(&mut self, task: Task<S>, t: f64, u: &S) {
        let (Some(model), true) = (task.field.model(), self.recordings.len() < MOST_PATHS) else { return };
        let [u, p] = [u.components(), task.field.parameters()]
            .map(|x| x.iter().map(|x| x.value()).collect::<Vec<_>>());
        let recording = Recording::of_field(
            &|t, u, p, du| model.on_symbols(t, u, p, du),
            Point { t, u: &u, p: &p },
            LARGEST_FIELD,
        );
        if recording.fault().is_none() && !self.recordings.contains(&recording) {
            self.recordings.push(recording);
        }
    }
}
