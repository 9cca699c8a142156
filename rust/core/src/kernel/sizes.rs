//! The block sizes and costs that the passes share. The sizes are chosen for 32 kB of first-level
//! and 512 kB or more of second-level cache.

/// Vectors across a register tile, and so across a strip of a panel.
pub const TILE_VECTORS: usize = 3;
/// Bytes in a cache line, and in the widest vector.
pub const LINE_BYTES: usize = 64;
/// The most lanes that a vector has.
pub const MAX_LANES: usize = LINE_BYTES / size_of::<f32>();

/// Rows in a panel that is multiplied by its own transpose.
pub const GRAM_DEPTH: usize = 128;
/// The same in 16-bit integers, and the fewest columns that repay converting to them.
pub const PAIRED_DEPTH: usize = 2 * GRAM_DEPTH;
pub const PAIRED_COLUMNS: usize = 64;
/// The widest Gram matrix that is accumulated as one block.
pub const GRAM_WHOLE: usize = 1024;
/// The side of the blocks of a wider one.
pub const GRAM_BLOCK: usize = 336;
/// Float64 values that threads may hold in private copies of one Gram matrix.
pub const GRAM_COPIES: usize = 2 << 20;

/// Bytes in a panel that is multiplied by a few vectors.
pub const PANEL_BYTES: usize = 64 << 10;
/// Its most rows.
pub const PANEL_ROWS: usize = 128;
/// The same where rows cut across the data's lines, and so set the length of each run read.
pub const CROSSING_ROWS: usize = 1024;
/// Its most columns, where rows need not be whole.
pub const PANEL_COLUMNS: usize = 1024;
/// Terms summed in registers at a time in such a product.
pub const PRODUCT_DEPTH: usize = 128;
/// The same where each term comes from another line, and so from another page of memory.
pub const CROSSING_DEPTH: usize = 32;
/// With so many vectors, each page is used for long enough that the usual depth serves.
pub const MANY_VECTORS: usize = 96;
/// Lines converted at a time before they are transposed into a panel.
pub const TRANSPOSE_LINES: usize = 16;

/// Up to this many long lines are multiplied by each other as they lie.
pub const FEW_LINES: usize = 32;

/// The float64 cells of each of so many lines that are taken at a time.
pub fn run_of_few_lines(lines: usize) -> usize {
    (PANEL_BYTES / 2 / size_of::<f64>() / lines).clamp(256, 512) / 128 * 128
}

/// Data of up to about this size is read from the last-level cache in each pass.
pub const CACHE_BYTES: usize = 16 << 20;
/// Multiply-adds that take as long as reading one cell from memory.
pub const READ_COST: usize = 24;
/// One float64 multiply-add in a well-blocked product, in nanoseconds of a nominal thread.
pub const MULTIPLY_ADD: f64 = 1.0 / 60.0;
