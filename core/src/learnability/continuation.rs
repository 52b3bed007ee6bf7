//! Follows the root that starts at 0 along the straight segment to `s`.
//!
//! The root lives on the Riemann sphere, so it may pass through infinity. It is analytic except at the branch
//! points, which are known beforehand, and each step stays well inside the disc that is free of them.

use super::equation::{Equation, LARGEST_EXPONENT, Target};
use super::polynomial::{DOUBLE_ROOT_ACCURACY, Evaluation, divide, evaluate, modulus};
use super::{C64, Error};

/// A branch point within this angle of the segment is on it, as far as rounding lets one tell.
pub(super) const ON_THE_SEGMENT: f64 = 1e-13;
/// The angle by which the segment is turned to pass such a point.
const DETOUR: f64 = 1e-9;

/// Where the root ends.
#[derive(Clone, Copy, Debug)]
pub(super) enum Principal {
    Unique(C64),
    Ambiguous([C64; 2]),
    Absent,
}

impl Principal {
    pub fn candidates(&self) -> &[C64] {
        match self {
            Self::Unique(root) => std::slice::from_ref(root),
            Self::Ambiguous(roots) => roots,
            Self::Absent => &[],
        }
    }
}

/// A point of the sphere: `x` itself, or `1 / x` if it is `inverted`.
#[derive(Clone, Copy)]
struct Point {
    x: C64,
    inverted: bool,
}

impl Point {
    fn new(x: C64, inverted: bool) -> Self {
        let far = x.l1_norm() > if inverted { 0.25 } else { 8.0 };
        if far { Self { x: x.inv(), inverted: !inverted } } else { Self { x, inverted } }
    }

    /// Proportional to the chordal distance from `root`.
    fn distance(self, root: C64) -> f64 {
        modulus(if self.inverted { root * self.x - 1.0 } else { root - self.x }) / modulus(root).hypot(1.0)
    }
}

impl Equation {
    pub fn principal(&self, s: C64) -> Result<Principal, Error> {
        if s == C64::ZERO {
            return Ok(Principal::Unique(s));
        }
        let roots = || self.roots(Target::new(s));
        if self.degree() == 1 {
            return Ok(roots().pop().map_or(Principal::Absent, Principal::Unique));
        }
        // Further left the root has either come to rest or left the range of f64.
        let end = if s.re < -LARGEST_EXPONENT { s * (0.999 * LARGEST_EXPONENT / -s.re) } else { s };
        if !self.meets_branch_point(end) {
            let point = self.follow(end)?;
            let root =
                if end == s && !point.inverted { Some(point.x) } else { self.identify(point, &roots()) };
            return Ok(root.map_or(Principal::Absent, Principal::Unique));
        }
        let roots = roots();
        let pass =
            |side: f64| self.follow(end * C64::new(1.0, side)).map(|point| self.identify(point, &roots));
        Ok(match (pass(-DETOUR)?, pass(DETOUR)?) {
            (Some(a), Some(b)) if modulus(a - b) <= DOUBLE_ROOT_ACCURACY * modulus(a) => Principal::Unique(a),
            (Some(a), Some(b)) => Principal::Ambiguous([a, b]),
            _ => Principal::Absent,
        })
    }

    fn meets_branch_point(&self, end: C64) -> bool {
        let length = modulus(end);
        self.branch_points(end.im.abs()).any(|point| {
            let turned = point * (end.conj() / length);
            let slack = ON_THE_SEGMENT * turned.re;
            turned.im.abs() < slack && turned.re < length + slack
        })
    }

    /// The one of `roots` that `point` approximates, or none if that is a root at infinity.
    fn identify(&self, point: Point, roots: &[C64]) -> Option<C64> {
        let nearest =
            roots.iter().copied().min_by(|&a, &b| point.distance(a).total_cmp(&point.distance(b)))?;
        let lost =
            roots.len() < self.degree() && point.inverted && modulus(point.x) < point.distance(nearest);
        (!lost).then_some(nearest)
    }

    fn follow(&self, end: C64) -> Result<Point, Error> {
        let length = modulus(end);
        let direction = end / length;
        let mut point = Point::new(C64::ZERO, false);
        let (mut done, mut step, mut tangent) = (0.0, 0.5_f64, direction);
        for _ in 0..20_000 + 100 * length as usize {
            step = step.min(self.clearance(direction * done) / 3.0).max(1e-11 * done.max(1.0));
            let next = length.min(done + step);
            let target = Target::new(if next == length { end } else { direction * next });
            let Some(x) = self.correct(point, tangent * (next - done), target) else {
                step *= 0.5;
                continue;
            };
            point = Point::new(x, point.inverted);
            if next == length {
                return Ok(point);
            }
            tangent = direction * self.tangent(point, target);
            (done, step) = (next, 1.6 * step);
        }
        Err(Error::NoConvergence(format!(
            "rounding hides the path of the principal root near z / substeps = {:.3}; use a smaller h",
            direction * done
        )))
    }

    fn at(&self, point: Point, target: Target) -> Evaluation {
        let ascending = self.coefficients(target);
        if point.inverted { evaluate(ascending, point.x) } else { evaluate(ascending.rev(), point.x) }
    }

    /// The derivative of `point.x` with respect to s.
    fn tangent(&self, point: Point, target: Target) -> C64 {
        // Of the two equal forms, P and exp(s) Q, take the one that is not close to a zero.
        let (side, factor) =
            if target.value().l1_norm() > 1.0 { (&self.p, C64::ONE) } else { (&self.q, target.value()) };
        let horner = |sum: C64, coefficient: &f64| sum * point.x + coefficient;
        let side = if point.inverted {
            side.iter().fold(C64::ZERO, horner)
        } else {
            side.iter().rfold(C64::ZERO, horner)
        };
        Some(divide(factor * side, self.at(point, target).slope))
            .filter(|x| x.is_finite())
            .unwrap_or_default()
    }

    /// Newton's iteration from `from + shift`. Fails if it strays, for it may then find another root.
    fn correct(&self, from: Point, shift: C64, target: Target) -> Option<C64> {
        let predicted = from.x + shift;
        let leash = 0.3 * shift.l1_norm() + 1e-12 * predicted.l1_norm();
        let mut x = predicted;
        for _ in 0..7 {
            let at = self.at(Point { x, ..from }, target);
            if at.vanishes {
                return Some(x);
            }
            let step = divide(at.value, at.slope);
            x -= step;
            if !x.is_finite() || (x - predicted).l1_norm() > leash {
                return None;
            } else if step.l1_norm() <= 1e-14 * x.l1_norm() {
                return Some(x);
            }
        }
        None
    }
}
