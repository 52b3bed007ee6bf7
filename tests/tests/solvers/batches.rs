//! Batches, against closed forms. With `KUTTA_GPU` set and the feature `cuda`, they run on the GPU.

use kutta::methods::{Bs3, Dop853, Radau5, Rk4, Rodas4, Rodas5P, Tsit5, Vern7};
use kutta::nalgebra::DMatrix;
use kutta::prelude::*;
use kutta::{Batch, BatchSolution, ErrorKind, Events, Field, ModelField, Num, Symbol, Tableau, Traced};
use kutta_tests::assert_near;

type Posed<E = ()> = Problem<ModelField<Traced, Vec<f64>>, Vec<f64>, E>;
type N = Num<Symbol>;

fn posed(field: fn(N, &[N], &[N], &mut [N]), params: &[f64], start: &[f64], span: (f64, f64)) -> Posed {
    Problem::new(Traced::new(start.len(), params.len(), field).params(params.to_vec()), start.to_vec(), span)
}

fn batch<F: Field<Vec<f64>> + Sync, E: Events<Vec<f64>> + Sync>(
    problem: &Problem<F, Vec<f64>, E>,
) -> Batch<'_, F, Vec<f64>, E> {
    #[cfg(feature = "cuda")]
    if let Some(gpu) = gpu() {
        return problem.batch().on(gpu);
    }
    problem.batch()
}

#[cfg(feature = "cuda")]
fn gpu() -> Option<&'static kutta::Gpu> {
    static GPU: std::sync::OnceLock<Option<kutta::Gpu>> = std::sync::OnceLock::new();
    GPU.get_or_init(|| std::env::var_os("KUTTA_GPU").map(|_| kutta::Gpu::new().unwrap())).as_ref()
}

/// Spread over the range in no order, so that neighbours end at different times.
fn spread(count: usize, low: f64, high: f64) -> Vec<f64> {
    (0..count).map(|i| low + (high - low) * (i as f64 * 0.618_034).fract()).collect()
}

fn times(count: usize, (from, to): (f64, f64)) -> Save {
    Save::At((0..=count).map(|k| from + (to - from) * k as f64 / count as f64).collect())
}

/// The worst error of the first component, over `floor` plus its size. No member may have been solved alone.
#[track_caller]
fn worst(solved: &BatchSolution, params: &[f64], floor: f64, exact: impl Fn(f64, f64) -> f64) -> f64 {
    assert_eq!((solved.solved_alone(), solved.members()), (0, params.len()));
    let errors = params.iter().enumerate().flat_map(|(member, &p)| {
        let states = solved.member(member).into_iter().zip(solved.times());
        states.map(|(u, &t)| (u[0] - exact(p, t)).abs() / (floor + exact(p, t).abs())).collect::<Vec<_>>()
    });
    errors.max_by(f64::total_cmp).unwrap()
}

fn spring(span: (f64, f64)) -> Posed {
    posed(|_, u, p, du| (du[0], du[1]) = (u[1], -p[0] * p[0] * u[0]), &[1.0], &[1.0, 0.0], span)
}

#[test]
fn each_member_has_its_own_steps_and_saved_times() {
    let rates = spread(150, 0.2, 5.0);
    for (method, span, saves) in [
        (Tsit5::TABLEAU, (0.0, 4.0), 100),
        (Tsit5::TABLEAU, (0.0, -4.0), 3),
        (Bs3::TABLEAU, (0.0, 4.0), 7),
        (Vern7::TABLEAU, (0.0, -4.0), 7),
        (Dop853::TABLEAU, (0.0, 4.0), 1),
        (Rodas5P::TABLEAU, (0.0, 4.0), 7),
    ] {
        for portable in [false, true] {
            let problem = spring(span).rtol(1e-8).save(times(saves, span)).portable(portable);
            let solved = batch(&problem).params(&rates).solve(method).unwrap();
            assert!(worst(&solved, &rates, 1.0, |rate, t| (rate * t).cos()) < 1e-6, "{}", method.name);
        }
    }
}

