use crate::{
    base::{KeyRange, Result},
    format::row::rows_in,
    io::Lane,
    run::{RunWriter, Store},
    tree::{Flushed, Slice, Tree},
};
use std::sync::Arc;

/// Ascending rows, at least one, and the range that they lie in.
pub(crate) struct SortedRows {
    pub rows: Vec<u8>,
    pub range: KeyRange,
}

/// Writes rows as one run, which is to go on top of `tree`.
pub(crate) async fn write_sorted(
    store: &Arc<Store>,
    lane: &Lane,
    (sorted, tree): (&SortedRows, &Tree),
    mark_spacing: u64,
) -> Result<Flushed> {
    let mut writer = RunWriter::create(store, lane, mark_spacing).await?;
    let (mut marks, mut stale) = (tree.live_marks(&sorted.range).into_iter().peekable(), 0);
    for row in rows_in(&sorted.rows) {
        while let Some(mark) = marks.next_if(|mark| *mark.key <= *row.key) {
            stale += if *mark.key == *row.key { mark.stands_for } else { 0 };
        }
        writer.add(row).await?;
    }
    let part = writer.end_part().expect("there is a row");
    Ok(Flushed { slice: Slice { run: Arc::new(writer.finish(|_| None).await?), part }, stale })
}
