//! Lets go of the small components whose errors cannot matter.
//!
//! Without a given `atol`, a small component is held to its own size. That would never end for one that decays to zero
//! (`decay`) or is mere rounding (`noise`), and would be slow for one that is leaving zero (`onset`) or lies in the tail of a
//! profile (`units`). So now and then such components are looked for, and given a floor under their tolerance.

mod decay;
mod noise;
mod onset;
mod probe;
mod units;

use crate::number::{Scalar, Time};
use crate::problem::{Error, ErrorKind, Separated, State, System, TimeOf, Tolerance};
use probe::Probe;
use units::Units;

/// The work after a start at which the first review is due. An attempt counts 1, and a rejection `REJECTION` more.
pub const FIRST_REVIEW: usize = 32;
pub const REJECTION: usize = 3;
/// While reviews change nothing, the work between them grows by this factor.
pub const PATIENCE: f64 = 1.5;
/// A state of more components is wide: they are probed in groups, and may be the points of a grid.
pub const MOST_NARROW: usize = 64;

/// Probing whether a component can only decay is dear, so it waits until that is below this share of its peak.
const FALLEN: f64 = 0.1;

/// A component that leaves zero is held to `atol` in that step, which is enough if it comes to this multiple of it.
pub const SAFELY_GROWN: f64 = 1e3;

/// Why the floors are looked at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    Start,
    /// A step from here has left a component very small that was zero.
    Onset,
    Review,
    /// The field may have changed its ways, so what was let go must be seen not to grow.
    Change,
}

/// Each list is empty until it has a floor.
#[derive(Default)]
pub struct Floors {
    /// The largest size that each component  has had at the start or at a review.
    peaks: Vec<f64>,
    decayed: Vec<f64>,
    noise: Vec<f64>,
    onset: Vec<f64>,
    /// The time up to which the floors of `onset` hold.
    pub onset_end: Option<f64>,
    units: Units,
}

impl Floors {
    /// Sets the floors at `(t, u)`, where steps are about `h`. Returns whether it raised one, or gave one for an onset.
    #[inline]
    pub fn review<S: State>(
        &mut self,
        system: &mut System<S>,
        (t, h): (f64, f64),
        u: &S,
        occasion: Occasion,
    ) -> Result<bool, Error> {
        let (values, tolerance) = (u.components(), &system.tolerance);
        let is_due = match occasion {
            Occasion::Change => self.decayed.iter().any(|&floor| floor > 0.0),
            Occasion::Onset => true,
            _ if values.len() > MOST_NARROW || system.task.options.mass.is_some() => true,
            Occasion::Start => false,
            Occasion::Review => {
                let is_small = |(i, x): (usize, &S::Scalar)| {
                    x.value() != 0.0 && x.value().abs() < tolerance.of(i).small()
                };
                self.noise.iter().chain(&self.decayed).any(|&floor| floor > 0.0)
                    || values.iter().enumerate().any(is_small)
            }
        };
        if is_due { self.probe(system, (t, h), u, occasion) } else { Ok(false) }
    }

    /// The probes work on plain numbers, so that they are compiled once.
    #[inline(never)]
    fn probe<S: State>(
        &mut self,
        system: &mut System<S>,
        (t, h): (f64, f64),
        u: &S,
        occasion: Occasion,
    ) -> Result<bool, Error> {
        let (task, mut tolerance) = (system.task, system.tolerance.clone());
        let [values, start] =
            [u, task.start].map(|state| state.components().iter().map(|x| x.value()).collect::<Vec<_>>());
        let constraints = match &task.options.mass {
            Some(mass) => match system.linearise_constraints(&Separated::new(mass, values.len())?, t, u)? {
                None => return Ok(false),
                constraints => constraints,
            },
            None => None,
        };
        let mut room = None;
        let mut field = |time: f64, across_stops: bool, at: &[f64]| {
            let (state, slope) = room.get_or_insert_with(|| (u.clone(), u.clone()));
            state.components_mut().iter_mut().zip(at).for_each(|(to, &x)| *to = Scalar::constant(x));
            let window = if across_stops { task.options.window() } else { system.window };
            let kept = std::mem::replace(&mut system.window, window);
            let outcome = system.eval(time, state, slope);
            system.window = kept;
            outcome.ok().map(|()| slope.components().iter().map(|x| x.value()).collect())
        };
        let (span, epsilon) = (task.options.span, TimeOf::<S>::EPSILON);
        let mut probe =
            Probe { field: &mut field, constraints, t, h, u: &values, start: &start, span, epsilon };
        let raised = self.find(&mut probe, &mut tolerance, occasion);
        system.tolerance = tolerance;
        raised
    }

