//! Keeps a component from changing sign where its slope vanishes with it, as a concentration's does.

use super::floors::MOST_NARROW;
use crate::number::{Linear, Scalar};
use crate::problem::{Mass, State, Tolerance};

/// A component may pass zero by this many floors of its tolerance.
pub const OVERSHOOT: f64 = 100.0;

/// The side of zero that `x` is on, where zero counts as above.
#[inline(always)]
fn side_of(x: f64) -> f64 {
    if x < 0.0 { -1.0 } else { 1.0 }
}

/// For each component the side that it must keep to, or 0 once it is known to be free.
pub struct Signs<S>(pub S);

impl<S: State> Signs<S> {
    #[inline]
    pub fn new(u: &S, mass: Option<&Mass>) -> Self {
        let mut sides = u.clone();
        sides.components_mut().iter_mut().for_each(|x| *x = Scalar::constant(side_of(x.value())));
        if let Some(mass) = mass {
            for (side, is_own) in
                sides.components_mut().iter_mut().zip(has_own_slope(mass, u.components().len()))
            {
                *side = side.times(f64::from(is_own));
            }
        }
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
    pub fn are_kept(&self, u: &S, tolerance: &Tolerance) -> bool {
        let least = -OVERSHOOT * tolerance.common_floor();
        let products =
            self.0.components().iter().zip(u.components()).map(|(side, x)| side.value() * x.value());
        products.fold(true, |kept, product| kept & (product >= least))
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
            if sides.len() > MOST_NARROW {
                free_most(sides, [u, &slope], tolerance, field);
            }
        }
        true
    }
}

/// Whether each row of the field has the sign of its component's slope.
fn has_own_slope(mass: &Mass, d: usize) -> Vec<bool> {
    let (mut diagonal, mut is_mixed) = (vec![0.0; d], vec![false; d]);
    for (row, column, term) in mass.terms.iter() {
        if row == column { diagonal[row] += term } else { is_mixed[row] |= term != 0.0 }
    }
    diagonal.iter().zip(is_mixed).map(|(&entry, is_mixed)| entry > 0.0 && !is_mixed).collect()
}

/// In a wide state each crossing would cost an evaluation. So once there is one, only the components whose slope vanishes with
/// them keep their signs.
fn free_most<S: State>(
    sides: &mut [S::Scalar],
    [u, own_slope]: [&S; 2],
    tolerance: &Tolerance,
    field: &mut dyn FnMut(&S) -> Option<S>,
) {
    for parity in 0..2 {
        let mut at_zero = u.clone();
        at_zero.components_mut().iter_mut().skip(parity).step_by(2).for_each(|x| *x = Scalar::constant(0.0));
        let slope = field(&at_zero);
        for i in (parity..sides.len()).step_by(2) {
            let vanishes = slope.as_ref().is_some_and(|slope| slope.components()[i].value() == 0.0);
            let is_followed = u.components()[i].value().abs() > OVERSHOOT * tolerance.of(i).floor;
            if !(vanishes && is_followed && own_slope.components()[i].value() != 0.0) {
                sides[i] = Scalar::constant(0.0);
            }
        }
    }
}
