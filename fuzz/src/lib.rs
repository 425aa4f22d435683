//! What the targets share: a limit on allocations. libFuzzer's own needs a sanitizer, and so nightly Rust.

use std::alloc::{GlobalAlloc, Layout, System};

pub use ringwood::examine::fuzzing as parsers;

/// Far more than any input or database here can honestly need.
const LARGEST_ALLOCATION: usize = 16 << 20;

struct Limited;

#[global_allocator]
static ALLOCATOR: Limited = Limited;

// SAFETY: each call is the system allocator's, or else ends the process.
unsafe impl GlobalAlloc for Limited {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() > LARGEST_ALLOCATION {
            // A caller that can cope with failure must not hide the attempt.
            std::process::abort();
        }
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the system allocator made it.
        unsafe { System.dealloc(pointer, layout) }
    }
}