    fn find(
        &mut self,
        probe: &mut Probe,
        tolerance: &mut Tolerance,
        occasion: Occasion,
    ) -> Result<bool, Error> {
        let (u, is_wide, has_mass) = (probe.u, probe.u.len() > MOST_NARROW, probe.constraints.is_some());
        if !self.decayed.is_empty()
            && let Some(i) = decay::find_regrowing(probe, &self.decayed)
        {
            let message = format!(
                "component {i} seemed only to decay, and was not followed below {:.0e}, but now it grows again; give it an \
                 `atol` below its least size",
                self.decayed[i]
            );
            return Err(Error::new(ErrorKind::NotConverged, message));
        }
        let is_small = |i: usize| u[i].abs() < tolerance.of(i).small();
        match occasion {
            Occasion::Change => return Ok(false),
            Occasion::Onset => {
                (self.onset, self.onset_end) = onset::floors(probe, tolerance);
                self.onset
                    .iter_mut()
                    .enumerate()
                    .for_each(|(i, floor)| *floor *= f64::from(!self.units.is_shared(i)));
            }
            Occasion::Start | Occasion::Review if is_wide => self.units.classify(probe),
            Occasion::Start | Occasion::Review => {}
        }
        // An algebraic variable has the rounding of the others in its equation, from the first step on.
        let counts_zeros = has_mass || occasion == Occasion::Onset;
        let is_small = |i: usize| (u[i] != 0.0 || counts_zeros) && is_small(i);
        if (occasion == Occasion::Review || counts_zeros)
            && (!self.noise.is_empty() || (0..u.len()).any(is_small))
        {
            let small: Vec<bool> = (0..u.len()).map(is_small).collect();
            if occasion == Occasion::Onset {
                // An earlier estimate here went by a step that was rejected, and may have been far too long.
                self.noise.clear();
            }
            noise::find(probe, &small, tolerance.rtol, &mut self.noise);
            if occasion == Occasion::Review {
                self.peaks.resize(u.len(), 0.0);
                self.peaks
                    .iter_mut()
                    .zip(u)
                    .zip(probe.start)
                    .for_each(|((peak, x), start)| *peak = peak.max(x.abs()).max(start.abs()));
                let has_fallen = |i: usize| {
                    if is_wide { self.units.has_fallen(i, u[i]) } else { u[i].abs() < FALLEN * self.peaks[i] }
                };
                let is_suspect = |i: usize| small[i] && u[i] != 0.0 && has_fallen(i);
                self.decayed.resize(u.len(), 0.0);
                decay::find(probe, &(0..u.len()).map(is_suspect).collect::<Vec<_>>(), &mut self.decayed);
            }
        }
        let raised = self.apply(tolerance);
        Ok(if occasion == Occasion::Onset { self.onset_end.is_some() } else { raised })
    }

    fn apply(&self, tolerance: &mut Tolerance) -> bool {
        let (common, mut floors) = self.units.floors(tolerance.atol);
        for list in [&self.decayed, &self.noise, &self.onset] {
            if list.iter().any(|&floor| floor > common) {
                floors.resize(list.len(), 0.0);
                floors.iter_mut().zip(list).for_each(|(floor, &other)| *floor = other.max(*floor));
            }
        }
        let raised = tolerance.set_floors(common, &floors);
        tolerance.hold_from_zero(&self.onset);
        raised
    }

    /// Whether a step from `before` to `after` calls for [`Occasion::Onset`].
    #[inline]
    pub fn is_onset<S: State>(&self, tolerance: &Tolerance, before: &S, after: &S) -> bool {
        before.components().iter().zip(after.components()).enumerate().any(|(i, (before, after))| {
            let is_small = after.value() != 0.0 && after.value().abs() < SAFELY_GROWN * tolerance.of(i).atol;
            before.value() == 0.0 && is_small && !self.units.is_shared(i)
        })
    }

    /// Whether nothing has shown yet how large the components of a wide state are.
    pub fn is_in_the_dark(&self) -> bool {
        self.units.is_unknown()
    }

    pub fn end_onset(&mut self, tolerance: &mut Tolerance) {
        (self.onset, self.onset_end) = (Vec::new(), None);
        self.apply(tolerance);
    }

    /// The last resort where no step can hold the small components. They count as decayed, and if that is nothing new, as where a
    /// kink sets one going, they are held to `atol` alone. Returns whether a floor rose.
    pub fn give_up<S: State>(&mut self, system: &mut System<S>, u: &S) -> bool {
        let (tolerance, start) = (&mut system.tolerance, system.task.start.components());
        self.decayed.resize(start.len(), 0.0);
        [false, true].into_iter().any(|wholly| {
            for (i, (floor, x)) in self.decayed.iter_mut().zip(u.components()).enumerate() {
                if x.value().abs() < tolerance.of(i).small() {
                    *floor = if wholly {
                        f64::INFINITY
                    } else {
                        floor.max(decay::FOLLOWED * start[i].value().abs())
                    };
                }
            }
            self.apply(tolerance)
        })
    }
}
