//! Keeps a component from changing sign where its slope vanishes with it, as a concentration's does.

use crate::number::{Linear, Scalar};
use crate::problem::{SHARED_UNITS, State, Tolerance};

/// A component may pass zero by this many floors of its tolerance.
const OVERSHOOT: f64 = 100.0;

/// The side of zero that `x` is on, where zero counts as above.
#[inline(always)]
pub fn side_of<L: Scalar>(x: L) -> L {
    x.if_less(L::constant(0.0), L::constant(-1.0), L::constant(1.0))
}

/// For each component the side that it must keep to, or 0 once it is known to be free.
pub struct Signs<S>(pub S);

impl<S: State> Signs<S> {
    #[inline]
    pub fn new(u: &S) -> Self {
        let mut sides = u.clone();
        sides.components_mut().iter_mut().for_each(|x| *x = Scalar::constant(side_of(x.value())));
        Self(sides)
    }

    /// Goes on from a state that may have jumped.
    #[inline]
    pub fn restart(&mut self, u: &S, tolerance: &Tolerance) {
        for (i, (side, x)) in self.0.components_mut().iter_mut().zip(u.components()).enumerate() {
            if side.value() * x.value() < -OVERSHOOT * tolerance.of(i).floor {
                *side = -*side;
            }
        }
    }

    #[inline(always)]
    pub fn are_kept(&self, u: &S) -> bool {
        let products =
            self.0.components().iter().zip(u.components()).map(|(side, x)| side.value() * x.value());
        products.fold(true, |kept, product| kept & (product >= 0.0))
    }

    pub fn are_all_free(&self) -> bool {
        self.0.components().iter().all(|side| side.value() == 0.0)
    }

    /// Frees the components of `u` that `field` carries across zero. Returns whether no other is beyond it.
    pub fn allow(
        &mut self,
        u: &S,
        tolerance: &Tolerance,
        direction: f64,
        field: &mut dyn FnMut(&S) -> Option<S>,
    ) -> bool {
        let (sides, values) = (self.0.components_mut(), u.components());
        let beyond = |sides: &[S::Scalar], i: usize| {
            sides[i].value() * values[i].value() < -OVERSHOOT * tolerance.of(i).floor
        };
        // One that is freed may carry others across.
        while (0..sides.len()).any(|i| beyond(sides, i)) {
            let mut at_zero = u.clone();
            for (x, side) in at_zero.components_mut().iter_mut().zip(&*sides) {
                *x = x.times(f64::from(side.value() * x.value() >= 0.0));
            }
            let (Some(slope), mut freed) = (field(&at_zero), false) else { return true };
            for (i, slope) in slope.components().iter().enumerate() {
                if sides[i].value() * values[i].value() < 0.0
                    && sides[i].value() * slope.value() * direction < 0.0
                {
                    (sides[i], freed) = (Scalar::constant(0.0), true);
                }
            }
            if !freed {
                return false;
            }
            // Each crossing would cost an evaluation, and such components are alike.
            if sides.len() > SHARED_UNITS {
                sides.fill(Scalar::constant(0.0));
            }
        }
        true
    }
}
