//! The algebraic equations that a singular mass matrix hides.

use super::{Differentiator, Error, ErrorKind, State, System, TimeOf, check_finite, zeros_like};
use crate::number::simd::Portable;
use crate::number::{Linear, Real, Scalar, Time, irregular};
use nalgebra::{DMatrix, DVector};

/// Newton's method comes down an exponential by one e-fold at a time, and `f64` has about 700.
const MOST_ITERATIONS: usize = 800;
const MOST_HALVINGS: i32 = 60;
/// The algebraic variables are solved for to this share of the tolerance, if rounding allows.
const SETTLED: f64 = 1e-6;
/// Where the user's guess fails, others are tried at these distances from it, over its size.
const OTHER_GUESSES: [f64; 12] = [1e-3, -1e-3, 0.5, -0.5, 3.0, -3.0, 30.0, -30.0, 1e3, -1e3, 1e6, -1e6];

/// `out = matrix x`, with no matrix standing for the identity.
#[inline(always)]
pub fn times_matrix<T: Real>(matrix: Option<&DMatrix<f64>>, x: &[T], out: &mut [T]) {
    let Some(matrix) = matrix else { return out.copy_from_slice(x) };
    for (i, out) in out.iter_mut().enumerate() {
        *out = x
            .iter()
            .enumerate()
            .fold(T::constant(0.0), |sum, (j, x)| x.times_plus(Portable, matrix[(i, j)], sum));
    }
}

/// The parts of a mass matrix `M`.
struct Separated {
    /// Gives one solution of `M x = f`, if there is any.
    inverse: DMatrix<f64>,
    /// The combinations of the equations that are algebraic.
    constraints: DMatrix<f64>,
    /// The changes of the state that `M` does not see.
    free: DMatrix<f64>,
}

impl Separated {
    /// By elimination with full pivoting, since nalgebra's SVD is wrong on some singular matrices.
    fn new(mass: &DMatrix<f64>) -> Self {
        // Rows are equilibrated, so that a small capacitance is not mistaken for none.
        let scale = |i, _| Some(mass.row(i).amax()).filter(|&largest| largest > 0.0).map_or(1.0, f64::recip);
        let (d, mut rows) = (mass.nrows(), DMatrix::from_diagonal(&DVector::from_fn(mass.nrows(), scale)));
        let (row_swaps, lower, mut upper, column_swaps) = (&rows * mass).full_piv_lu().unpack();
        row_swaps.permute_rows(&mut rows);
        lower.solve_lower_triangular_with_diag_mut(&mut rows, 1.0);
        let rank = upper.diagonal().iter().take_while(|pivot| pivot.abs() > 1e-13 * d as f64).count();
        upper.view_mut((rank, rank), (d - rank, d - rank)).fill_with_identity();
        let mut columns = DMatrix::identity(d, d);
        upper.solve_upper_triangular_mut(&mut columns);
        column_swaps.inv_permute_rows(&mut columns);
        Self {
            inverse: columns.columns(0, rank) * rows.rows(0, rank),
            constraints: rows.rows(rank, d - rank).into_owned(),
            free: columns.columns(rank, d - rank).into_owned(),
        }
    }

    /// The maps from `f` to the slope `u'`, and from `f` to the distance from the constraints.
    fn maps(&self, jacobian: &DMatrix<f64>) -> Option<[DMatrix<f64>; 2]> {
        let gradients = &self.constraints * jacobian;
        let solved = match self.free.ncols() {
            0 => self.constraints.clone(),
            _ => (&gradients * &self.free).lu().solve(&self.constraints)?,
        };
        let to_miss = Some(&self.free * &solved).filter(|map| map.iter().all(|x| x.is_finite()))?;
        Some([&self.inverse - &self.free * (solved * jacobian * &self.inverse), to_miss])
    }

    /// A change of all the algebraic variables, in no special direction.
    fn free_direction(&self) -> DVector<f64> {
        &self.free * DVector::from_fn(self.free.ncols(), |i, _| 1.0 + irregular(i))
    }
}

/// The field at a solution of the algebraic equations, and the maps there.
type Settled<S> = Result<(S, [DMatrix<f64>; 2]), Stuck>;

/// Why Newton's method gave up.
#[derive(PartialEq)]
enum Stuck {
    SingularAtOnce,
    Elsewhere,
}

