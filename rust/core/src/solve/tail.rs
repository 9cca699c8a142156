//! The directions that are left once the large components are known.

use faer::dyn_stack::MemStack;
use faer::linalg::qr::no_pivoting::factor::{
    qr_in_place, qr_in_place_scratch, recommended_block_size,
};
use faer::{MatRef, Spec};
use nalgebra::DMatrix;

use crate::Result;
use crate::algebra::{reflect, scratch, view, view_mut};
use crate::runtime::Job;
use crate::runtime::memory::zero_matrix;

/// An orthonormal basis of all that is orthogonal to some vectors. It is held as their
/// reflections, so it takes no memory of its own while the tail is being decomposed.
pub struct Complement {
    reflections: DMatrix<f64>,
    factors: DMatrix<f64>,
}

impl Complement {
    pub fn of(job: &Job, vectors: &DMatrix<f64>) -> Result<Self> {
        let (size, count) = vectors.shape();
        let block = recommended_block_size::<f64>(size, count);
        let (mut reflections, mut factors) =
            (zero_matrix(size, count)?, zero_matrix(block, count)?);
        reflections.copy_from(vectors);
        job.run_unstoppable(size * count * count, move |par| {
            let mut buffer =
                scratch(qr_in_place_scratch::<f64>(size, count, block, par, Spec::default()))?;
            qr_in_place(
                view_mut(&mut reflections),
                view_mut(&mut factors),
                par,
                MemStack::new(&mut buffer),
                Spec::default(),
            );
            Ok(Self { reflections, factors })
        })
    }

    pub fn basis(&self, job: &Job) -> Result<DMatrix<f64>> {
        let (size, known) = self.reflections.shape();
        let mut basis = zero_matrix(size, size - known)?;
        basis.rows_mut(known, size - known).fill_diagonal(1.0);
        self.rotate(job, basis)
    }

    /// `basis * coordinates`
    pub fn embed(&self, job: &Job, coordinates: MatRef<f64>) -> Result<DMatrix<f64>> {
        let (size, known) = self.reflections.shape();
        let mut vectors = zero_matrix(size, coordinates.ncols())?;
        view_mut(&mut vectors).get_mut(known.., ..).copy_from(coordinates);
        self.rotate(job, vectors)
    }

    fn rotate(&self, job: &Job, mut vectors: DMatrix<f64>) -> Result<DMatrix<f64>> {
        reflect(job, view_mut(&mut vectors), view(&self.reflections), view(&self.factors))?;
        Ok(vectors)
    }
}
