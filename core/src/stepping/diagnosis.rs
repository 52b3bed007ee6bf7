//! The errors of a solve that cannot go on.

use crate::number::simd::Portable;
use crate::number::{Linear, Scalar, Time};
use crate::problem::{Error, ErrorKind, Field, State, System, TimeOf, Tolerance, zeros_like};

#[cold]
pub fn fixed_step_diverged(h: f64) -> Error {
    let message = format!(
        "a fixed step of {h:.3e} gave a result that is not finite; the field is not finite there, or the step is too \
         long to be stable (try a smaller one, or adaptive steps)"
    );
    Error::new(ErrorKind::NotFinite, message)
}

#[cold]
pub fn step_too_small(h: f64, squared_error: f64) -> Error {
    if squared_error.is_finite() {
        let message = format!(
            "the step shrank to {:.1e}, the resolution of time; the solution may blow up here, or the field may jump \
             (declare a jump in time with `.stops(..)`, and one at a threshold with `.event(..)`)",
            h.abs()
        );
        return Error::new(ErrorKind::StepTooSmall, message);
    }
    let message =
        "every step gives a result that is not finite; the solution blows up or leaves the field's domain";
    Error::new(ErrorKind::NotFinite, message)
}

/// Refuses tolerances that rounding alone exceeds.
#[inline]
pub fn check_attainable<S: State>(tolerance: &Tolerance, u: &S) -> Result<(), Error> {
    let unit = 0.5 * TimeOf::<S>::EPSILON;
    let too_tight =
        |(i, x): (usize, &S::Scalar)| (unit - tolerance.of(i).1) * x.value().abs() > tolerance.of(i).0;
    if tolerance.rtol < unit && u.components().iter().enumerate().any(too_tight) {
        return Err(Error::invalid(format!(
            "the tolerances ask for less error than rounding makes; raise rtol above {unit:.0e}"
        )));
    }
    Ok(())
}

/// Names stiffness where the step `h` is near the solver's limit of stability, for a mode that is much
/// faster than the solution.
#[cold]
pub fn step_limit<F: Field<S>, S: State>(
    system: &mut System<F, S>,
    stability: f64,
    (t, h): (f64, f64),
    u: &S,
) -> Error {
    let limit = system.task.options.step_limit();
    if system.adaptive && stability.is_finite() {
        let (radius, own_rate) = rates(system, t, u).unwrap_or_default();
        if h.abs() * radius > 0.3 * stability && radius > 3.0 * own_rate {
            let message = format!(
                "the limit of {limit} steps was reached because the problem is stiff: an eigenvalue of size {radius:.1e} \
                 holds this explicit solver to steps of {:.1e}; use Radau5 or Ek1",
                h.abs()
            );
            return Error::new(ErrorKind::Stiff, message);
        }
    }
    let message = format!(
        "the limit of {limit} steps was reached, with steps of {:.1e}; raise max_steps, loosen the tolerances or use a \
         higher order",
        h.abs()
    );
    let hint = if F::INVARIANTS > 0 {
        ", and check that the equation keeps what `.conserving(..)` names"
    } else {
        ""
    };
    Error::new(ErrorKind::StepLimit, message + hint)
}

/// The Jacobian's largest eigenvalue in modulus, by power iteration on differences of the field, and the
/// relative rate at which the solution changes.
fn rates<F: Field<S>, S: State>(system: &mut System<F, S>, t: f64, u: &S) -> Result<(f64, f64), Error> {
    const ROUNDS: i32 = 12;
    let (mut base, mut moved, mut slope) = (zeros_like(u), u.clone(), zeros_like(u));
    system.eval(t, u, &mut base)?;
    let norm = |values: &[f64]| values.iter().map(|x| x * x).sum::<f64>().sqrt();
    let values: Vec<f64> = u.components().iter().map(|x| x.value()).collect();
    let distance = (TimeOf::<S>::EPSILON.sqrt() * norm(&values)).max(system.tolerance.atol);
    // Irregular entries, so that no eigenvector is missed by symmetry.
    let mut direction: Vec<f64> = (1..=values.len()).map(|i| (i as f64 * 0.618_034).fract() - 0.4).collect();
    let mut log_growth = 0.0;
    for round in 0..ROUNDS {
        let scale = distance / norm(&direction);
        for (i, moved) in moved.components_mut().iter_mut().enumerate() {
            *moved = S::Scalar::constant(direction[i]).times_plus(Portable, scale, u.components()[i]);
        }
        system.eval(t, &moved, &mut slope)?;
        for (i, entry) in direction.iter_mut().enumerate() {
            *entry = (slope.components()[i] - base.components()[i]).value();
        }
        if round >= ROUNDS / 2 {
            log_growth += (norm(&direction) / distance).ln();
        }
    }
    let speed = norm(&base.components().iter().map(|x| x.value()).collect::<Vec<_>>());
    // At rest near zero, the slope is mere noise of the size of the tolerance.
    Ok(((log_growth / f64::from(ROUNDS / 2)).exp(), speed / (norm(&values) + 100.0 * system.tolerance.atol)))
}
