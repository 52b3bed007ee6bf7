//! Test problems. They are one type, so that a solver is compiled once for all of them.

use crate::{numbers, reference, rows};
use kutta::prelude::*;
use kutta::{Field, ModelField};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Zoo {
    LotkaVolterra,
    FitzhughNagumo,
    Logistic,
    ForcedPendulum,
    Lorenz63,
    TwoScales,
    /// `mu (1 - x^2) v - nu x`.
    VanDerPol {
        mu: f64,
        nu: f64,
    },
    Robertson,
    /// With the third equation replaced by the conservation of mass.
    RobertsonAlgebraic,
    ProtheroRobinson,
    RigidBody,
    Kepler,
    Brusselator,
    Duffing,
    Rossler,
    Epidemic,
    Airy,
    Hires,
    Oregonator,
    Pleiades,
    Lorenz96,
}

impl Model for Zoo {
    fn eval<S: Scalar>(&self, t: Num<S>, u: &[Num<S>], _p: &[Num<S>], du: &mut [Num<S>]) {
        let mut set = |values: &[Num<S>]| du.copy_from_slice(values);
        match *self {
            Self::LotkaVolterra => set(&[0.5 * u[0] - 0.05 * u[0] * u[1], -0.5 * u[1] + 0.05 * u[0] * u[1]]),
            Self::FitzhughNagumo => {
                set(&[3.0 * (u[0] - u[0].powi(3) / 3.0 + u[1]), -(u[0] - 0.2 + 0.2 * u[1]) / 3.0])
            }
            Self::Logistic => set(&[3.0 * u[0] * (1.0 - u[0])]),
            Self::ForcedPendulum => set(&[u[1], -u[0].sin() - 0.25 * u[1] + (3.0 * t).cos()]),
            Self::Lorenz63 => {
                set(&[10.0 * (u[1] - u[0]), u[0] * (28.0 - u[2]) - u[1], u[0] * u[1] - 2.5 * u[2]])
            }
            Self::TwoScales => set(&[-u[0] + 1e-18 * u[1] * (2.0 * t).cos(), -0.5 * u[1] + 1e18 * u[0]]),
            Self::VanDerPol { mu, nu } => set(&[u[1], mu * (1.0 - u[0] * u[0]) * u[1] - nu * u[0]]),
            Self::Robertson | Self::RobertsonAlgebraic => {
                let (a, b, c) = (0.04 * u[0], 1e4 * u[1] * u[2], 3e7 * u[1] * u[1]);
                set(&[b - a, a - b - c, if *self == Self::Robertson { c } else { u[0] + u[1] + u[2] - 1.0 }]);
            }
            Self::ProtheroRobinson => set(&[-1000.0 * (u[0] - t.cos()) - t.sin()]),
            Self::RigidBody => set(&[-2.0 * u[1] * u[2], 1.25 * u[0] * u[2], -0.5 * u[0] * u[1]]),
            Self::Kepler => {
                let cube = u[0].hypot(u[1]).powi(3);
                set(&[u[2], u[3], -u[0] / cube, -u[1] / cube]);
            }
            Self::Brusselator => {
                set(&[1.0 + u[0] * u[0] * u[1] - 4.0 * u[0], 3.0 * u[0] - u[0] * u[0] * u[1]])
            }
            Self::Duffing => set(&[u[1], u[0] - u[0].powi(3) - 0.25 * u[1] + 0.3 * t.cos()]),
            Self::Rossler => set(&[-u[1] - u[2], u[0] + 0.2 * u[1], 0.2 + u[2] * (u[0] - 5.7)]),
            Self::Epidemic => set(&[-4e-7 * u[0] * u[1], 4e-7 * u[0] * u[1] - 0.1 * u[1], 0.1 * u[1]]),
            Self::Airy => set(&[u[1], -t * u[0]]),
            Self::Hires => {
                let r = 280.0 * u[5] * u[7];
                set(&[
                    -1.71 * u[0] + 0.43 * u[1] + 8.32 * u[2] + 0.0007,
                    1.71 * u[0] - 8.75 * u[1],
                    -10.03 * u[2] + 0.43 * u[3] + 0.035 * u[4],
                    8.32 * u[1] + 1.71 * u[2] - 1.12 * u[3],
                    -1.745 * u[4] + 0.43 * u[5] + 0.43 * u[6],
                    -r + 0.69 * u[3] + 1.71 * u[4] - 0.43 * u[5] + 0.69 * u[6],
                    r - 1.81 * u[6],
                    -r + 1.81 * u[6],
                ]);
            }
            Self::Oregonator => set(&[
                77.27 * (u[1] + u[0] * (1.0 - 8.375e-6 * u[0] - u[1])),
                (u[2] - (1.0 + u[0]) * u[1]) / 77.27,
                0.161 * (u[0] - u[2]),
            ]),
            Self::Pleiades => {
                du[..14].copy_from_slice(&u[14..]);
                du[14..].fill(0.0.into());
                for (i, j) in (0..7).flat_map(|i| (0..7).map(move |j| (i, j))).filter(|(i, j)| i != j) {
                    let (x, y) = (u[j] - u[i], u[7 + j] - u[7 + i]);
                    let pull = (j + 1) as f64 / x.hypot(y).powi(3);
                    du[14 + i] += pull * x;
                    du[21 + i] += pull * y;
                }
            }
            Self::Lorenz96 => {
                let d = u.len();
                let wrap = |i: usize| u[if i < d { i } else { i - d }];
                for (i, du) in du.iter_mut().enumerate() {
                    *du = (wrap(i + 1) - wrap(i + d - 2)) * wrap(i + d - 1) - u[i] + 8.0;
                }
            }
        }
    }
}

