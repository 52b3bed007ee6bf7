//! A model on each kind of number that solvers need, behind one object-safe trait.

use super::{Model, State, Traced, Wide, is_inlined};
use crate::graph::{Point, Survey, Symbol};
use crate::number::{Held, Jet, Num, Outlined, Scalar, Swept, Tangent};
use bytemuck::TransparentWrapper;

/// The directions that one evaluation on duals follows.
pub const DIRECTIONS: usize = 4;
/// The terms of a series for filters of the usual orders, and for those of any.
pub const SHORT: usize = 5;
pub const LONG: usize = 11;

pub type Directed<S> = Tangent<<S as State>::Scalar, DIRECTIONS>;
pub type Series<S, const N: usize> = Jet<Wide<S>, N>;

macro_rules! instances {
    ($($(#[$doc:meta])* $name:ident($number:ty), inlined if $inlined:expr;)*) => {
        /// Each function but the first two is [`Model::eval`].
        pub trait Instances<S: State> {
            /// The model, if it keeps its own graph.
            fn traced(&self) -> Option<&Traced>;

            fn survey(&self, at: Point<'_, S::Scalar>) -> Survey;
        $(
            $(#[$doc])*
            fn $name(&self, t: $number, u: &[$number], p: &[$number], du: &mut [$number]);
        )*}

        impl<S: State, M: Model> Instances<S> for M {
            #[inline]
            fn traced(&self) -> Option<&Traced> {
                Model::traced(self)
            }

            fn survey(&self, at: Point<'_, S::Scalar>) -> Survey {
                if let Some(survey) = Model::traced(self).and_then(|traced| traced.known_survey()) {
                    return survey;
                }
                if const { is_inlined::<S>() } {
                    return Survey::of(|t, u, p, du| on_slices(self, t, u, p, du), at);
                }
                Survey::of(|t, u, p, du| outlined(self, t, u, p, du), at)
            }
        $(
            fn $name(&self, t: $number, u: &[$number], p: &[$number], du: &mut [$number]) {
                if const { $inlined } {
                    return on_slices(self, t, u, p, du);
                }
                outlined(self, t, u, p, du);
            }
        )*}
    };
}

instances! {
    /// Gives products of the Jacobian with vectors.
    on_duals(Directed<S>), inlined if is_inlined::<S>();
    on_short_series(Series<S, SHORT>), inlined if is_inlined::<S>();
    on_long_series(Series<S, LONG>), inlined if false;
    /// Shows where the dependence on time has narrow features.
    on_sweeps(Swept), inlined if false;
    /// Shows the kinks.
    on_holds(Held), inlined if is_inlined::<S>();
    /// Gives the graph, and from that the products of vectors with the Jacobian. Its operations are calls already.
    on_symbols(Symbol), inlined if true;
}

#[inline(always)]
fn outlined<X: Scalar>(model: &impl Model, t: X, u: &[X], p: &[X], du: &mut [X]) {
    let [u, p] = [u, p].map(Outlined::wrap_slice);
    on_slices(model, Outlined(t), u, p, Outlined::wrap_slice_mut(du));
}

#[inline(always)]
pub fn on_slices<X: Scalar>(model: &impl Model, t: X, u: &[X], p: &[X], du: &mut [X]) {
    model.eval(Num(t), Num::wrap_slice(u), Num::wrap_slice(p), Num::wrap_slice_mut(du));
}
