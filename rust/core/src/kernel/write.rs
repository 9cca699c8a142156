//! Copying a finished panel to its place in the result.

use std::any::{Any, TypeId};

use faer::MatMut;
use faer::reborrow::ReborrowMut;

use super::{Panel, Real, vectorized};
use crate::Result;

/// Writes a panel that has one strip. Returns whether all that it wrote is finite.
pub fn write_out<T: Real, O: Real>(panel: &Panel<T>, mut out: MatMut<O>) -> bool {
    vectorized(
        #[inline(always)]
        || match out.ncols() {
            _ if out.col_stride() != 1
                && out.row_stride() == 1
                && out.col_stride() == out.nrows() as isize =>
            {
                match out.nrows() {
                    2 => interleaved::<T, O, 2>(panel, out.rb_mut()),
                    3 => interleaved::<T, O, 3>(panel, out.rb_mut()),
                    4 => interleaved::<T, O, 4>(panel, out.rb_mut()),
                    _ => by_columns(panel, out.rb_mut()),
                }
            }
            _ if out.col_stride() != 1 => by_columns(panel, out.rb_mut()),
            16.. => by_rows::<T, O, 16>(panel, out.rb_mut()),
            8.. => by_rows::<T, O, 8>(panel, out.rb_mut()),
            4.. => by_rows::<T, O, 4>(panel, out.rb_mut()),
            2.. => by_rows::<T, O, 2>(panel, out.rb_mut()),
            _ => by_columns(panel, out.rb_mut()),
        },
    )
}

/// Gives panels that have one strip in the type `P`.
pub struct Converted<P>(Option<Panel<P>>);

impl<P: Real> Converted<P> {
    pub fn for_panels_of<T: Real>(rows: usize, columns: usize) -> Result<Self> {
        let differs = TypeId::of::<T>() != TypeId::of::<P>();
        differs.then(|| Panel::row_major(rows, columns)).transpose().map(Self)
    }

    pub fn of<'a, T: Real>(&'a mut self, panel: &'a Panel<T>) -> &'a Panel<P> {
        let Some(copy) = &mut self.0 else {
            return <dyn Any>::downcast_ref(panel).expect("it was made for this type");
        };
        let (rows, columns, width) = (panel.rows(), panel.columns(), copy.width());
        copy.reshape(rows, columns);
        let slots = copy.at_mut(0, 0).chunks_mut(width).take(rows);
        vectorized(
            #[inline(always)]
            || {
                for (slots, cells) in slots.zip(panel.at(0, 0).chunks(panel.width())) {
                    let pairs = slots.iter_mut().zip(&cells[..columns]);
                    pairs.for_each(|(slot, cell)| *slot = P::narrow(cell.widen()));
                }
            },
        );
        copy
    }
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

/// For `N` rows, whose cells take turns in `out` without a gap.
#[inline(always)]
fn interleaved<T: Real, O: Real, const N: usize>(panel: &Panel<T>, out: MatMut<O>) -> bool {
    let length = out.ncols();
    assert!(out.nrows() == N && out.row_stride() == 1 && out.col_stride() == N as isize);
    // SAFETY: with those strides the cells of `out`, which is ours alone, are one run.
    let slots =
        unsafe { std::slice::from_raw_parts_mut(out.as_ptr_mut().cast::<[O; N]>(), length) };
    let rows: [&[T]; N] = std::array::from_fn(|row| &panel.at(row, 0)[..length]);
    let mut finite = true;
    for (column, slots) in slots.iter_mut().enumerate() {
        for (slot, row) in slots.iter_mut().zip(rows) {
            // SAFETY: each row was cut to as many cells as `out` has columns.
            *slot = O::narrow(unsafe { row.get_unchecked(column) }.widen());
            finite &= slot.abs() < O::infinity();
        }
    }
    finite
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
