//! The programs of one field, one step and one set of options.

use super::lanes::Routines;
use super::rows::Inputs;
use super::slots::{GIVEN, Layout};
use super::turn::Turns;
use crate::graph::{Features, Instructions, Listing, Piecewise, Recording, Routine, Symbol};
use crate::problem::{Options, Tolerance};
use crate::rk::{LOOSEST_RTOL, LOOSEST_RTOL_AT_KINKS, gross_error};
use crate::stepping::SymbolicScheme;
use std::sync::{Arc, Mutex, PoisonError};

/// Beyond this many instructions in a turn, fetching them takes as long as a single solve's loops do.
const LARGEST: usize = 100_000;
/// A single solve refuses a tolerance of fewer roundings, or takes care with it.
const LEAST_RTOL: f64 = 4.0;
/// The kernels that are kept, so that a batch in a loop is compiled once.
const KEPT: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    Lanes(Instructions),
    #[cfg(feature = "cuda")]
    Cuda {
        is_single: bool,
    },
}

impl Target {
    /// The rounding of its arithmetic, and the least number that it holds in full.
    pub fn precision(self) -> (f64, f64) {
        match self {
            #[cfg(feature = "cuda")]
            Self::Cuda { is_single: true } => (f32::EPSILON.into(), f32::MIN_POSITIVE.into()),
            _ => (f64::EPSILON, f64::MIN_POSITIVE),
        }
    }
}

/// All that a kernel depends on.
#[derive(Clone, PartialEq)]
pub struct Order {
    pub scheme: [usize; 4],
    pub target: Target,
    /// Whether there is output inside the span.
    pub saves: bool,
    /// Without what a kernel does not read.
    pub options: Options,
    /// One for each path of the field.
    pub recordings: Vec<Recording>,
}

impl Order {
    /// The same at this share of the tolerance.
    pub fn tightened(&self, share: f64) -> Self {
        let [rtol, atol] =
            [&self.options.rtol, &self.options.atol].map(|tolerance| tolerance.map(|x| x * share));
        Self { options: Options { rtol, atol, ..self.options.clone() }, ..self.clone() }
    }
}

pub enum Code {
    Lanes(Box<Routines>),
    #[cfg(feature = "cuda")]
    Cuda(super::gpu::Source),
}

pub struct Kernel {
    pub field: Piecewise,
    pub features: Features,
    pub layout: Layout,
    pub tolerance: Tolerance,
    pub direction: f64,
    /// Of the field, in an attempt.
    pub evaluations: usize,
    pub code: Code,
}

impl Kernel {
    /// `None` if the field is too large or switches on fixed steps, or the tolerance is too tight.
    pub fn of(order: Order, scheme: &dyn SymbolicScheme) -> Option<Arc<Self>> {
        static RECENT: Mutex<Vec<(Order, Option<Arc<Kernel>>)>> = Mutex::new(Vec::new());
        let mut recent = RECENT.lock().unwrap_or_else(PoisonError::into_inner);
        let place = recent.iter().position(|(known, _)| *known == order).unwrap_or_else(|| {
            recent.truncate(KEPT - 1);
            let kernel = Self::new(&order, scheme).map(Arc::new);
            recent.push((order, kernel));
            recent.len() - 1
        });
        recent[..=place].rotate_right(1);
        recent[0].1.clone()
    }

    fn new(order: &Order, scheme: &dyn SymbolicScheme) -> Option<Self> {
        let Order { target, saves, options, recordings, .. } = order;
        let field = Piecewise::new(recordings, options.adaptive())?;
        if field.field.size() > LARGEST / 10 || (field.margins.is_some() && !options.adaptive()) {
            return None;
        }
        let ([d, params], precision) = (field.inputs, target.precision());
        let rows = if *saves { scheme.rows() } else { 0 };
        let layout = Layout::new(d, [params, field.holds, scheme.carried(d), rows]);
        let mut tolerance = Tolerance::new(options, (d, 1), precision.1)
            .ok()
            .filter(|found| found.rtol >= LEAST_RTOL * precision.0)?;
        let may_kink = options.adaptive() && !field.field.is_polynomial();
        tolerance.cap(if may_kink { LOOSEST_RTOL_AT_KINKS } else { LOOSEST_RTOL });
        let gross = (may_kink && scheme.tuning().stability.is_finite()).then(|| gross_error(tolerance.rtol));
        tolerance.raise_floor(scheme.least_floor(precision.1));
        let turns = Turns {
            scheme,
            field: &field,
            layout: &layout,
            options,
            tolerance,
            gross,
            lands: *saves && rows == 0,
            precision,
        };
        let list = |program: &dyn Fn(&mut [Symbol]) -> Option<()>| {
            let listing = Listing::record(layout.size(), matches!(target, Target::Lanes(_)), program)?;
            (listing.size() <= LARGEST).then_some(listing)
        };
        let listings = [list(&|x| turns.begin(x))?, list(&|x| turns.turn(x))?, list(&|x| turns.output(x))?];
        let code = match *target {
            Target::Lanes(instructions) => {
                let [begin, turn, output] = listings.map(|listing| Routine::new(listing, instructions));
                Code::Lanes(Box::new(Routines { begin, turn, output }))
            }
            #[cfg(feature = "cuda")]
            Target::Cuda { is_single } => {
                Code::Cuda(super::gpu::Source::new(&listings, &layout, order, is_single))
            }
        };
        let (features, tolerance) =
            (if options.adaptive() { field.features() } else { Features::None }, turns.tolerance);
        Some(Self {
            features,
            field,
            layout,
            tolerance,
            direction: options.direction(),
            evaluations: scheme.evaluations(),
            code,
        })
    }
}

/// A kernel's work on some members, from one stop to the next.
pub struct Leg<'l> {
    /// The slots that are [`GIVEN`].
    pub given: [f64; GIVEN],
    pub inputs: Inputs<'l>,
    /// The saved times inside it.
    pub saves: &'l [f64],
    /// The states at those, from the first member's first one on, and the distance from one member's to the next.
    pub saved: (&'l mut [f64], usize),
    /// Each member's state at the end. It begins with NaN if the member did not get there.
    pub ends: &'l mut [f64],
    /// One for each member, or none. Only lanes write them.
    pub logs: &'l mut [Log],
    pub keeps_steps: bool,
}

/// What an ensemble keeps of a member beside its states.
#[derive(Clone, Default)]
pub struct Log {
    pub attempts: usize,
    pub steps: usize,
    /// If it keeps steps: the start and the length of each, the state there and the rows of its interpolant.
    pub pieces: Vec<f64>,
}
