//! The Taylor coefficients of a solution, from its field on series.

use super::instances::SHORT;
use super::{State, System, Wide, is_inlined, zeros_like};
use crate::number::pages::on_huge_pages;
use crate::number::{Jet, Linear, Real, Scalar};

impl<S: State> System<'_, S> {
    /// Fills `out` with `h^k u^(k) / k!` at `t`, by derivative and then component. Returns false unless the field is
    /// a model and they are finite.
    #[inline]
    pub fn taylor(&self, at: (f64, f64), u: &S, out: &mut [Wide<S>]) -> bool {
        let Some(model) = self.task.field.model() else { return false };
        let d = u.components().len();
        out.iter_mut().zip(u.components()).for_each(|(out, x)| *out = x.widen());
        let short = out.len().min((SHORT + 1) * d);
        let known = 1 + usize::from(self.slope_on_numbers(at, u, &mut out[d..2 * d]));
        self.expand(at, (&mut out[..short], d), known, |t, u, p, du| model.on_short_series(t, u, p, du));
        if out.len() > short {
            self.expand(at, (out, d), SHORT + 1, |t, u, p, du| model.on_long_series(t, u, p, du));
        }
        out.iter().all(|x| x.finite())
    }

    /// Writes the first coefficient, where a plain evaluation is far cheaper than one on series and as precise.
    #[inline]
    fn slope_on_numbers(&self, (t, h): (f64, f64), u: &S, out: &mut [Wide<S>]) -> bool {
        if const { is_inlined::<S>() || size_of::<S::Scalar>() < size_of::<Wide<S>>() } {
            return false;
        }
        let mut slope = zeros_like(u);
        let is_known = self.task.field.value(self.cpu, self.inside(t), u, &mut slope).is_ok();
        out.iter_mut().zip(slope.components()).for_each(|(out, x)| *out = x.widen().times(h));
        is_known
    }

    /// Each evaluation gives one more coefficient of `d` components, after those that are `known`.
    #[inline]
    fn expand<const N: usize>(
        &self,
        (t, h): (f64, f64),
        (out, d): (&mut [Wide<S>], usize),
        known: usize,
        field: impl Fn(Jet<Wide<S>, N>, &[Jet<Wide<S>, N>], &[Jet<Wide<S>, N>], &mut [Jet<Wide<S>, N>]),
    ) {
        let parameters = self.task.field.parameters();
        let mut jets = on_huge_pages(Vec::with_capacity(2 * d + parameters.len()));
        jets.resize(2 * d, Jet::constant(0.0));
        jets.extend(parameters.iter().map(|x| Jet::fixed(x.widen())));
        let (x, rest) = jets.split_at_mut(d);
        let (slope, p) = rest.split_at_mut(d);
        let mut time = Jet::constant(self.inside(t).value());
        time.0[1] = Scalar::constant(h);
        for (k, level) in out.chunks_exact(d).take(known).enumerate() {
            x.iter_mut().zip(level).for_each(|(x, &term)| x.0[k] = term);
        }
        for k in known..out.len() / d {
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
