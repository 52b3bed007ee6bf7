//! Tolerances, and the norm in which they measure an error.

use super::{Error, Options};
use crate::number::simd::Simd;
use crate::number::{Allowance, Linear, Scalar};

/// A number for all components, or one for each. Made from an `f64`, an array, a slice or a `Vec`.
#[derive(Clone, Debug, PartialEq)]
pub enum PerComponent {
    #[doc(hidden)]
    All(f64),
    #[doc(hidden)]
    Each(Vec<f64>),
}

impl From<f64> for PerComponent {
    #[inline]
    fn from(value: f64) -> Self {
        Self::All(value)
    }
}

impl From<Vec<f64>> for PerComponent {
    fn from(values: Vec<f64>) -> Self {
        Self::Each(values)
    }
}

impl From<&[f64]> for PerComponent {
    fn from(values: &[f64]) -> Self {
        Self::Each(values.to_vec())
    }
}

impl<const N: usize> From<[f64; N]> for PerComponent {
    fn from(values: [f64; N]) -> Self {
        Self::Each(values.to_vec())
    }
}

impl PerComponent {
    #[inline]
    pub(crate) fn get(&self, index: usize) -> f64 {
        match self {
            Self::All(value) => *value,
            Self::Each(values) => values[index],
        }
    }

    pub(crate) fn map(&self, map: impl Fn(f64) -> f64) -> Self {
        match self {
            Self::All(value) => Self::All(map(*value)),
            Self::Each(values) => Self::Each(values.iter().copied().map(map).collect()),
        }
    }

    /// Checks that there are `count` positive numbers, and returns the least.
    #[inline]
    pub(crate) fn least_of(&self, name: &str, count: usize) -> Result<f64, Error> {
        let values = match self {
            Self::All(value) if *value > 0.0 && value.is_finite() => return Ok(*value),
            Self::All(value) => std::slice::from_ref(value),
            Self::Each(values) if values.len() == count => values,
            Self::Each(values) => {
                return Err(Error::invalid(format!(
                    "{name} has {} entries for {count} components",
                    values.len()
                )));
            }
        };
        match values.iter().position(|value| !(*value > 0.0 && value.is_finite())) {
            None => Ok(values.iter().copied().fold(f64::INFINITY, f64::min)),
            Some(i) => {
                let place = if values.len() > 1 { format!("[{i}]") } else { String::new() };
                Err(Error::invalid(format!(
                    "{name}{place} is {:?}, but must be positive and finite",
                    values[i]
                )))
            }
        }
    }
}

/// Beyond this many, components are taken to share their units, as those of a grid do. Following each of a diffusing
/// profile's tails would take very many steps, so their floor is this share of `atol`.
pub const SHARED_UNITS: usize = 64;
const SHARED_FLOOR: f64 = 1e-6;

/// Checked tolerances.
#[derive(Clone, Debug)]
pub struct Tolerance {
    /// The least over the components.
    pub atol: f64,
    /// The least over the components.
    pub rtol: f64,
    floor: f64,
    /// Empty if the components are all alike.
    each: Vec<Allowance>,
}

impl Tolerance {
    /// For so many entries of so many parts. `tiny` is the least number that the state can hold.
    #[inline]
    pub fn new(options: &Options, (entries, parts): (usize, usize), tiny: f64) -> Result<Self, Error> {
        let Options { atol: atols, rtol: rtols, .. } = options;
        let (atol, rtol) = (atols.least_of("atol", entries)?, rtols.least_of("rtol", entries)?);
        // An algebraic variable has the rounding of the others in its equation.
        let floor = match () {
            () if options.atol_is_given || !options.adaptive() || options.mass.is_some() => f64::INFINITY,
            () if entries * parts > SHARED_UNITS => SHARED_FLOOR * atol,
            () => 1e8 * tiny,
        };
        let mut tolerance = Self { atol, rtol, floor: floor.min(atol), each: Vec::new() };
        if !matches!((atols, rtols), (PerComponent::All(_), PerComponent::All(_))) {
            let own = |i| Allowance {
                atol: atols.get(i),
                rtol: rtols.get(i),
                floor: floor.min(atols.get(i)),
                has_floor: true,
            };
            tolerance.each = (0..entries * parts).map(|i| own(i / parts)).collect();
        }
        Ok(tolerance)
    }

