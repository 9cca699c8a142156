//! Each kernel against plain arithmetic, at every level that this processor has.

use fastrand::Rng;
use nalgebra::DMatrix;

use super::element::Element;
use super::lines::{add_combinations, add_dots};
use super::pack::{Lines, Recipe, prepare};
use super::sizes::{MAX_LANES, TRANSPOSE_LINES};
use super::sparse::{Bundle, sweep};
use super::summary::{LineSummariser, Summariser};
use super::tile::{Cells, Store, add_cross_product, product};
use super::transpose::transpose;
use super::{Ahead, Level, Panel, Real, expm1, vectorized};
use crate::algebra::view;

/// Small integers, whose products and sums are exact in either type and in any order.
fn integers(rows: usize, columns: usize, random: &mut Rng) -> DMatrix<f64> {
    DMatrix::from_fn(rows, columns, |_, _| random.i32(-9..10).into())
}

fn contents<T: Real>(panel: &Panel<T>) -> DMatrix<f64> {
    DMatrix::from_fn(panel.rows(), panel.columns(), |row, column| panel.at(row, column)[0].widen())
}

fn strips<T: Real>(matrix: &DMatrix<f64>) -> Panel<T> {
    Panel::of(view(matrix), |_, _| 1.0).unwrap()
}

/// Runs both tests at each level, on shapes that straddle every tile and strip.
fn for_shapes(tests: [fn([usize; 3], &mut Rng); 2]) {
    Level::for_each(|| {
        let mut random = Rng::with_seed(1);
        for most in [4, 20, 60, 150].repeat(10) {
            let shape = [(); 3].map(|()| random.usize(1..most));
            tests.iter().for_each(|test| test(shape, &mut random));
        }
    });
}

#[test]
fn products_of_either_layout() {
    fn check<T: Real>([rows, depth, columns]: [usize; 3], random: &mut Rng) {
        let (left, right) = (integers(rows, depth, random), integers(depth, columns, random));
        let narrow = |matrix: &DMatrix<f64>| matrix.iter().map(|&cell| T::narrow(cell)).collect();
        let (by_columns, by_rows): (Vec<T>, Vec<T>) = (narrow(&left), narrow(&left.transpose()));
        let mut out = Panel::<T>::row_major(rows, columns).unwrap();
        for (store, cells, lines, lines_are_rows) in
            [(Store::Replace, &by_rows, rows, true), (Store::Add(0), &by_columns, depth, false)]
        {
            let length = cells.len() / lines;
            let cells = Cells { cells, lines, length, stride: length, lines_are_rows };
            product(
                &mut out,
                store,
                cells,
                &strips(&right),
                0,
                &mut cells.ahead().over(rows * depth),
            );
        }
        assert_eq!(contents(&out), 2.0 * left * right);
    }
    for_shapes([check::<f32>, check::<f64>]);
}

#[test]
fn cross_products_whole_and_triangular() {
    fn check<T: Real>([depth, size, columns]: [usize; 3], random: &mut Rng) {
        let (left, right) = (integers(depth, size, random), integers(depth, columns, random));
        let mut whole = Panel::<T>::in_strips(size, columns).unwrap();
        add_cross_product(&mut whole, &strips(&left), Some(&strips(&right)), &mut Ahead::default());
        assert_eq!(contents(&whole), left.tr_mul(&right));
        let mut triangle = Panel::<T>::in_strips(size, size).unwrap();
        add_cross_product(&mut triangle, &strips(&left), None, &mut Ahead::default());
        assert_eq!(contents(&triangle).lower_triangle(), left.tr_mul(&left).lower_triangle());
    }
    for_shapes([check::<f32>, check::<f64>]);
}

/// The columns of `matrix`, with a NaN between each and the next that no kernel may use.
fn with_gaps<T: Real>(matrix: &DMatrix<f64>) -> Vec<T> {
    let mut cells: Vec<T> = matrix
        .clone()
        .insert_row(matrix.nrows(), f64::NAN)
        .iter()
        .map(|&it| T::narrow(it))
        .collect();
    cells.pop();
    cells
}

fn lines_of<T>(cells: &[T], length: usize) -> Cells<'_, T> {
    let (lines, stride) = (cells.len().div_ceil(length + 1), length + 1);
    Cells { cells, lines, length, stride, lines_are_rows: true }
}

