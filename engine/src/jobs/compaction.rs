use super::ROWS_PER_YIELD;
use crate::{
    base::{Direction, Error, Result, Seq},
    format::row::{Kind, Row},
    io::{Activity, Lane},
    run::{RunWriter, Store},
    version::{CompactionPlan, Purpose, ReadState, Scan, Slice, Version},
};
use std::sync::Arc;

pub(crate) enum CompactionFailure {
    /// An input could not be read. That puts nothing else at risk.
    Reading(Error),
    Writing(Error),
}

impl From<Error> for CompactionFailure {
    fn from(error: Error) -> Self {
        Self::Writing(error)
    }
}

/// Writes the newest row of each key in the plan's layers as one run, unless none is left.
pub(crate) async fn compact(
    store: &Arc<Store>,
    lane: &Lane,
    plan: &CompactionPlan,
    sample_spacing: u64,
) -> Result<Option<Slice>, CompactionFailure> {
    let inputs = ReadState::of(Version::of_layers(plan.vnode.layers[plan.inputs.clone()].to_vec()));
    let mut scan = Scan::new(inputs.clone(), (Seq::MAX, plan.horizon.now()), Purpose::Compaction);
    scan.seek(plan.vnode.range.clone(), Direction::Forward);
    let (mut writer, mut rows, mut has_expired) = (None, 0, false);
    while scan.next_in_block() || scan.next(lane).await.map_err(CompactionFailure::Reading)? {
        rows += 1;
        if rows % ROWS_PER_YIELD == 0 {
            lane.yield_now().await;
        }
        let mut row = scan.row();
        if row.is_dead(|| plan.horizon.at(row.key)) {
            // An expired row must go on hiding older ones.
            has_expired |= row.kind.expires();
            row = Row { kind: Kind::Delete, value: &[], ..row };
        }
        // With no older layer, a tombstone has nothing to hide.
        if row.kind == Kind::Delete && plan.inputs.start == 0 {
            continue;
        }
        let writer = match &mut writer {
            Some(writer) => writer,
            None => writer.insert(RunWriter::create(store, lane, sample_spacing).await?),
        };
        if row.blob().is_some_and(|blob| plan.sparse_blob_files.contains(&blob.file)) {
            let value = scan.value(lane).await.map_err(CompactionFailure::Reading)?;
            lane.note(Activity::BlobMove);
            writer.add(row.with_value(Kind::Put, &value, &mut Vec::new())).await?;
        } else {
            writer.add(row).await?;
        }
    }
    if has_expired {
        lane.note(Activity::RowExpiry);
    }
    let Some((part, writer)) = writer.and_then(|mut writer| Some((writer.end_part()?, writer))) else {
        return Ok(None);
    };
    let run = writer
        .finish(|id| inputs.version.slices().find_map(|slice| slice.run.blob_file(id)).cloned())
        .await?;
    Ok(Some(Slice { run: Arc::new(run), part }))
}
