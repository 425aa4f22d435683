//! The one case in which damage may lose commits without an error.
//!
//! A damaged frame with no intact frame after it cannot be told from one that a crash tore. So recovery
//! may drop the groups of exactly those frames, and no group before them.

use crate::{
    format::{
        document::Document,
        frame::{Frame, Position, SegmentHeader},
    },
    memory::BLOCK,
    sim::storage::Storage,
};
use std::path::Path;

/// If the log's last frames are damaged, the last commit before their groups.
pub(super) fn intact_through(storage: &Storage, log_dir: &Path) -> Option<u64> {
    if !storage.is_damaged() {
        return None;
    }
    let mut intact_through = None;
    for (path, _) in storage.files() {
        if path.parent() != Some(log_dir) || path.extension().is_none_or(|kind| kind != "seg") {
            continue;
        }
        storage.compare(&path, |stored, intended| {
            let Ok(header) = SegmentHeader::decode(intended, &path, 0) else { return };
            for offset in (BLOCK..intended.len()).step_by(BLOCK) {
                let place =
                    Position { segment: header.segment, offset: offset as u64 }.place(header.database);
                let follows =
                    |bytes: &[u8]| Some(u64::from(Frame::decode(bytes.get(offset..)?, place)?.after));
                intact_through =
                    if follows(stored).is_some() { None } else { intact_through.or(follows(intended)) };
            }
        });
    }
    intact_through
}
