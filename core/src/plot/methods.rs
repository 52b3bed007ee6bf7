//! Pictures of a Runge-Kutta method.

use std::f64::consts::PI;
use std::ops::RangeInclusive;

use super::axis::percentile;
use super::{Colour, Figure, Grid, Series};
use crate::learnability::{Branch, Error, Integrator};
use crate::{Complex, Tableau};

/// Points a side. The number is even, so that no row lies on the real axis, where roots are often ambiguous.
const SIDE: usize = 320;

/// Where `|R(z)| <= 1`. For a second-order method, `|R|` along the imaginary axis, where oscillations lie.
///
/// ```
/// use kutta::{Method, methods::Rk4, plot};
///
/// assert!(plot::stability_region(Rk4::TABLEAU).to_svg().contains("Stability region of Rk4"));
/// ```
pub fn stability_region(tableau: &Tableau) -> Figure {
    if tableau.family.is_second_order() {
        return amplification(tableau);
    }
    let integrator = Integrator::new(tableau);
    let stable = |x: f64, y: f64| -x - integrator.log_excess(Complex::new(x, y));
    let (real, imaginary) = frame_of_boundary(&integrator, tableau.l_stable);
    let region = Series::region(Grid::sample(real.clone(), imaginary.clone(), SIDE, stable), 0.0);
    plane(format!("Stability region of {}", tableau.name))
        .with(Series::line([(*real.start(), 0.0), (*real.end(), 0.0)]).colour(Colour::Grey).thin())
        .with(Series::line([(0.0, *imaginary.start()), (0.0, *imaginary.end())]).colour(Colour::Grey).thin())
        .with(region.label("|R(z)| ≤ 1"))
}

fn amplification(tableau: &Tableau) -> Figure {
    let size = |y: f64| (y, tableau.stability(Complex::new(0.0, y)).norm());
    // Far enough to see the growth set in.
    let end = 1.1
        * (1..4000)
            .map(|i| size(0.05 * f64::from(i)))
            .find(|point| point.1 > 2.0)
            .map_or(200.0, |point| point.0);
    Figure::new(format!("Stability of {} on q'' = −ω² q", tableau.name))
        .x_label("h ω")
        .y_label("growth in a step")
        .y_range(0.0..=2.0)
        .with(Series::line([(0.0, 1.0), (end, 1.0)]).colour(Colour::Grey).thin())
        .with(Series::line((0..=800).map(|i| size(end * f64::from(i) / 800.0))).label("|R(i h ω)|"))
}

/// A rectangle round the curve `|R| = 1`, without the parts that run off to infinity or are too small to see.
fn frame_of_boundary(integrator: &Integrator, l_stable: bool) -> (RangeInclusive<f64>, RangeInclusive<f64>) {
    let mut boundary = Vec::new();
    for phase in (0..64).map(|index| PI * (f64::from(index) + 0.5) / 64.0) {
        let [roots, next] = [phase, phase + 0.01].map(|phase| integrator.all_roots(Complex::new(0.0, phase)));
        // As the phase goes once round, a root goes round its island. One that barely moves is on a speck.
        boundary.extend(roots.into_iter().filter(|root| next.iter().all(|next| (next - root).norm() > 2e-4)));
    }
    let far = if l_stable { f64::INFINITY } else { 2.5 * median_size(&boundary) };
    let near = || boundary.iter().filter(|z| z.norm() <= far);
    let height = near().map(|z| z.im.abs()).fold(0.5, f64::max);
    let left = near().map(|z| z.re).fold(-height, f64::min);
    let right =
        near().map(|z| z.re).fold(if integrator.is_explicit() { 0.4 } else { 1.0 } * height, f64::max);
    (left - 0.2 * height..=right + 0.2 * height, -1.2 * height..=1.2 * height)
}

/// Where `|R(z)| >= |exp(z)|`. At 0, a method of order p has p + 1 such fingers (Wanner, Hairer and Nørsett, 1978).
/// A second-order method has no single R, and its picture is empty.
pub fn order_star(tableau: &Tableau) -> Figure {
    if tableau.family.is_second_order() {
        return plane(format!("{} has no order star", tableau.name));
    }
    let integrator = Integrator::new(tableau);
    let excess = |x: f64, y: f64| {
        let z = Complex::new(x, y);
        // Without the factor that vanishes at 0, the fingers are drawn straight into it.
        integrator.log_excess(z) / z.norm().powi(tableau.order as i32 + 1)
    };
    // Each bounded finger holds a zero or a pole of R, which the roots approach far to the left and right.
    let roots_at = |x: f64| median_size(&integrator.all_roots(x.into()));
    let reach =
        1.8 * roots_at(-1e3).max(if tableau.explicit { 0.0 } else { roots_at(20.0).min(20.0) }).max(1.5);
    let star = Series::region(Grid::sample(-reach..=reach, -reach..=reach, SIDE, excess), 0.0);
    plane(format!("Order star of {}", tableau.name)).with(star.colour(Colour::Red).label("|R(z)| ≥ |exp(z)|"))
}

/// Contours of the principal root's learnability coefficient, for `|Re z|` and `|Im z|` up to pi, where aliasing
/// begins. A second-order method has no such equation, and its picture is empty.
pub fn learnability(tableau: &Tableau) -> Figure {
    learnability_map(&Integrator::new(tableau), Branch::Principal, -PI..=PI, -PI..=PI)
        .unwrap_or_else(|_| plane(format!("{} has no learnability equation", tableau.name)))
}

/// Contours of the learnability coefficient of any branch over any rectangle. Grey marks where it has no root.
///
/// # Errors
/// As [`Integrator::map`].
pub fn learnability_map(
    integrator: &Integrator,
    branch: Branch,
    real: RangeInclusive<f64>,
    imaginary: RangeInclusive<f64>,
) -> Result<Figure, Error> {
    let values = integrator.map(real.clone(), imaginary.clone(), [SIDE; 2])?.coefficients(branch);
    let root = match branch {
        Branch::Principal => "principal root".to_owned(),
        Branch::Nearest(0) => "nearest root".to_owned(),
        Branch::Nearest(rank) => format!("root {} by distance", rank + 1),
        Branch::Rightmost(0) => "rightmost root".to_owned(),
        Branch::Rightmost(rank) => format!("root {} from the right", rank + 1),
    };
    let levels = levels_for(&values);
    let contours = Series::contours(Grid::new(real, imaginary, SIDE, values), &levels);
    Ok(plane(format!("Learnability of {integrator}, {root}")).with(contours.label("|w / z − 1|")))
}

/// Round levels that bring out the range in which most of the coefficients lie.
fn levels_for(coefficients: &[f64]) -> Vec<f64> {
    let [low, high] = [1, 99].map(|percent| percentile(coefficients.iter().copied(), percent));
    if high < 0.1 {
        (0..8).map(|below| 10f64.powf(high.log10().floor() - f64::from(below))).collect()
    } else if low < 1e-3 {
        vec![1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0]
    } else if low < 0.3 {
        vec![0.01, 0.03, 0.1, 0.2, 0.3, 0.5, 0.7, 1.0, 2.0, 3.0]
    } else {
        vec![0.3, 0.5, 0.7, 1.0, 1.5, 2.0, 3.0, 5.0, 10.0]
    }
}

fn median_size(points: &[Complex<f64>]) -> f64 {
    percentile(points.iter().map(|z| z.norm()), 50)
}

fn plane(title: String) -> Figure {
    Figure::new(title).x_label("Re z").y_label("Im z").equal_axes()
}
