//! One compaction, from its plan to its edit.

use super::owners::Owners;
use crate::{
    base::Error,
    io::{Activity, Lane},
    jobs::{CompactionFailure, compact},
    resources::JobKind,
    scheduler::CompactionEnd,
    space::ReserveUse,
    version::CompactionPlan,
    version_set::{VersionEdit, VnodeClaim},
};
use futures_util::future::{AbortRegistration, Abortable};

/// It can be aborted until its output is written.
pub(super) async fn run(
    owners: &Owners,
    lane: &Lane,
    plan: CompactionPlan,
    claim: VnodeClaim,
    aborted: AbortRegistration,
) -> CompactionEnd {
    let store = &owners.store;
    let spacing =
        owners.versions.current().sample_spacing(0, owners.shards.len(), store.budget.smallest_vnode);
    let compacting = async {
        let _permit = store.permit_job(lane, JobKind::Compaction).await;
        Box::pin(compact(store, lane, &plan, spacing)).await
    };
    let written = match Abortable::new(compacting, aborted).await {
        Ok(Ok(output)) => Ok(output),
        Ok(Err(CompactionFailure::Reading(error))) if !error.may_pass() => {
            tracing::error!(%error, "a compaction could not read its input, which is set aside");
            lane.note(Activity::MergeSetAside);
            return CompactionEnd::Unreadable(error);
        }
        Ok(Err(CompactionFailure::Reading(error) | CompactionFailure::Writing(error))) => {
            owners.errors.handle(Err(error))
        }
        Err(_aborted) => Err(Error::closed()),
    };
    let layers = plan.inputs.len();
    let applied = match written {
        Ok(output) => {
            let edit = VersionEdit::Compaction { plan, output, claim };
            owners.versions.apply(lane, edit, ReserveUse::Forbidden).await
        }
        Err(error) => Err(error),
    };
    if let Err(error) = applied {
        return CompactionEnd::Failed(error);
    }
    lane.note(Activity::Merge);
    tracing::debug!(layers, "compacted");
    CompactionEnd::Done
}
