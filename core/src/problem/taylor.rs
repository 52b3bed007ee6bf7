//! The Taylor coefficients of a solution, from its field on series.

use super::instances::SHORT;
use super::{State, System, Wide};
use crate::number::{Jet, Linear, Real, Scalar};

impl<S: State> System<'_, S> {
    /// Fills `out` with `h^k u^(k) / k!` at `t`, by derivative and then component. Returns false unless the field is
    /// a model and they are finite.
    #[inline]
    pub fn taylor(&self, at: (f64, f64), u: &S, out: &mut [Wide<S>]) -> bool {
        match self.task.field.model() {
            None => return false,
            Some(model) if out.len() <= (SHORT + 1) * u.components().len() => {
                self.expand(at, u, out, |t, u, p, du| model.on_short_series(t, u, p, du));
            }
            Some(model) => self.expand(at, u, out, |t, u, p, du| model.on_long_series(t, u, p, du)),
        }
        out.iter().all(|x| x.finite())
    }

    /// Each evaluation gives one more coefficient.
    #[inline]
    fn expand<const N: usize>(
        &self,
        (t, h): (f64, f64),
        u: &S,
        out: &mut [Wide<S>],
        field: impl Fn(Jet<Wide<S>, N>, &[Jet<Wide<S>, N>], &[Jet<Wide<S>, N>], &mut [Jet<Wide<S>, N>]),
    ) {
        let (u, parameters) = (u.components(), self.task.field.parameters());
        let d = u.len();
        let mut jets: Vec<_> = u.iter().chain(u).chain(parameters).map(|x| Jet::fixed(x.widen())).collect();
        let (x, rest) = jets.split_at_mut(d);
        let (slope, p) = rest.split_at_mut(d);
        let mut time = Jet::constant(self.inside(t).value());
        time.0[1] = Scalar::constant(h);
        for i in 0..d {
            out[i] = x[i].0[0];
        }
        for k in 1..out.len() / d {
            slope.fill(Scalar::constant(0.0));
            field(time, x, p, slope);
            for i in 0..d {
                out[k * d + i] = slope[i].0[k - 1].times(h / k as f64);
                if k < N {
                    x[i].0[k] = out[k * d + i];
                }
            }
        }
    }
}