#[test]
fn fixed_steps_give_what_a_single_solve_does() {
    let rates = spread(40, 0.2, 5.0);
    let between = Save::At(vec![0.33, 0.33, 0.5]);
    for (method, save, in_lanes) in [
        (Rk4::TABLEAU, times(5, (0.0, 1.0)), true),
        (Rodas4::TABLEAU, Save::End, true),
        (Tsit5::TABLEAU, between.clone(), true),
        (Vern7::TABLEAU, between, false),
    ] {
        let problem = |rate: f64| {
            let forced =
                posed(|t, u, p, du| du[0] = t.cos() - p[0] * u[0].abs(), &[rate], &[-1.0], (0.0, 1.03));
            forced.fixed_step(0.1).save(save.clone())
        };
        let solved = batch(&problem(1.0)).params(&rates).solve(method).unwrap();
        assert_eq!(solved.solved_alone() == 0, in_lanes, "{}", method.name);
        for (member, &rate) in rates.iter().enumerate() {
            for (u, alone) in solved.member(member).iter().zip(problem(rate).solve(method).unwrap().states())
            {
                assert_near!(u[0], alone[0], 1e-12 * (1.0 + alone[0].abs()), "{}", method.name);
            }
        }
    }
}

const BOTH_FAMILIES: [&Tableau; 3] = [Tsit5::TABLEAU, Vern7::TABLEAU, Rodas5P::TABLEAU];

#[test]
fn switches_are_found_in_each_lane() {
    type Case = (fn(N, &[N], &[N], &mut [N]), fn(f64, f64) -> f64);
    let cases: [Case; 6] = [
        // An infusion after a lag.
        (
            |t, u, p, du| du[0] = if t > p[0] { 1.0 - u[0] } else { -u[0] },
            |lag, t| 1.0 - (lag - t).min(0.0).exp(),
        ),
        // A pulse far shorter than a step, whose condition is false at both ends of that.
        (
            |t, _, p, du| du[0] = if (t - p[0]).powi(2) < 1e-8 { 5e3.into() } else { 0.0.into() },
            |at, t| (5e3 * (t - at) + 0.5).clamp(0.0, 1.0),
        ),
        // A threshold.
        (
            |_, u, p, du| du[0] = if u[0] < p[0] { 1.0 + u[0] } else { 0.5.into() },
            |level, t| t.exp_m1().min(level) + 0.5 * (t - level.ln_1p()).max(0.0),
        ),
        // A kink.
        (
            |_, u, p, du| du[0] = 1.0 + (u[0] - p[0]).max(0.0),
            |level, t| t.min(level) + (t - level).max(0.0).exp_m1(),
        ),
        // A square wave.
        (
            |t, _, p, du| du[0] = if (10.0 * p[0] * t).sin() > 0.0 { 1.0.into() } else { (-1.0).into() },
            |rate, t| (10.0 * rate * t).cos().acos() / (10.0 * rate),
        ),
        // A branch on a parameter, which the first pilots need not have taken.
        (
            |_, _, p, du| du[0] = if p[0] > 2.0 { p[0] } else { -p[0] },
            |p, t| if p > 2.0 { p * t } else { -p * t },
        ),
    ];
    let params = spread(200, 0.3, 2.6);
    for (index, (field, exact)) in cases.into_iter().enumerate() {
        let problem = posed(field, &[1.0], &[0.0], (0.0, 3.0)).rtol(1e-8).save(times(4, (0.0, 3.0)));
        for method in BOTH_FAMILIES {
            let error = worst(&batch(&problem).params(&params).solve(method).unwrap(), &params, 1.0, exact);
            assert!(error < 1e-6, "case {index}, {}: {error:e}", method.name);
        }
        let error =
            worst(&batch(&problem).params(&params).solve(Ek0::<4>::new()).unwrap(), &params, 1.0, exact);
        assert!(error < 1e-5, "case {index}, EK0: {error:e}");
    }
}

