//! Restores a linear invariant whose components have all fallen far below their peaks.
//!
//! Runge-Kutta methods keep such an invariant only to the rounding of the field and of the linear solves. What was lost while
//! its components were large never decays, and in the end outweighs them, as in the chemical test problem E5. So once a
//! component has fallen far, the invariants are found from samples of the field.

use crate::number::{Scalar, scattered};
use crate::problem::{State, System};

/// The steps between two looks at the state.
pub const BETWEEN_LOOKS: usize = 8;
/// The search takes a time that grows with the cube of the number of components.
const MOST_COMPONENTS: usize = 64;
/// Components have fallen once they are this share of their peaks.
const FALLEN: f64 = 1e-4;
/// Samples have their components scattered over this many decades, so that each term of the field shows in some.
const DECADES: f64 = 9.0;
/// Smaller pivots and weights are rounding.
const NEGLIGIBLE: f64 = 1e-9;
/// Weights count molecules, so they are whole multiples of one part in this many.
const PARTS: f64 = 2520.0;
/// The most that a sample's weighted slopes may add up to, over their sizes.
const ROUNDING: f64 = 1e-12;
/// A drift of more tolerances, at the peaks, is no rounding.
const MOST_DRIFT: f64 = 100.0;

type Rows = Vec<Vec<f64>>;
/// From a time and a state to the slope, if there is one.
type Field<'f> = dyn FnMut(f64, &[f64]) -> Option<Vec<f64>> + 'f;

#[derive(Default)]
pub struct Invariants {
    /// The time from which it has followed the solution.
    since: f64,
    /// The diagonal of the mass matrix, if there is one. Weights are those of the state times that.
    masses: Vec<f64>,
    /// That product there, and then the value of largest size that each entry has had since.
    history: Vec<f64>,
    /// Samples of the slope, and a basis of the weights under which they add up to nothing.
    found: Option<(Rows, Rows)>,
}

impl Invariants {
    /// Follows the solution from `(t, u)`, unless it does already.
    #[inline]
    pub fn begin<S: State>(&mut self, system: &System<S>, t: f64, u: &S) {
        let d = u.components().len();
        if self.history.is_empty() && system.adaptive && d <= MOST_COMPONENTS {
            let Some(masses) =
                system.task.options.mass.as_ref().map_or(Some(Vec::new()), |mass| mass.regular_diagonal(d))
            else {
                return;
            };
            (self.since, self.masses) = (t, masses);
            self.history.reserve(2 * d);
            (0..2).for_each(|_| self.history.extend(amounts(&self.masses, u)));
        }
    }

    /// Returns whether it has changed the state `u`, which a step has reached at `t`.
    #[inline(never)]
    pub fn restore<S: State>(&mut self, system: &mut System<S>, t: f64, u: &mut S) -> bool {
        let (d, mut has_fallen) = (self.history.len() / 2, false);
        for (i, (peak, amount)) in self.history[d..].iter_mut().zip(amounts(&self.masses, u)).enumerate() {
            *peak = if amount.abs() > peak.abs() { amount } else { *peak };
            let matters = system.tolerance.follows_sizes()
                || system.tolerance.of(i).atol < u.components()[i].value().abs();
            has_fallen |= matters && amount.abs() < FALLEN * peak.abs();
        }
        if !has_fallen || self.found.as_ref().is_some_and(|(_, basis)| basis.is_empty()) {
            return false;
        }
        if self.found.is_none() {
            let (mut state, mut slope, masses) = (u.clone(), u.clone(), self.masses.clone());
            self.search(t, &mut |time, at| {
                (0..d).for_each(|i| state.components_mut()[i] = Scalar::constant(at[i] / mass(&masses, i)));
                system.across_stops(|system| system.eval(time, &state, &mut slope)).ok()?;
                Some(slope.components().iter().map(|x| x.value()).collect())
            });
        }
        let drifts = self.drifts(system.tolerance.rtol, amounts(&self.masses, u).collect());
        for &(i, drift) in &drifts {
            u.components_mut()[i] = u.components()[i] - Scalar::constant(drift / mass(&self.masses, i));
        }
        !drifts.is_empty()
    }

