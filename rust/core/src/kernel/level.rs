//! The choice of instruction set.

use std::sync::OnceLock;

use pulp::{Arch, Simd, WithSimd};

use super::Real;

#[derive(Clone, Copy, Debug)]
pub struct Level {
    pub name: &'static str,
    pub(super) arch: Arch,
}

impl Level {
    /// What this processor can run, slowest first.
    pub fn available() -> Vec<Self> {
        let levels = [
            ("scalar", Some(Arch::Scalar)),
            #[cfg(target_arch = "x86_64")]
            ("avx2", pulp::x86::V3::try_new().map(Arch::V3)),
            #[cfg(target_arch = "x86_64")]
            ("avx512", pulp::x86::V4::try_new().map(Arch::V4)),
            #[cfg(target_arch = "aarch64")]
            ("neon", pulp::aarch64::Neon::try_new().map(Arch::Neon)),
        ];
        levels.into_iter().filter_map(|(name, arch)| Some(Self { name, arch: arch? })).collect()
    }

    /// The level that `FASTPCA_SIMD` names if this processor has it, or else the fastest.
    #[inline]
    pub fn current() -> Self {
        static CHOSEN: OnceLock<Level> = OnceLock::new();
        #[cfg(test)]
        if let Some(level) = FORCED.get() {
            return level;
        }
        *CHOSEN.get_or_init(|| {
            let asked = std::env::var("FASTPCA_SIMD").unwrap_or_default();
            let levels = Self::available();
            *levels.iter().find(|level| level.name == asked).unwrap_or(&levels[levels.len() - 1])
        })
    }

    pub(crate) fn lanes<T: Real>() -> usize {
        struct Lanes<T>(std::marker::PhantomData<T>);
        impl<T: Real> WithSimd for Lanes<T> {
            type Output = usize;
            #[inline(always)]
            fn with_simd<S: Simd>(self, _: S) -> usize {
                T::lanes::<S>()
            }
        }
        Self::run(Lanes::<T>(std::marker::PhantomData))
    }

    #[inline]
    pub(super) fn run<K: WithSimd>(kernel: K) -> K::Output {
        Self::current().arch.dispatch(kernel)
    }

    /// Runs `test` on this thread at each level in turn.
    #[cfg(test)]
    pub(crate) fn for_each(test: impl Fn()) {
        for level in Self::available() {
            println!("at level {}", level.name);
            FORCED.set(Some(level));
            test();
        }
        FORCED.set(None);
    }
}

#[cfg(test)]
thread_local! {
    static FORCED: std::cell::Cell<Option<Level>> = const { std::cell::Cell::new(None) };
}

/// Lets the compiler vectorise plain loops for the current level. Mark the closure
/// `#[inline(always)]`, or it is compiled for the baseline alone.
#[inline]
pub(crate) fn vectorized<R>(loops: impl FnOnce() -> R) -> R {
    Level::run(loops)
}