#[test]
fn actions_change_every_member() {
    let (doses, rates) = ([(12.0, 50.0), (0.0, 100.0), (12.0, 25.0), (24.0, 1.0)], spread(70, 0.05, 2.0));
    let body =
        posed(|_, u, p, du| du[0] = -p[0] * u[0], &[1.0], &[0.0], (0.0, 24.0)).save(times(6, (0.0, 24.0)));
    let body = body.actions(doses.map(|dose| dose.0), |i, _, u: &mut Vec<f64>| u[0] += doses[i].1);
    let exact = |rate: f64, t: f64| {
        doses.iter().filter(|dose| dose.0 <= t).map(|(at, amount)| amount * (rate * (at - t)).exp()).sum()
    };
    for method in BOTH_FAMILIES {
        assert!(worst(&batch(&body).param(0, &rates).solve(method).unwrap(), &rates, 0.0, exact) < 1e-3);
    }
}

#[test]
fn smooth_pulses_and_small_components_are_not_lost() {
    let centres = spread(64, 1.0, 9.0);
    let pulse =
        posed(|t, _, p, du| du[0] = (-((t - p[0]) / 0.02).powi(2)).exp(), &[5.0], &[1.0], (0.0, 10.0));
    let area = 0.02 * std::f64::consts::PI.sqrt();
    assert!(
        worst(&batch(&pulse).params(&centres).solve(Auto).unwrap(), &centres, 0.0, |_, _| 1.0 + area) < 1e-5
    );

    // A seed of 1e-30 that feeds itself, and a decay through 40 decades.
    let seeded = posed(|_, u, p, du| du[0] = 1e-30 + p[0] * u[0], &[1.0], &[0.0], (0.0, 10.0));
    let decay = posed(|_, u, p, du| du[0] = -p[0] * u[0], &[1.0], &[1.0], (0.0, 10.0));
    for method in BOTH_FAMILIES {
        let [seeded, decay] =
            [&seeded, &decay].map(|problem| batch(problem).params(&centres).solve(method).unwrap());
        assert!(worst(&seeded, &centres, 0.0, |rate, t| 1e-30 * (rate * t).exp_m1() / rate) < 1e-2);
        assert!(worst(&decay, &centres, 0.0, |rate, t| (-rate * t).exp()) < 1e-2);
    }
}

#[test]
fn stiff_members_agree_with_a_tight_single_solve() {
    let robertson: fn(N, &[N], &[N], &mut [N]) = |_, u, p, du| {
        let (a, b, c) = (p[0] * u[0], 1e4 * u[1] * u[2], 3e7 * u[1] * u[1]);
        (du[0], du[1], du[2]) = (b - a, a - b - c, c);
    };
    // Its stiffness collapses within a step, at a kink and at one that is rounded off.
    let kink: fn(N, &[N], &[N], &mut [N]) =
        |t, u, p, du| du[0] = 50.0 * p[0] * t.cos() - 1e5 * (u[0] - 1.0).max(0.0);
    let rounded: fn(N, &[N], &[N], &mut [N]) = |t, u, p, du| {
        du[0] = 50.0 * p[0] * t.cos() - 5e4 * (u[0] - 1.0 + ((u[0] - 1.0).powi(2) + 1e-10).sqrt())
    };
    let rates = spread(40, 0.03, 0.05);
    for (field, start) in [(robertson, &[1.0, 0.0, 0.0][..]), (kink, &[0.0]), (rounded, &[0.0])] {
        let problem = |rate| posed(field, &[rate], start, (0.0, 10.0)).save(Save::End);
        let solved = batch(&problem(0.04)).params(&rates).solve(Auto).unwrap();
        assert_eq!(solved.solved_alone(), 0);
        for (member, &rate) in rates.iter().enumerate().step_by(8) {
            for (&found, &exact) in
                solved.member(member)[0].iter().zip(problem(rate).rtol(1e-10).solve(Radau5).unwrap().end())
            {
                assert_near!(found, exact, 5e-5 * exact.abs().max(if start.len() == 1 { 1.0 } else { 0.0 }));
            }
        }
    }
}

