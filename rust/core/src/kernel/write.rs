//! Copying a finished panel to its place in the result.

use faer::MatMut;
use faer::reborrow::ReborrowMut;

use super::{Panel, Real, vectorized};

/// Writes a panel that has one strip. Returns whether all that it wrote is finite.
pub fn write_out<T: Real, O: Real>(panel: &Panel<T>, mut out: MatMut<O>) -> bool {
    vectorized(
        #[inline(always)]
        || match out.ncols() {
            _ if out.col_stride() != 1 => by_columns(panel, out.rb_mut()),
            16.. => by_rows::<T, O, 16>(panel, out.rb_mut()),
            8.. => by_rows::<T, O, 8>(panel, out.rb_mut()),
            4.. => by_rows::<T, O, 4>(panel, out.rb_mut()),
            2.. => by_rows::<T, O, 2>(panel, out.rb_mut()),
            _ => by_columns(panel, out.rb_mut()),
        },
    )
}

/// In groups of `N` cells, the last of which overlaps the one before.
#[inline(always)]
fn by_rows<T: Real, O: Real, const N: usize>(panel: &Panel<T>, out: MatMut<O>) -> bool {
    let last = out.ncols() - N;
    // Zero times a cell is NaN unless the cell is finite.
    let mut probes = [O::zero(); N];
    for (cells, row) in panel.at(0, 0).chunks(panel.width()).zip(out.row_iter_mut()) {
        let row = row.try_as_row_major_mut().expect("contiguous").as_slice_mut();
        let mut next = 0;
        while next < last + N {
            let start = next.min(last);
            let mut group = [O::zero(); N];
            for ((slot, cell), probe) in
                group.iter_mut().zip(&cells[start..start + N]).zip(&mut probes)
            {
                *slot = O::narrow(cell.widen());
                *probe += *slot * O::zero();
            }
            row[start..start + N].copy_from_slice(&group);
            next += N;
        }
    }
    probes.iter().all(|probe| probe.is_finite())
}

#[inline(always)]
fn by_columns<T: Real, O: Real>(panel: &Panel<T>, out: MatMut<O>) -> bool {
    let mut finite = true;
    for (column, slots) in out.col_iter_mut().enumerate() {
        for (slot, cell) in slots.iter_mut().zip(panel.at(0, column).iter().step_by(panel.width()))
        {
            *slot = O::narrow(cell.widen());
            finite &= slot.is_finite();
        }
    }
    finite
}
