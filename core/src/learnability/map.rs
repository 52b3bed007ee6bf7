//! The roots over a rectangle of the complex plane.

use std::ops::RangeInclusive;

use super::analysis::{by_distance, checked, nearest_to};
use super::continuation::{ON_THE_SEGMENT, Principal};
use super::error::require;
use super::polynomial::{self, modulus};
use super::{C64, Error, Integrator};

/// A gibibyte of roots.
const MOST_ROOTS: usize = 1 << 26;
/// Bounds the work of following the principal root to each point.
const HIGHEST_FREQUENCY: f64 = 1e3;
const MISSING: C64 = C64::new(f64::INFINITY, 0.0);

/// A rule that picks one root at each point of a [`Map`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Branch {
    /// The root that is continued from 0.
    Principal,
    /// The root of this rank by distance from z. Rank 0 is the nearest.
    Nearest(usize),
    /// The root of this rank by falling real part. For the midpoint rule, ranks 0 and 1 are the plus and the
    /// minus root of `-1 +- sqrt(2 exp(z) - 1)`.
    Rightmost(usize),
}

/// All roots at evenly spaced points of a rectangle, edges included.
#[derive(Clone, Debug)]
pub struct Map {
    integrator: Integrator,
    real_parts: Vec<f64>,
    imaginary_parts: Vec<f64>,
    /// For each point, row by row, the roots by distance, and then `MISSING` for those at infinity.
    roots: Vec<C64>,
    roots_per_point: usize,
}

impl Integrator {
    /// Solves the learnability equation at `columns` by `rows` values of z, on one thread.
    ///
    /// ```
    /// use kutta::learnability::{Branch, Integrator};
    /// use kutta::methods::Rk4;
    ///
    /// let map = Integrator::of::<Rk4>().map(-1.0..=1.0, 0.0..=2.0, [21, 21])?;
    /// assert_eq!(map.roots(10, 10).len(), 4);
    /// assert!(map.coefficients(Branch::Principal)[10 * 21 + 10] < 0.01);
    /// # Ok::<(), kutta::learnability::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the rectangle is not finite or passes `Re z = 600` or `|Im z| = 1000`, a side has fewer than two
    /// points, or the map would hold more than 2^26 roots.
    pub fn map(
        &self,
        real: RangeInclusive<f64>,
        imaginary: RangeInclusive<f64>,
        [columns, rows]: [usize; 2],
    ) -> Result<Map, Error> {
        self.require_equation()?;
        for (&re, &im) in [(real.start(), imaginary.start()), (real.end(), imaginary.end())] {
            checked(C64::new(re, im))?;
            require!(
                im.abs() <= HIGHEST_FREQUENCY,
                "a map must stay within |Im z| <= {HIGHEST_FREQUENCY}, not {im}"
            );
        }
        let roots_per_point = self.substeps * self.equation.degree();
        require!(columns >= 2 && rows >= 2, "a map needs at least 2 by 2 points, not {columns} by {rows}");
        let count = columns.saturating_mul(rows).saturating_mul(roots_per_point);
        require!(
            count <= MOST_ROOTS,
            "{columns} by {rows} points with {roots_per_point} roots each pass the limit of {MOST_ROOTS} roots"
        );

        let (real_parts, imaginary_parts) = (spaced(&real, columns), spaced(&imaginary, rows));
        let mut roots = Vec::with_capacity(count);
        for &im in &imaginary_parts {
            let mut trackers = vec![Tracker::default(); self.substeps];
            for &re in &real_parts {
                let (z, start) = (checked(C64::new(re, im))?, roots.len());
                if im == 0.0 {
                    // Only the general solver keeps real roots real and pairs exact.
                    roots.extend(self.all_roots(z));
                } else {
                    for (tracker, target) in trackers.iter_mut().zip(self.targets(z)) {
                        let found = tracker.solve(self.equation.coefficients(target));
                        roots.extend(found.iter().map(|v| v * self.substeps as f64));
                    }
                }
                roots[start..].sort_unstable_by(|&a, &b| by_distance(z, a, b));
                roots.resize(start + roots_per_point, MISSING);
            }
        }
        Ok(Map { integrator: self.clone(), real_parts, imaginary_parts, roots, roots_per_point })
    }
}

fn spaced(range: &RangeInclusive<f64>, count: usize) -> Vec<f64> {
    let fractions = (0..count).map(|index| index as f64 / (count - 1) as f64);
    fractions.map(|fraction| range.start() * (1.0 - fraction) + range.end() * fraction).collect()
}

impl Map {
    /// The value of z at a point. Column 0 and row 0 are at the starts of the ranges.
    ///
    /// # Panics
    /// If the point is outside the map.
    #[must_use]
    pub fn z(&self, column: usize, row: usize) -> C64 {
        C64::new(self.real_parts[column], self.imaginary_parts[row])
    }

    /// The finite roots w at a point, the nearest to z first.
    ///
    /// # Panics
    /// If the point is outside the map.
    #[must_use]
    pub fn roots(&self, column: usize, row: usize) -> &[C64] {
        let columns = self.real_parts.len();
        assert!(column < columns, "column {column} is outside a map of {columns} columns");
        let roots = &self.roots[(row * columns + column) * self.roots_per_point..][..self.roots_per_point];
        &roots[..roots.partition_point(|&root| root != MISSING)]
    }