impl<S: State> System<'_, S> {
    /// The slope `u'` where the solve starts or restarts. With a mass matrix it fails unless the equations
    /// have index 1, and it moves the algebraic variables of `u` onto the constraints.
    #[inline]
    pub fn starting_slope(&mut self, t: f64, u: &mut S, slope: &mut S) -> Result<(), Error> {
        self.eval(t, u, slope)?;
        match &self.task.options.mass {
            Some(mass) => self.constrain(&Separated::new(mass), t, u, slope),
            None => check_finite("the field", slope.components()),
        }
    }

    /// The same at a state that is left as it is.
    pub fn slope(&mut self, t: f64, u: &S) -> Result<S, Error> {
        let mut slope = zeros_like(u);
        self.starting_slope(t, &mut u.clone(), &mut slope)?;
        Ok(slope)
    }

    /// `slope` arrives as the field at `u`.
    fn constrain(&mut self, equations: &Separated, t: f64, u: &mut S, slope: &mut S) -> Result<(), Error> {
        let (guess, at_guess) = (u.clone(), check_finite("the field", slope.components()));
        let size = guess.components().iter().fold(0.0, |size, x| x.value().abs().max(size));
        let mut always_singular = true;
        for distance in [0.0].into_iter().chain(OTHER_GUESSES) {
            if distance != 0.0 {
                let change = equations.free_direction() * (distance * if size > 0.0 { size } else { 1.0 });
                for ((x, &guess), &change) in
                    u.components_mut().iter_mut().zip(guess.components()).zip(&change)
                {
                    *x = guess + Scalar::constant(change);
                }
            }
            match self.settle(equations, t, u) {
                Ok(Ok((f, maps))) => return self.slope_on_constraints(t, (u, &f), maps, slope),
                Ok(Err(stuck)) => always_singular &= stuck == Stuck::SingularAtOnce,
                Err(error) if distance == 0.0 => return Err(error),
                Err(_) => {}
            }
        }
        at_guess?;
        Err(match always_singular {
            true => Error::unsupported(
                "the algebraic equations do not determine their variables, so the index is above 1",
            ),
            false => Error::new(
                ErrorKind::NotConverged,
                "no solution of the algebraic equations was found for this state",
            ),
        })
    }

    /// Newton's method, with steps that are halved until the next would be shorter (Deuflhard, Newton Methods for
    /// Nonlinear Problems, 3.3).
    fn settle(&mut self, equations: &Separated, t: f64, u: &mut S) -> Result<Settled<S>, Error> {
        let (mut differentiator, mut jacobian) =
            (Differentiator::new(u), equations.inverse.map(|_| Scalar::constant(0.0)));
        let [mut f, mut miss, mut trial, mut next_miss] = [(); 4].map(|()| zeros_like(u));
        let values = |state: &S| state.components().iter().map(|x| x.value()).collect::<Vec<_>>();
        self.eval(t, u, &mut f)?;
        for iteration in 0..MOST_ITERATIONS {
            if !equations.free.is_empty() {
                differentiator.jacobian(self, t, 0.0, u, &mut jacobian)?;
            }
            let finite = check_finite("", f.components()).is_ok();
            let Some(maps) = equations.maps(&jacobian.map(Scalar::value)).filter(|_| finite) else {
                return Ok(Err(if iteration == 0 { Stuck::SingularAtOnce } else { Stuck::Elsewhere }));
            };
            times_matrix(Some(&maps[1]), f.components(), miss.components_mut());
            let here = values(u);
            let norm = |system: &Self, miss: &S| {
                system.tolerance.mean_square(Portable, &values(miss), &here, &here).sqrt()
            };
            let (size, noise) =
                (norm(self, &miss), 8.0 * TimeOf::<S>::EPSILON * DVector::from_row_slice(&here).amax());
            let is_close = size <= 1.0 || values(&miss).iter().all(|x| x.abs() <= noise);
            let shrank = (0..if is_close { 1 } else { MOST_HALVINGS }).any(|halvings| {
                let share = 0.5f64.powi(halvings);
                for ((trial, &x), miss) in
                    trial.components_mut().iter_mut().zip(u.components()).zip(miss.components())
                {
                    *trial = x - miss.times(share);
                }
                let is_defined = self.eval(t, &trial, &mut f).is_ok();
                times_matrix(Some(&maps[1]), f.components(), next_miss.components_mut());
                is_defined && norm(self, &next_miss) < (1.0 - 0.25 * share) * size
            });
            if !shrank && !is_close {
                return Ok(Err(Stuck::Elsewhere));
            }
            // Even where the values need no step, their derivatives do.
            if shrank || check_finite("", f.components()).is_ok() {
                std::mem::swap(u, &mut trial);
            }
            if !shrank || size <= SETTLED {
                self.eval(t, u, &mut f)?;
                return Ok(Ok((f, maps)));
            }
        }
        Ok(Err(Stuck::Elsewhere))
    }

    /// The algebraic variables follow both the differential ones and the time.
    fn slope_on_constraints(
        &mut self,
        t: f64,
        (u, f): (&S, &S),
        [to_slope, to_miss]: [DMatrix<f64>; 2],
        slope: &mut S,
    ) -> Result<(), Error> {
        times_matrix(Some(&to_slope), f.components(), slope.components_mut());
        if to_miss.amax() == 0.0 {
            return Ok(());
        }
        let ((start, end), mut by_time) = (self.task.options.span, zeros_like(u));
        let mut drifts = [zeros_like(u), zeros_like(u)];
        for (share, drift) in [1e-4, 1e-3].into_iter().zip(&mut drifts) {
            self.time_derivative(
                self.task.field,
                (t, share * (end - start)),
                (u, f),
                drift,
                (&mut by_time, &mut Vec::new()),
            )?;
            times_matrix(Some(&to_miss), by_time.components(), drift.components_mut());
        }
        let [near, far] = drifts.each_ref().map(State::components);
        for (i, slope) in slope.components_mut().iter_mut().enumerate() {
            // Differences that disagree have straddled a jump.
            if near[i].finite() && (near[i] - far[i]).value().abs() < 0.5 * near[i].value().abs() {
                *slope = *slope - near[i];
            }
        }
        Ok(())
    }
}
