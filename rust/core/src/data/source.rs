//! Prepared data, handed out a panel at a time.

use std::ops::Range;

use super::{Data, Preparation, READ_AT_ONCE, Side};
use crate::Result;
use crate::kernel::pack::Recipe;
use crate::kernel::sizes::TRANSPOSE_LINES;
use crate::kernel::tile::Cells;
use crate::kernel::transpose::transpose;
use crate::kernel::{Ahead, Panel, Real, vectorized};
use crate::runtime::pieces;

/// A matrix together with its preparation.
pub trait Source<T>: Sync {
    fn shape(&self) -> (usize, usize);

    fn lines_are_rows(&self) -> bool;

    /// Fills the panel, one line to a row, from this line and this place along it.
    fn fill(&self, panel: &mut Panel<T>, first_line: usize, along: usize);

    fn ahead(&self, _lines: Range<usize>, _span: Range<usize>) -> Ahead {
        Ahead::default()
    }

    /// The unprepared cells and their recipe, if products can read them where they lie.
    fn in_place(&self) -> Option<(Cells<'_, T>, &Recipe<T>)> {
        None
    }
}

/// A source or its transpose, whichever has `side` for its columns.
#[derive(Clone, Copy)]
pub struct View<'a, T> {
    source: &'a dyn Source<T>,
    pub side: Side,
    pub rows: usize,
    pub columns: usize,
    /// Whether the view's rows cut across the lines that the data is stored in.
    pub crosses_lines: bool,
}

impl<'a, T: Real> View<'a, T> {
    pub fn new(source: &'a dyn Source<T>, side: Side) -> Self {
        let (n, d) = source.shape();
        let (rows, columns) = if side == Side::Columns { (n, d) } else { (d, n) };
        let crosses_lines = source.lines_are_rows() != (side == Side::Columns);
        Self { source, side, rows, columns, crosses_lines }
    }

    /// The view whose rows are the source's lines.
    pub fn by_lines(source: &'a dyn Source<T>) -> Self {
        Self::new(source, if source.lines_are_rows() { Side::Columns } else { Side::Rows })
    }

    /// A packer for panels of at most `rows` rows.
    pub fn packer(self, rows: usize) -> Result<Packer<'a, T>> {
        // Short lines go more at a time, or starting each group would take longer than filling it.
        let group = TRANSPOSE_LINES
            * (64 / rows.max(1)).clamp(1, self.columns.div_ceil(TRANSPOSE_LINES).max(1));
        let lines = self.crosses_lines.then(|| Panel::row_major(group, rows));
        Ok(Packer { source: self.source, lines: lines.transpose()?, group })
    }

    /// A reader of left factors with at most this many rows and columns.
    pub fn reader(self, rows: usize, columns: usize) -> Result<Reader<'a, T>> {
        let Some((cells, _)) = self.source.in_place() else {
            return self.packing_reader(rows, columns);
        };
        Ok(Reader::InPlace(Cells { lines_are_rows: !self.crosses_lines, ..cells }))
    }

    /// The same, but its cells always come prepared.
    pub fn packing_reader(self, rows: usize, columns: usize) -> Result<Reader<'a, T>> {
        let (lines, length) = if self.crosses_lines { (columns, rows) } else { (rows, columns) };
        Ok(Reader::Packed(self, Panel::row_major(lines, length)?, [0..0, 0..0]))
    }

    /// What remains to be done to the cells that a [`Reader`] gives.
    pub fn deferred(&self) -> Option<&'a Recipe<T>> {
        self.source.in_place().map(|(_, recipe)| recipe)
    }

    /// Fetches the panel after this one, on a walk along the rows up to `end`, during this one's
    /// `work`. At the end of the rows, `more_products` of the same size share the fetching.
    pub fn ahead_of(
        &self,
        rows: &Range<usize>,
        columns: &Range<usize>,
        end: usize,
        work: usize,
        more_products: usize,
    ) -> Ahead {
        let next = |range: &Range<usize>, end: usize| range.end..end.min(range.end + range.len());
        if columns.end < self.columns {
            self.ahead(rows.clone(), next(columns, self.columns)).over(work)
        } else {
            self.ahead(next(rows, end), 0..columns.len()).over(work * (1 + more_products))
        }
    }

    pub fn ahead(&self, rows: Range<usize>, columns: Range<usize>) -> Ahead {
        if self.crosses_lines {
            self.source.ahead(columns, rows)
        } else {
            self.source.ahead(rows, columns)
        }
    }
}

