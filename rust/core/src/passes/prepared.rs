//! Prepared data, with the fastest way to each product that its kind and type allow.

use faer::{MatMut, MatRef};
use nalgebra::DMatrix;

use super::gram::GramSum;
use super::products::{normal_product, project};
use super::thin;
use super::weights::Weights;
use crate::Result;
use crate::data::{Data, ImplicitProducts, Precision, Preparation, Side, Source, View};
use crate::kernel::Real;
use crate::kernel::sizes::LINE_BYTES;
use crate::kernel::sparse::BUNDLE;
use crate::runtime::Job;

enum Panels<'a> {
    Single(Box<dyn Source<f32> + 'a>),
    Double(Box<dyn Source<f64> + 'a>),
}

/// Evaluates `$body` with `$view` bound to a view in the arithmetic in use.
macro_rules! with_view {
    ($prepared:expr, $side:expr, $view:ident => $body:expr) => {
        match &$prepared.panels {
            Panels::Single(source) => {
                let $view = View::new(&**source, $side);
                $body
            }
            Panels::Double(source) => {
                let $view = View::new(&**source, $side);
                $body
            }
        }
    };
}

/// Below, P is the prepared matrix, or its transpose for [`Side::Rows`].
pub struct Prepared<'a> {
    panels: Panels<'a>,
    implicit: Option<ImplicitProducts<'a>>,
}

impl<'a> Prepared<'a> {
    /// Computes in float32 if that is allowed and the data can.
    pub fn new(data: &'a dyn Data, preparation: &Preparation, allowed: Precision) -> Result<Self> {
        let implicit = data.implicit(preparation, allowed)?;
        Ok(Self { implicit, ..Self::in_panels(data, preparation, allowed) })
    }

    /// Without a sparse matrix's implicit products, which [`Self::gram`] does not use.
    pub fn in_panels(data: &'a dyn Data, preparation: &Preparation, allowed: Precision) -> Self {
        let single =
            (allowed == Precision::Single).then(|| data.single_source(preparation)).flatten();
        let panels =
            single.map_or_else(|| Panels::Double(data.source(preparation)), Panels::Single);
        Self { panels, implicit: None }
    }

    pub fn arithmetic(&self) -> Precision {
        match (&self.panels, &self.implicit) {
            (Panels::Single(_), _) | (_, Some(ImplicitProducts::Single(_))) => Precision::Single,
            _ => Precision::Double,
        }
    }

    /// The number of vectors that a product handles for the price of one.
    pub fn block_size(&self) -> usize {
        match self.arithmetic() {
            Precision::Single => LINE_BYTES / size_of::<f32>(),
            Precision::Double => BUNDLE,
        }
    }

    /// `P' * P`
    pub fn gram(&self, job: &Job, side: Side) -> Result<DMatrix<f64>> {
        with_view!(self, side, view => {
            let mut sum = GramSum::new(job, view.rows, view.columns, false)?;
            job.begin("cross products", sum.progress_for(view.rows));
            sum.add(job, view)?;
            sum.finish(job)
        })
    }

    /// `P' * P * block`
    pub fn normal_product(
        &self,
        job: &Job,
        side: Side,
        block: MatRef<f64>,
    ) -> Result<DMatrix<f64>> {
        match &self.implicit {
            Some(implicit) => implicit.normal_product(job, side, block),
            None => with_view!(self, side, view => if thin::suits(&view, block.ncols()) {
                thin::normal_product(job, view, block)
            } else {
                normal_product(job, view, block)
            }),
        }
    }

    /// Writes `P * basis` to `out`, each column times its `gain`. Returns whether all is finite.
    pub fn project<O: Real>(
        &self,
        job: &Job,
        side: Side,
        basis: MatRef<f64>,
        gain: &[f64],
        out: MatMut<O>,
    ) -> Result<bool> {
        if let Some(implicit) = &self.implicit {
            return implicit.project(job, side, basis, gain, out);
        }
        with_view!(self, side, view => if thin::suits(&view, basis.ncols()) {
            thin::project(job, view, basis, gain, out)
        } else {
            project(job, &Weights::new(view, basis, |_, vector| gain[vector])?, out, &|_, _| ())
        })
    }
}