    fn search(&mut self, t: f64, field: &mut Field) {
        let peaks = &self.history[self.history.len() / 2..];
        let (d, mut samples, mut state) = (peaks.len(), Rows::new(), peaks.to_vec());
        for round in 1..=2 * d + 4 {
            for (i, x) in state.iter_mut().enumerate() {
                *x = peaks[i] * (-DECADES * std::f64::consts::LN_10 * scattered(i, round)).exp();
            }
            let time = t + (self.since - t) * scattered(d, round);
            samples.extend(field(time, &state).filter(|slope| slope.iter().all(|x| x.is_finite())));
        }
        let mut reduced = samples.clone();
        for row in &mut reduced {
            let largest = row.iter().fold(f64::MIN_POSITIVE, |largest, x| x.abs().max(largest));
            row.iter_mut().for_each(|x| *x /= largest);
        }
        let pivots = reduce(&mut reduced, 0..d);
        let weights = |free: usize| {
            let mut weights: Vec<f64> = (0..d).map(|i| f64::from(i == free)).collect();
            pivots.iter().zip(&reduced).for_each(|(&i, row)| weights[i] = whole(-row[free]));
            weights
        };
        let is_known = samples.len() > d;
        let basis = (0..d).filter(|i| is_known && !pivots.contains(i)).map(weights).collect();
        self.found = Some((samples, basis));
    }

    /// The largest component of each invariant that is being lost, and by how much that is too large.
    fn drifts(&mut self, rtol: f64, u: Vec<f64>) -> Vec<(usize, f64)> {
        let (Some((samples, basis)), (start, peaks)) = (&mut self.found, self.history.split_at(u.len()))
        else {
            return Vec::new();
        };
        // In this basis the invariants of the small components are free of the large ones.
        let mut order: Vec<usize> = (0..u.len()).collect();
        order.sort_by(|&i, &j| u[j].abs().total_cmp(&u[i].abs()));
        let pivots = reduce(basis, order.into_iter());
        let drift = |(pivot, weights): (usize, &Vec<f64>)| {
            let sum = |term: &dyn Fn(usize, f64) -> f64| {
                weights.iter().enumerate().map(|(i, w)| term(i, whole(*w))).sum::<f64>()
            };
            let [now, then] = [&u[..], peaks].map(|at| sum(&|i, w| (w * at[i]).abs()));
            let drift = sum(&|i, w| w * u[i]) - sum(&|i, w| w * start[i]);
            let holds = |slope: &Vec<f64>| {
                sum(&|i, w| w * slope[i]).abs() <= ROUNDING * sum(&|i, w| (w * slope[i]).abs())
            };

            let is_lost =
                now < FALLEN * then && (rtol * now..MOST_DRIFT * rtol * then).contains(&drift.abs());
            (is_lost && drift.abs() < u[pivot].abs() && samples.iter().all(holds)).then_some((pivot, drift))
        };
        pivots.into_iter().zip(&*basis).filter_map(drift).collect()
    }
}

fn mass(masses: &[f64], i: usize) -> f64 {
    *masses.get(i).unwrap_or(&1.0)
}

fn amounts<S: State>(masses: &[f64], u: &S) -> impl Iterator<Item = f64> {
    u.components().iter().enumerate().map(|(i, x)| x.value() * mass(masses, i))
}

fn whole(weight: f64) -> f64 {
    (PARTS * weight).round() / PARTS
}

/// Brings `rows` to reduced echelon form, with the columns in this order. Returns the column of each row's pivot.
fn reduce(rows: &mut Rows, columns: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut pivots = Vec::new();
    for column in columns {
        let size = |row: usize| rows[row][column].abs();
        let best = (pivots.len()..rows.len()).max_by(|&a, &b| size(a).total_cmp(&size(b)));
        let Some(best) = best.filter(|&row| size(row) > NEGLIGIBLE) else { continue };
        let mut own = rows.remove(best);
        let pivot = own[column];
        own.iter_mut().for_each(|x| *x /= pivot);
        for row in rows.iter_mut() {
            let factor = row[column];
            row.iter_mut().zip(&own).for_each(|(x, own)| *x -= factor * own);
        }
        rows.insert(pivots.len(), own);
        pivots.push(column);
    }
    pivots
}