    /// The coefficient of one branch at every point, row by row. NaN marks where it is ambiguous or absent.
    #[must_use]
    pub fn coefficients(&self, branch: Branch) -> Vec<f64> {
        let columns = self.real_parts.len();
        let mut coefficients = Vec::with_capacity(columns * self.imaginary_parts.len());
        for (row, im) in self.imaginary_parts.iter().enumerate() {
            let n = self.integrator.substeps as f64;
            let branch_points: Vec<C64> = self.integrator.equation.branch_points(im.abs() / n).collect();
            let mut root = None;
            for column in 0..columns {
                let roots = self.roots(column, row);
                root = match branch {
                    Branch::Nearest(rank) => roots.get(rank).copied(),
                    Branch::Rightmost(rank) => {
                        let mut roots = roots.to_vec();
                        roots.sort_by(|a, b| b.re.total_cmp(&a.re));
                        roots.get(rank).copied()
                    }
                    Branch::Principal => root
                        .and_then(|left| self.principal_from_the_left(left, column, row, &branch_points))
                        .or_else(|| self.principal(column, row)),
                };
                let coefficient = |w| self.integrator.root(self.z(column, row), w).coefficient();
                coefficients.push(root.map_or(f64::NAN, coefficient));
            }
        }
        coefficients
    }

    fn principal(&self, column: usize, row: usize) -> Option<C64> {
        let n = self.integrator.substeps as f64;
        match self.integrator.equation.principal(checked(self.z(column, row)).ok()? / n) {
            Ok(Principal::Unique(v)) => Some(v * n),
            _ => None,
        }
    }

    /// The root that continues the left neighbour's principal root, where it is sure to be principal too. That
    /// is so if no branch point lies in the triangle which the two points form with 0.
    fn principal_from_the_left(
        &self,
        left: C64,
        column: usize,
        row: usize,
        branch_points: &[C64],
    ) -> Option<C64> {
        let n = self.integrator.substeps as f64;
        let (from, to) = (self.z(column - 1, row) / n, self.z(column, row) / n);
        let (low, high) = (from.re.min(to.re), from.re.max(to.re));
        let slack = 10.0 * ON_THE_SEGMENT * to.l1_norm();
        let inside = |point: &C64| {
            let height = point.im / to.im;
            (0.0..=1.0).contains(&height)
                && (height * low - slack..=height * high + slack).contains(&point.re)
        };
        let short = high - low < (self.integrator.equation.clearance(to) / 3.0).min(0.25);
        if !short || to.im.abs() <= slack || branch_points.iter().any(inside) {
            return None;
        }
        let roots = self.roots(column, row);
        let nearest = roots[nearest_to(left, roots)?];
        let moved = modulus(nearest - left);
        let rivals = roots.iter().filter(|&&root| modulus(root - left) <= 4.0 * moved).count();
        // A root on its way through infinity jumps, and another may then be nearer.
        (rivals == 1 && moved < 0.25 * modulus(left)).then_some(nearest)
    }
}

/// Solves a sequence of polynomials that change little from one to the next.
#[derive(Clone, Default)]
struct Tracker {
    coefficients: Vec<C64>,
    roots: Vec<C64>,
    /// The first to fourth backward differences of each root along the sequence.
    differences: Vec<[C64; 4]>,
    /// How many of those differences are known.
    known: usize,
    guesses: Vec<C64>,
}

impl Tracker {
    fn solve(&mut self, coefficients: impl Iterator<Item = C64>) -> &[C64] {
        self.coefficients.clear();
        self.coefficients.extend(coefficients);
        self.guesses.clear();
        let predictions = self.roots.iter().zip(&self.differences);
        self.guesses.extend(predictions.map(|(root, [a, b, c, d])| root + (a + b) + (c + d)));

        if self.guesses.len() + 1 == self.coefficients.len() && (0..5).any(|_| self.newton()) {
            self.known = (self.known + 1).min(4);
            for ((root, &new), differences) in
                self.roots.iter_mut().zip(&self.guesses).zip(&mut self.differences)
            {
                let mut change = new - std::mem::replace(root, new);
                for difference in &mut differences[..self.known] {
                    change -= std::mem::replace(difference, change);
                }
            }
        } else {
            self.roots = polynomial::roots(&self.coefficients);
            self.differences = vec![[C64::ZERO; 4]; self.roots.len()];
            self.known = 0;
        }
        &self.roots
    }

    /// One step for every guess. Returns whether they are now distinct roots, accurate to rounding.
    fn newton(&mut self) -> bool {
        let (mut largest_step, mut converged) = (0.0_f64, true);
        // Newton squares the error, measured against the root's size and its distance from the others.
        const SQUARED_TOLERANCE: f64 = 1e-16;
        for x in &mut self.guesses {
            let (mut value, mut slope) = (C64::ZERO, C64::ZERO);
            for coefficient in self.coefficients.iter().rev() {
                slope = slope * *x + value;
                value = value * *x + coefficient;
            }
            let step = value / slope;
            *x -= step;
            largest_step = largest_step.max(step.norm_sqr());
            converged &= step.norm_sqr() < SQUARED_TOLERANCE * x.norm_sqr() && slope.norm_sqr().is_normal();
        }
        let apart = |(index, x): (usize, &C64)| {
            // Two guesses can agree to rounding although neither moved, hence the second bound.
            let least = (largest_step / SQUARED_TOLERANCE).max(1e-12 * x.norm_sqr());
            self.guesses[..index].iter().all(|other| (x - other).norm_sqr() > least)
        };
        converged && self.guesses.iter().enumerate().all(apart)
    }
}
