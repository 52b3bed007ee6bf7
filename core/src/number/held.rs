//! A float that notes the kinks of a field, and can be held on one side of them.

use super::{Elementary, Scalar};
use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Neg, Sub};

#[derive(Clone, Copy, Debug)]
pub struct Held(pub f64);

thread_local! {
    /// The conditions so far, and those that decide in their place.
    static CONDITIONS: RefCell<[Vec<f64>; 2]> = const { RefCell::new([Vec::new(), Vec::new()]) };
}

impl Held {
    /// Gives the `conditions` of a field's kinks, in the order in which it meets them. Each is zero at its kink. Unless
    /// `holds` is empty, the signs of those decide the sides instead.
    pub fn evaluate(holds: &[f64], conditions: &mut Vec<f64>, field: impl FnOnce()) {
        conditions.clear();
        let outer = CONDITIONS.replace([std::mem::take(conditions), holds.to_vec()]);
        field();
        [*conditions, _] = CONDITIONS.replace(outer);
    }
}

impl Scalar for Held {
    #[inline(always)]
    fn constant(value: f64) -> Self {
        Self(value)
    }

    #[inline(always)]
    fn value(self) -> f64 {
        self.0
    }

    #[inline(always)]
    fn apply(self, function: Elementary) -> Self {
        Self(self.0.apply(function))
    }

    #[inline(never)]
    fn if_less(self, other: Self, less: Self, otherwise: Self) -> Self {
        CONDITIONS.with_borrow_mut(|[conditions, holds]| {
            let own = self.0 - other.0;
            let deciding = *holds.get(conditions.len()).unwrap_or(&own);
            conditions.push(own);
            if deciding < 0.0 { less } else { otherwise }
        })
    }

    #[inline(always)]
    fn switch(self, other: Self, less: Self, otherwise: Self) -> Self {
        if self.0 < other.0 { less } else { otherwise }
    }

    #[inline(always)]
    fn power(self, exponent: Self) -> Self {
        Self(self.0.powf(exponent.0))
    }
}

macro_rules! operators {
    ($($op:ident $name:ident($($other:ident)?)),*) => {$(
        impl $op for Held {
            type Output = Self;
            #[inline(always)]
            fn $name(self $(, $other: Self)?) -> Self {
                Self(self.0.$name($($other.0)?))
            }
        }
    )*};
}

operators!(Add add(other), Sub sub(other), Mul mul(other), Div div(other), Neg neg());
