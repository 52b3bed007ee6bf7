//! Error bars on long, spiky and chaotic runs, and for derived quantities.

use kutta::methods::Radau9;
use kutta::prelude::*;
use kutta::{BoxedProblem, ErrorKind, Method, Posterior};
use rand::SeedableRng;

type Case = BoxedProblem<'static, Vec<f64>>;

fn both_filters(case: &Case) -> [Result<Posterior<Vec<f64>>, kutta::Error>; 2] {
    [case.solve(Ek0::<4>::new()), case.solve(Ek1::<5>::new())].map(|outcome| outcome.map_err(Into::into))
}

fn lorenz(end: f64) -> Case {
    let field = field!(|_t, u, du| {
        (du[0], du[1]) = (10.0 * (u[1] - u[0]), u[0] * (28.0 - u[2]) - u[1]);
        du[2] = u[0] * u[1] - 8.0 / 3.0 * u[2];
    });
    Problem::new(field, vec![9.0, 1.0, 20.0], (0.0, end)).boxed()
}

/// No error beyond 10 deviations, 99% within 3, and bars that are not 10 times too wide.
#[track_caller]
fn assert_honest(name: &str, pairs: &[(f64, f64)]) {
    let beyond = |count: f64| pairs.iter().filter(|(error, std)| error.abs() > count * std).count();
    let squares = pairs
        .iter()
        .fold((0.0, 0.0), |(errors, stds), (error, std)| (errors + error * error, stds + std * std));
    let rho = f64::sqrt(squares.0 / squares.1);
    assert!(
        beyond(10.0) == 0 && 100 * beyond(3.0) <= pairs.len() && rho > 0.1,
        "{name}: {} and {} of {}, rho {rho}",
        beyond(10.0),
        beyond(3.0),
        pairs.len()
    );
}

#[test]
fn bars_hold_at_every_time() {
    let relaxing = field!(|_t, u, du| (du[0], du[1]) = (u[1], 10.0 * (1.0 - u[0] * u[0]) * u[1] - u[0]));
    let bursting = field!(|_t, u, du| (du[0], du[1]) = (u[0] * (2.0 - u[1]), u[1] * (u[0] - 1.0)));
    let cases = [
        Problem::new(relaxing, vec![2.0, 0.0], (0.0, 1000.0)).boxed(),
        Problem::new(bursting, vec![9.0, 1.0], (0.0, 300.0)).boxed(),
        lorenz(25.0),
    ];
    for ((index, case), end) in cases.iter().enumerate().zip([1000.0, 300.0, 25.0]) {
        let times: Vec<f64> = (1..=5000).map(|i| end * f64::from(i) / 5000.0).collect();
        let exact = case
            .clone()
            .rtol(1e-14)
            .atol(1e-14)
            .save(Save::At(times.clone()))
            .solve(Radau9::TABLEAU)
            .unwrap();
        for (filter, posterior) in both_filters(case).map(Result::unwrap).iter().enumerate() {
            let at = times.iter().zip(exact.states()).map(|(&t, exact)| (posterior.at(t).unwrap(), exact));
            let pairs: Vec<_> =
                at.flat_map(|(at, exact)| [0, 1].map(|i| (at.mean()[i] - exact[i], at.std()[i]))).collect();
            assert_honest(&format!("EK{filter} on {index}"), &pairs);
        }
    }
}

#[test]
fn bars_say_when_chaos_has_lost_the_solution() {
    for end in [22.0, 23.5, 25.0, 26.0] {
        let exact = lorenz(end).rtol(1e-14).atol(1e-14).save(Save::End).solve(Radau9::TABLEAU).unwrap();
        for posterior in both_filters(&lorenz(end).save(Save::End)).map(Result::unwrap) {
            let at = posterior.end();
            assert!(
                (0..3).all(|i| (at.mean()[i] - exact.end()[i]).abs() < 3.0 * at.std()[i]),
                "at {end}: {at:?} for {:?}",
                exact.end()
            );
        }
    }
}

