//! What every family has: adaptive steps, dense output, events, duals, and a step that is unrolled.

use kutta::methods::*;
use kutta::prelude::*;
use kutta::{Dual, Field, Tableau};
use kutta_tests::{assert_near, relative_error};

/// `q'' = -q^3 + cos^3 t - cos t`, whose solution is `cos t`. The cube is the stiff part.
fn duffing<S: kutta::State>(start: S, span: (f64, f64)) -> Problem<impl Field<S> + Clone, S>
where
    S::Scalar: kutta::Real<Time = f64>,
{
    let forced = field!(|t, u, du| (du[0], du[1]) = (u[1], t.cos().powi(3) - t.cos()));
    Problem::new(forced, start, span).split(field!(|_t, u, du| du[1] = -u[0].powi(3))).second_order()
}

fn exact(t: f64) -> Vec<f64> {
    vec![t.cos(), -t.sin()]
}

fn catalog() -> impl Iterator<Item = &'static Tableau> {
    OTHER_FAMILIES.iter().copied().chain([CarpenterKennedy2N54::TABLEAU])
}

#[test]
fn adaptive_steps_and_their_output_follow_the_tolerance_in_both_directions() {
    for (method, (from, to)) in catalog().flat_map(|method| [(method, (0.0, 3.0)), (method, (3.0, 0.0))]) {
        for rtol in [1e-4, 1e-8] {
            let solution = duffing(exact(from), (from, to)).rtol(rtol).atol(rtol).solve(method).unwrap();
            let errors = (0..=300)
                .map(|i| f64::from(i) / 100.0)
                .map(|t| relative_error(&solution.at(t).unwrap(), &exact(t)));
            let (worst, steps) = (errors.fold(0.0, f64::max), solution.stats().steps);
            // Without an embedded row the error is that of the result, and adds up over the steps.
            let allowed = if method.embedded_order.is_some() { 20.0 } else { steps as f64 };
            assert!(worst < allowed * rtol, "{}: {worst:e} at {rtol:e} in {steps} steps", method.name);
        }
    }
}

#[test]
fn output_on_a_fixed_grid_is_about_as_good_as_the_steps() {
    for method in catalog() {
        let h = if method.order > 6 { 0.5 } else { 0.1 };
        let solution = duffing(exact(0.0), (0.0, 3.0)).fixed_step(h).solve(method).unwrap();
        let worst = |times: &mut dyn Iterator<Item = f64>| {
            times.map(|t| relative_error(&solution.at(t).unwrap(), &exact(t))).fold(0.0, f64::max)
        };
        let on_grid = worst(&mut solution.times().iter().copied());
        let between = worst(&mut (0..300).map(|i| f64::from(i) / 100.0));
        assert!(between < (10.0 * on_grid).max(1e-10), "{}: {between:e}, {on_grid:e}", method.name);
    }
}

#[test]
fn events_change_the_state_and_stop() {
    for method in catalog() {
        let fall = field!(|_t, u, du| (du[0], du[1]) = (u[1], (-2.0).into()));
        let ball = Problem::new(fall, vec![1.0, 0.0], (0.0, 10.0)).second_order().event(
            Crossing::Down,
            |_t, u| u[0],
            |t, u| {
                u[1] *= -0.5;
                if t > 2.2 { Flow::Stop } else { Flow::Continue }
            },
        );
        for solution in [ball.solve(method), ball.clone().fixed_step(0.3).solve(method)].map(Result::unwrap) {
            let times: Vec<_> = solution.events().iter().map(|event| event.t).collect();
            assert!(relative_error(&times, &[1.0, 2.0, 2.5]) < 1e-6, "{}: {times:?}", method.name);
        }
    }
}

#[test]
fn duals_give_the_derivative_of_the_steps() {
    for method in catalog() {
        let start = |q: Dual<1>| vec![q, Dual::new(0.0, [0.0])];
        let dual = duffing(start(Dual::new(1.0, [1.0])), (0.0, 2.0)).fixed_step(0.1).solve(method).unwrap();
        let end = |q: f64| duffing(vec![q, 0.0], (0.0, 2.0)).fixed_step(0.1).solve(method).unwrap().end()[0];
        assert_near!(
            dual.end()[0].derivatives()[0],
            (end(1.001) - end(0.999)) / 0.002,
            1e-5,
            "{}",
            method.name
        );
    }
}

#[test]
fn an_unrolled_step_agrees_with_the_rows_of_its_tableau() {
    fn compare<M: Method>(method: M) {
        let unrolled = duffing([1.0, 0.0], (0.0, 3.0)).solve(method).unwrap();
        let by_rows = duffing(exact(0.0), (0.0, 3.0)).solve(M::TABLEAU).unwrap();
        assert_eq!(unrolled.stats().steps, by_rows.stats().steps, "{method:?}");
        assert!(relative_error(&unrolled.at(2.9).unwrap(), &by_rows.at(2.9).unwrap()) < 1e-10, "{method:?}");
    }
    compare(Rodas4);
    compare(Ark324);
    compare(Dprkn8);
    compare(Verlet);
}
