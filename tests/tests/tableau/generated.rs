//! The generated code, run on one scalar equation.

use std::convert::Infallible;

use kutta::__private::{AdjointStages, Stages, Sums, Terms};
use kutta::methods::*;
use kutta::prelude::*;

use crate::assert_close;

/// Solved by `u = 2 / (1 + t^2)`.
fn field(t: f64, u: f64) -> f64 {
    -t * u * u
}

fn solution(t: f64) -> f64 {
    2.0 / (1.0 + t * t)
}

#[derive(Default)]
struct Step {
    t: f64,
    h: f64,
    u: f64,
    k: Vec<f64>,
    sums: Vec<f64>,
}

impl Step {
    fn new<M: Method>(t: f64, h: f64, u: f64) -> Self {
        let mut step = Self { t, h, u, k: vec![field(t, u)], ..Self::default() };
        let Ok(()) = M::stages(&mut step);
        if !M::EXPLICIT {
            step.k = (0..200).fold(vec![0.0; M::STAGES], |k, _| {
                let stage = |(a, c): (&&[f64], &f64)| field(t + c * h, u + h * dot(a, &k));
                M::TABLEAU.a.iter().zip(M::TABLEAU.c).map(stage).collect()
            });
        }
        step
    }

    fn combine(&self, terms: &[(usize, f64)]) -> f64 {
        assert!(terms.iter().all(|term| term.1 != 0.0) && terms.is_sorted_by_key(|term| term.0));
        self.h * terms.iter().map(|&(j, weight)| weight * self.k[j]).sum::<f64>()
    }

    fn sums(&mut self, form: fn(&mut Self)) -> Vec<f64> {
        form(self);
        std::mem::take(&mut self.sums)
    }

    fn end<M: Method>(&mut self) -> f64 {
        self.u + self.sums(M::solution)[0]
    }
}

fn dot(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}

impl Stages for Step {
    type Error = Infallible;

    fn stage<const N: usize>(&mut self, stage: usize, c: f64, a: Terms<N>) -> Result<(), Infallible> {
        assert_eq!(stage, self.k.len());
        self.k.push(field(self.t + c * self.h, self.u + self.combine(&a)));
        Ok(())
    }
}

impl Sums for Step {
    fn sum<const N: usize>(&mut self, row: usize, weights: Terms<N>) {
        assert_eq!(row, self.sums.len());
        self.sums.push(self.combine(&weights));
    }
}

/// The adjoint of a step of size 1 on `u' = z u`, whose cotangents add up to `R(z) - 1`.
struct Adjoint {
    z: f64,
    mu: Vec<Option<f64>>,
}

impl AdjointStages for Adjoint {
    type Error = Infallible;

    fn stage<const N: usize>(&mut self, stage: usize, b: f64, a: Terms<N>) -> Result<(), Infallible> {
        self.mu[stage] = Some(self.z * (b + a.iter().map(|&(j, a)| a * self.mu[j].unwrap()).sum::<f64>()));
        Ok(())
    }
}

fn check_step<M: Method>() {
    let tableau = M::TABLEAU;
    let (t, h, u) = (0.5, 0.25, 1.6);
    let mut step = Step::new::<M>(t, h, u);
    for (i, row) in tableau.a.iter().enumerate() {
        assert_close(step.k[i], field(t + tableau.c[i] * h, u + h * dot(row, &step.k)), 1e-14, tableau.name);
    }
    assert_eq!(step.end::<M>(), u + h * dot(tableau.b, &step.k));
    let errors = step.sums(M::errors);
    let estimate = tableau.estimate.as_ref();
    assert_eq!(errors.first().copied(), estimate.map(|estimate| h * dot(estimate.weights, &step.k)));
    assert_eq!(errors.len() == 2, estimate.is_some_and(|estimate| estimate.second_order.is_some()));
}

/// The error between the ends of one step must shrink as the interpolant's order says.
fn check_interpolant<M: Method>() {
    let error = |h: f64| {
        let t = 1.5 - h / 2.0;
        let mut step = Step::new::<M>(t, h, solution(t));
        let end = step.end::<M>();
        let Ok(()) = M::dense_stages(&mut step);
        let q = step.sums(M::dense);
        assert_eq!(
            (step.k.len(), q.len()),
            (M::STAGES + M::TABLEAU.steps.dense_stages.len(), M::TABLEAU.steps.dense.len())
        );
        let at = |theta: f64| {
            let bulge = q.iter().rev().fold(0.0, |sum, q| sum * (2.0 * theta - 1.0) + q);
            (1.0 - theta) * step.u + theta * end + theta * (1.0 - theta) * bulge
        };
        [0.2, 0.45, 0.7, 0.9]
            .map(|theta| (at(theta) - solution(t + theta * h)).abs())
            .into_iter()
            .fold(0.0, f64::max)
    };
    if M::TABLEAU.steps.interpolant_order > 0 {
        // The shortest steps whose errors are well above rounding.
        let h = (0..).map(|k| 0.5f64.powi(k)).find(|h| error(h / 4.0) < 1e-13).unwrap();
        let observed = (error(h) / error(h / 2.0)).log2() - 1.0;
        assert!(
            observed > M::TABLEAU.steps.interpolant_order as f64 - 0.3,
            "{}: {observed}",
            M::TABLEAU.name
        );
    }
}

