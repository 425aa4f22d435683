//! The difference between two versions. Its size follows what changed, and not what the versions hold.

use super::version_record::{BlobFileRecord, LayerRecord, RunRecord, VersionRecord, VnodeRecord};
use crate::{base::Seq, format::Damage};
use serde::{Deserialize, Serialize};

/// A vnode is known by its first key, so a split adds vnodes and a join removes one.
/// Positions are those in the earlier version.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct VersionChange {
    pub flushed: Seq,
    pub runs: FileChanges<RunRecord>,
    pub blob_files: FileChanges<BlobFileRecord>,
    /// How often every vnode's `written` is halved, so that a flush need not list those that it missed.
    pub halvings: u32,
    pub changed_vnodes: Vec<VnodeChange>,
    /// Ascending positions.
    pub removed_vnodes: Vec<usize>,
    pub added_vnodes: Vec<VnodeRecord>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FileChanges<R> {
    /// It may repeat a file that the earlier version has.
    pub added: Vec<R>,
    /// Ascending numbers.
    pub removed: Vec<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct VnodeChange {
    pub position: usize,
    pub stale: u64,
    pub written: u64,
    /// Steps through the earlier layers, oldest first. Any that are left at the end are kept.
    pub layers: Vec<LayerChange>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum LayerChange {
    Keep(usize),
    Remove(usize),
    Add(LayerRecord),
    /// Keeps one layer of rows, in which these sampled keys are now dead too.
    AddDeadSamples(Vec<u32>),
}

impl VersionChange {
    pub(super) fn apply_to(self, version: &mut VersionRecord) -> Result<(), Damage> {
        version.flushed = self.flushed;
        self.runs.apply_to(&mut version.runs, |run| run.id)?;
        self.blob_files.apply_to(&mut version.blob_files, |file| file.id)?;

        let vnodes = &mut version.vnodes;
        if vnodes.is_empty() {
            vnodes.push(VnodeRecord::default());
        }
        for vnode in vnodes.iter_mut() {
            vnode.written = vnode.written.unbounded_shr(self.halvings);
        }
        for change in self.changed_vnodes {
            let vnode = vnodes.get_mut(change.position).ok_or(Damage::MISFIT_EDIT)?;
            change.apply_to(vnode)?;
        }
        for position in self.removed_vnodes.into_iter().rev() {
            vnodes.get(position).ok_or(Damage::MISFIT_EDIT)?;
            vnodes.remove(position);
        }
        for added in self.added_vnodes {
            let position = vnodes.binary_search_by(|vnode| vnode.start.cmp(&added.start));
            vnodes.insert(position.err().ok_or(Damage::MISFIT_EDIT)?, added);
        }
        Ok(())
    }
}

impl<R> Default for FileChanges<R> {
    fn default() -> Self {
        Self { added: Vec::new(), removed: Vec::new() }
    }
}

impl<R: PartialEq> FileChanges<R> {
    fn apply_to(self, files: &mut Vec<R>, number: fn(&R) -> u64) -> Result<(), Damage> {
        let before = files.len();
        files.retain(|file| self.removed.binary_search(&number(file)).is_err());
        if before - files.len() != self.removed.len() {
            return Err(Damage::MISFIT_EDIT);
        }
        for added in self.added {
            match files.binary_search_by_key(&number(&added), number) {
                Err(position) => files.insert(position, added),
                Ok(position) if files[position] == added => {}
                Ok(_) => return Err(Damage::MISFIT_EDIT),
            }
        }
        Ok(())
    }
}

impl VnodeChange {
    fn apply_to(self, vnode: &mut VnodeRecord) -> Result<(), Damage> {
        (vnode.stale, vnode.written) = (self.stale, self.written);
        let mut earlier = std::mem::take(&mut vnode.layers).into_iter();
        for change in self.layers {
            match change {
                LayerChange::Keep(count) | LayerChange::Remove(count) if count > earlier.len() => {
                    return Err(Damage::MISFIT_EDIT);
                }
                LayerChange::Keep(count) => vnode.layers.extend(earlier.by_ref().take(count)),
                LayerChange::Remove(count) => earlier.by_ref().take(count).for_each(drop),
                LayerChange::Add(layer) => vnode.layers.push(layer),
                LayerChange::AddDeadSamples(samples) => {
                    let Some(LayerRecord::Rows { last_commit, run, mut part }) = earlier.next() else {
                        return Err(Damage::MISFIT_EDIT);
                    };
                    part.dead_samples.extend(samples);
                    vnode.layers.push(LayerRecord::Rows { last_commit, run, part });
                }
            }
        }
        vnode.layers.extend(earlier);
        Ok(())
    }
}
