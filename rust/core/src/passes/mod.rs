//! Passes over prepared data. Each splits its rows or its output in a way that depends only on
//! the shape and the thread count, and merges in a fixed order, so results repeat to the bit.

mod few_lines;
mod gram;
mod multiplier;
mod orthonormal;
mod prepared;
mod products;
mod spans;
mod statistics;
mod sum;
mod thin;
mod weights;

pub use few_lines::{gram_of_few_lines, has_few_lines};
pub use gram::{GramSum, can_pair, projected_gram};
pub use orthonormal::orthonormalise;
pub use prepared::Prepared;
pub use products::{copy_out, project, projection_errors};
pub use spans::Spans;
pub use statistics::{sample_means, summarise};
pub use sum::Sum;
pub use weights::Weights;
