//! Fetching the next panel's input into cache while the arithmetic on this one runs.

use super::sizes::LINE_BYTES;

/// Equally spaced runs of bytes. Addresses are only ever prefetched, so none needs to be valid.
#[derive(Clone, Copy, Default)]
pub struct Ahead {
    run: usize,
    offset: usize,
    run_bytes: usize,
    stride: isize,
    runs_left: usize,
    /// In 65,536ths.
    lines_per_work: usize,
}

impl Ahead {
    pub fn new(first: *const u8, run_bytes: usize, stride: isize, runs: usize) -> Self {
        let (run_bytes, runs_left) =
            if stride == run_bytes as isize { (run_bytes * runs, 1) } else { (run_bytes, runs) };
        // A run that starts within a line ends in one more.
        let run_bytes = run_bytes + LINE_BYTES;
        Self { run: first.addr(), run_bytes, stride, runs_left, ..Self::default() }
    }

    /// Spreads the fetching evenly over the next `work` multiply-adds.
    pub fn over(self, work: usize) -> Self {
        let lines = self.runs_left * self.run_bytes.div_ceil(LINE_BYTES);
        Self { lines_per_work: (lines << 16).div_ceil(work.max(1)), ..self }
    }

    /// For `work` multiply-adds in a loop of `turns`: the address to prefetch in the first
    /// turn, and the distance to the next. Spread out like this, fetches never queue up.
    #[inline(always)]
    pub(super) fn share(&mut self, work: usize, turns: usize) -> (usize, usize) {
        let mut bytes = (work * self.lines_per_work).div_ceil(1 << 16) * LINE_BYTES;
        while self.runs_left > 0 {
            let (start, left) =
                (self.run.wrapping_add(self.offset), self.run_bytes.saturating_sub(self.offset));
            if bytes <= left.min(turns * LINE_BYTES) {
                self.offset += bytes;
                return (start, bytes.div_ceil(turns));
            }
            // What one loop cannot reach goes at once.
            let now = if bytes > left { left } else { bytes - turns * LINE_BYTES };
            (0..now).step_by(LINE_BYTES).for_each(|offset| prefetch(start.wrapping_add(offset)));
            (self.offset, bytes) = (self.offset + now, bytes - now);
            if now == left {
                (self.run, self.offset) = (self.run.wrapping_add_signed(self.stride), 0);
                self.runs_left -= 1;
            }
        }
        (std::ptr::from_ref(self).addr(), 0)
    }
}

#[inline(always)]
pub(super) fn prefetch(_address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch of any address neither faults nor writes.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(std::ptr::without_provenance(_address));
    }
}
