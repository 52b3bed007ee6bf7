//! Tracing, and all that is read off a graph.

mod paths;
mod random;
mod structure;
mod traced;

use bytemuck::TransparentWrapper;
use kutta::graph::{Path, Point, Untraced};
use kutta::prelude::*;

/// `|t, u, p, du|` on bare scalars.
fn bare<S: Scalar>(model: &impl Model) -> impl Fn(S, &[S], &[S], &mut [S]) {
    |t, u, p, du| model.eval(Num::wrap(t), Num::wrap_slice(u), Num::wrap_slice(p), Num::wrap_slice_mut(du))
}

/// The model's own answer.
fn slope<S: Scalar>(model: &impl Model, at: Point<'_, S>) -> Vec<S> {
    let mut du = vec![S::constant(0.0); at.u.len()];
    bare(model)(at.t, at.u, at.p, &mut du);
    du
}

fn trace(model: &impl Model, at: Point<'_, f64>) -> Result<Path, Untraced> {
    Path::trace(&bare(model), at)
}

fn held<S: Scalar>(path: &Path, at: Point<'_, S>) -> Vec<S> {
    let mut du = at.u.to_vec();
    path.eval(at, &mut du, &mut Vec::new());
    du
}

/// As `field!`, but the model itself.
macro_rules! model {
    (|$t:pat_param, $u:pat_param, $p:pat_param, $du:pat_param| $body:expr) => {{
        #[derive(Clone, Copy)]
        struct Inline;
        impl Model for Inline {
            fn eval<S: Scalar>(&self, $t: Num<S>, $u: &[Num<S>], $p: &[Num<S>], $du: &mut [Num<S>]) {
                $body
            }
        }
        Inline
    }};
}
use model;
