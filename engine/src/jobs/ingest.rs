use crate::{
    base::{KeyRange, Result},
    format::row::rows_in,
    io::Lane,
    run::{RunWriter, Store},
    version::{Flushed, Slice, Version},
};
use std::sync::Arc;

/// Ascending rows, at least one, and the range that they lie in.
pub(crate) struct SortedRows {
    pub rows: Vec<u8>,
    pub range: KeyRange,
}

/// Writes rows as one run, which is to go on top of `version`.
pub(crate) async fn write_sorted(
    store: &Arc<Store>,
    lane: &Lane,
    (sorted, version): (&SortedRows, &Version),
    sample_spacing: u64,
) -> Result<Flushed> {
    let mut writer = RunWriter::create(store, lane, sample_spacing).await?;
    let (mut samples, mut stale) = (version.live_samples(&sorted.range).into_iter().peekable(), 0);
    for row in rows_in(&sorted.rows) {
        while let Some(sample) = samples.next_if(|sample| *sample.key <= *row.key) {
            if *sample.key == *row.key {
                stale += sample.stands_for;
            }
        }
        writer.add(row).await?;
    }
    let part = writer.end_part().expect("there is a row");
    Ok(Flushed { slice: Slice { run: Arc::new(writer.finish(|_| None).await?), part }, stale })
}
