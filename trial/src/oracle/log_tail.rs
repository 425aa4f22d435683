//! The one case in which damage may lose commits without an error.
//!
//! A damaged frame that no later frame vouches for cannot be told from one that a crash tore. So recovery
//! may drop its group and the later ones, and no group before it.

use crate::layout::BLOCK;
use ringwood::{
    Seq,
    sim::{
        Simulation,
        hooks::{FrameDecoder, Hooks},
    },
};
use std::path::Path;

/// If there is such a frame, the last commit before the first one's group.
pub(super) fn intact_through(sim: &Simulation, log_dir: &Path) -> Option<Seq> {
    if !Hooks::of(sim).is_damaged() {
        return None;
    }
    let mut unvouched: Vec<Seq> = Vec::new();
    for (path, _) in sim.files() {
        if path.parent() != Some(log_dir) || path.extension().is_none_or(|kind| kind != "seg") {
            continue;
        }
        Hooks::of(sim).read_file(&path, |stored, intended| {
            let Some(frames) = FrameDecoder::new(intended, &path) else { return };
            for offset in (BLOCK..intended.len()).step_by(BLOCK) {
                unvouched.retain(|&last| !frames.vouches(stored, offset, last));
                if frames.commit_before(stored, offset).is_none() {
                    unvouched.extend(frames.commit_before(intended, offset));
                }
            }
        });
    }
    unvouched.first().copied()
}
