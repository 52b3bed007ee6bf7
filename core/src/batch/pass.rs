//! Takes some members over the whole span: from stop to stop by a kernel, and across each by their actions.

use super::bars::{self, Comparison};
#[cfg(feature = "cuda")]
use super::gpu::Gpu;
use super::kernel::{Code, Kernel, Leg, Log, Order, Target};
use super::pilot::Pilots;
use super::rows::{Inputs, Outputs};
use super::turn::grid_slack;
use super::{lanes, pulses};
use crate::graph::Instructions;
use crate::number::Scalar;
use crate::problem::{Error, Options, Save, State, Steps, Task};
use crate::stepping::{Agenda, Schedule, Solver, SymbolicScheme};
use std::sync::Arc;

/// A member may attempt so many steps, and so many times a pilot's. Beyond that it is likely to have met something that a
/// single solve knows how to pass, such as stiffness or a component that is mere rounding.
const BUDGET: (usize, usize) = (3000, 30);

/// Where kernels run.
#[derive(Clone, Default)]
pub enum Device {
    #[default]
    Lanes,
    #[cfg(feature = "cuda")]
    Gpu(Gpu),
}

/// A time at which members stop, and the stretch that follows it.
struct Stop {
    t: f64,
    actions: Vec<usize>,
    /// The stretch's end, and the times between which the field may be evaluated.
    reach: f64,
    window: (f64, f64),
}

/// Runs the action of this index on the rows of states, and begins a row with NaN where it fails.
pub type Act<'a> = &'a dyn Fn(usize, &mut [f64]);

pub struct Pass<'p> {
    pub kernel: Arc<Kernel>,
    /// The step of the second solve that a filter's error bars are set by, and its kernel at the filter's tolerance.
    check: Option<(Box<dyn SymbolicScheme>, Order)>,

    device: &'p Device,
    options: &'p Options,
    times: &'p [f64],
    /// The last is the end of the span.
    stops: Vec<Stop>,
    pub budget: usize,
}

impl<'p> Pass<'p> {
    /// One that keeps the states at `times`, for members that differ from `task` in their starts and parameters.
    pub fn new<S: State>(
        solver: &impl Solver<S>,
        task: Task<'p, S>,
        pilots: &Pilots,
        (device, times): (&'p Device, &'p [f64]),
    ) -> Option<Self> {
        let scheme =
            solver.in_lanes(pilots.outlook(task.options)).filter(|_| !pilots.recordings.is_empty())?;
        let stops = stops(task.options, Agenda::new(task));
        Self::with_scheme(&*scheme, (task.options, stops), pilots, (device, times))
    }