#[test]
fn an_event_that_only_one_of_the_mean_and_the_solution_meets_is_noticed() {
    let spring =
        Problem::new(field!(|_t, u, du| (du[0], du[1]) = (u[1], -u[0])), vec![0.0, 1.0], (0.0, 1000.0));
    let mut refused = 0;
    for (level, exact) in [(1.00001, f64::sin(1000.0)), (1.0000001, f64::sin(1000.0)), (0.9999999, 0.0)] {
        let case = spring
            .clone()
            .event(Crossing::Up, move |_, u| u[0] - level, |_, u| (u.fill(0.0), Flow::Continue).1)
            .boxed();
        for outcome in both_filters(&case) {
            match outcome {
                Ok(posterior) => assert!(
                    (posterior.end().mean()[0] - exact).abs() <= 3.0 * posterior.end().std()[0],
                    "at {level}: {:?}",
                    posterior.end()
                ),
                Err(error) => {
                    assert!(
                        error.kind() == ErrorKind::NotConverged && error.to_string().contains("event 0"),
                        "{error}"
                    );
                    refused += 1;
                }
            }
        }
    }
    assert!(refused > 0);
}

#[test]
fn sums_differences_and_increments_have_the_spread_of_their_errors() {
    let start = |i: usize| 0.1 + 1e-4 * i as f64;
    let exact = |i: usize, t: f64| 1.0 / (1.0 + (1.0 / start(i) - 1.0) * f64::exp(-t));
    let logistic = field!(|_t, u, du| (0..u.len()).for_each(|i| du[i] = u[i] * (1.0 - u[i])));
    let posterior = Problem::new(logistic, (0..200).map(start).collect::<Vec<_>>(), (0.0, 5.0))
        .boxed()
        .solve(Ek0::<4>::new())
        .unwrap();
    let times: Vec<f64> = (5..=50).map(|i| 0.1 * f64::from(i)).collect();
    let errors_of = |path: Vec<Vec<f64>>, centre: &dyn Fn(usize, usize) -> f64| -> Vec<Vec<f64>> {
        path.iter()
            .enumerate()
            .map(|(k, u)| u.iter().enumerate().map(|(i, x)| x - centre(k, i)).collect())
            .collect()
    };
    let means: Vec<_> = times.iter().map(|&t| posterior.at(t).unwrap().mean().clone()).collect();
    let truth = errors_of(means.clone(), &|k, i| exact(i, times[k]));
    let mut rng = rand::rngs::Xoshiro256PlusPlus::seed_from_u64(32);
    let samples: Vec<_> = (0..60)
        .map(|_| errors_of(posterior.sample(&times, &mut rng).unwrap(), &|k, i| means[k][i]))
        .collect();
    type Derived = fn(&[Vec<f64>], usize) -> f64;
    let quantities: [(&str, Derived); 3] = [
        ("sum", |u, k| u[k].iter().sum()),
        ("difference", |u, k| u[k][7] - u[k][8]),
        ("increment", |u, k| u[k][0] - u[k - 1][0]),
    ];
    for (name, of) in quantities {
        let spread =
            |k: usize| f64::sqrt(samples.iter().map(|sample| of(sample, k).powi(2)).sum::<f64>() / 60.0);
        assert_honest(name, &(1..times.len()).map(|k| (of(&truth, k), spread(k))).collect::<Vec<_>>());
    }
    let (variance, error) = (posterior.covariance(5.0).unwrap().sum(), truth[45].iter().sum::<f64>());
    assert_honest("covariance", &[(error, variance.sqrt())]);
}

#[test]
fn precise_data_do_not_mistake_the_error_for_a_parameter() {
    let spring = field!(|_t, u, p, du| (du[0], du[1]) = (p[0] * u[1], -p[0] * u[0]));
    let times: Vec<f64> = (1..=400).map(|i| 0.1 * f64::from(i)).collect();
    let data =
        Observations::new(&times, &times.iter().map(|t| [t.cos(), -t.sin()]).collect::<Vec<_>>(), 1e-9)
            .unwrap();
    let problem = |pace: f64| Problem::new(spring.params([pace]), vec![1.0, 0.0], (0.0, 40.0)).boxed();
    let [below, at, above] = [-1e-6, 0.0, 1e-6].map(|change| {
        problem(1.0 + change).log_likelihood(Ek0::<4>::new(), &data, kutta::Likelihood::Fenrir).unwrap()
    });
    // The top of the parabola, in its standard errors.
    let miss = 0.5 * (above - below) / (2.0 * at - above - below).sqrt();
    assert!(miss.abs() < 3.0, "{miss}");
}

