//! Tolerances, and the norm in which they measure an error.

use super::Error;
use crate::number::simd::Simd;
use crate::number::{Linear, Scalar};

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

/// Checked tolerances.
#[derive(Clone, Debug)]
pub struct Tolerance {
    /// The least over the components.
    pub atol: f64,
    /// The least over the components.
    pub rtol: f64,
    /// `(atol, rtol)` of each component. Empty if they are all alike.
    each: Vec<(f64, f64)>,
}

impl Tolerance {
    #[inline]
    pub fn new(
        atol: &PerComponent,
        rtol: &PerComponent,
        entries: usize,
        parts: usize,
    ) -> Result<Self, Error> {
        let mut tolerance = Self {
            atol: atol.least_of("atol", entries)?,
            rtol: rtol.least_of("rtol", entries)?,
            each: Vec::new(),
        };
        if !matches!((atol, rtol), (PerComponent::All(_), PerComponent::All(_))) {
            tolerance.each =
                (0..entries * parts).map(|i| (atol.get(i / parts), rtol.get(i / parts))).collect();
        }
        Ok(tolerance)
    }

    /// Lowers relative tolerances to at most `limit`.
    #[inline]
    pub fn cap(&mut self, limit: f64) {
        self.rtol = self.rtol.min(limit);
        self.each.iter_mut().for_each(|(_, rtol)| *rtol = rtol.min(limit));
    }

    /// `(atol, rtol)`, if all components have the same.
    #[inline(always)]
    pub fn uniform(&self) -> Option<(f64, f64)> {
        self.each.is_empty().then_some((self.atol, self.rtol))
    }

    /// `(atol, rtol)` of a component.
    #[inline(always)]
    pub fn of(&self, component: usize) -> (f64, f64) {
        self.each.get(component).copied().unwrap_or((self.atol, self.rtol))
    }

    /// The mean square of `error` over the tolerance, for a state that moves from `before` to `after`.
    /// NaN unless `after` is finite.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn mean_square<T: Linear>(&self, simd: impl Simd, error: &[T], before: &[T], after: &[T]) -> T::Step {
        // Independent partial sums let a wide state vectorise.
        const WIDTH: usize = 8;
        let d = error.len();
        let (before, after) = (&before[..d], &after[..d]);
        let mut sum = T::Step::constant(-0.0);
        if !self.each.is_empty() {
            for (i, &(atol, rtol)) in self.each[..d].iter().enumerate() {
                sum = sum + error[i].squared_error(simd, before[i], after[i], atol, rtol);
            }
            return sum.scale_by(1.0 / d as f64);
        }
        if d >= WIDTH {
            let mut sums = [sum; WIDTH];
            let (before, after) = (before.as_chunks::<WIDTH>().0, after.as_chunks::<WIDTH>().0);
            for ((e, u), v) in error.as_chunks::<WIDTH>().0.iter().zip(before).zip(after) {
                for i in 0..WIDTH {
                    sums[i] = sums[i] + e[i].squared_error(simd, u[i], v[i], self.atol, self.rtol);
                }
            }
            for part in sums {
                sum = sum + part;
            }
        }
        for i in d - d % WIDTH..d {
            sum = sum + error[i].squared_error(simd, before[i], after[i], self.atol, self.rtol);
        }
        sum.scale_by(1.0 / d as f64)
    }
}
