//! Solvers, methods and problems that are chosen while the program runs.

use kutta::methods::{ALL, Bs3, Dop853, Radau5, Rk4, Sdirk4, Tsit5, Vern9};
use kutta::prelude::*;
use kutta::{BoxedProblem, Posterior, Solution, Solver};
use kutta_tests::assert_near;
use kutta_tests::zoo::benchmark;

#[test]
fn a_tableau_takes_the_steps_of_its_type() {
    fn compare<M: Method>(method: M) {
        // The ring is wider than a block of the sums, and no multiple of one.
        let ring =
            field!(|t, u, du| (0..u.len()).for_each(|i| du[i] = u[(i + 1) % u.len()].sin() - t * u[i]));
        let problem = Problem::new(ring, (0..19).map(f64::from).collect::<Vec<_>>(), (0.0, 2.0));
        for problem in [problem.clone(), problem.fixed_step(0.1)] {
            let (typed, valued) = (problem.solve(method).unwrap(), problem.solve(M::TABLEAU).unwrap());
            assert_eq!((typed.states(), typed.stats()), (valued.states(), valued.stats()), "{method:?}");
            assert_eq!(typed.at(0.777).unwrap(), valued.at(0.777).unwrap(), "{method:?}");
        }
    }
    compare(Rk4);
    compare(Bs3);
    compare(Tsit5);
    compare(Dop853);
    compare(Vern9);
}

#[test]
fn an_inlined_implicit_method_agrees_with_the_shared_one() {
    let stiff = field!(|t, u, du| (du[0], du[1]) = (u[1], -100.0 * (u[1] + u[0] * u[0] - t.cos())));
    let problem = Problem::new(stiff, [1.0, 0.0], (0.0, 1.0));
    assert_eq!(problem.solve(Radau5).unwrap().states(), problem.solve(Radau5::TABLEAU).unwrap().states());
    assert_eq!(problem.solve(Sdirk4).unwrap().states(), problem.solve(Sdirk4::TABLEAU).unwrap().states());
}

#[test]
fn a_tableau_that_was_read_from_text_solves() {
    let method = kutta_codegen::from_text("struct Heun { 0 | ; 1 | 1; --- | 1/2, 1/2; }").unwrap();
    let problem = Problem::new(field!(|_t, u, du| du[0] = u[0]), vec![1.0], (0.0, 1.0)).fixed_step(0.5);
    let tableau = kutta_codegen::static_tableau!(kutta, &method);
    assert_eq!(problem.solve(tableau).unwrap().end()[0], 1.625 * 1.625);
    assert_eq!(
        problem.steps(tableau).map(|step| step.unwrap().1[0]).collect::<Vec<_>>(),
        [1.625, 1.625 * 1.625]
    );
}

#[test]
fn solvers_can_be_kept_in_a_list() {
    let (problem, end) = benchmark("lotka_volterra");
    type Chosen = dyn Solver<Vec<f64>, Output = Solution<Vec<f64>>>;
    let mut methods: Vec<Box<Chosen>> = vec![Box::new(Tsit5)];
    methods.extend(ALL.iter().filter(|method| method.order > 3).map(|&method| Box::new(method) as _));
    for method in &methods {
        assert_near!(problem.solve(&**method).unwrap().end()[0], end[0], 1e-2);
    }
    let filters: [&dyn Solver<Vec<f64>, Output = Posterior<Vec<f64>>>; 2] =
        [&Ek0::<3>::new(), &Ek1::<5>::new()];
    for filter in filters {
        assert_near!(problem.solve(filter).unwrap().end().mean()[0], end[0], 1e-2);
    }
}

#[test]
fn a_boxed_problem_keeps_its_derivatives_and_events() {
    let decay =
        Problem::new(field!(|_t, u, p, du| du[0] = -p[0] * u[0]).params([2.0]), vec![1.0], (0.0, 1.0));
    let refilled =
        decay.clone().event(Crossing::Down, |_, u| u[0] - 0.25, |_, u| (u[0] = 1.0, Flow::Continue).1);
    let problems: [BoxedProblem<Vec<f64>>; 2] = [decay.clone().boxed(), refilled.boxed()];
    let (boxed, plain) = (problems[0].solve(Radau5).unwrap(), decay.solve(Radau5).unwrap());
    assert_eq!((boxed.states(), boxed.stats()), (plain.states(), plain.stats()));
    let ends = Ensemble::solve(2, |i| problems[i].clone(), Tsit5).at(1.0).unwrap();
    assert_near!(ends.states()[1][0], 4.0 * f64::exp(-2.0), 1e-5);
}
