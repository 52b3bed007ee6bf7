//! What a step does to `q'' = lambda^2 q`, with `z = h lambda` (van der Houwen and Sommeijer, SIAM J. Numer.
//! Anal. 24, 1987).

use super::Slack;
use super::rational::Rational;
use super::stability::exponential;
use super::uncertain::Uncertain;
use crate::algebra::polynomial::Polynomial;
use crate::algebra::positivity::reach;
use crate::algebra::real::Real;
use crate::printing;
use crate::table::Table;

/// The matrix that takes position and velocity over a step. Its eigenvalues R stand for `exp(z)` and `exp(-z)`,
/// and solve `denominator R^2 - trace R + determinant = 0`.
#[derive(Clone, Debug)]
pub struct StepMatrix {
    pub trace: Polynomial,
    pub determinant: Polynomial,
    denominator: Polynomial,
}

impl StepMatrix {
    /// Of a method for first-order equations, whose eigenvalues are R(z) and R(-z).
    pub fn of_rational(Rational { p, q }: &Rational) -> Self {
        let mixed = p.times(&q.reflected());
        Self {
            trace: mixed.plus(&mixed.reflected()),
            determinant: p.times(&p.reflected()),
            denominator: q.times(&q.reflected()),
        }
    }

    /// Of an explicit Nystrom method, from the tables of its position and its velocity.
    pub fn of_nystrom(tables: &[Table], slack: Slack) -> Uncertain<Self> {
        Uncertain::new(Self::nystrom(tables), tables, slack.entry(), Self::nystrom)
    }

    fn nystrom(tables: &[Table]) -> Self {
        let (position, one) = (&tables[0], Real::integer(1));
        // `start + z^2 sum(weight stage)`.
        let advance = |start: &Real, weights: &[Real], stages: &[Polynomial]| {
            let terms = stages.iter().zip(weights).filter(|(_, weight)| !weight.is_zero());
            terms.fold(Polynomial::monomial(start.clone(), 0), |sum, (stage, weight)| {
                sum.plus(&stage.times(&Polynomial::monomial(weight.clone(), 2)))
            })
        };
        let column = |starts: Vec<Real>, velocity: &Real| {
            let mut stages = Vec::new();
            for (start, row) in starts.iter().zip(&position.a) {
                stages.push(advance(start, row, &stages));
            }
            (advance(&one, position.b(), &stages), advance(velocity, tables[1].b(), &stages))
        };
        let (qq, vq) = column(vec![one.clone(); position.stages()], &Real::ZERO);
        let (qv, vv) = column(position.given_nodes(), &one);
        Self {
            trace: qq.plus(&vv),
            determinant: qq.times(&vv).minus(&qv.times(&vq)),
            denominator: Polynomial::one(),
        }
    }
}

impl Uncertain<StepMatrix> {
    /// The denominator less the determinant, which vanishes up to the order.
    pub fn damping(&self, order: usize) -> Polynomial {
        let damping = self.significant(|m| m.denominator.minus(&m.determinant));
        damping.map(|k, x| if k <= order { Real::ZERO } else { x.clone() })
    }

    /// The trace and the determinant of the explicit method that rounded coefficients stand for.
    pub fn ideal(&self, order: usize) -> (Polynomial, Polynomial) {
        (self.significant(|m| m.trace.clone()), Polynomial::one().minus(&self.damping(order)))
    }

    /// Its eigenvalues in closed form.
    pub fn formula(&self, order: usize) -> String {
        let (trace, determinant) = self.ideal(order);
        let half_trace = trace.map(|_, x| x.clone().times_power_of_two(-1));
        printing::eigenvalues(
            &printing::terms(&half_trace, |_| None),
            &printing::terms(&determinant, |_| None),
        )
    }

    /// How far along the imaginary axis both eigenvalues stay in the unit disc (Schur and Cohn's conditions).
    pub fn imaginary_interval(&self, order: usize, slack: Slack) -> f64 {
        let margins = [
            self.damping(order),
            self.significant(|m| m.denominator.plus(&m.determinant).minus(&m.trace)),
            self.significant(|m| m.denominator.plus(&m.determinant).plus(&m.trace)),
        ];
        margins.iter().map(|margin| imaginary_reach(margin, slack)).fold(f64::INFINITY, f64::min)
    }

    /// r, if a step loses `O(z^(r + 1))` of the amplitude. `None` if it loses nothing.
    pub fn dissipation_order(&self, order: usize) -> Option<usize> {
        self.damping(order).coefficients().iter().position(|x| !x.is_zero()).map(|power| power - 1)
    }

    /// q, if a step errs by `O(z^(q + 1))` in the phase, whose cosine is the trace over twice the root of the
    /// determinant.
    pub fn dispersion_order(&self, order: usize, precision: u64) -> usize {
        let degree = 2 * self.value.trace.degree().max(self.value.denominator.degree()) + 4;
        let exp = exponential(degree + 1, precision);
        let twice_cosh = exp.plus(&exp.reflected());
        let square = twice_cosh.times(&twice_cosh).truncated(degree);
        let miss = self.significant(|m| {
            m.trace
                .times(&m.trace)
                .minus(&m.determinant.times(&m.denominator).times(&square))
                .truncated(degree)
        });
        (order + 2..degree).find(|&power| !miss.coefficient(power).is_zero()).unwrap_or(degree) - 2
    }
}

/// The largest y up to which an even polynomial is not negative at `iy`.
pub fn imaginary_reach(even: &Polynomial, slack: Slack) -> f64 {
    let in_z_squared: Polynomial = even.coefficients().iter().step_by(2).cloned().collect();
    reach(&in_z_squared.reflected(), slack.identity).sqrt()
}
