//! What follows from a method's coefficients for how it is run, alone or in lanes.

use super::declared::{Family, Tableau};
use crate::number::Scalar;
use crate::stepping::Tuning;

/// An error estimate means little on a step that is wrong by more, and a wild result would excuse itself.
pub const LOOSEST_RTOL: f64 = 0.05;

/// For a declared type this is a constant, and every test of it folds away.
#[derive(Clone, Copy, Debug)]
pub struct Plan<'t> {
    pub tableau: &'t Tableau,
    pub stages: usize,
    /// Slopes are kept for the stages, for the dense stages, and for the step's ends where no stage has them.
    /// These are the places of the slopes at the start and at the end.
    pub start: usize,
    pub end: usize,
    /// Whether a step leaves the slope at its end there, unasked.
    pub ends_on_slope: bool,
    /// The number of slopes that a step needs, that output needs, and in all.
    pub step_slopes: usize,
    pub output_slopes: usize,
    pub slopes: usize,
    pub embedded: bool,
    pub second_estimate: bool,
    /// The power of h in its own error estimate.
    pub estimate_order: usize,
    /// Whether it can reach rounding in a sensible number of steps.
    pub precise: bool,
    /// Whether its declared interpolant, or its collocation polynomial, is the best there is to be had.
    pub own_interpolant: bool,
    /// Whether that interpolant needs no check. The long steps of a high order can outrun theirs.
    pub sure_interpolant: bool,
    /// Whether there may be a place in a step where its error estimate shows nothing of a jump.
    pub has_blind_spot: bool,
    pub distinct_nodes: bool,
    widest_gap: f64,
    /// Whether a Nystrom method's stages have velocities.
    pub forms_velocities: bool,
    /// The slot and the eigenvalue of A that stand for an implicit method where errors are damped.
    pub representative: (usize, (f64, f64)),
}

impl<'t> Plan<'t> {
    pub const fn of(tableau: &'t Tableau) -> Self {
        let Tableau { family, explicit, stiffly_accurate, fsal, order, steps, estimate, .. } = tableau;
        let (stages, last) = (tableau.b.len(), steps.halves.last());
        // The slopes of the stages, and whether the first and the last of them are those at the step's ends.
        let (kept, starts_on_slope, ends_on_slope) = match family {
            Family::RungeKutta | Family::LowStorage => (stages, *explicit, *stiffly_accurate),
            Family::Imex => (2 * stages, false, *stiffly_accurate && matches!(last, Some(((1.0, _), _)))),
            Family::Rosenbrock => (stages, false, false),
            Family::Nystrom => (stages, tableau.c[0] == 0.0, *fsal),
            Family::Splitting => (2, steps.halves[0].0.0 != 0.0, *fsal),
        };
        let spare = kept + steps.dense_stages.len();
        // An IMEX method's is the sum of two.
        let ends_on_stage = ends_on_slope && !matches!(family, Family::Imex);
        let least_order = if *explicit { order.saturating_sub(1) } else { 3 };
        let own_interpolant = matches!(family, Family::Rosenbrock)
            || (!steps.dense.is_empty() && steps.interpolant_order >= least_order);
        Self {
            tableau,
            stages,
            start: if starts_on_slope { 0 } else { spare + 1 },
            end: if ends_on_stage { kept - 1 } else { spare },
            ends_on_slope,
            step_slopes: if starts_on_slope { kept } else { spare + 2 },
            output_slopes: spare + !ends_on_stage as usize,
            slopes: spare + 2,
            embedded: estimate.is_some(),
            second_estimate: matches!(estimate, Some(estimate) if estimate.second_order.is_some()),
            estimate_order: estimate_order(tableau),
            precise: *order >= 5 && estimate.is_some(),
            own_interpolant,
            sure_interpolant: *explicit && own_interpolant && *order <= 5,
            has_blind_spot: has_blind_spot(tableau),
            distinct_nodes: distinct(tableau.c),
            widest_gap: widest_gap(tableau),
            forms_velocities: matches!((family, last), (Family::Nystrom, Some((_, (_, [_, ..]))))),
            representative: representative(tableau),
        }
    }

    /// The slot of a diagonally implicit stage's factors. Stages with equal diagonal entries share one.
    #[inline(always)]
    pub fn slot_of(&self, stage: usize) -> usize {
        let (a, mut slot, mut earlier) = (self.tableau.a, 0, 0);
        while a[earlier][earlier] != a[stage][stage] {
            slot += usize::from(opens_slot(self.tableau, earlier));
            earlier += 1;
        }
        slot
    }

    /// The diagonal entry of each of those slots.
    #[inline(always)]
    pub fn diagonal_entries(&self) -> impl Iterator<Item = f64> {
        let tableau = self.tableau;
        (0..self.stages).filter(|&stage| opens_slot(tableau, stage)).map(|stage| tableau.a[stage][stage])
    }