#[test]
fn bars_hold_within_the_first_steps_of_a_large_network() {
    // Each species binds the first to make the next, so they leave zero as ever higher powers of the time.
    let chain = field!(|_t, u, du| for i in 1..u.len() - 1 {
        let flow = (3.0 + i as f64) * u[0] * u[i] - 40.0 / i as f64 * u[i + 1];
        (du[0], du[i], du[i + 1]) = (du[0] - flow, du[i] - flow, du[i + 1] + flow);
    });
    let start: Vec<f64> = (0..16).map(|i| [20.0, 5.0, 0.0][i.min(2)]).collect();
    let case = Problem::new(chain, start, (0.0, 2.0)).boxed();
    let exact = case.clone().rtol(1e-13).atol(1e-18).solve(Radau9::TABLEAU).unwrap();
    for rtol in [1e-3, 1e-4, 1e-6] {
        let posterior = case.clone().rtol(rtol).atol(1e-3 * rtol).solve(Ek1::<5>::new()).unwrap();
        let times = posterior
            .times()
            .windows(2)
            .flat_map(|step| [0.2, 0.5, 0.9].map(|x| step[0] + x * (step[1] - step[0])));
        let at = times.map(|t| (posterior.at(t).unwrap(), exact.at(t).unwrap()));
        let pairs: Vec<_> = at
            .flat_map(|(at, exact)| (0..16).map(move |i| (at.mean()[i] - exact[i], at.std()[i] + 1e-16)))
            .collect();
        assert_honest(&format!("at {rtol:e}"), &pairs);
    }
}

#[test]
fn bars_hold_while_the_cells_of_a_large_system_fire_in_turn() {
    // Eight cells of the Oregonator.
    let cells = field!(|_t, u, du| for i in 0..8 {
        let (x, z) = (u[i], u[8 + i]);
        (du[i], du[8 + i]) = (100.0 * (x - x * x - 1.4 * z * (x - 0.002) / (x + 0.002)), x - z);
    });
    let start =
        (0..16).map(|i| if i < 8 { 0.01 + 0.01 * f64::from(i * i) / 49.0 } else { 0.01 * f64::from(i - 6) });
    let case = Problem::new(cells, start.collect::<Vec<_>>(), (0.0, 3.0)).boxed();
    let exact = case.clone().rtol(1e-12).atol(1e-15).solve(Radau9::TABLEAU).unwrap();
    let posterior = case.solve(Ek1::<5>::new()).unwrap();
    let at = posterior.times().iter().map(|&t| (posterior.at(t).unwrap(), exact.at(t).unwrap()));
    let pairs: Vec<_> = at
        .flat_map(|(at, exact)| (0..16).map(move |i| (at.mean()[i] - exact[i], at.std()[i] + 1e-13)))
        .collect();
    assert_honest("cells", &pairs);
}

#[test]
fn bars_hold_in_a_jump_that_the_mean_makes_at_another_time() {
    let relaxing = field!(|_t, u, du| (du[0], du[1]) = (u[1], 1e6 * ((1.0 - u[0] * u[0]) * u[1] - u[0])));
    let case = Problem::new(relaxing, vec![2.0, 0.0], (0.0, 6.3)).boxed();
    let exact = case.clone().rtol(1e-13).atol(1e-13).solve(Radau9::TABLEAU).unwrap();
    for rtol in [1e-3, 1e-4] {
        let posterior = case.clone().rtol(rtol).solve(Ek1::<5>::new()).unwrap();
        let times = posterior.times().iter().chain(exact.times().iter().step_by(5));
        let at = times.map(|&t| (posterior.at(t).unwrap(), exact.at(t).unwrap()));
        let pairs: Vec<_> =
            at.flat_map(|(at, exact)| [0, 1].map(|i| (at.mean()[i] - exact[i], at.std()[i]))).collect();
        assert_honest(&format!("at {rtol:e}"), &pairs);
    }
}
