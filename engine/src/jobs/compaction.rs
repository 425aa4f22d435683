use super::{expansion::HiddenKeys, pause::ROWS_PER_YIELD};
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
    let inputs = ReadState::of(Version::of_layers(plan.input_layers().to_vec()));
    let mut scan = Scan::new(inputs.clone(), (Seq::MAX, plan.horizon.now()), Purpose::Compaction);
    scan.seek(plan.vnode.range.clone(), Direction::Forward);
    let mut hidden = HiddenKeys::open(plan, lane).await.map_err(CompactionFailure::Reading)?;
    let mut output = Output { store, lane, sample_spacing, writer: None };
    let (mut rows, mut has_expired) = (0, false);
    while scan.next_in_block() || scan.next(lane).await.map_err(CompactionFailure::Reading)? {
        rows += 1;
        if rows % ROWS_PER_YIELD == 0 {
            lane.yield_now().await;
        }
        let mut row = scan.row();
        if hidden.key().is_some_and(|key| key <= row.key) {
            output.add_tombstones(&mut hidden, Some(row.key)).await?;
        }
        if row.is_dead(|| plan.horizon.at(row.key)) {
            // An expired row must go on hiding older ones.
            has_expired |= row.kind.expires();
            row = tombstone(row.key);
        }
        if row.kind == Kind::Delete && plan.drops_tombstones() {
            continue;
        }
        let writer = match &mut output.writer {
            Some(writer) => writer,
            None => output.writer().await?,
        };
        if row.blob().is_some_and(|blob| plan.sparse_blob_files.contains(&blob.file)) {
            let value = scan.value(lane).await.map_err(CompactionFailure::Reading)?;
            lane.note(Activity::BlobMove);
            writer.add(row.with_value(Kind::Put, &value, &mut Vec::new())).await?;
        } else {
            writer.add(row).await?;
        }
    }
    output.add_tombstones(&mut hidden, None).await?;
    if has_expired {
        lane.note(Activity::RowExpiry);
    }
    let Some(mut writer) = output.writer else { return Ok(None) };
    let part = writer.end_part().expect("a writer is made for its first row");
    let blob_file = |id| inputs.version.slices().find_map(|slice| slice.run.blob_file(id)).cloned();
    Ok(Some(Slice { run: Arc::new(writer.finish(blob_file).await?), part }))
}

fn tombstone(key: &[u8]) -> Row<'_> {
    Row { kind: Kind::Delete, key, value: &[] }
}

/// A run that gets a file only once it has a row.
struct Output<'a> {
    store: &'a Arc<Store>,
    lane: &'a Lane,
    sample_spacing: u64,
    writer: Option<RunWriter<'a>>,
}

impl<'a> Output<'a> {
    async fn writer(&mut self) -> Result<&mut RunWriter<'a>> {
        Ok(match &mut self.writer {
            Some(writer) => writer,
            none => none.insert(RunWriter::create(self.store, self.lane, self.sample_spacing).await?),
        })
    }

    /// Adds a tombstone for each hidden key before the next row, which takes the place of one for its own key.
    async fn add_tombstones(
        &mut self,
        hidden: &mut HiddenKeys,
        next_row: Option<&[u8]>,
    ) -> Result<(), CompactionFailure> {
        while let Some(key) = hidden.key()
            && next_row.is_none_or(|next_row| key <= next_row)
        {
            if next_row != Some(key) {
                self.writer().await?.add(tombstone(key)).await?;
            }
            hidden.advance(self.lane).await.map_err(CompactionFailure::Reading)?;
        }
        Ok(())
    }
}