#[test]
fn a_rounded_kink_does_not_fool_a_loose_tolerance() {
    let rounded: fn(N, &[N], &[N], &mut [N]) =
        |t, u, p, du| du[0] = p[0] * t.cos() - 5e4 * (u[0] - 1.0 + ((u[0] - 1.0).powi(2) + 1e-10).sqrt());
    let (problem, heights) =
        (posed(rounded, &[2.0], &[0.0], (0.0, 10.0)).rtol(1e-3).atol(1e-6), spread(40, 1.5, 2.5));
    for method in BOTH_FAMILIES {
        let solved = batch(&problem).params(&heights).solve(method).unwrap();
        // It leaves the kink at the last crest of sin(t).
        for (end, height) in solved.states().iter().zip(&heights) {
            assert_near!(*end, 1.0 + height * (10f64.sin() - 1.0), 1e-2, "{}", method.name);
        }
    }
}

#[test]
fn a_filter_s_bars_agree_with_its_errors() {
    let rates = spread(100, 0.5, 3.0);
    for rtol in [1e-3, 1e-6] {
        let problem = spring((0.0, 10.0)).rtol(rtol).save(times(50, (0.0, 10.0)));
        for solved in [
            batch(&problem).params(&rates).solve(Ek0::<3>::new()),
            batch(&problem).params(&rates).solve(Ek0::<5>::new()),
        ] {
            let (solved, mut squares) = (solved.unwrap(), Vec::new());
            assert!(solved.solved_alone() < 50);
            for (place, (u, std)) in solved.states().iter().zip(solved.stds().unwrap()).enumerate().step_by(2)
            {
                let error = u - (rates[place / 102] * solved.times()[place / 2 % 51]).cos();
                assert!(error.abs() <= 3.0 * std, "{error:e} against {std:e}");
                squares.extend((*std > 0.0).then(|| (error / std).powi(2)));
            }
            assert!(squares.iter().sum::<f64>() > 0.25 * squares.len() as f64);
        }
    }
}

#[test]
fn members_fail_on_their_own() {
    let growth =
        posed(|_, u, _, du| du[0] = u[0] * u[0], &[], &[0.5], (0.0, 1.0)).save(Save::At(vec![0.25, 1.0]));
    let mut starts = vec![0.5; 100];
    (starts[0], starts[41]) = (f64::NAN, 2.0);
    let failure = batch(&growth).starts(&starts).solve(Tsit5).unwrap_err();
    assert!(failure.to_string().starts_with("2 of 100 members failed; member 0"), "{failure}");
    let solved = failure.partial().unwrap();
    assert_eq!((solved.solved_alone(), solved.status(1).unwrap(), solved.failures().len()), (2, None, 2));
    assert_near!(solved.status(41).unwrap_err().time().unwrap(), 0.5, 1e-3);
    assert_near!(solved.member(41)[0][0], 4.0, 1e-4);
    assert!(solved.member(41)[1][0].is_nan());
    assert_near!(solved.member(99)[1][0], 1.0, 1e-5);
    let failure = batch(&growth).starts(&starts).summarise(Tsit5, &[]).unwrap_err();
    assert_near!(failure.partial().unwrap().mean()[1], 1.0, 1e-5);

    let sliding = posed(
        |_, u, _, du| du[0] = if u[0] > 0.0 { (-1.0).into() } else { 1.0.into() },
        &[],
        &[2.0],
        (0.0, 1.0),
    );
    starts.fill(2.0);
    starts[7] = 0.5;
    assert_eq!(batch(&sliding).starts(&starts).solve(Tsit5).unwrap_err().kind(), ErrorKind::Sliding);
}