pub type ZooProblem = Problem<ModelField<Zoo>, Vec<f64>>;

impl Zoo {
    /// By its name in the reference files.
    pub fn named(name: &str) -> Self {
        match name {
            "lotka_volterra" => Self::LotkaVolterra,
            "fitzhugh_nagumo" => Self::FitzhughNagumo,
            "logistic" => Self::Logistic,
            "forced_pendulum" => Self::ForcedPendulum,
            "lorenz63" => Self::Lorenz63,
            "two_scales" => Self::TwoScales,
            "van_der_pol" => Self::VanDerPol { mu: 1e3, nu: 1e3 },
            "van_der_pol_10" => Self::VanDerPol { mu: 10.0, nu: 1.0 },
            "robertson" => Self::Robertson,
            "prothero_robinson" => Self::ProtheroRobinson,
            "rigid_body" => Self::RigidBody,
            "kepler" => Self::Kepler,
            "brusselator" => Self::Brusselator,
            "duffing" => Self::Duffing,
            "rossler" => Self::Rossler,
            "epidemic" => Self::Epidemic,
            "airy" => Self::Airy,
            "hires" => Self::Hires,
            "oregonator" => Self::Oregonator,
            "pleiades" => Self::Pleiades,
            "lorenz96" => Self::Lorenz96,
            _ => panic!("no problem is named {name}"),
        }
    }

    pub fn problem(self, start: &[f64], span: (f64, f64)) -> ZooProblem {
        Problem::new(self.field(), start.to_vec(), span)
    }

    /// The same field, with nothing but its values to be had.
    pub fn closure(self) -> impl Field<Vec<f64>> + Copy {
        move |t: f64, u: &Vec<f64>, du: &mut Vec<f64>| kutta::Slope::eval(&self.field(), t, u, du)
    }

    pub fn is_stiff(self) -> bool {
        matches!(
            self,
            Self::VanDerPol { .. }
                | Self::Robertson
                | Self::ProtheroRobinson
                | Self::Hires
                | Self::Oregonator
        )
    }
}

/// A problem of `problems.json`, and its end value.
pub fn benchmark(name: &str) -> (ZooProblem, Vec<f64>) {
    let data = &reference("problems")[name];
    let span = (data["t0"].as_f64().unwrap(), data["t1"].as_f64().unwrap());
    (Zoo::named(name).problem(&numbers(&data["u0"]), span), numbers(&data["end"]))
}

/// A problem of `trajectories.json`, which starts at time 0.
pub struct Known {
    pub name: &'static str,
    pub zoo: Zoo,
    pub start: Vec<f64>,
    pub times: Vec<f64>,
    pub states: Vec<Vec<f64>>,
}

impl Known {
    pub fn named(name: &'static str) -> Self {
        let data = &reference("trajectories")[name];
        Self {
            name,
            zoo: Zoo::named(name),
            start: numbers(&data["u0"]),
            times: numbers(&data["times"]),
            states: rows(&data["states"]),
        }
    }

    pub fn span(&self) -> (f64, f64) {
        (0.0, self.times[self.times.len() - 1])
    }

    pub fn problem(&self) -> ZooProblem {
        self.zoo.problem(&self.start, self.span())
    }
}
