//! The run-time choice of instructions.

/// Which instructions a solve may use.
#[derive(Clone, Copy, Debug)]
pub struct Cpu {
    fused: bool,
}

impl Cpu {
    #[inline]
    pub fn detect(portable: bool) -> Self {
        #[cfg(target_arch = "x86_64")]
        let available = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
        #[cfg(not(target_arch = "x86_64"))]
        let available = cfg!(target_arch = "aarch64");
        Self { fused: available && !portable && !cfg!(debug_assertions) }
    }

    /// Use [`dispatch!`]. `data` is an argument, not a capture, so that it is known not to alias.
    #[inline]
    pub fn run<D: ?Sized, R>(
        self,
        data: &mut D,
        fused: impl FnOnce(&mut D) -> R,
        plain: impl FnOnce(&mut D) -> R,
    ) -> R {
        #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
        #[inline(never)]
        unsafe fn with_fma<D: ?Sized, R>(data: &mut D, kernel: impl FnOnce(&mut D) -> R) -> R {
            kernel(data)
        }
        #[inline(never)]
        fn without_fma<D: ?Sized, R>(data: &mut D, kernel: impl FnOnce(&mut D) -> R) -> R {
            kernel(data)
        }
        // SAFETY: `self.fused` is set only by `detect`, where the CPU has both features.
        if !cfg!(debug_assertions) && self.fused {
            unsafe { with_fma(data, fused) }
        } else {
            without_fma(data, plain)
        }
    }
}

/// Compiles `$kernel` twice, with the constant `FMA` true and false, and runs the one that suits the CPU.
///
/// Only code that is inlined into the kernel gets the wider instructions. That is the reason for every
/// `inline(always)` on a function with an `FMA` parameter. Debug builds leave the large ones out of line, to
/// keep their frames small, and so have only the portable version.
macro_rules! dispatch {
    ($cpu:expr, $data:expr, |$name:ident| $kernel:expr) => {
        $cpu.run(
            $data,
            #[inline(always)]
            |$name| {
                const FMA: bool = true;
                $kernel
            },
            #[inline(always)]
            |$name| {
                const FMA: bool = false;
                $kernel
            },
        )
    };
}

pub(crate) use dispatch;
