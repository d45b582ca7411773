//! Loops that run on the widest vectors that the processor has.
//!
//! They are plain loops, which the compiler vectorises once for each instruction set. That takes
//! `#[inline(always)]` on everything between [`Arch::dispatch`] and the loop. The compiler never
//! reorders or fuses floating-point operations, so every width gives the same bits.

pub(super) use pulp::Arch;

/// How many partial sums there are, whatever the width of a vector.
const LANES: usize = 64;

/// Runs `work` as compiled for `arch`. Unless a closure is declared `FnOnce`, as it is here, it is
/// called through a shim that is not inlined.
#[inline(always)]
pub(super) fn run<T>(arch: Arch, work: impl FnOnce() -> T) -> T {
    arch.dispatch(work)
}

/// The sum of `term` over two columns, in one order at every width.
#[inline(always)]
pub(super) fn sum(a: &[f64], b: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let mut sums = [0.0; LANES];
    for (a, b) in a.chunks(LANES).zip(b.chunks(LANES)) {
        for ((sum, a), b) in sums.iter_mut().zip(a).zip(b) {
            *sum += term(*a, *b);
        }
    }
    let mut eighths = [0.0; 8];
    for part in sums.as_chunks::<8>().0 {
        for lane in 0..8 {
            eighths[lane] += part[lane];
        }
    }
    eighths.iter().sum()
}

/// In how many rows of two columns `test` holds.
#[inline(always)]
pub(super) fn count(a: &[f64], b: &[f64], test: impl Fn(f64, f64) -> bool) -> usize {
    let mut count = 0;
    for (a, b) in a.iter().zip(b) {
        count += usize::from(test(*a, *b));
    }
    count
}

/// Every instruction set that this processor has.
#[cfg(test)]
pub(super) fn levels() -> Vec<Arch> {
    let mut levels = vec![Arch::Scalar, Arch::new()];
    #[cfg(target_arch = "x86_64")]
    levels.extend(pulp::x86::V3::try_new().map(Arch::V3));
    levels.dedup_by_key(|level| std::mem::discriminant(level));
    levels
}
