//! The Jacobian's largest eigenvalue in modulus, by power iteration on differences of the field (after Sommeijer, Shampine
//! and Verwer, J. Comput. Appl. Math. 88, 1997).

use crate::number::simd::Portable;
use crate::number::slices::{add_scaled, dot, sum_of_squares};
use crate::number::{Scalar, Time, irregular};
use crate::problem::{Error, Nature, State, System, TimeOf, copy, dimension};

const MOST_ROUNDS: usize = 30;
/// Two estimates that differ by less than this share have settled: on adaptive steps, where a rejection corrects
/// one that is too low, and on fixed ones.
const SETTLED: (f64, f64) = (0.1, 0.003);
/// The share of the direction that is made irregular again, since a mode that has died out may become the fastest.
const RESEEDED: f64 = 1e-3;

#[derive(Default)]
pub struct PowerIteration {
    /// Of length 1. Each estimate starts from the last one's.
    direction: Vec<f64>,
    pub radius: f64,
}

impl PowerIteration {
    /// Revises the radius at `(t, u)`, where the field is `slope`. Returns whether one round bore out the old one.
    pub fn revise<S: State>(
        &mut self,
        system: &mut System<S>,
        t: f64,
        at: [&S; 2],
        scratch: &mut [&mut S; 2],
    ) -> bool {
        self.seed(dimension(at[0]));
        let settled = if system.adaptive { SETTLED.0 } else { SETTLED.1 };
        for round in 0..MOST_ROUNDS {
            let before = self.radius;
            let Some(growth) = self.round(system, t, at, scratch) else { break };
            if (growth - before).abs() <= settled * growth {
                return round == 0;
            }
        }
        false
    }

    /// With irregular entries, so that no eigenvector is missed by symmetry.
    fn seed(&mut self, d: usize) {
        self.direction.resize(d, 0.0);
        let share = RESEEDED / (d as f64).sqrt();
        self.direction.iter_mut().enumerate().for_each(|(i, x)| *x += share * (irregular(i + 1) - 0.4));
        self.normalise();
    }

    fn normalise(&mut self) -> f64 {
        let length = sum_of_squares(Portable, &self.direction).sqrt();
        self.direction.iter_mut().for_each(|x| *x = if length > 0.0 { *x * length.recip() } else { 0.0 });
        length
    }

    /// Multiplies the direction by the Jacobian, and gives its growth. None if the field is finite on neither side.
    fn round<S: State>(
        &mut self,
        system: &mut System<S>,
        t: f64,
        [u, slope]: [&S; 2],
        [moved, there]: &mut [&mut S; 2],
    ) -> Option<f64> {
        let distance = distance(system, u);
        [distance, -distance].into_iter().find(|step| {
            for ((moved, &x), change) in
                moved.components_mut().iter_mut().zip(u.components()).zip(&self.direction)
            {
                *moved = x + Scalar::constant(step * change);
            }
            system.eval(t, moved, there).is_ok() && length(*there).is_finite()
        })?;
        let changes = there.components().iter().zip(slope.components());
        self.direction
            .iter_mut()
            .zip(changes)
            .for_each(|(x, (there, here))| *x = there.value() - here.value());
        // A difference across a jump is far the larger, so a sudden growth is tried from the other side too.
        let is_sudden = sum_of_squares(Portable, &self.direction).sqrt() > 2.0 * distance * self.radius;
        if is_sudden && system.nature != Nature::Smooth {
            moved
                .components_mut()
                .iter_mut()
                .zip(u.components())
                .for_each(|(moved, &x)| *moved = x - (*moved - x));
            let changes =
                system.eval(t, moved, there).map(|()| there.components().iter().zip(slope.components()));
            for (x, (there, here)) in self.direction.iter_mut().zip(changes.into_iter().flatten()) {
                *x = Some(here.value() - there.value()).filter(|other| other.abs() < x.abs()).unwrap_or(*x);
            }
        }
        self.radius = self.normalise() / distance;
        Some(self.radius)
    }
}

fn length<S: State>(u: &S) -> f64 {
    sum_of_squares(Portable, u.components()).value().sqrt()
}

/// The radius, and the relative rate at which the solution changes. The growth is averaged, since under a complex pair it
/// never settles.
pub fn rates<S: State>(system: &mut System<S>, t: f64, u: &S) -> Result<(f64, f64), Error> {
    const ROUNDS: i32 = 6;
    let ([mut slope, mut moved, mut there], mut power) =
        ([(); 3].map(|()| u.clone()), PowerIteration::default());
    system.eval(t, u, &mut slope)?;
    power.seed(dimension(u));
    let growths = (0..2 * ROUNDS).map(|_| power.round(system, t, [u, &slope], &mut [&mut moved, &mut there]));
    let logarithms: Vec<_> = growths.map(|growth| growth.map_or(f64::NAN, f64::ln)).collect();
    let radius = (logarithms[ROUNDS as usize..].iter().sum::<f64>() / f64::from(ROUNDS)).exp();
    Ok((radius, own_rate(system, u, &slope)))
}

/// As `rates`, by one round from a `direction` that is near the eigenvector. Also the cosine of its angle with
/// its image, which is -1 for a mode that only decays and near 0 for an oscillation.
pub fn rates_along<S: State>(
    system: &mut System<S>,
    t: f64,
    [u, direction]: [&S; 2],
    [moved, here, there]: [&mut S; 3],
) -> Result<((f64, f64), f64), Error> {
    let distance = distance(system, u);
    copy(moved, u);
    add_scaled(
        Portable,
        moved.components_mut(),
        distance / length(direction).max(TimeOf::<S>::TINY),
        direction.components(),
    );
    system.eval(t, u, here)?;
    system.eval(t, moved, there)?;
    add_scaled(Portable, there.components_mut(), -1.0, here.components());
    let cosine =
        dot(there.components(), direction.components()).value() / (length(there) * length(direction));
    Ok(((length(there) / distance, own_rate(system, u, here)), cosine))
}

/// That of a difference.
fn distance<S: State>(system: &System<S>, u: &S) -> f64 {
    TimeOf::<S>::EPSILON.sqrt() * length(u).max(system.tolerance.atol)
}

/// At rest near zero, the slope is mere noise of the size of the tolerance.
fn own_rate<S: State>(system: &System<S>, u: &S, slope: &S) -> f64 {
    length(slope) / (length(u) + 100.0 * system.tolerance.atol)
}
