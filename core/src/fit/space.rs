//! Where the unknowns may lie and how large they are, in the coordinates of the search: values, or their logarithms.

use super::cost::Linearised;
use crate::problem::Error;
use std::ops::RangeInclusive;

/// A bound that is more scales than this from zero is as good as none.
pub const FARTHEST: f64 = 1e8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Coordinate {
    pub lower: f64,
    pub upper: f64,
    pub is_logarithm: bool,
    /// Whether it is a level of the noise.
    pub is_noise: bool,
}

impl Coordinate {
    pub fn plain(bounds: &RangeInclusive<f64>) -> Self {
        Self { lower: *bounds.start(), upper: *bounds.end(), is_logarithm: false, is_noise: false }
    }

    pub fn of(&self, value: f64) -> f64 {
        if self.is_logarithm { value.ln() } else { value }
    }

    pub fn value(&self, x: f64) -> f64 {
        if self.is_logarithm { x.exp() } else { x }
    }

    /// The derivative of the value.
    pub fn rate(&self, x: f64) -> f64 {
        if self.is_logarithm { x.exp() } else { 1.0 }
    }
}

#[derive(Clone, Debug)]
pub struct Space {
    pub coordinates: Vec<Coordinate>,
    scales: Vec<f64>,
}

impl Space {
    /// Refuses a guess outside its bounds. `name` says which unknown that is.
    pub fn check(name: &str, guess: f64, bounds: &RangeInclusive<f64>) -> Result<(), Error> {
        if bounds.contains(&guess) && guess.is_finite() {
            return Ok(());
        }
        Err(Error::invalid(format!("the guess for unknown {name} is {guess:?}, which is not in {bounds:?}")))
    }

    pub fn new(coordinates: Vec<Coordinate>, x: &[f64]) -> Self {
        let scale = |(own, x): (&Coordinate, &f64)| {
            let range = Some(own.upper - own.lower).filter(|range| *range < FARTHEST).unwrap_or(0.0);
            [x.abs(), range].into_iter().find(|scale| scale.is_normal() && !own.is_logarithm).unwrap_or(1.0)
        };
        Self { scales: coordinates.iter().zip(x).map(scale).collect(), coordinates }
    }

    /// The same with unknown `i` held at a place.
    pub fn fixing(&self, i: usize, x: f64) -> Self {
        let mut space = self.clone();
        (space.coordinates[i].lower, space.coordinates[i].upper) = (x, x);
        space
    }

    /// A value near zero says nothing of an unknown's size, since it may be a logarithm or a difference. That is then the change
    /// which would move the residuals by as much as they are large, or as the noise. Unless the value is zero it grows only
    /// up to 1, since the data may just not depend on the unknown here.
    pub fn measure(&mut self, x: &[f64], Linearised { residuals, jacobian, .. }: &Linearised) {
        let size = residuals.norm().max((residuals.len() as f64).sqrt());
        for (i, own) in
            self.coordinates.iter().enumerate().filter(|(_, own)| !own.is_logarithm && !own.is_noise)
        {
            let scale = (size / jacobian.column(i).norm()).min(own.upper - own.lower);
            if x[i].is_normal() {
                self.scales[i] = self.scales[i].max(scale.min(1.0));
            } else if scale.is_normal() {
                self.scales[i] = scale;
            }
        }
    }

    /// Follows the size of `x`, but not all the way to zero.
    pub fn rescale(&mut self, x: &[f64]) {
        for i in (0..x.len()).filter(|&i| !self.coordinates[i].is_logarithm) {
            self.scales[i] = x[i].abs().max(0.1 * self.scales[i]);
        }
    }

    /// The unknowns that their bounds do not fix.
    pub fn free(&self) -> impl Iterator<Item = usize> {
        (0..self.scales.len()).filter(|&i| self.coordinates[i].lower < self.coordinates[i].upper)
    }

    /// The change of unknown `i` at `x` that is as large as itself.
    pub fn size(&self, x: &[f64], i: usize) -> f64 {
        if self.coordinates[i].is_logarithm { 1.0 } else { self.scales[i].max(x[i].abs()) }
    }

    /// How far unknown `i` can move from `x` in the sign of `direction`.
    pub fn room(&self, x: &[f64], i: usize, direction: f64) -> f64 {
        if direction < 0.0 { x[i] - self.coordinates[i].lower } else { self.coordinates[i].upper - x[i] }
    }

    pub fn clamped(&self, x: impl Iterator<Item = f64>) -> Vec<f64> {
        x.zip(&self.coordinates).map(|(x, own)| x.clamp(own.lower, own.upper)).collect()
    }

    pub fn values(&self, x: &[f64]) -> Vec<f64> {
        x.iter().zip(&self.coordinates).map(|(&x, own)| own.value(x)).collect()
    }
}
