//! The one case in which damage may lose commits without an error.
//!
//! A damaged frame with no intact frame after it cannot be told from one that a crash tore. So recovery
//! may drop the groups of exactly those frames, and no group before them.

use crate::layout::BLOCK;
use ringwood::{
    Seq,
    sim::{
        Simulation,
        hooks::{FrameDecoder, Hooks},
    },
};
use std::path::Path;

/// If the log's last frames are damaged, the last commit before their groups.
pub(super) fn intact_through(sim: &Simulation, log_dir: &Path) -> Option<Seq> {
    if !Hooks::of(sim).is_damaged() {
        return None;
    }
    let mut intact_through = None;
    for (path, _) in sim.files() {
        if path.parent() != Some(log_dir) || path.extension().is_none_or(|kind| kind != "seg") {
            continue;
        }
        Hooks::of(sim).read_file(&path, |stored, intended| {
            let Some(frames) = FrameDecoder::new(intended, &path) else { return };
            for offset in (BLOCK..intended.len()).step_by(BLOCK) {
                if frames.commit_before(stored, offset).is_some() {
                    intact_through = None;
                } else if intact_through.is_none() {
                    intact_through = frames.commit_before(intended, offset);
                }
            }
        });
    }
    intact_through
}
