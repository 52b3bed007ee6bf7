//! Distrusts error estimates near a stiff kink.
//!
//! An estimate gives some stages a hundredth of the weight that the result gives them. That is right while the slopes are
//! smooth. But one stage that lands beyond a stiff kink has a slope far from all the others, and most of the error that it
//! makes then goes unseen. A solution that rests on such a kink meets it again and again, and most of those steps fail grossly.

/// The most that an estimate understates such an error.
const UNDERSTATED: f64 = 100.0;
/// A wild result widens its own tolerance, so its estimate may be as low as `1 / (UNDERSTATED rtol)`. That must still fail.
pub const LOOSEST_RTOL_AT_KINKS: f64 = 0.2 / UNDERSTATED;
/// The factor on squared errors after a gross failure. Any rejection then renews it.
const DISTRUST: f64 = 1e3;
/// The share that each accepted step takes off it. Each further gross failure halves that share.
const FADING: f64 = 0.2;

/// A squared error that a smooth field seldom gives.
#[inline]
pub fn gross_error(rtol: f64) -> f64 {
    UNDERSTATED.min((UNDERSTATED * rtol).recip()).powi(2)
}

#[derive(Clone, Copy, Debug)]
pub struct Wariness {
    /// The [`gross_error`], and the least that needs a second thought.
    gross: f64,
    threshold: f64,
    /// The factor on a squared error.
    pub distrust: f64,
    fading: f64,
}

impl Wariness {
    #[inline]
    pub fn new(may_kink: bool, rtol: f64) -> Self {
        let gross = if may_kink { gross_error(rtol) } else { f64::INFINITY };
        Self { gross, threshold: gross, distrust: 1.0, fading: FADING }
    }

    /// A jump that has been passed may explain the failures, but the solution may also be right beside a kink.
    #[inline]
    pub fn restart(&mut self) {
        self.fading = FADING;
    }

    /// For steps that may begin on a stiff kink.
    pub fn alert(&mut self) {
        if self.gross.is_finite() {
            (self.distrust, self.threshold) = (DISTRUST, -1.0);
        }
    }

    /// Whether a dozen attempts have failed grossly since it was last at ease.
    #[inline]
    pub fn is_chronic(&self) -> bool {
        self.distrust > 1.0 && self.fading < FADING / 2048.0
    }

    /// The squared error to go by, for an attempt with this estimate.
    #[inline(always)]
    pub fn revise(&mut self, error: f64) -> f64 {
        if error > self.threshold {
            std::hint::cold_path();
            let revised = error * self.distrust;
            if error > self.gross {
                self.fading = if self.distrust > 1.0 { 0.5 * self.fading } else { FADING };
            }
            self.distrust =
                if revised > 1.0 { DISTRUST } else { ((1.0 - self.fading) * self.distrust).max(1.0) };
            self.threshold = if self.distrust > 1.0 { -1.0 } else { self.gross };
            return revised;
        }
        error
    }
}
