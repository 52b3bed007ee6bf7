//! Solvers that are compiled into this crate for `Vec<f64>`, so that programs need not compile them again.

use super::State;

/// A function that is generic over the state. [`compiled_once!`] implements this.
pub trait PerState {
    /// Its pointer's type.
    type Function<S: State>;

    fn generic<S: State>() -> Self::Function<S>;

    /// This is not generic, so the instance that it names is compiled with it.
    fn for_floats() -> Self::Function<Vec<f64>>;
}

/// Defines a function of a state type `S`, whose instance for `Vec<f64>` is part of this crate.
macro_rules! compiled_once {
    ($(#[$doc:meta])* $vis:vis fn $name:ident<S>($($argument:ident: $type:ty),* $(,)?) -> $result:ty $body:block) => {
        $(#[$doc])*
        #[inline]
        $vis fn $name<S: $crate::State>($($argument: $type),*) -> $result {
            #[inline(never)]
            fn $name<S: $crate::State>($($argument: $type),*) -> $result $body

            struct Instances;
            impl $crate::problem::PerState for Instances {
                type Function<S: $crate::State> = fn($($type),*) -> $result;

                #[inline]
                fn generic<S: $crate::State>() -> Self::Function<S> {
                    $name
                }
                #[inline(never)]
                fn for_floats() -> Self::Function<Vec<f64>> {
                    $name
                }
            }
            S::instance::<Instances>()($($argument),*)
        }
    };
}

pub(crate) use compiled_once;