    /// How steps are controlled, given the power of h in the error estimate.
    #[inline(always)]
    pub fn tuning(&self, order: usize) -> Tuning {
        let explicit = Tuning {
            order: order as f64,
            margin: -0.45,
            integral: 0.7,
            proportional: 0.2,
            foresight: 0.8,
            growth: 3.3,
            hold: 0.0,
            patience: 0.15,
            opening: 1.0,
            sliver: 0.0,
            gap: self.widest_gap,
            stability: if self.tableau.family.is_second_order() {
                self.tableau.imaginary_stability_interval
            } else {
                self.tableau.real_stability_interval
            },
        };
        if self.tableau.explicit {
            return explicit;
        }
        // Holding the step saves a factorisation, unless each step has a Jacobian of its own.
        Tuning {
            margin: -0.3,
            integral: 1.0,
            proportional: 0.0,
            foresight: 1.0,
            growth: 3.0,
            hold: if matches!(self.tableau.family, Family::Rosenbrock) { 0.0 } else { 0.26 },
            patience: 0.0,
            ..explicit
        }
    }
}

const fn estimate_order(tableau: &Tableau) -> usize {
    match &tableau.estimate {
        None => tableau.order + 1,
        Some(estimate) => match estimate.second_order {
            Some(second) => (2 * estimate.order + 1).saturating_sub(second),
            None if estimate.order < tableau.order => estimate.order + 1,
            None => tableau.order + 1,
        },
    }
}

/// A jump at the start of a gap between nodes adds to the estimate the weights of the stages after it.
const fn has_blind_spot(Tableau { c, estimate, family, .. }: &Tableau) -> bool {
    let Some(estimate) = estimate else { return true };
    if !has_node(c, 1.0) || !(has_node(c, 0.0) || estimate.start_weight != 0.0) {
        return true;
    }
    let mut gap = 0;
    while gap < c.len() && family.is_butcher() && estimate.start_weight == 0.0 {
        let (mut stage, mut sum) = (0, 0.0);
        while stage < c.len() {
            sum += if c[stage] > c[gap] { estimate.weights[stage] } else { 0.0 };
            stage += 1;
        }
        if c[gap] < 1.0 - 1e-9 && sum.abs() < 1e-4 {
            return true;
        }
        gap += 1;
    }
    false
}

/// Between the nodes that count in its error estimate, also from one step to the next.
const fn widest_gap(Tableau { b, c, estimate, .. }: &Tableau) -> f64 {
    let weights = if let Some(estimate) = estimate { estimate.weights } else { b };
    let (mut widest, mut pair, mut gap) = (0.0, 0, 1.0);
    while pair < c.len() * c.len() {
        let (from, to) = (pair / c.len(), pair % c.len());
        let ahead = if c[to] > c[from] { c[to] - c[from] } else { c[to] - c[from] + 1.0 };
        if ahead > 1e-9 && ahead < gap && (weights.len() != c.len() || weights[to] != 0.0) {
            gap = ahead;
        }
        pair += 1;
        if pair % c.len() == 0 {
            (widest, gap) = (f64::max(widest, gap), 1.0);
        }
    }
    widest
}

pub const fn has_node(c: &[f64], node: f64) -> bool {
    match c {
        [first, rest @ ..] => (*first - node).abs() < 1e-9 || has_node(rest, node),
        [] => false,
    }
}

const fn distinct(c: &[f64]) -> bool {
    let mut pair = 0;
    while pair < c.len() * c.len() {
        if pair / c.len() < pair % c.len() && c[pair / c.len()] == c[pair % c.len()] {
            return false;
        }
        pair += 1;
    }
    true
}

#[inline(always)]
const fn opens_slot(tableau: &Tableau, stage: usize) -> bool {
    let (a, mut earlier) = (tableau.a, 0);
    while a[earlier][earlier] != a[stage][stage] {
        earlier += 1;
    }
    earlier == stage && a[stage][stage] != 0.0
}

const fn representative(tableau: &Tableau) -> (usize, (f64, f64)) {
    let mut i = 0;
    let Some(transform) = &tableau.transform else {
        while i + 1 < tableau.b.len() && !opens_slot(tableau, i) {
            i += 1;
        }
        return (0, (tableau.a[i][i], 0.0));
    };
    while i < transform.real.len() && transform.real[i] == 0.0 {
        i += 1;
    }
    match transform.complex {
        _ if i < transform.real.len() => (i, (transform.real[i], 0.0)),
        [first, ..] => (i, *first),
        [] => (0, (1.0, 0.0)),
    }
}

/// Joins the mean squares of a method's error estimates. With two, as in Dop853, the first over the second
/// shows how much smaller the true error is (Hairer, Norsett and Wanner, II.10).
#[inline(always)]
pub fn joined_error<L: Scalar>(first: L, second: L) -> L {
    first * (first / (first + second.scale_by(0.01) + L::constant(f64::MIN_POSITIVE)))
}
