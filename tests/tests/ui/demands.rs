use kutta::prelude::*;
use kutta::property::{AStable, Embedded, Explicit, OrderAtLeast, Symplectic};

tableau! { struct Forward { | 0; --- | 1; } }
tableau! { struct Backward { | 1; --- | 1; } }

fn explicit(_: impl Explicit) {}
fn a_stable(_: impl AStable) {}
fn symplectic(_: impl Symplectic) {}
fn embedded(_: impl Embedded) {}
fn fourth_order(_: impl OrderAtLeast<4>) {}

fn main() {
    explicit(Forward);
    a_stable(Backward);

    explicit(Backward);
    a_stable(Forward);
    symplectic(Backward);
    embedded(Forward);
    fourth_order(Forward);
}
