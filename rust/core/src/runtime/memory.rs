//! Allocation that fails with an error where Rust's own would abort the process.

use bytemuck::Pod;
use nalgebra::DMatrix;
use sysinfo::System;

use crate::{Error, Result};

const MEGABYTE: usize = 1 << 20;

pub fn zeros<T: Pod>(len: usize) -> Result<Vec<T>> {
    let bytes = len.saturating_mul(size_of::<T>());
    let mut vector =
        bytemuck::allocation::try_zeroed_vec(len).map_err(|()| Error::OutOfMemory { bytes })?;
    if bytes >= 4 * MEGABYTE {
        ask_for_huge_pages(bytemuck::cast_slice_mut(&mut vector));
    }
    Ok(vector)
}

/// Writes to each page of cells that are all zero, before they are added to. A fresh page that is
/// read first is mapped twice, and the second time interrupts every other thread.
pub fn claim<T: Pod>(zeros: &mut [T]) {
    const PAGE: usize = 4096;
    zeros.iter_mut().step_by(PAGE / size_of::<T>()).for_each(|cell| *cell = T::zeroed());
    if let Some(last) = zeros.last_mut() {
        *last = T::zeroed();
    }
}

pub fn zero_matrix(rows: usize, columns: usize) -> Result<DMatrix<f64>> {
    Ok(DMatrix::from_vec(rows, columns, zeros(rows.saturating_mul(columns))?))
}

/// Room for a result, which is checked against the memory that is left: its user will fill it.
pub fn result_cells<T: Pod>(rows: usize, columns: usize) -> Result<Vec<T>> {
    let len = rows.saturating_mul(columns);
    reserve(len as f64 * size_of::<T>() as f64 / 8.0)?;
    zeros(len)
}

/// Refuses a job before it starts if `floats` more float64 values cannot be had.
pub fn reserve(floats: f64) -> Result<()> {
    let bytes = (floats * 8.0) as usize;
    if bytes < MEGABYTE {
        return Ok(());
    }
    // The margin is for thread stacks and the buffers that libraries allocate infallibly.
    let bytes = bytes.saturating_add(16 * MEGABYTE);
    let mut probe = Vec::<u8>::new();
    let addressable = probe.try_reserve_exact(bytes).is_ok();
    // Unused allocations may be optimised away, and would then always succeed.
    std::hint::black_box(&probe);
    // A kernel that overcommits grants the addresses and kills the process when they are used.
    if addressable && (bytes < 512 * MEGABYTE || bytes as u64 <= available_bytes()) {
        Ok(())
    } else {
        Err(Error::OutOfMemory { bytes })
    }
}

fn available_bytes() -> u64 {
    let mut system = System::new();
    system.refresh_memory();
    if system.total_memory() == 0 {
        return u64::MAX;
    }
    let in_container = system
        .cgroup_limits()
        .map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
    system.available_memory().min(in_container) + system.free_swap()
}

/// Faulting a large matrix in by 4 kB pages costs more than filling it.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages(bytes: &mut [u8]) {
    let skipped = bytes.as_ptr().align_offset(64 << 10);
    let pages = &mut bytes[skipped..];
    // SAFETY: the range is ours and starts on a page, and this advice never changes its content.
    unsafe { libc::madvise(pages.as_mut_ptr().cast(), pages.len(), libc::MADV_HUGEPAGE) };
}

#[cfg(not(target_os = "linux"))]
fn ask_for_huge_pages(_: &mut [u8]) {}
