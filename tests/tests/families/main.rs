//! Solving with the families that are not Butcher tableaus.
//!
//! Most tests take methods as values and states as `Vec`s, for which kutta has one solver ready.

mod imex;
mod low_storage;
mod orders;
mod rosenbrock;
mod second_order;
mod shared;

use kutta::{Error, Tableau};

fn read(text: &str) -> &'static Tableau {
    let method = kutta_codegen::from_text(text).unwrap_or_else(|error| panic!("{error}\n{text:.2000}"));
    kutta_codegen::static_tableau!(kutta, &method)
}

fn published(name: &str) -> &'static Tableau {
    read(&kutta_tests::families::declaration(&kutta_tests::families::named(name)))
}

#[track_caller]
fn assert_refused<T>(result: Result<T, impl Into<Error>>, cause: &str) {
    let message = result.map(|_| ()).map_err(Into::into).expect_err(cause).to_string();
    assert!(message.contains(cause), "{message}");
}