#[test]
fn what_lanes_cannot_take_is_solved_alone() {
    let heights = spread(20, 1.0, 30.0);
    let starts: Vec<_> = heights.iter().flat_map(|&height| [height, 0.0]).collect();
    let fall = |_t: f64, u: &Vec<f64>, du: &mut Vec<f64>| *du = vec![u[1], -10.0];
    let drop =
        Problem::new(fall, vec![1.0, 0.0], (0.0, 2.0)).event(Crossing::Down, |_, u| u[0], |_, _| Flow::Stop);
    let solved = batch(&drop).starts(&starts).solve(Auto).unwrap();
    for (member, height) in heights.iter().enumerate() {
        match solved.status(member).unwrap() {
            Some((t, u)) => assert!(
                (t - (height / 5.0).sqrt()).abs() + u[0].abs() < 1e-9 && solved.member(member)[0][0].is_nan()
            ),
            None => assert_near!(solved.member(member)[0][0], height - 20.0, 1e-9),
        }
    }
}

#[test]
fn events_and_actions_are_each_member_s_own() {
    let ramp = posed(|_, _, _, du| du[0] = 1.0.into(), &[5.0], &[0.0], (0.0, 10.0));
    let (amounts, dose) =
        (spread(100, 0.0, 1.0), |member: usize, i: usize, _, u: &mut Vec<f64>| u[0] += (member * i) as f64);
    let solved = batch(&ramp).starts(&amounts).actions(&[3.0, 1.0], &dose).solve(Auto).unwrap();
    assert_eq!(solved.solved_alone(), 0);
    (0..100).for_each(|member| {
        assert_near!(solved.states()[member], 10.0 + amounts[member] + member as f64, 1e-9)
    });

    let ramp = ramp.event_quantity(Crossing::Up, kutta::quantity!(|_t, u, p| u[0] - p[0]), |_, _| Flow::Stop);
    let solved = ramp.batch().params(&[2.0, 3.0, 40.0]).solve(Auto).unwrap();
    assert_near!(solved.status(1).unwrap().unwrap().0, 3.0, 1e-9);
    assert_near!(ramp.batch().params(&[2.0, 3.0, 40.0]).summarise(Auto, &[]).unwrap().mean()[0], 10.0, 1e-9);
    assert!(
        ramp.batch().params(&[2.0]).summarise(Auto, &[]).unwrap_err().to_string().contains("every member")
    );
}

#[test]
fn bad_input_is_named() {
    let problem = spring((0.0, 1.0));
    let loose = problem.clone().rtol(-1.0);
    let vast = problem.clone().save(times(1_000_000, (0.0, 1.0)));
    for (outcome, cause) in [
        (problem.batch().solve(Tsit5), "no members"),
        (problem.batch().starts(&[1.0; 3]).solve(Tsit5), "rows of 2"),
        (
            problem.batch().starts(&[1.0; 4]).params(&[1.0; 3]).solve(Tsit5),
            "starts for 2 members, but parameters for 3",
        ),
        (problem.batch().param(1, &[1.0]).solve(Tsit5), "parameter 1, but the problem has 1"),
        (loose.batch().params(&[1.0]).solve(Tsit5), "rtol"),
        (vast.batch().params(&[1.0; 10_000]).solve(Tsit5), "160.0 GB"),
        (problem.clone().interrupt_if(|| true).batch().params(&[1.0; 99]).solve(Tsit5), "interrupted"),
    ] {
        assert!(outcome.as_ref().unwrap_err().to_string().contains(cause), "{outcome:?}");
    }
    let indefinite = DMatrix::from_row_slice(3, 3, &[1.0, 2.0, 0.0, 2.0, 1.0, 0.0, 0.0, 0.0, 1.0]);
    for (outcome, cause) in [
        (problem.batch().params(&[1.0]).summarise(Tsit5, &[95.0]), "level"),
        (problem.uncertain().solve(Tsit5), "nothing is uncertain"),
        (problem.uncertain().params(&[0.1]).cubature(3).quantiles(&[0.5]).solve(Tsit5), "take samples"),
        (problem.uncertain().starts(&[0.1]).solve(Tsit5), "2 components"),
        (problem.uncertain().covariance(&indefinite).solve(Tsit5), "semidefinite"),
        (problem.uncertain().params(&[0.1]).samples(usize::MAX, 0).solve(Tsit5), "too many"),
    ] {
        assert!(outcome.as_ref().unwrap_err().to_string().contains(cause), "{outcome:?}");
    }
}

