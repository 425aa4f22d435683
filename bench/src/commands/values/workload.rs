//! One size in one mode, and its targets.

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use crate::drivers::values::Passes;
use crate::engines::Durability;
use crate::report::Baseline::{BestOf, BestPeer};
use crate::report::Bound::{AtLeast, AtMost};
use crate::report::{DEVICE, Metric, Unit};

/// The size whose load has a target for the bytes written.
const WRITTEN_ONCE_LEN: usize = 16 << 10;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Workload {
    pub passes: Passes,
    pub durability: Durability,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Pass {
    Load,
    Overwrite,
}

impl Pass {
    pub const ALL: [Self; 2] = [Self::Load, Self::Overwrite];
}

impl Workload {
    pub fn rate(self, pass: Pass) -> Metric {
        let (name, title) = self.name_and_title(pass);
        Metric::new(name, title, Unit::BytesPerSecond)
            .aim_ratio(AtLeast(2.0), BestPeer)
            .aim_ratio(AtLeast(0.9), BestOf(&[DEVICE]))
            .any_target()
    }

    pub fn written(self, pass: Pass) -> Metric {
        let (name, title) = self.name_and_title(pass);
        let metric = Metric::new(name + "-written", title + ", written per byte", Unit::BytesPerByte);
        let has_target = pass == Pass::Load && self.passes.value_len == WRITTEN_ONCE_LEN;
        if has_target { metric.aim(AtMost(1.15)) } else { metric }
    }

    fn name_and_title(self, pass: Pass) -> (String, String) {
        let (len, work) = (self.passes.value_len, format!("{:?} {pass:?}", self.durability).to_lowercase());
        (format!("{len}-{}", work.replace(' ', "-")), format!("{}, {work}", ByteSize(len as u64)))
    }
}
