//! The run-time choice of instructions.
//!
//! A kernel takes a token, which proves that the CPU has the instructions that it stands for. Only code that is
//! inlined into a [`dispatch!`] is compiled with them. That is the reason for every `inline(always)` on a function
//! that takes a token. Debug builds leave the large ones out of line, to keep their frames small, and so run only the
//! portable version.

use std::fmt::Debug;

/// A set of instructions that this CPU has.
///
/// The types of the wide sets cannot be named outside this file. Other code learns of one only as the argument of
/// a kernel that [`Cpu`] has chosen to run, so even the bare type is proof.
pub trait Simd: Copy + Debug + Send + Sync + 'static {
    /// Whether a multiply-add is rounded once.
    const FUSED: bool = true;
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn avx2(self) -> Option<pulp::x86::V3> {
        None
    }

    /// [`FUSED`](Self::FUSED), for where the type has no name.
    #[inline(always)]
    fn is_wide(self) -> bool {
        Self::FUSED
    }
}

/// What every CPU has.
#[derive(Clone, Copy, Debug)]
pub struct Portable;

impl Simd for Portable {
    const FUSED: bool = false;
}

/// For tracing on symbols, where fusing a multiply-add needs nothing of this CPU.
#[derive(Clone, Copy, Debug)]
pub struct Fusing;

impl Simd for Fusing {}

/// Defines a token around one of pulp's.
///
/// pulp's own `vectorize` takes its data as a capture, which loses the knowledge that nothing aliases it.
macro_rules! token {
    ($name:ident($proof:ty), $features:literal $(, $extra:item)?) => {
        #[derive(Clone, Copy, Debug)]
        pub struct $name($proof);

        impl $name {
            #[inline]
            pub fn detect() -> Option<Self> {
                <$proof>::try_new().map(Self)
            }

            #[inline]
            pub fn run<D: ?Sized, R>(self, data: &mut D, kernel: impl FnOnce(Self, &mut D) -> R) -> R {
                #[target_feature(enable = $features)]
                #[inline(never)]
                fn enabled<D: ?Sized, R>(simd: $name, data: &mut D, kernel: impl FnOnce($name, &mut D) -> R) -> R {
                    kernel(simd, data)
                }
                // SAFETY: pulp made the token because the CPU has these features.
                unsafe { enabled(self, data, kernel) }
            }
        }

        impl super::Simd for $name {
            $(#[inline(always)] $extra)?
        }
    };
}

#[cfg(target_arch = "x86_64")]
mod tokens {
    use pulp::x86::{V3, V4};

    token!(
        Wide(V3),
        "avx2,fma",
        fn avx2(self) -> Option<V3> {
            Some(self.0)
        }
    );
    token!(Widest(V4), "avx2,fma,avx512f,avx512vl,avx512dq");
}

#[cfg(target_arch = "aarch64")]
mod tokens {
    token!(Wide(pulp::aarch64::Neon), "neon");
    pub use Wide as Widest;
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod tokens {
    pub use super::{Portable as Wide, Portable as Widest};

    impl Wide {
        pub fn detect() -> Option<Self> {
            None
        }
    }
}

use tokens::{Wide, Widest};

/// On fewer components the longest vectors gain nothing, since the ends of each loop take most of its time.
const LEAST_FOR_WIDEST: usize = 96;

impl Portable {
    #[inline(never)]
    pub fn run<D: ?Sized, R>(self, data: &mut D, kernel: impl FnOnce(Self, &mut D) -> R) -> R {
        kernel(self, data)
    }
}

/// Which instructions a solve may use. By default, the portable ones.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cpu(Option<Wide>);

impl Cpu {
    #[inline]
    pub fn detect(portable: bool) -> Self {
        Self(if portable || cfg!(debug_assertions) { None } else { Wide::detect() })
    }

    #[inline]
    pub fn is_wide(self) -> bool {
        self.0.is_some()
    }

    /// The token for passes over so many components, if they gain by AVX-512. It rounds as the wide instructions do.
    #[inline]
    pub fn widest(self, components: usize) -> Option<Widest> {
        (cfg!(target_arch = "x86_64") && self.is_wide() && components >= LEAST_FOR_WIDEST)
            .then(Widest::detect)?
    }

    /// Use [`dispatch!`].
    #[inline]
    pub fn run<D: ?Sized, R>(
        self,
        data: &mut D,
        wide: impl FnOnce(Wide, &mut D) -> R,
        portable: impl FnOnce(Portable, &mut D) -> R,
    ) -> R {
        if const { !cfg!(debug_assertions) }
            && let Some(simd) = self.0
        {
            return simd.run(data, wide);
        }
        Portable.run(data, portable)
    }
}

/// Compiles `$kernel` for the portable instructions and for AVX2 or NEON, and runs the one that suits the CPU.
macro_rules! dispatch {
    ($cpu:expr, $data:expr, |$simd:pat_param, $name:pat_param| $kernel:expr) => {
        $cpu.run(
            $data,
            #[inline(always)]
            |$simd, $name| $kernel,
            #[inline(always)]
            |$simd, $name| $kernel,
        )
    };
}

/// The same, and for AVX-512 too if `$streams`, a constant. That is used from a number of `$components` on.
macro_rules! dispatch_by_size {
    ($streams:expr, ($cpu:expr, $components:expr), $data:expr, |$simd:pat_param, $name:pat_param| $kernel:expr) => {
        if const { $streams && !cfg!(debug_assertions) }
            && let Some(widest) = $cpu.widest($components)
        {
            widest.run(
                $data,
                #[inline(always)]
                |$simd, $name| $kernel,
            )
        } else {
            $crate::number::simd::dispatch!($cpu, $data, |$simd, $name| $kernel)
        }
    };
}

pub(crate) use {dispatch, dispatch_by_size};

#[cfg(test)]
impl Cpu {
    /// Runs a kernel on the wide instructions in any build, if the CPU has them.
    pub fn run_wide<R>(kernel: impl FnOnce(Wide) -> R) -> Option<R> {
        Wide::detect().map(|simd| simd.run(&mut (), |simd, ()| kernel(simd)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn optimised_builds_dispatch_unless_told_not_to() {
        let is_wide = |portable| dispatch!(Cpu::detect(portable), &mut (), |simd, ()| simd.is_wide());
        assert_eq!(is_wide(false), Wide::detect().is_some() && !cfg!(debug_assertions));
        assert!(!is_wide(true));
    }
}
