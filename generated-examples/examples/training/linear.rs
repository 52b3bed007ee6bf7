//! The experiment of Terakawa, Matsubara and Yaguchi: learn `u' = lambda u` from samples `h = 1` apart.

use kutta::learnability::{self, Root};
use kutta::{Complex, Method};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::network::{Data, Network, Result, Schedule, State};

/// A network has found a root if it is this close to it, relative to `|z|`.
const CAPTURE: f64 = 0.05;

/// A trained network, and how it compares with the theory.
pub struct Run {
    pub network: Network,
    /// `|alpha / lambda - 1|`, where alpha is the mean of `f(u) / u` over the data.
    pub measured: f64,
    /// The root of the learnability equation that training converged to, if any.
    pub root: Option<Root>,
}

pub fn run<M: Method>(method: M, lambda: Complex<f64>, steps: usize) -> Result<Run> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(2020);
    let before: Vec<State> = (0..10_000).map(|_| [(); 2].map(|()| rng.random_range(-10.0..10.0))).collect();
    let complex = |&[re, im]: &State| Complex::new(re, im);
    let after = before.iter().map(|u| complex(u) * lambda.exp()).map(|u| [u.re, u.im]).collect();
    let data = Data { before, after, h: 1.0 };

    // Units that are nearly straight over the data suit a linear field.
    let network = Network::new(160.0, &mut rng)?;
    network.train(method, &data, &Schedule { steps, batch: 32, rate: 0.03 }, || ())?;

    let slopes = network.slopes(&data.before)?;
    let ratios = slopes.iter().zip(&data.before).map(|(slope, u)| complex(slope) / complex(u));
    let alpha = ratios.sum::<Complex<f64>>() / slopes.len() as f64;
    let distance = |root: &Root| (root.w - alpha).norm() / lambda.norm();
    let roots = learnability::analyse::<M>(lambda)?.roots().to_vec();
    let root = roots.into_iter().min_by(|a, b| distance(a).total_cmp(&distance(b)));
    Ok(Run {
        network,
        measured: (alpha / lambda - 1.0).norm(),
        root: root.filter(|root| distance(root) < CAPTURE),
    })
}