#[test]
fn a_summary_is_that_of_the_members_on_any_number_of_threads() {
    let (problem, rates) = (spring((0.0, 1.0)), spread(10_000, 0.5, 3.0));
    let summary = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| batch(&problem).params(&rates).summarise(Tsit5, &[0.05, 0.5]).unwrap())
    };
    let (found, mean) = (summary(1), (3f64.sin() - 0.5f64.sin()) / 2.5);
    assert_eq!(format!("{found:?}"), format!("{:?}", summary(3)));
    assert_near!(found.mean()[0], mean, 1e-3);
    assert_near!(found.std()[0], (0.5 + (6f64.sin() - 1f64.sin()) / 10.0 - mean * mean).sqrt(), 1e-3);
    assert_near!(found.quantiles()[0][0], f64::cos(3.0 - 0.05 * 2.5), 1e-3);
    assert_near!(found.quantiles()[1][0], f64::cos(1.75), 3e-3);
}

#[test]
fn uncertain_inputs_give_the_moments_of_a_lognormal() {
    let decay = posed(|_, u, p, du| du[0] = -(p[0] + p[1]) * u[0], &[0.4, 0.6], &[3.0], (0.0, 2.0));
    // The sum of the rates has the variance 0.04 either way.
    let covariance = DMatrix::from_row_slice(2, 2, &[0.04, -0.02, -0.02, 0.04]);
    let (mean, square) = (3.0 * f64::exp(-2.0 + 0.08), 9.25 * f64::exp(-4.0 + 0.32));
    let std = (square - mean * mean).sqrt();
    let uncertain = || decay.uncertain().starts(&[0.5]);
    for (found, slack) in [
        (uncertain().params(&[0.2, 0.0]).cubature(8).solve(Tsit5), 1e-5),
        (uncertain().covariance(&covariance).cubature(8).solve(Tsit5), 1e-5),
        (uncertain().params(&[0.12, 0.16]).solve(Tsit5), 0.04),
    ] {
        assert_near!(found.as_ref().unwrap().mean()[0], mean, slack * std);
        assert_near!(found.unwrap().std()[0], std, slack * std);
    }
    // With next to no uncertainty, the solver's error is all that is left.
    let found =
        decay.rtol(1e-3).uncertain().params(&[1e-12, 0.0]).samples(50, 1).solve(Ek0::<2>::new()).unwrap();
    assert_near!((found.mean()[0] - 3.0 * f64::exp(-2.0)).abs() / found.std()[0], 1.0, 0.2);
    assert_near!(found.solver_std()[0] / found.std()[0], 1.0, 1e-6);
}

#[cfg(feature = "cuda")]
#[test]
fn a_gpu_computes_in_f32_or_is_refused_by_name() {
    let Some(gpu) = gpu() else {
        return assert!(
            kutta::Gpu::numbered(1000).unwrap_err().to_string().starts_with("no GPU can be used")
        );
    };
    let (gpu, rates) = (gpu.in_f32(), spread(300, 0.2, 5.0));
    let problem = spring((0.0, 4.0)).rtol(1e-5).save(times(7, (0.0, 4.0)));
    let batch = problem.batch().params(&rates).on(&gpu);
    for solved in [batch.solve(Tsit5), batch.solve(Rodas4), batch.solve(Ek0::<4>::new())] {
        let solved = solved.unwrap();
        assert!(worst(&solved, &rates, 1.0, |rate, t| (rate * t).cos()) < 1e-3);
        assert!(solved.states().iter().all(|&x| f64::from(x as f32) == x));
    }
    assert!(
        problem
            .rtol(1e-9)
            .batch()
            .params(&rates)
            .on(&gpu)
            .solve(Tsit5)
            .unwrap_err()
            .to_string()
            .contains("f32")
    );
}
