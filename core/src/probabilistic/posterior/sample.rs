//! Joint samples of a posterior.

use super::modes::MODES;
use super::walk::Move;
use super::{Gaussian, Posterior, Wide};
use crate::number::simd::Portable;
use crate::number::slices::add_product;
use crate::number::{Elementary, Linear, Real, Scalar};
use crate::probabilistic::gaussian::{Algebra, Conditional, Shape};
use crate::problem::{Error, State, TimeOf};
use rand::Rng;
use rand_distr::{Distribution, StandardNormal};

impl<S: State> Posterior<S> {
    /// One joint sample of the solution at `times`, which may be in any order.
    ///
    /// # Errors
    /// If a time lies outside the posterior or was not saved, or if the filter did not smooth.
    pub fn sample<R: Rng + ?Sized>(&self, times: &[TimeOf<S>], rng: &mut R) -> Result<Vec<S>, Error> {
        let mut order: Vec<_> = times
            .iter()
            .enumerate()
            .map(|(i, &t)| Ok((i, self.resolve(t)?)))
            .collect::<Result<_, Error>>()?;
        order.sort_by(|(_, (_, a)), (_, (_, b))| a.node.cmp(&b.node).then(a.theta.total_cmp(&b.theta)));
        let points: Vec<_> = order.iter().map(|(_, (_, point))| *point).collect();
        self.check_joint(&points)?;
        if !self.errors.is_empty() {
            return times.iter().map(self.checked_sampler(rng)).collect();
        }

        let (layout, size) = (&self.chain.layout, self.end().mean().components().len());
        let zero = Wide::<S>::constant(0.0);
        let mut normal = || -> f64 { StandardNormal.sample(rng) };
        // The deviations at each point, and then at the end of each stretch.
        let mut deviations = vec![zero; (points.len() + self.chain.carried.len()) * size];
        // A draw is a conditional with nothing but a shift.
        let (mut algebra, mut draw, mut next) =
            (Algebra::new(self.chain.cpu), Conditional::default(), Conditional::default());
        let mut sources = vec![zero; layout.columns];
        self.chain.walk(&points, |step| match step {
            Move::Through(conditional) => {
                let Shape { blocks, rows, inputs, .. } = conditional.shape();
                next.reset(Shape { blocks, rows, columns: layout.columns, ..Shape::default() });
                for block in 0..blocks {
                    for (source, weight) in conditional.weights(block).iter().enumerate() {
                        let spread = weight.apply(Elementary::Sqrt);
                        sources.fill_with(|| spread.times(normal()));
                        (0..rows).for_each(|row| {
                            add_product(
                                Portable,
                                next.shift_mut(block, row),
                                conditional.noise(block, row)[source],
                                &sources,
                            )
                        });
                    }
                    for (row, input) in (0..rows).flat_map(|row| (0..inputs).map(move |input| (row, input))) {
                        add_product(
                            Portable,
                            next.shift_mut(block, row),
                            conditional.gain(block, row)[input],
                            draw.shift(block, input),
                        );
                    }
                }
                std::mem::swap(&mut draw, &mut next);
            }
            Move::Read { point: slot, readout, h } | Move::Carry { stretch: slot, readout, h } => {
                let slot = if matches!(step, Move::Read { .. }) { slot } else { points.len() + slot };
                algebra.multiply(readout, draw.view(), &mut next);
                for (index, deviation) in deviations[slot * size..][..size].iter_mut().enumerate() {
                    let (block, row, column) = layout.find(index);
                    *deviation = next.shift(block, row)[column].times(layout.state_scale(index, h));
                }
            }
        });
        let (own, carried) = deviations.split_at_mut(points.len() * size);
        for index in size..carried.len() {
            carried[index] = carried[index] + carried[index - size];
        }
        if !self.chain.smoothed() {
            // The ends of earlier stretches were not kept.
            let variances = self.chain.carried.last().into_iter().flatten();
            carried
                .iter_mut()
                .rev()
                .zip(variances.rev())
                .for_each(|(x, variance)| *x = variance.apply(Elementary::Sqrt).times(normal()));
        }

        let mut samples = vec![self.end().mean().clone(); times.len()];
        let mut marginal = super::Marginal::new(&self.chain);
        for (&(slot, (_, point)), own) in order.iter().zip(own.chunks_exact(size)) {
            marginal.find_mean(&self.chain, point);
            let stretch = self.chain.nodes[point.node].stretch;
            for (i, sample) in samples[slot].components_mut().iter_mut().enumerate() {
                let deviation =
                    if stretch == 0 { own[i] } else { own[i] + carried[(stretch - 1) * size + i] };

                let scaled = deviation * self.chain.spreads[layout.find(i).0];
                *sample = Real::narrow(marginal.mean[i].times(layout.state_scale(i, marginal.h)) + scaled);
            }
        }
        Ok(samples)
    }

    /// One sample of a checked posterior, as a function of time.
    fn checked_sampler<R: Rng + ?Sized>(&self, rng: &mut R) -> impl FnMut(&TimeOf<S>) -> Result<S, Error> {
        let draws: Vec<f64> =
            StandardNormal.sample_iter(rng).take(MODES + self.end().mean().components().len()).collect();
        let mut marginal = super::Marginal::new(&self.chain);
        move |&t| {
            let (t, point) = self.resolve(t)?;
            let Gaussian { mut mean, std } = self.gaussian(t, point, &mut marginal);
            for (i, (x, loadings)) in
                mean.components_mut().iter_mut().zip(self.loadings(t, &std).unwrap_or_default()).enumerate()
            {
                let shared = loadings
                    .shared
                    .iter()
                    .zip(&draws)
                    .fold(*x, |sum, (loading, &draw)| sum + loading.times(draw));
                *x = shared + loadings.own.times(draws[MODES + i]);
            }
            Ok(mean)
        }
    }
}
