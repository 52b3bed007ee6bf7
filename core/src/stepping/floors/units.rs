//! Which small components of a wide state share the units of the large ones.
//!
//! Following a diffusing profile's tails, or a network's rarest species, would take very many steps. What tells them from a
//! component in small units is that they are fed in full measure: were their neighbours large, they would be too. So they take
//! on their neighbours' errors anyway, and are given a floor in those units.

use super::probe::Probe;
use crate::number::scattered;

/// The unit is the size of the largest component, or 1 if that is less. Components are small below this share of it.
const SMALL: f64 = 1e-6;
/// A probe raises components by about this share of it.
const LIFT: f64 = 1e-2;
/// The floor, as a share of `atol` in that unit.
const FLOOR: f64 = 1e-6;
/// Feeding is followed through this many components. What goes on beyond is a tail.
const MOST_HOPS: usize = 5;

#[derive(Default)]
pub struct Units {
    unit: f64,
    /// The largest size that each component was seen with. Empty unless the state is wide.
    peaks: Vec<f64>,
    /// Whether each was found to be fed in that unit while it was small. Empty until there is a small one.
    shared: Vec<bool>,
    /// Whether a small component is in motion and in units of its own.
    has_others: bool,
    rounds: usize,
}

/// The slope as it is, and by how much a probe must change it for a component to count as fed.
struct Base {
    slope: Vec<f64>,
    needs: Vec<f64>,
}

impl Units {
    pub fn is_unknown(&self) -> bool {
        !self.peaks.is_empty() && self.unit == 0.0
    }

    pub fn is_shared(&self, i: usize) -> bool {
        self.shared.get(i) == Some(&true)
    }

    /// Whether a component in units of its own has the `value` far below its peak.
    pub fn has_fallen(&self, i: usize, value: f64) -> bool {
        !self.is_shared(i) && value.abs() < SMALL * self.peaks[i]
    }

    /// The floor of all components, and each one's unless that is all there is.
    pub fn floors(&self, atol: f64) -> (f64, Vec<f64>) {
        let floor = FLOOR * atol * self.unit;
        match (self.shared.contains(&true), self.has_others) {
            (false, _) => (0.0, Vec::new()),
            (true, false) => (floor, Vec::new()),
            (true, true) => (0.0, self.shared.iter().map(|&shared| f64::from(shared) * floor).collect()),
        }
    }

    pub fn classify(&mut self, probe: &mut Probe) {
        let u = probe.u;
        self.peaks.resize(u.len(), 0.0);
        // A state that starts from nothing has only its slope to go by.
        if self.unit == 0.0 && probe.start.iter().all(|&x| x == 0.0) {
            let length = (probe.span.1 - probe.span.0).abs();
            self.peaks = probe
                .at(probe.t, u)
                .map_or(vec![0.0; u.len()], |slope| slope.iter().map(|x| length * x.abs()).collect());
        }
        self.peaks
            .iter_mut()
            .zip(u)
            .for_each(|(peak, x)| *peak = if x.abs() > *peak { x.abs() } else { *peak });
        if self.unit < 1.0 {
            self.unit =
                self.peaks.iter().fold(0.0, |unit, &peak| if peak > unit { peak } else { unit }).min(1.0);
        }
        let small = SMALL * self.unit;
        self.has_others = false;
        if !(0..u.len()).any(|i| u[i].abs() < small && !self.is_shared(i)) {
            return;
        }
        self.shared.resize(u.len(), false);
        let Some(slope) = probe.at(probe.t, u) else { return };
        // To stop being small, a component must gain that much over the span, and more than it would then lose.
        let least = small / (probe.span.1 - probe.span.0).abs();
        let raised = probe
            .with(|i, x| if x.abs() < small { (small * (0.5 + scattered(i, 1))).copysign(x) } else { x });
        let needs = raised
            .as_ref()
            .unwrap_or(&slope)
            .iter()
            .zip(&slope)
            .map(|(raised, slope)| (raised - slope).abs() + least);
        let base = Base { needs: needs.collect(), slope };
        self.find_fallen(probe, &base);
        self.find_fed(probe, &base);
        self.has_others = (0..u.len())
            .any(|i| u[i].abs() < small && !self.shared[i] && (u[i] != 0.0 || base.slope[i] != 0.0));
    }

    /// Which components would not stay small if those that are `lifted` were large. All, where the field has no value there.
    fn fed_by(&mut self, probe: &mut Probe, base: &Base, lifted: impl Fn(usize) -> bool) -> Vec<bool> {
        self.rounds += 1;
        let (lift, round) = (LIFT * self.unit, self.rounds);
        match probe
            .with(|i, x| if lifted(i) { x + (lift * (0.5 + scattered(i, round))).copysign(x) } else { x })
        {
            Some(moved) => moved
                .iter()
                .zip(&base.slope)
                .zip(&base.needs)
                .map(|((moved, slope), need)| (moved - slope).abs() >= *need)
                .collect(),
            None => vec![true; base.slope.len()],
        }
    }

    /// Among the components that have been large.
    fn find_fallen(&mut self, probe: &mut Probe, base: &Base) {
        let (u, groups, small) = (probe.u, probe.groups(), SMALL * self.unit);
        let was_large: Vec<bool> = self.peaks.iter().map(|&peak| peak >= small).collect();
        for group in 0..groups {
            let members = (group..u.len()).step_by(groups);
            let fallen: Vec<usize> =
                members.filter(|&i| was_large[i] && u[i].abs() < small && !self.shared[i]).collect();
            if !fallen.is_empty() {
                let fed = self.fed_by(probe, base, |i| was_large[i] && i % groups != group);
                fallen.iter().for_each(|&i| self.shared[i] = fed[i]);
            }
        }
    }

    /// Among those that have not.
    fn find_fed(&mut self, probe: &mut Probe, base: &Base) {
        let mut reached: Vec<bool> = self
            .peaks
            .iter()
            .zip(&self.shared)
            .map(|(&peak, &shared)| shared | (peak >= SMALL * self.unit))
            .collect();
        for _ in 0..MOST_HOPS {
            if !reached.contains(&false) {
                return;
            }
            let (fed, mut goes_on) = (self.fed_by(probe, base, |i| reached[i]), false);
            for ((reached, shared), fed) in reached.iter_mut().zip(&mut self.shared).zip(fed) {
                let is_new = fed & !*reached;
                (*reached, *shared, goes_on) = (*reached | is_new, *shared | is_new, goes_on | is_new);
            }
            if !goes_on {
                return;
            }
        }
        // The rest belong to the tail, but for those whose slope depends on none of the others.
        let (share, slope) = (10.0 * probe.epsilon.sqrt(), &base.slope);
        let [Some(one), Some(other)] = [1, 2].map(|round| {
            let change = |i: usize| share * (0.5 + scattered(i, self.rounds + round));
            let mut rates = probe.with(|i, x| if reached[i] { x } else { x + x * change(i) })?;
            rates
                .iter_mut()
                .zip(slope)
                .enumerate()
                .for_each(|(i, (rate, slope))| *rate = (*rate - slope) / change(i));
            Some(rates)
        }) else {
            return self.shared.iter_mut().zip(reached).for_each(|(shared, reached)| *shared |= !reached);
        };
        for i in (0..slope.len()).filter(|&i| !reached[i]) {
            let is_alone =
                slope[i].abs() > 1e-280 && (one[i] - other[i]).abs() <= 10.0 * share * one[i].abs();
            self.shared[i] = !is_alone;
        }
    }
}
