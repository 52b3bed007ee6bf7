//! The time of the default, checked error bars over that of dynamic ones. Run it with `--release`.

use kutta::prelude::*;
use kutta::study::problems;
use kutta::{Field, OdeFilter, State};
use std::time::{Duration, Instant};

fn compare<S: State, const Q: usize, M: Method, const JACOBIAN: bool>(
    name: &str,
    problem: Problem<impl Field<S> + Clone, S>,
    filter: OdeFilter<Q, M, JACOBIAN>,
) -> Result<(), kutta::Error> {
    print!("{name:24}");
    for (save, rtol) in
        [Save::Steps, Save::End].iter().flat_map(|save| [1e-3, 1e-6, 1e-9].map(|rtol| (save, rtol)))
    {
        let problem = problem.clone().save(save.clone()).rtol(rtol).atol(1e-3 * rtol);
        let (mut least, start) = ([Duration::MAX; 2], Instant::now());
        while start.elapsed() < Duration::from_millis(400) {
            for (least, calibration) in least.iter_mut().zip([Calibration::Checked, Calibration::Dynamic]) {
                let start = Instant::now();
                problem.solve(filter.calibration(calibration))?;
                *least = start.elapsed().min(*least);
            }
        }
        print!("{:7.2}", least[0].div_duration_f64(least[1]));
    }
    println!();
    Ok(())
}

fn main() -> Result<(), kutta::Error> {
    println!("{:24}{:>21}{:>21}", "rtol 1e-3, 1e-6, 1e-9", "Save::Steps", "Save::End");
    compare("Ek0<4>, lotka_volterra", problems::lotka_volterra().problem(), Ek0::<4>::new())?;
    compare("Ek1<5>, lotka_volterra", problems::lotka_volterra().problem(), Ek1::<5>::new())?;
    compare("Ek1<5>, hires", problems::hires().problem(), Ek1::<5>::new())?;
    let lorenz96 = field!(|_t, u, du| {
        let d = u.len();
        for i in [0, 1, d - 1] {
            du[i] = (u[(i + 1) % d] - u[(i + d - 2) % d]) * u[(i + d - 1) % d] - u[i] + 8.0;
        }
        for (du, near) in du[2..].iter_mut().zip(u.windows(4)) {
            *du = (near[3] - near[0]) * near[1] - near[2] + 8.0;
        }
    });
    let start: Vec<f64> = (0..1000).map(|i| 8.0 + f64::from(i).sin()).collect();
    compare("Ek0<4>, lorenz96", Problem::new(lorenz96, start, (0.0, 1.0)), Ek0::<4>::new())
}
