//! Least squares where the rank may be deficient.

use nalgebra::{DMatrix, DVector};

/// The shortest `x` that minimises `|matrix x - right|`, with pivots up to `floor` taken as zero.
///
/// This is the method of Peters and Wilkinson (1970). nalgebra's SVD is wrong on some singular matrices.
pub fn shortest_least_squares(
    matrix: DMatrix<f64>,
    mut right: DVector<f64>,
    floor: f64,
) -> Option<DVector<f64>> {
    let (row_swaps, lower, upper, column_swaps) = matrix.full_piv_lu().unpack();
    let rank = (0..upper.nrows()).take_while(|&i| upper[(i, i)].abs() > floor).count();
    if rank == 0 {
        return Some(DVector::zeros(upper.ncols()));
    }
    row_swaps.permute_rows(&mut right);
    let (q, r) = lower.columns(0, rank).into_owned().qr().unpack();
    let reduced = r.solve_upper_triangular(&q.tr_mul(&right))?;
    let (q, r) = upper.rows(0, rank).transpose().qr().unpack();
    let mut x = q * r.tr_solve_upper_triangular(&reduced)?;
    column_swaps.inv_permute_rows(&mut x);
    Some(x)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inverts_a_singular_matrix_on_its_range() {
        // (1, -1, 0) has the eigenvalue 54, (1, 1, -2) has 30, and (1, 1, 1) has 0.
        let matrix =
            DMatrix::from_row_slice(3, 3, &[32.0, -22.0, -10.0, -22.0, 32.0, -10.0, -10.0, -10.0, 20.0]);
        let x = shortest_least_squares(
            matrix,
            DVector::from_row_slice(&[54.0 + 30.0 + 7.0, -54.0 + 30.0 + 7.0, -60.0 + 7.0]),
            1e-11,
        );
        assert!((x.unwrap() - DVector::from_row_slice(&[2.0, 0.0, -2.0])).amax() < 1e-13);
    }

    #[test]
    fn spreads_over_unknowns_that_act_alike() {
        let x = shortest_least_squares(
            DMatrix::from_row_slice(1, 3, &[1.0, 0.0, 2.0]),
            DVector::from_element(1, 5.0),
            1e-11,
        );
        assert!((x.unwrap() - DVector::from_row_slice(&[1.0, 0.0, 2.0])).amax() < 1e-14);
    }
}