    /// Lowers relative tolerances to at most `limit`.
    #[inline]
    pub fn cap(&mut self, limit: f64) {
        self.rtol = self.rtol.min(limit);
        self.each.iter_mut().for_each(|own| own.rtol = own.rtol.min(limit));
    }

    /// Whether small components are held to their own size.
    #[inline(always)]
    pub fn follows_sizes(&self) -> bool {
        self.floor < self.atol
    }

    /// Raises the floors of all components to `floor`, which is far below `atol`.
    #[inline]
    pub fn raise_floor(&mut self, floor: f64) {
        self.floor = self.floor.max(floor.min(self.atol));
        self.each.iter_mut().for_each(|own| own.floor = own.floor.max(floor.min(own.atol)));
    }

    /// Gives each component the floor of its entry, within the common floor and `atol`. Returns whether one was much lower.
    pub fn set_floors(&mut self, floors: &[f64]) -> bool {
        if !self.follows_sizes() {
            return false;
        }
        if self.each.is_empty() && floors.iter().any(|&floor| floor > self.floor) {
            self.each = vec![self.common(); floors.len()];
        }
        let mut raised = false;
        for (i, own) in self.each.iter_mut().enumerate() {
            let floor = floors.get(i).unwrap_or(&0.0).max(self.floor).min(own.atol);
            raised |= floor > 2.0 * std::mem::replace(&mut own.floor, floor);
        }
        raised
    }

    /// `(atol, rtol)`, if that is all there is to every component.
    #[inline(always)]
    pub fn uniform(&self) -> Option<(f64, f64)> {
        (self.each.is_empty() && !self.follows_sizes()).then_some((self.atol, self.rtol))
    }

    #[inline(always)]
    pub fn of(&self, component: usize) -> Allowance {
        self.each.get(component).copied().unwrap_or(self.common())
    }

    #[inline(always)]
    fn common(&self) -> Allowance {
        Allowance { atol: self.atol, rtol: self.rtol, floor: self.floor, has_floor: true }
    }

    /// The mean square of `error` over the tolerance, for a state that moves from `before` to `after`.
    /// NaN unless `after` is finite.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn mean_square<T: Linear>(&self, simd: impl Simd, error: &[T], before: &[T], after: &[T]) -> T::Step {
        let d = error.len();
        let (before, after) = (&before[..d], &after[..d]);
        let sum = if let Some((atol, rtol)) = self.uniform() {
            sum_of_squares(simd, [error, before, after], Allowance::given(atol, rtol))
        } else if self.each.is_empty() {
            sum_of_squares(simd, [error, before, after], self.common())
        } else {
            let mut sum = T::Step::constant(-0.0);
            for (i, &own) in self.each[..d].iter().enumerate() {
                sum = sum + error[i].squared_error(simd, before[i], after[i], own);
            }
            sum
        };
        sum.scale_by(1.0 / d as f64)
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn sum_of_squares<T: Linear>(
    simd: impl Simd,
    [error, before, after]: [&[T]; 3],
    allowance: Allowance,
) -> T::Step {
    // Independent partial sums let a wide state vectorise.
    const WIDTH: usize = 8;
    let (d, mut sum) = (error.len(), T::Step::constant(-0.0));
    if d >= WIDTH {
        let mut sums = [sum; WIDTH];
        let (before, after) = (before.as_chunks::<WIDTH>().0, after.as_chunks::<WIDTH>().0);
        for ((e, u), v) in error.as_chunks::<WIDTH>().0.iter().zip(before).zip(after) {
            for i in 0..WIDTH {
                sums[i] = sums[i] + e[i].squared_error(simd, u[i], v[i], allowance);
            }
        }
        for part in sums {
            sum = sum + part;
        }
    }
    for i in d - d % WIDTH..d {
        sum = sum + error[i].squared_error(simd, before[i], after[i], allowance);
    }
    sum
}
