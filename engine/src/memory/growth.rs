use super::{HUGE_PAGE, Region};
use std::time::{Duration, Instant};

/// Zeroing a huge page takes a tenth of this.
const SLOW_FAULT: Duration = Duration::from_millis(1);
/// Writers that take this long over a huge page care more for latency than for what it would save.
const SLOW_GROWTH: Duration = Duration::from_millis(100);

/// Chooses the pages of a map that commits wait for, as it fills.
///
/// A virtual machine's host may back a huge page a small one at a time, which takes milliseconds in one
/// piece. The same cost is better paid in small pieces.
pub(crate) struct Growth {
    last_step: Instant,
}

impl Growth {
    pub fn new() -> Self {
        Self { last_step: Instant::now() }
    }

    /// Comes to the huge page at `offset`. It is used only if the map fills quickly and no earlier one was slow.
    #[cold]
    pub fn step(&mut self, map: &Region, offset: usize) {
        let start = Instant::now();
        if start - std::mem::replace(&mut self.last_step, start) > SLOW_GROWTH {
            map.use_small_pages(offset..offset + HUGE_PAGE);
        } else if map.populate(offset) && start.elapsed() > SLOW_FAULT {
            map.use_small_pages(offset..map.len());
        }
    }
}
