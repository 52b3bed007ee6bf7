//! One Fenrir likelihood with its gradient, under the default calibration and under `Dynamic`.

use benchmark::problems::LotkaVolterraEnsemble;
use benchmark::{Data, cpu_seconds, least_seconds, numbers, relative_error, sweep_tolerances, text, wanted};
use contestant::Posed;
use kutta::{Calibration, Dual, Ek0, Ek1, Likelihood, Method, Model, Observations, OdeFilter, Problem};
use std::hint::black_box;

const NAME: &str = "lotka_volterra_likelihood";

fn sweep<const Q: usize, M: Method, const JACOBIAN: bool>(name: &str, filter: OdeFilter<Q, M, JACOBIAN>) {
    let data = Data::read(NAME);
    let number = |key: &str| data.json[key].as_f64().expect("a number");
    let rows: Vec<_> = data.json["values"].as_array().expect("rows").iter().map(numbers).collect();
    let observations =
        Observations::new(&numbers(&data.json["times"]), &rows, number("noise_std")).expect("data");
    let params = Dual::<4>::variables(numbers(&data.json["params"]).try_into().expect("four parameters"));
    for calibration in [Calibration::Checked, Calibration::Dynamic] {
        sweep_tolerances(["kutta", &format!("{name}/q{Q}/{calibration:?}"), NAME], &mut |rtol| {
            let evaluate = || {
                let (field, start) = (
                    LotkaVolterraEnsemble::MODEL.params(black_box(params)),
                    [0, 1].map(|i| Dual::from(data.u0[i])),
                );
                let problem = Problem::new(field, start, data.span).rtol(rtol).atol(1e-3 * rtol);
                problem.log_likelihood(filter.calibration(calibration), &observations, Likelihood::Fenrir)
            };
            let density = evaluate().map_err(text)?;
            let error = relative_error(&[density.value()], &[number("log_likelihood")])
                .max(relative_error(&density.derivatives(), &numbers(&data.json["gradient"])));
            Ok((error, least_seconds(cpu_seconds, &mut || drop(black_box(evaluate()))), (0, 0)))
        });
    }
}

fn main() {
    if wanted(NAME) {
        sweep("ek0", Ek0::<3>::new());
        sweep("ek0", Ek0::<4>::new());
        sweep("ek0", Ek0::<5>::new());
        sweep("ek1", Ek1::<4>::new());
    }
}
