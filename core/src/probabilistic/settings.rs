//! The choices that make a filter.

use super::layout::Form;
use super::prior::Prior;
use crate::problem::{Save, State, Task, dimension};

/// EK1 is dense up to this many components by default, and up to the second number where its own covariance or its stability
/// on any step is asked for: under a textbook calibration, or on a fixed grid.
const LARGEST_DENSE: (usize, usize) = (12, 64);

/// Above this order the blended form would be stable on too few stiff modes.
pub const HIGHEST_BLENDED_ORDER: usize = 5;

/// Whether a state can be large enough for the blended form.
pub const fn may_blend<S: State>() -> bool {
    !matches!(S::LEN, Some(d) if d <= LARGEST_DENSE.0)
}

/// How the size of a filter's error bars is set. Only `Checked` is tested against the true error.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Calibration {
    /// The filter's Runge-Kutta method integrates the error of the mean, and the covariance is scaled, by
    /// component and over time, to agree. The mean is that of `Dynamic` on adaptive steps and that of
    /// `Global` on a fixed grid, to rounding, in the same form of the covariance.
    #[default]
    Checked,
    /// A diffusion for each step, by maximum likelihood from that step's residual.
    Dynamic,
    /// One diffusion, by maximum likelihood from all residuals.
    Global,
    /// The given diffusion, which is a variance.
    Fixed(f64),
}

/// What is conditioned on the whole solve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Smoothing {
    Nothing,
    /// The check will supply the rest.
    Mean,
    Everything,
}

#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Settings {
    pub order: usize,
    /// Whether the field is linearised with its Jacobian.
    pub jacobian: bool,
    pub diagonal: bool,
    /// Whether EK1 may take the blended form, and from [`Self::fitted_to`] on whether it does.
    pub blended: bool,
    pub smoothing: Smoothing,
    /// Whether Taylor coefficients may start the filter.
    pub taylor: bool,
    pub calibration: Calibration,
    pub prior: Prior,
}

impl Settings {
    /// Decides whether EK1 is blended.
    #[inline]
    pub fn fitted_to<S: State>(self, task: Task<S>) -> Self {
        let is_default = self.calibration == Calibration::Checked && task.options.adaptive();
        let modelled = dimension(task.start) / (1 + usize::from(task.options.second_order));
        let suits = self.prior == Prior::Wiener && !self.diagonal && task.field.invariants() == 0;
        let is_large = modelled > if is_default { LARGEST_DENSE.0 } else { LARGEST_DENSE.1 };
        let blended = self.blended && suits && is_large;
        Self {
            blended,
            order: if blended { self.order.min(HIGHEST_BLENDED_ORDER) } else { self.order },
            ..self
        }
    }

    /// With no more smoothing than `save` and the calibration need, for a filter that may be able to smooth its `mean_alone`.
    #[inline]
    pub fn sparing(self, save: &Save, mean_alone: bool) -> Self {
        let smoothing = match self.smoothing {
            _ if *save == Save::End => Smoothing::Nothing,
            Smoothing::Everything if mean_alone && self.calibration == Calibration::Checked => {
                Smoothing::Mean
            }
            smoothing => smoothing,
        };
        Self { smoothing, ..self }
    }

    /// Whether saved steps keep only their variances, since the check will give all correlations.
    #[inline]
    pub fn keeps_variances_alone(&self) -> bool {
        self.calibration == Calibration::Checked && self.smoothing != Smoothing::Everything
    }

    /// The form of the covariance, for a problem with so many conserved quantities.
    #[inline]
    pub fn form(&self, invariants: usize) -> Form {
        match () {
            () if self.diagonal => Form::Diagonal,
            () if self.blended => Form::Isotropic,
            () if self.jacobian || self.prior.has_matrix_rate() || invariants > 0 => Form::Dense,
            () => Form::Isotropic,
        }
    }

    /// Whether each step has its own diffusion. On a fixed grid that can run away, from order 5.
    pub fn dynamic(&self, adaptive: bool) -> bool {
        self.calibration == Calibration::Dynamic || (self.calibration == Calibration::Checked && adaptive)
    }
}
