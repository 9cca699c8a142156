//! Using a fitted model: scores, reconstructions and projection errors.

use faer::reborrow::ReborrowMut;
use faer::{MatMut, MatRef};

use crate::algebra::{dot, largest_magnitude};
use crate::data::{
    Data, Means, Precision, Preparation, RowCentred, Side, Source, View, check_cells,
};
use crate::error::require;
use crate::kernel::pack::prepare_cell;
use crate::kernel::sizes::{MAX_LANES, PANEL_COLUMNS, READ_COST};
use crate::kernel::vector::squared_length_of_product;
use crate::kernel::{Real, vectorized};
use crate::passes::{Prepared, Weights, project, projection_errors};
use crate::runtime::memory::{result_cells, zeros};
use crate::runtime::{Job, parts};
use crate::solve::{Centre, Model, Settings};
use crate::{Error, Result};

/// Up to this many rows are scored in less time than it takes to pack the components.
const FEW_ROWS: usize = 8;

pub struct Projection<'a> {
    /// The two floats of each mean.
    pub centre: [&'a [f64]; 2],
    /// Missing cells are an error without it.
    pub fill: Option<[&'a [f64]; 2]>,
    pub centre_rows: bool,
    pub scale: &'a [f64],
    /// One component after another.
    pub components: &'a [f64],
    pub variances: &'a [f64],
    pub whiten: bool,
}

/// The scores of the rows that `model` was fitted to, row after row.
pub fn fitted_scores<O: Real>(
    job: &Job,
    data: &dyn Data,
    model: &Model,
    settings: &Settings,
    whiten: bool,
) -> Result<Vec<O>> {
    let projection = Projection {
        centre: model.centre.parts(),
        fill: settings.impute.then(|| model.fill.as_ref().unwrap_or(&model.centre).parts()),
        centre_rows: settings.centre == Centre::RowsThenColumns,
        scale: &model.scale,
        components: model.components.vectors.as_slice(),
        variances: &model.components.values,
        whiten,
    };
    let mut out = result_cells(model.rows, projection.variances.len())?;
    let Some(scores) = &model.scores else {
        return projection.transform(job, data, &mut out).map(|()| out);
    };
    let gains = projection.gains();
    // A band of rows reads whole cache lines of each column.
    const BAND: usize = 8;
    let (threads, count) = (job.threads_for(out.len() * READ_COST), gains.len());
    job.map(threads, out.chunks_mut(BAND * count).enumerate(), |(band, slots)| {
        for (index, (scores, gain)) in scores.as_slice().chunks(model.rows).zip(&gains).enumerate()
        {
            let pairs = slots[index..].iter_mut().step_by(count).zip(&scores[band * BAND..]);
            pairs.for_each(|(slot, score)| *slot = O::narrow(score * gain));
        }
        Ok(())
    })?;
    if out.iter().all(|score| score.is_finite()) { Ok(out) } else { Err(Error::ResultOutOfRange) }
}

impl Projection<'_> {
    /// Writes the scores to `out`, row after row.
    pub fn transform<O: Real>(&self, job: &Job, data: &dyn Data, out: &mut [O]) -> Result<()> {
        let basis = self.basis(data, self.scale.len())?;
        let gains = self.gains();
        let is_plain = data.lines_are_rows() && data.stored().is_none() && !self.centre_rows;
        if data.shape().0 <= FEW_ROWS && is_plain {
            self.transform_few(data, &gains, out)?;
            let is_finite = out.iter().all(|score| score.is_finite());
            return if is_finite { Ok(()) } else { Err(fault_in(job, data, self.fill.is_some())) };
        }
        self.with_prepared(job, data, |data, preparation| {
            for arithmetic in self.arithmetics(data.precision()) {
                let out = MatMut::from_row_major_slice_mut(out, data.shape().0, gains.len());
                if Prepared::new(data, preparation, arithmetic)?.project(
                    job,
                    Side::Columns,
                    basis,
                    &gains,
                    out,
                )? {
                    return Ok(());
                }
            }
            Err(fault_in(job, data, self.fill.is_some()))
        })
    }

    fn gains(&self) -> Vec<f64> {
        let gain = |&variance: &f64| match variance {
            _ if !self.whiten => 1.0,
            0.0 => 0.0,
            _ => variance.sqrt().recip(),
        };
        self.variances.iter().map(gain).collect()
    }

    /// Straight from the model's lists: a recipe would take longer to make than to use.
    fn transform_few<O: Real>(&self, data: &dyn Data, gains: &[f64], out: &mut [O]) -> Result<()> {
        let size = self.scale.len();
        let mut cells = zeros::<f64>(2 * size)?;
        let (high, low) = cells.split_at_mut(size);
        let ([mean, residual], scale) = (self.centre.map(|list| &list[..size]), self.scale);
        for (row, scores) in out.chunks_mut(gains.len()).enumerate() {
            data.read(row, 0..size, high, low);
            vectorized(
                #[inline(always)]
                || {
                    let (high, low) = (&mut high[..size], &mut low[..size]);
                    if let Some([fill, fill_low]) = self.fill.map(|it| it.map(|it| &it[..size])) {
                        for i in 0..size {
                            let (cell, filling) = ((high[i], low[i]), (fill[i], fill_low[i]));
                            (high[i], low[i]) = if high[i].is_nan() { filling } else { cell };
                        }
                    }
                    for i in 0..size {
                        let terms = [mean[i], residual[i], scale[i].recip(), f64::NAN];
                        high[i] = prepare_cell(high[i], low[i], terms);
                    }
                },
            );
            for ((score, component), gain) in
                scores.iter_mut().zip(self.components.chunks(size)).zip(gains)
            {
                *score = O::narrow(dot(high, component) * gain);
            }
        }
        Ok(())
    }

    /// Writes the rows that `scores` stand for to `out`, row after row.
    pub fn reconstruct<O: Real>(&self, job: &Job, scores: &dyn Data, out: &mut [O]) -> Result<()> {
        let basis = self.basis(scores, self.variances.len())?;
        let unprepared = Preparation::none(basis.ncols());
        for arithmetic in self.arithmetics(scores.precision()) {
            let single = (arithmetic == Precision::Single)
                .then(|| scores.single_source(&unprepared))
                .flatten();
            let is_finite = match single {
                Some(source) => self.reconstruct_from(job, &*source, basis, out)?,
                None => self.reconstruct_from(job, &*scores.source(&unprepared), basis, out)?,
            };
            if is_finite {
                return Ok(());
            }
        }
        Err(fault_in(job, scores, false))
    }

    fn reconstruct_from<T: Real, O: Real>(
        &self,
        job: &Job,
        scores: &dyn Source<T>,
        basis: MatRef<f64>,
        out: &mut [O],
    ) -> Result<bool> {
        let deviations: Vec<f64> = self
            .variances
            .iter()
            .map(|variance| if self.whiten { variance.sqrt() } else { 1.0 })
            .collect();
        let view = View::new(scores, Side::Columns);
        let mut out = MatMut::from_row_major_slice_mut(out, view.rows, self.scale.len());
        let mut is_finite = true;
        // Long rows in pieces, each of which stays in cache until it is written.
        for span in parts(out.ncols(), out.ncols().div_ceil(PANEL_COLUMNS), MAX_LANES) {
            let (scale, centre) = (&self.scale[span.clone()], &self.centre[0][span.clone()]);
            let weights = basis.get(span.clone(), ..).transpose();
            let weights = Weights::new(view, weights, |component, column| {
                deviations[component] * scale[column]
            })?;
            is_finite &= project(
                job,
                &weights.with_offsets(centre)?,
                out.rb_mut().get_mut(.., span),
                &|_, _| (),
            )?;
        }
        Ok(is_finite)
    }

    /// Writes each prepared row's squared projection error to `out`, and returns the sum of
    /// their squared lengths.
    pub fn row_errors(&self, job: &Job, data: &dyn Data, out: &mut [f64]) -> Result<f64> {
        let basis = self.basis(data, self.scale.len())?;
        self.with_prepared(job, data, |data, preparation| {
            let total = projection_errors(
                job,
                View::new(&*data.source(preparation), Side::Columns),
                basis,
                out,
            )?
            .total;
            if total.is_finite() {
                Ok(total)
            } else {
                Err(fault_in(job, data, self.fill.is_some()))
            }
        })
    }

    /// The components as columns, once all shapes are known to agree.
    fn basis(&self, data: &dyn Data, expected: usize) -> Result<MatRef<'_, f64>> {
        let (size, count, given) = (self.scale.len(), self.variances.len(), data.shape().1);
        let mut lists = self.centre.iter().chain(self.fill.iter().flatten());
        let agree = lists.all(|list| list.len() == size);
        require(agree && size * count == self.components.len() && size * count > 0, || {
            "the model's arrays differ in shape".into()
        })?;
        require(given == expected, || {
            format!("X has {given} features, but PCA is expecting {expected} features as input")
        })?;
        Ok(MatRef::from_column_major_slice(self.components, size, count))
    }

    /// The arithmetics to try in turn, until one gives a finite result.
    fn arithmetics(&self, precision: Precision) -> impl Iterator<Item = Precision> {
        let largest = largest_magnitude(self.variances);
        // Float32 rounding of the large scores would swamp the small ones.
        let is_mild = self.variances.iter().all(|&variance| variance >= 1e-5 * largest);
        let is_in_range =
            self.scale.iter().chain([&largest.sqrt()]).all(|unit| (1e-15..1e15).contains(unit));
        let single = precision == Precision::Single && is_mild && is_in_range;
        single.then_some(Precision::Single).into_iter().chain([Precision::Double])
    }

    fn with_prepared<R>(
        &self,
        job: &Job,
        data: &dyn Data,
        mut work: impl FnMut(&dyn Data, &Preparation) -> Result<R>,
    ) -> Result<R> {
        let factor: Vec<f64> = self.scale.iter().map(|scale| scale.recip()).collect();
        let (centre, fill) = (Means::from_parts(self.centre), self.fill.map(Means::from_parts));
        let preparation = Preparation {
            factor: Some(&factor),
            fill: fill.as_ref(),
            may_defer: self.may_defer_centring(&factor, data.precision()),
            ..Preparation::centring(&centre)
        };
        if self.centre_rows {
            work(&RowCentred::new(job, data, fill.as_ref())?, &preparation)
        } else {
            work(data, &preparation)
        }
    }

    /// Subtracting the centre's scores afterwards rounds in proportion to the centre. That is
    /// allowed while it stays well within the accuracy of even the smallest component.
    fn may_defer_centring(&self, factor: &[f64], precision: Precision) -> bool {
        let ratio: f64 = if precision == Precision::Single { 64.0 } else { 4096.0 };
        let squared = squared_length_of_product(self.centre[0], factor);
        self.variances.iter().all(|variance| squared / variance <= ratio.powi(2))
    }
}

/// Why a result was not finite.
fn fault_in(job: &Job, data: &dyn Data, allow_missing: bool) -> Error {
    check_cells(job, data, allow_missing).err().unwrap_or(Error::ResultOutOfRange)
}
