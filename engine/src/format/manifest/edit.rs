//! What takes a manifest from one state to the next.

use super::{
    state::{Manifest, ManifestHead},
    version_change::VersionChange,
};
use crate::format::{Damage, log_record::Kept};
use serde::{Deserialize, Serialize};
use std::{collections::VecDeque, ops::Range};

/// An edit, as its writer gives it.
#[derive(Clone, Debug)]
pub(crate) struct ManifestEdit {
    pub head: ManifestHead,
    pub version: VersionChange,
}

/// An edit, as an edit log holds it. The feed's list of kept commits grows with every ingestion, so only its
/// new entries are stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredEdit {
    /// The positions in the earlier list of the entries that begin the new one.
    still_kept: Range<usize>,
    /// Its list has only the entries after those.
    head: ManifestHead,
    pub version: VersionChange,
}

impl StoredEdit {
    /// For a state whose head is `before`.
    pub fn new(edit: ManifestEdit, before: &ManifestHead) -> Self {
        let ManifestEdit { mut head, version } = edit;
        let mut still_kept = 0..0;
        if let (Some(old), Some(new)) = (&before.log.feed, &mut head.log.feed) {
            still_kept = shared_entries(&old.kept, &new.kept);
            new.kept.drain(..still_kept.len());
        }
        Self { still_kept, head, version }
    }

    /// Fails if the edit was not made from this state, which is then of no use.
    pub fn apply_to(self, manifest: &mut Manifest) -> Result<(), Damage> {
        let Self { still_kept, mut head, version } = self;
        if !still_kept.is_empty() {
            let mut kept = manifest.head.log.feed.take().ok_or(Damage::MISFIT_EDIT)?.kept;
            let feed = head.log.feed.as_mut().ok_or(Damage::MISFIT_EDIT)?;
            if still_kept.end > kept.len() {
                return Err(Damage::MISFIT_EDIT);
            }
            kept.truncate(still_kept.end);
            kept.drain(..still_kept.start);
            kept.append(&mut feed.kept);
            feed.kept = kept;
        }
        manifest.head = head;
        version.apply_to(&mut manifest.version)
    }
}

/// The positions in `old` of the entries that `new` begins with.
fn shared_entries(old: &VecDeque<Kept>, new: &VecDeque<Kept>) -> Range<usize> {
    let Some(first) = new.front() else { return 0..0 };
    let dropped = old.partition_point(|kept| kept.last < first.last);
    let shared = old.range(dropped..).zip(new).take_while(|(old, new)| old == new).count();
    dropped..dropped + shared
}
