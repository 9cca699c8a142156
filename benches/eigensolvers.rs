//! Times nalgebra's, faer's and our eigensolver; `eigensolvers.py` runs this and adds NumPy's.
//!
//! Reads a float64 matrix from standard input and prints the milliseconds of each.

use std::hint::black_box;
use std::io::Read;
use std::time::Instant;

use fastpca_core::runtime::Job;
use fastpca_core::steps::symmetric_eigen;
use nalgebra::DMatrix;

fn best_milliseconds<R>(call: impl Fn() -> R) -> f64 {
    let (started, mut best, mut calls) = (Instant::now(), f64::INFINITY, 0);
    while calls < 2 || started.elapsed().as_millis() < 300 {
        let before = Instant::now();
        black_box(call());
        best = best.min(before.elapsed().as_secs_f64());
        calls += 1;
    }
    best * 1e3
}

fn main() {
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes).expect("a matrix on standard input");
    let cells: Vec<f64> = bytemuck::pod_collect_to_vec(&bytes);
    let size = cells.len().isqrt();
    let matrix = DMatrix::from_vec(size, size, cells);
    let view = faer::MatRef::from_column_major_slice(matrix.as_slice(), size, size);
    let faer = |par| {
        faer::set_global_parallelism(par);
        best_milliseconds(|| view.self_adjoint_eigen(faer::Side::Lower).unwrap())
    };
    let ours = |count| {
        best_milliseconds(|| {
            symmetric_eigen(&Job::unwatched(None), matrix.clone(), count, 0).unwrap()
        })
    };
    let nalgebra = best_milliseconds(|| matrix.clone().symmetric_eigen());
    let faer = faer(faer::Par::Seq).min(faer(faer::Par::rayon(0)));
    println!("{nalgebra} {faer} {} {}", ours(size), ours(size.div_ceil(10)));
}
