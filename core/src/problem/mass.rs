//! The algebraic equations that a singular mass matrix hides.

use super::{Differentiator, Error, ErrorKind, State, System, zeros_like};
use crate::number::simd::Portable;
use crate::number::{Real, Scalar};
use nalgebra::{DMatrix, DVector};

/// The rank of a mass matrix, and combinations of the equations: that many differential ones, and then
/// the algebraic ones.
fn separate(mass: &DMatrix<f64>) -> (usize, DMatrix<f64>) {
    // Rows are equilibrated, so that a small capacitance is not mistaken for none.
    let scale = |i, _| Some(mass.row(i).amax()).filter(|&largest| largest > 0.0).map_or(1.0, f64::recip);
    let scale = DMatrix::from_diagonal(&DVector::from_fn(mass.nrows(), scale));
    let svd = (&scale * mass).svd(true, false);
    (svd.rank(1e-13 * mass.nrows() as f64), svd.u.expect("it was asked for").transpose() * scale)
}

/// The maps from `f` to the slope `u'`, and from `f` to the distance from the constraints.
fn maps(
    mass: &DMatrix<f64>,
    (rank, rows): &(usize, DMatrix<f64>),
    jacobian: DMatrix<f64>,
) -> Result<[DMatrix<f64>; 2], Error> {
    let parts = [(0, *rank), (*rank, mass.nrows() - rank)];
    let mut matrix = rows * mass;
    matrix.rows_mut(*rank, parts[1].1).copy_from(&(rows.rows(*rank, parts[1].1) * jacobian));
    let inverse =
        matrix.lu().try_inverse().filter(|inverse| inverse.iter().all(|x| x.is_finite())).ok_or_else(
            || {
                Error::unsupported(
                    "the algebraic equations do not determine their variables, so the index is above 1",
                )
            },
        )?;
    Ok(parts.map(|(first, count)| inverse.columns(first, count) * rows.rows(first, count)))
}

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

impl<S: State> System<'_, S> {
    /// The slope `u'` where the solve starts or restarts. With a mass matrix it fails unless the equations
    /// have index 1, and it moves the algebraic variables of `u` onto the constraints.
    #[inline]
    pub fn starting_slope(&mut self, t: f64, u: &mut S, slope: &mut S) -> Result<(), Error> {
        self.eval(t, u, slope)?;
        let (written, wanted) = (slope.components().len(), u.components().len());
        if written != wanted {
            return Err(Error::invalid(format!(
                "the field gave {written} components for a state of {wanted}"
            )));
        }
        super::check_finite("the field", slope.components())?;
        self.task.options.mass.as_ref().map_or(Ok(()), |mass| self.constrain(mass, t, u, slope))
    }

    fn constrain(&mut self, mass: &DMatrix<f64>, t: f64, u: &mut S, slope: &mut S) -> Result<(), Error> {
        let equations = separate(mass);
        let mut differentiator = Differentiator::new(u);
        let mut jacobian = mass.map(|_| Scalar::constant(0.0));
        let (mut f, mut miss) = (zeros_like(u), zeros_like(u));
        let values = |state: &S| state.components().iter().map(|x| x.value()).collect::<Vec<_>>();
        for _ in 0..20 {
            self.eval(t, u, &mut f)?;
            differentiator.jacobian(self, t, 0.0, u, &mut jacobian)?;
            let [to_slope, to_miss] = maps(mass, &equations, jacobian.map(Scalar::value))?;
            times_matrix(Some(&to_miss), f.components(), miss.components_mut());
            let size = self.tolerance.mean_square(Portable, &values(&miss), &values(u), &values(u)).sqrt();
            for (u, miss) in u.components_mut().iter_mut().zip(miss.components()) {
                *u = *u - *miss;
            }
            let rounding = miss
                .components()
                .iter()
                .all(|x| x.value().abs() <= 1e-15 * DVector::from_vec(values(u)).amax());
            if size <= 1.0 || rounding {
                times_matrix(Some(&to_slope), f.components(), slope.components_mut());
                return Ok(());
            }
        }
        Err(Error::new(ErrorKind::NotConverged, "the algebraic equations have no solution near this state"))
    }
}