    fn with_scheme(
        scheme: &dyn SymbolicScheme,
        (options, stops): (&'p Options, Vec<Stop>),
        pilots: &Pilots,
        (device, times): (&'p Device, &'p [f64]),
    ) -> Option<Self> {
        let target = |is_check: bool| match (device, is_check) {
            (Device::Lanes, _) => Target::Lanes(Instructions::detect(options.portable)),
            #[cfg(feature = "cuda")]
            (Device::Gpu(gpu), _) => Target::Cuda { is_single: gpu.is_single() && !is_check },
        };
        let (window, slack) = (options.window(), grid_slack(options, target(false).precision().0));
        let saves = options.save == Save::Steps || times.iter().any(|&t| window.0 < t && t < window.1);
        if let Steps::Fixed(h) = options.steps {
            // Ending a step on a saved time must not change the grid.
            let is_off_grid =
                |t: &f64| ((t - options.span.0) / h - ((t - options.span.0) / h).round()).abs() > slack;
            if slack > 0.01
                || (scheme.rows() == 0 && times.iter().filter(|&&t| t != options.span.1).any(is_off_grid))
            {
                return None;
            }
        }
        let read = Options {
            save: Save::End,
            stops: Vec::new(),
            max_steps: None,
            interrupt: None,
            ..options.clone()
        };
        let order = Order {
            scheme: scheme.key(),
            target: target(false),
            saves,
            options: read,
            recordings: pilots.recordings.clone(),
        };
        let check = scheme.checked_by(pilots.outlook(options)).map(|method| {
            let order = Order { scheme: method.key(), target: target(true), ..order.clone() };
            (method, order)
        });
        let kernel = Kernel::of(order, scheme)?;
        let budget = (BUDGET.0 + BUDGET.1 * pilots.attempts + times.len()).min(options.step_limit());
        Some(Self { kernel, check, device, options, times, stops, budget })
    }

    /// Returns the members that it has not solved.
    pub fn run(
        &self,
        inputs: Inputs,
        act: Act,
        outputs: Outputs,
        logs: &mut [Log],
    ) -> Result<Vec<usize>, Error> {
        let (d, size) = (inputs.components, inputs.components * self.times.len());
        let mut ends = self.run_kernel(&self.kernel, inputs, act, outputs.states, logs)?;
        if let Some((method, order)) = &self.check {
            let (tolerance, mut last) = (&self.kernel.tolerance, None);
            for tightening in bars::tightenings(tolerance) {
                let Some(kernel) = Kernel::of(order.tightened(tightening), &**method) else { break };
                let checked = self.run_kernel(&kernel, inputs, act, outputs.stds, &mut [])?;
                let (comparison, _) =
                    last.insert((Comparison { tolerance, tightening, components: d }, checked));
                if comparison.suffices(outputs.states, outputs.stds, size) {
                    break;
                }
            }
            let mut room = vec![0.0; d];
            for (member, (means, stds)) in
                outputs.states.chunks(size).zip(outputs.stds.chunks_mut(size)).enumerate()
            {
                let is_checked = |(comparison, ends): &(Comparison, Vec<f64>)| {
                    !ends[member * d].is_nan() && comparison.fit(inputs.start(member), means, stds, &mut room)
                };
                if !last.as_ref().is_some_and(is_checked) {
                    ends[member * d] = f64::NAN;
                }
            }
        }
        // A step's error says nothing of the stages that only its interpolant has.
        let are_finite = |numbers: &[f64]| numbers.iter().fold(true, |all, x| all & x.is_finite());
        if are_finite(&ends) && are_finite(outputs.states) {
            return Ok(Vec::new());
        }
        let is_sound = |member: usize| {
            !ends[member * d].is_nan() && are_finite(&outputs.states[member * size..][..size])
        };
        Ok((0..inputs.count).filter(|&member| !is_sound(member)).collect())
    }

    /// Returns the states at the end.
    fn run_kernel(
        &self,
        kernel: &Kernel,
        inputs: Inputs,
        act: Act,
        saved: &mut [f64],
        logs: &mut [Log],
    ) -> Result<Vec<f64>, Error> {
        let (d, direction) = (inputs.components, kernel.direction);
        let (stride, mut states, mut ends, mut done) = (d * self.times.len(), Vec::new(), Vec::new(), 0);
        for (index, stop) in self.stops.iter().enumerate() {
            if index == 0 && !stop.actions.is_empty() {
                states = (0..inputs.count).flat_map(|member| inputs.start(member)).collect();
            }
            stop.actions.iter().for_each(|&action| act(action, &mut states));
            let columns = (!states.is_empty()).then(|| inputs.with_starts(&states));
            let inputs = columns.as_ref().map_or(inputs, |columns| Inputs::new(columns, d, inputs.count));
            let is_last = index + 1 == self.stops.len();
            while self.times.get(done).is_some_and(|t| is_last || (t - stop.t) * direction <= 0.0) {
                for (member, rows) in saved.chunks_exact_mut(stride).enumerate() {
                    rows[done * d..][..d]
                        .iter_mut()
                        .zip(inputs.row(member))
                        .for_each(|(to, from)| *to = from);
                }
                done += 1;
            }
            if is_last {
                break;
            }
            let ahead = &self.times[done..];
            let saves = &ahead[..ahead.partition_point(|t| (t - stop.reach) * direction < 0.0)];
            let longest = pulses::longest_step(kernel, inputs, stop.window).min(self.options.max_step);
            let given = [stop.t, stop.reach, stop.window.0, stop.window.1, longest, self.budget as f64];
            ends.resize(inputs.count * d, 0.0);
            let leg = Leg {
                given,
                inputs,
                saves,
                saved: (&mut saved[done * d..], stride),
                ends: &mut ends,
                logs,
                keeps_steps: self.options.save == Save::Steps,
            };
            match (&kernel.code, self.device) {
                _ if (stop.reach - stop.t).abs() > longest * self.budget as f64 => leg.ends.fill(f64::NAN),
                (Code::Lanes(routines), _) => {
                    lanes::run(kernel, routines, leg, self.options.interrupt.as_ref())
                }
                #[cfg(feature = "cuda")]
                (Code::Cuda(source), Device::Gpu(gpu)) => gpu.run(source, leg)?,
                #[cfg(feature = "cuda")]
                (Code::Cuda(_), Device::Lanes) => unreachable!("the kernel was made for the device"),
            }
            done += saves.len();
            std::mem::swap(&mut states, &mut ends);
        }
        Ok(states)
    }
}

fn stops(options: &Options, mut agenda: Agenda) -> Vec<Stop> {
    let (mut schedule, mut stops, mut t) = (Schedule::<f64>::new(options), Vec::new(), options.span.0);
    schedule.read_stops(agenda.times());
    loop {
        let mut actions = Vec::new();
        if schedule.has_stop_at(t) {
            schedule.enter(t);
            actions.extend(agenda.due(schedule.passed.last, options.direction()));
        }
        stops.push(Stop { t, actions, reach: schedule.reach, window: schedule.window });
        if t == options.span.1 {
            return stops;
        }
        t = schedule.reach;
    }
}

/// Runs an action on one member's `row`, through `state`. A row that begins with NaN has been lost, or is so now.
pub fn act_on<S: State>(task: Task<S>, action: usize, state: &mut S, row: &mut [f64]) {
    if row[0].is_nan() {
        return;
    }
    state.components_mut().iter_mut().zip(&*row).for_each(|(to, &from)| *to = Scalar::constant(from));
    let is_sound = task.events.run_action(action, state).is_ok() && state.components().len() == row.len();
    row.iter_mut().zip(state.components()).for_each(|(to, from)| *to = from.value());
    if !(is_sound && row.iter().all(|x| x.is_finite())) {
        (row[0], *state) = (f64::NAN, task.start.clone());
    }
}
