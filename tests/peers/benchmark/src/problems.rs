//! The right-hand sides on `f64`.

use crate::Task;

pub trait Problem<const N: usize>: Copy + 'static {
    const NAME: &str;
    /// The problem with the task's parameters, if it has any.
    fn of(task: &Task) -> Self;
    fn rhs(&self, t: f64, u: &[f64; N], d: &mut [f64; N]);

    // Inlined, like the adapters' other glue, so that no contestant pays for it.
    #[inline(always)]
    fn rhs_slice(&self, t: f64, u: &[f64], d: &mut [f64]) {
        self.rhs(t, u.try_into().unwrap(), d.try_into().unwrap());
    }

    /// Calls `set(row, column, value)` for each non-zero of the Jacobian. Stiff problems only.
    fn jac(&self, _u: &[f64; N], _set: impl FnMut(usize, usize, f64)) {
        unimplemented!("{} has no Jacobian", Self::NAME)
    }

    /// Writes every entry of the Jacobian, zeros included.
    #[inline(always)]
    fn jac_into(&self, u: &[f64], m: &mut impl std::ops::IndexMut<(usize, usize), Output = f64>) {
        (0..N).for_each(|i| (0..N).for_each(|j| m[(i, j)] = 0.0));
        self.jac(u.try_into().unwrap(), |i, j, v| m[(i, j)] = v);
    }
}

macro_rules! define {
    ($ty:ident, $name:literal, $n:literal, $k:literal, |$t:ident, $u:ident, $p:ident, $d:ident| $rhs:block
     $(, |$set:ident| $jac:block)?) => {
        #[derive(Clone, Copy)]
        pub struct $ty([f64; $k]);

        impl Problem<$n> for $ty {
            const NAME: &str = $name;
            #[inline]
            fn of(task: &Task) -> Self {
                Self(task.params.try_into().unwrap())
            }
            #[inline]
            fn rhs(&self, $t: f64, $u: &[f64; $n], $d: &mut [f64; $n]) {
                let $p = &self.0;
                $rhs
            }
            $(#[inline]
            fn jac(&self, $u: &[f64; $n], mut $set: impl FnMut(usize, usize, f64)) {
                let $p = &self.0;
                $jac
            })?
        }
    };
}

crate::equations!(define);
crate::unseen!(define);
