use crate::base::KeyRange;
use parking_lot::Mutex;
use std::sync::Arc;

/// The vnodes that are being compacted.
#[derive(Clone, Default)]
pub(super) struct Claims(Arc<Mutex<Vec<KeyRange>>>);

/// Keeps a vnode from being split or joined, and its layers in their places, until it is dropped.
pub(crate) struct VnodeClaim {
    claims: Claims,
    range: KeyRange,
}

impl Claims {
    pub fn claim(&self, range: &KeyRange) -> VnodeClaim {
        self.0.lock().push(range.clone());
        VnodeClaim { claims: self.clone(), range: range.clone() }
    }

    pub fn ranges(&self) -> Vec<KeyRange> {
        self.0.lock().clone()
    }
}

impl VnodeClaim {
    pub(super) fn range(&self) -> &KeyRange {
        &self.range
    }
}

impl Drop for VnodeClaim {
    fn drop(&mut self) {
        self.claims.0.lock().retain(|range| *range != self.range);
    }
}
