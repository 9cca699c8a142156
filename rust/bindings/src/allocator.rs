//! The system's allocator, with small blocks zeroed by hand.

use std::alloc::{GlobalAlloc, Layout, System};

/// glibc's `calloc` passes over the cache of small blocks that makes its `malloc` fast, and a fit
/// of a small table does little else than allocate.
const SMALL: usize = 1024;

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: every call goes on to the system's allocator, with the caller's promises.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        unsafe { System.realloc(block, layout, size) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above; a block that is not null has `layout.size()` bytes to write to.
        unsafe {
            if layout.size() > SMALL {
                return System.alloc_zeroed(layout);
            }
            // The compiler would turn these two steps back into `calloc`.
            let block = std::hint::black_box(System.alloc(layout));
            if !block.is_null() {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }
}