fn check_adjoint<M: Method>() {
    let mut adjoint = Adjoint { z: -0.7, mu: vec![None; M::STAGES] };
    let Ok(()) = M::adjoint(&mut adjoint);
    let expected = if M::EXPLICIT { M::stability(adjoint.z.into()).re } else { 1.0 };
    // Rounding grows with the coefficients, which in Verner's pairs are in the hundreds.
    let largest = M::TABLEAU.a.concat().iter().fold(1.0, |largest, a| a.abs().max(largest));
    let found = 1.0 + adjoint.mu.iter().flatten().sum::<f64>();
    assert_close(found, expected, 2e-15 * largest * largest, M::TABLEAU.name);
    assert!(!M::FSAL || adjoint.mu[M::STAGES - 1].is_none());
}

#[test]
fn the_generated_code_of_every_method_is_its_tableau() {
    macro_rules! check {
        ($($method:ident)*) => {
            $(check_step::<$method>(); check_interpolant::<$method>(); check_adjoint::<$method>();)*
            assert_eq!([$($method::TABLEAU),*], ALL);
        };
    }
    check!(
        Euler Midpoint Heun Ralston2 Heun3 Kutta3 Rk4 ThreeEighths Gill CarpenterKennedy2N54
        Ssprk33 Ssprk104 Bs3 Fehlberg45 CashKarp Dopri5
        Tsit5 Vern6 Vern7 Vern9 Dop853 BackwardEuler ImplicitMidpoint Trapezoidal Gauss4 Gauss6 Radau3 Radau5
        Radau9 Radau13 LobattoIIIC4 Sdirk4 TrBdf2 Kvaerno3 KenCarp4
    );
}

#[test]
fn interpolants_are_declared_or_come_from_collocation() {
    assert_eq!(
        (Radau5::DENSE_ORDER, Radau5::TABLEAU.steps.interpolant_order, Radau5::TABLEAU.steps.dense.len()),
        (None, 3, 2)
    );
    assert_eq!(
        (Vern7::TABLEAU.steps.interpolant_order, LobattoIIIC4::TABLEAU.steps.interpolant_order),
        (0, 0)
    );
    assert_eq!(
        (
            Dop853::TABLEAU.steps.dense_stages.len(),
            Dop853::TABLEAU.steps.dense_starts_at_end,
            Dop853::TABLEAU.steps.interpolant_order
        ),
        (4, true, 7)
    );
}

#[test]
fn a_declaration_can_come_from_another_macro() {
    macro_rules! family {
        ($(#[$attribute:meta])* $visibility:vis $name:ident, $order:literal, $c:expr) => {
            tableau! {
                $(#[$attribute])*
                #[order($order)]
                $visibility struct $name { |; | $c; --- | 1 - 1/(2*$c), 1/(2*$c); }
            }
        };
    }
    family!(
        /// Ralston's.
        #[require(explicit)]
        pub(crate) Mine, 2, 1 - 1/3
    );
    family!(Private, 2, 0.5);
    assert_eq!((Mine::TABLEAU.b, Mine::TABLEAU.summary), (Ralston2::TABLEAU.b, "Ralston's."));
    assert_eq!(Private::TABLEAU.b, Midpoint::TABLEAU.b);
}

#[test]
#[allow(dead_code)]
fn generated_code_does_not_depend_on_the_names_in_scope() {
    struct Result;
    struct Some;
    struct Ok;
    tableau! { struct K { |; | 1; --- | 1/2, 1/2; | 1, 0; } }
    tableau! { #[cfg(any())] struct Tableau { | 1; --- | 1; } }
    tableau! { #[derive(Hash)] struct Tableau { |; --- | 1; } }
    assert_eq!((K::ORDER, Tableau::EXPLICIT), (2, true));
}

#[test]
fn the_macro_and_the_file_reader_give_the_same_value() {
    macro_rules! both {
        ($($declaration:tt)*) => {
            tableau! { $($declaration)* }
            assert_eq!(crate::read(stringify!($($declaration)*)), Both::TABLEAU);
        };
    }
    both! {
        /// A "Lobatto" pair.
        struct Both { | 1/2, -.5; | 5.e-1, sqrt(1/4); --- | 1/2, 1/2; | 1, 0; }
    }
}
