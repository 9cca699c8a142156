//! All SIMD lives here. Each kernel is written once, for any vector width and either float
//! type, and is compiled for every instruction set that [`Level`] can choose at run time. Only
//! prefetching, the shuffle in [`transpose`] and the product of [`pairs`] name instructions.
//!
//! The contract between the parts: [`pack`] converts and prepares the input into a [`Panel`],
//! whose rows are padded to whole vectors; [`tile`] multiplies panels. Padding may hold
//! anything, so no result that is kept may depend on it.

mod ahead;
pub mod centre;
pub mod element;
pub mod expm1;
mod level;
pub mod lines;
pub mod pack;
pub mod pairs;
mod panel;
mod real;
pub mod sizes;
pub mod sparse;
pub mod summary;
pub mod tile;
pub mod transpose;
pub mod triangle;
pub mod vector;
pub mod write;

pub use ahead::Ahead;
pub use level::Level;
pub(crate) use level::vectorized;
pub use panel::Panel;
pub use real::Real;

#[cfg(test)]
mod tests;