#[test]
fn products_along_lines_of_any_length() {
    fn check<T: Real>([length, lines, count]: [usize; 3], random: &mut Rng) {
        let length = if random.bool() { length } else { 11 * length };
        let (left, right) = (integers(length, count, random), integers(length, lines, random));
        let (left_cells, right_cells) = (with_gaps::<T>(&left), with_gaps::<T>(&right));
        let (left_lines, right_lines) =
            (lines_of(&left_cells, length), lines_of(&right_cells, length));
        let ahead = &mut right_lines.ahead().over(length * lines);
        let mut dots = Panel::<T>::row_major(count, lines).unwrap();
        add_dots(dots.sums(), left_lines, Some(right_lines), ahead);
        assert_eq!(contents(&dots), left.tr_mul(&right));
        let mut triangle = Panel::<T>::row_major(lines, lines).unwrap();
        add_dots(triangle.sums(), right_lines, None, ahead);
        assert_eq!(contents(&triangle).lower_triangle(), right.tr_mul(&right).lower_triangle());

        let weights = integers(lines, count, random);
        let (weight_cells, mut out) = (with_gaps::<T>(&weights), left_cells.clone());
        add_combinations(
            (&mut out, length + 1),
            lines_of(&weight_cells, lines),
            right_lines,
            ahead,
        );
        let bits =
            |cells: &[T]| cells.iter().map(|it| (it.widen() + 0.0).to_bits()).collect::<Vec<_>>();
        assert_eq!(bits(&out), bits(&with_gaps(&(left + right * weights))));
    }
    for_shapes([check::<f32>, check::<f64>]);
}

#[test]
fn summaries_along_lines_leave_out_missing_cells() {
    fn check<const HAS_GAP: bool>([length, lines, _]: [usize; 3], random: &mut Rng) {
        let mut matrix = integers(length + 1, lines, random);
        if HAS_GAP {
            matrix[(random.usize(..=length), random.usize(..lines))] = f64::NAN;
        }
        let cells = with_gaps::<f64>(&matrix);
        let (mut all, mut complete) = (LineSummariser::new(lines), LineSummariser::new(lines));
        for span in [0..length / 3, length / 3..length + 1] {
            all.add(lines_of(&cells, length + 1).part(0..lines, span.clone()));
            complete.add_complete(lines_of(&cells, length + 1).part(0..lines, span));
        }
        assert_eq!(complete.sums_are_finite(), !HAS_GAP);
        for ((all, complete), column) in
            all.summaries().zip(complete.summaries()).zip(matrix.column_iter())
        {
            let present = nalgebra::DVector::from_vec(
                column.iter().copied().filter(|it| !it.is_nan()).collect(),
            );
            let expected = [present.sum(), present.min(), present.max()];
            assert_eq!([all.sum, all.min, all.max], expected);
            assert_eq!([all.count, all.squares], [present.len() as f64, present.norm_squared()]);
            assert!(HAS_GAP || [complete.sum, complete.min, complete.max] == expected);
        }
    }
    for_shapes([check::<false>, check::<true>]);
}

#[test]
fn packing_prepares_unaligned_lines_along_and_across() {
    fn check<T: Real + Element>([rows, columns, first]: [usize; 3], random: &mut Rng) {
        let mut cells = integers(rows, columns, random);
        cells[(random.usize(..rows), random.usize(..columns))] = f64::NAN;
        let stored: Vec<T> = cells.transpose().iter().map(|&cell| T::narrow(cell)).collect();
        let bytes = [&[0][..], bytemuck::cast_slice(&stored)].concat();
        let lines = Lines { bytes: &bytes, first: 1, stride: (columns * size_of::<T>()) as isize };
        let terms = integers(4, first + rows.max(columns) + MAX_LANES, random);
        let [shift, residual, factor, missing] =
            [0, 1, 2, 3].map(|term| terms.row(term).iter().map(|&cell| T::narrow(cell)).collect());
        let recipe = Recipe { first: 0, shift, residual, factor, missing };
        let prepared = |cell: f64, column: usize| {
            let terms = terms.column(first + column);
            if cell.is_nan() { terms[3] } else { (cell - terms[0] - terms[1]) * terms[2] }
        };
        let mut panel = Panel::in_strips(rows, columns).unwrap();
        prepare::<T, T, true>(&mut panel, &lines, Some(&recipe), first);
        assert_eq!(
            contents(&panel),
            cells.map_with_location(|_, column, cell| prepared(cell, column))
        );
        prepare::<T, T, false>(&mut panel, &lines, Some(&recipe), first);
        assert_eq!(contents(&panel), cells.map_with_location(|row, _, cell| prepared(cell, row)));
        prepare::<T, T, true>(&mut panel, &lines, None, first);
        assert_eq!(contents(&panel).map(f64::to_bits), cells.map(f64::to_bits));
    }
    for_shapes([check::<f32>, check::<f64>]);
}

