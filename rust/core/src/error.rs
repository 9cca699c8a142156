//! What can go wrong, in words that a user can act on.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    #[error(
        "missing value (NaN) in row {row}, column {column}; \
         PCA(missing=\"mean\") fills such cells with their column's mean"
    )]
    Missing { row: usize, column: usize },
    #[error("infinity in row {row}, column {column}")]
    Infinite { row: usize, column: usize },
    #[error(
        "column {column} is out of range: float64 holds its variance only for a standard \
         deviation of about 1e-150 to 1e150; change its unit"
    )]
    ColumnOutOfRange { column: usize },
    #[error("the result is out of the range of its floating-point type; change the data's unit")]
    ResultOutOfRange,
    #[error("{0}")]
    Invalid(String),
    #[error("this job needs about {:.0} MB of memory, which is more than is available", *bytes as f64 / 1e6)]
    OutOfMemory { bytes: usize },
    #[error("could not start threads: {0}")]
    NoThreads(String),
    #[error("the decomposition did not converge to the promised accuracy")]
    NoConvergence,
    #[error("interrupted")]
    Interrupted,
}

pub(crate) fn require(holds: bool, fault: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Invalid(fault())) }
}