pub enum Reader<'a, T> {
    InPlace(Cells<'a, T>),
    /// The panel holds the lines and the span that are named.
    Packed(View<'a, T>, Panel<T>, [Range<usize>; 2]),
}

impl<T: Real> Reader<'_, T> {
    pub fn read(&mut self, rows: Range<usize>, columns: Range<usize>) -> Cells<'_, T> {
        match self {
            Self::InPlace(cells) => cells.part(rows, columns),
            Self::Packed(view, panel, held) => {
                let wanted = if view.crosses_lines { [columns, rows] } else { [rows, columns] };
                if wanted != *held {
                    panel.reshape(wanted[0].len(), wanted[1].len());
                    view.source.fill(panel, wanted[0].start, wanted[1].start);
                    *held = wanted;
                }
                Cells { lines_are_rows: !view.crosses_lines, ..Cells::of(panel) }
            }
        }
    }
}

/// Fills panels with the view's rows, transposing where it must.
pub struct Packer<'a, T> {
    source: &'a dyn Source<T>,
    /// Holds lines on their way to being transposed.
    lines: Option<Panel<T>>,
    group: usize,
}

impl<T: Real> Packer<'_, T> {
    pub fn pack(&mut self, panel: &mut Panel<T>, rows: &Range<usize>, columns: &Range<usize>) {
        panel.reshape(rows.len(), columns.len());
        let Some(lines) = &mut self.lines else {
            return self.source.fill(panel, rows.start, columns.start);
        };
        for group in pieces(columns.clone(), self.group) {
            lines.reshape(group.len(), rows.len());
            self.source.fill(lines, group.start, rows.start);
            transpose(panel, (0, group.start - columns.start), lines);
        }
    }
}

/// The source that works for any data.
pub(super) fn cell_by_cell<'a, D: Data + ?Sized>(
    data: &'a D,
    preparation: &Preparation,
) -> Box<dyn Source<f64> + 'a> {
    Box::new(CellByCell { data, recipe: preparation.recipe() })
}

struct CellByCell<'a, D: ?Sized> {
    data: &'a D,
    recipe: Recipe<f64>,
}

impl<D: Data + ?Sized> Source<f64> for CellByCell<'_, D> {
    fn shape(&self) -> (usize, usize) {
        self.data.shape()
    }

    fn lines_are_rows(&self) -> bool {
        self.data.lines_are_rows()
    }

    fn fill(&self, panel: &mut Panel<f64>, first_line: usize, along: usize) {
        let (mut high, mut low) = ([0.0; READ_AT_ONCE], [0.0; READ_AT_ONCE]);
        let lines_are_rows = self.lines_are_rows();
        for (row, line) in (first_line..first_line + panel.rows()).enumerate() {
            for piece in pieces(0..panel.columns(), READ_AT_ONCE) {
                let span = along + piece.start..along + piece.end;
                let (high, low) = (&mut high[..span.len()], &mut low[..span.len()]);
                self.data.read(line, span.clone(), high, low);
                vectorized(
                    #[inline(always)]
                    || {
                        if lines_are_rows {
                            self.recipe.apply_along(span.start, high, low);
                        } else {
                            self.recipe.apply_to_column(line, high, low);
                        }
                    },
                );
                panel.write(row, piece.start, high);
            }
        }
    }
}