#[test]
fn packing_keeps_the_low_bits_of_wide_integers() {
    Level::for_each(|| {
        let cells: Vec<i64> = (0..37).map(|step| (1 << 60) + step).collect();
        let list = |value: f64| vec![value; cells.len() + MAX_LANES];
        let recipe = Recipe {
            first: 0,
            shift: list(2f64.powi(60)),
            residual: list(0.0),
            factor: list(1.0),
            missing: list(0.0),
        };
        let mut panel = Panel::row_major(1, cells.len()).unwrap();
        prepare::<i64, f64, true>(
            &mut panel,
            &Lines { bytes: bytemuck::cast_slice(&cells), first: 0, stride: 0 },
            Some(&recipe),
            0,
        );
        assert!(panel.row(0).iter().copied().eq((0..37).map(f64::from)));
    });
}

#[test]
fn transposing() {
    fn check<T: Real>([rows, columns, _]: [usize; 3], random: &mut Rng) {
        let cells = integers(rows, columns, random);
        let mut lines = Panel::<T>::row_major(TRANSPOSE_LINES, rows).unwrap();
        let mut panel = Panel::<T>::in_strips(rows, columns).unwrap();
        for group in crate::runtime::pieces(0..columns, TRANSPOSE_LINES) {
            lines.reshape(group.len(), rows);
            for (line, column) in group.clone().enumerate() {
                let narrowed: Vec<T> =
                    cells.column(column).iter().map(|&cell| T::narrow(cell)).collect();
                lines.write(line, 0, &narrowed);
            }
            transpose(&mut panel, (0, group.start), &lines);
        }
        assert_eq!(contents(&panel), cells);
    }
    for_shapes([check::<f32>, check::<f64>]);
}

#[test]
fn summaries_leave_out_missing_cells() {
    fn check<T: Real>([rows, columns, _]: [usize; 3], random: &mut Rng) {
        let cells =
            integers(rows, columns, random).map(|cell| if cell == 7.0 { f64::NAN } else { cell });
        let (mut all, mut quick) =
            (Summariser::<T>::new(columns).unwrap(), Summariser::<T>::new(columns).unwrap());
        all.add(&strips(&cells));
        all.add(&strips(&cells));
        quick.add_complete(&strips(&cells));
        assert_eq!(quick.sums_are_finite(), !cells.sum().is_nan());
        for (summary, column) in all.summaries().zip(cells.column_iter()) {
            let present = || column.iter().copied().filter(|cell| !cell.is_nan());
            assert_eq!(summary.count, 2.0 * present().count() as f64);
            assert_eq!(summary.sum, 2.0 * present().sum::<f64>());
            assert_eq!(summary.squares, 2.0 * present().map(|cell| cell * cell).sum::<f64>());
            assert_eq!(summary.min, present().fold(f64::INFINITY, f64::min));
            assert_eq!(summary.max, present().fold(f64::NEG_INFINITY, f64::max));
        }
    }
    for_shapes([check::<f32>, check::<f64>]);
}

#[test]
fn sparse_lines() {
    fn check<T: Real>([length, ..]: [usize; 3], random: &mut Rng) {
        let line = integers(length, 1, random).map(|cell| cell.max(0.0));
        let indices: Vec<i32> =
            (0..length as i32).filter(|&index| line[index as usize] > 0.0).collect();
        let values: Vec<T> = indices.iter().map(|&index| T::narrow(line[index as usize])).collect();
        let block = integers(Bundle::<T>::LANES, length, random);
        let cells: Vec<T> = block.iter().map(|&cell| T::narrow(cell)).collect();
        let from: Vec<Bundle<T>> = bytemuck::pod_collect_to_vec(&cells);
        let mut onto = from.clone();
        sweep([(&indices[..], &values[..])].into_iter(), &from, |_, sum| sum, &mut onto);
        let found: Vec<f64> =
            onto.iter().flat_map(Bundle::lanes).map(|cell| cell.widen()).collect();
        assert_eq!(found, (&block + &block * &line * line.transpose()).as_slice());
    }
    for_shapes([check::<f32>, check::<f64>]);
}

#[test]
fn expm1_is_right_to_a_few_ulps() {
    Level::for_each(|| {
        let arguments: Vec<f64> =
            (-4000..1500).map(|step| -1.01f64.powi(step)).chain([0.0]).collect();
        let mut results = arguments.clone();
        vectorized(
            #[inline(always)]
            || results.iter_mut().for_each(|x| *x = expm1::of_negative(*x)),
        );
        for (x, result) in arguments.into_iter().zip(results) {
            assert!((result - x.exp_m1()).abs() <= -3.0 * f64::EPSILON * x.exp_m1(), "at {x}");
        }
    });
}
