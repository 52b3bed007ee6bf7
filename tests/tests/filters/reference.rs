//! Every case of `filters.json`.

use crate::{Choice, Found};
use kutta::prelude::*;
use kutta_tests::zoo::Zoo;
use kutta_tests::{assert_near, numbers, reference, rows};
use serde_json::Value;

fn compare(posterior: &Found, times: &[f64], expected: &Value, tolerance: &Value, name: &str) {
    let (means, stds) = (rows(&expected["mean"]), rows(&expected["std"]));
    let largest = means.iter().flatten().fold(0.0, |largest, x| x.abs().max(largest));
    for ((&t, mean), std) in times.iter().zip(means).zip(stds) {
        let found = posterior.at(t).unwrap();
        for i in 0..mean.len() {
            assert_near!(
                found.mean()[i],
                mean[i],
                tolerance["mean"].as_f64().unwrap() * largest,
                "{name}: mean at {t}"
            );
            assert_near!(
                found.std()[i],
                std[i],
                tolerance["std"].as_f64().unwrap() * std[i],
                "{name}: deviation at {t}"
            );
        }
    }
}

#[test]
fn filters_smoothers_and_likelihoods_match() {
    let file = reference("filters");
    for case in file["cases"].as_array().unwrap() {
        let (name, grid, tolerance) =
            (case["name"].as_str().unwrap(), numbers(&case["grid"]), &case["tolerance"]);
        let (zoo, last) = (case["problem"].as_str().unwrap(), grid.len() - 1);
        let problem = Zoo::named(zoo)
            .problem(&numbers(&file["problems"][zoo]["u0"]), (grid[0], grid[last]))
            .grid(&grid);
        let choice = Choice::new(case["method"] == "EK1", case["order"].as_u64().unwrap() as usize)
            .calibrated(match &case["calibration"] {
                unit if unit == "unit" => Calibration::Fixed(1.0),
                mle if mle == "mle" => Calibration::Global,
                _ => Calibration::Dynamic,
            });
        let saving = |times: &[f64]| choice.solve(&problem.clone().save(Save::At(times.to_vec()))).unwrap();

        let (filtered, smoothed) =
            (Choice { smooth: false, ..choice }.solve(&problem).unwrap(), choice.solve(&problem).unwrap());
        compare(&filtered, &grid, &case["filter"], tolerance, &format!("{name}, filter"));
        compare(&smoothed, &grid, &case["smoother"], tolerance, &format!("{name}, smoother"));
        assert_eq!((smoothed.times(), smoothed.states()[last].mean()), (&grid[..], smoothed.end().mean()));
        for posterior in [&filtered, &smoothed] {
            let (found, expected) = (posterior.diffusions(), numbers(&case["diffusion"]));
            assert_eq!(found.len(), expected.len());
            for (found, expected) in found.into_iter().zip(expected) {
                assert_near!(
                    found,
                    expected,
                    tolerance["diffusion"].as_f64().unwrap() * expected,
                    "{name}: diffusion"
                );
            }
        }
        let end = choice.solve(&problem.clone().save(Save::End)).unwrap();
        assert_eq!(end.end(), filtered.end(), "{name}");

        if let Some(off_grid) = case.get("off_grid") {
            let times = numbers(&off_grid["t"]);
            compare(&smoothed, &times, off_grid, tolerance, &format!("{name}, off the grid"));
            compare(&saving(&times), &times, off_grid, tolerance, &format!("{name}, saved off the grid"));
        }
        if let Some(fenrir) = case.get("fenrir") {
            let indices =
                |key: &str| numbers(&fenrir[key]).into_iter().map(|index| index as usize).collect::<Vec<_>>();
            let times: Vec<f64> = indices("indices").into_iter().map(|index| grid[index]).collect();
            let data =
                Observations::new(&times, &rows(&fenrir["data"]), fenrir["noise_std"].as_f64().unwrap())
                    .unwrap();
            let (data, [expected, tolerance]) = (
                data.components(&indices("components")),
                [fenrir, tolerance].map(|of| of["log_likelihood"].as_f64().unwrap()),
            );
            for posterior in [smoothed, saving(&times)] {
                assert_near!(
                    posterior.log_likelihood(&data).unwrap(),
                    expected,
                    tolerance,
                    "{name}: likelihood"
                );
            }
        }
    }
}

#[test]
fn a_fixed_step_has_the_textbook_variance() {
    let decay = Problem::new(field!(|_t, u, du| du[0] = -u[0]), 1.0f64, (0.0, 1.0)).fixed_step(0.1);
    let posterior = decay.solve(Ek1::<2>::new().calibration(Calibration::Fixed(1.0))).unwrap();
    assert_near!(*posterior.end().mean(), 0.367870580483, 1e-12);
    assert_near!(posterior.end().std().powi(2), 7.98352636e-8, 1e-16);
}

#[test]
fn every_way_of_saving_is_calibrated() {
    let cubic = Problem::new(field!(|t, _u, du| du[0] = 3.0 * t * t), 0.0f64, (0.0, 1.0)).fixed_step(0.5);
    for save in [Save::Steps, Save::End, Save::At(vec![1.0])] {
        let posterior =
            cubic.clone().save(save).solve(Ek0::<1>::new().calibration(Calibration::Global)).unwrap();
        assert_near!(*posterior.end().mean(), 9.0 / 8.0, 1e-15);
        assert_near!(posterior.diffusions()[0], 45.0 / 8.0, 1e-14);
        assert_near!(posterior.end().std().powi(2), 15.0 / 128.0, 1e-15);
    }
    for (rows, expected) in [(3, 1.8638386885), (2, 1.6004609061)] {
        let data = Observations::new(&[0.0, 0.5, 1.0][..rows], &[[0.1], [0.3], [1.0]][..rows], 0.1).unwrap();
        // The field ignores the state, so the three likelihoods are one.
        for kind in [Likelihood::Fenrir, Likelihood::Dalton, Likelihood::Filtering] {
            let found =
                cubic.log_likelihood(Ek0::<1>::new().calibration(Calibration::Fixed(1.0)), &data, kind);
            assert_near!(found.unwrap(), expected, 1e-9, "{kind:?}");
        }
    }
}
