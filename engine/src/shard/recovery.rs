use super::{
    Engine,
    directory::{Directory, outdated},
};
use crate::{
    base::Result,
    commit::EncodedBatch,
    format::{Damage, Locate},
    log::LogReader,
    log::room_for,
};

/// Feeds the unflushed log through the shards, which apply and flush it as they would new commits.
/// It writes nothing itself: the cut at a torn tail becomes durable with the next manifest.
pub(super) async fn replay(engine: &Engine, directory: &Directory) -> Result<()> {
    let (commits, mut end) = (&engine.commits, None);
    for &log_range in &directory.manifest.head.log.ranges {
        let mut reader = LogReader::new(&engine.caller, &directory.log, log_range).syncing();
        let mut has_more = true;
        while has_more {
            // Small groups are replayed together.
            let (mut encoded, mut log_bytes) = (EncodedBatch::default(), 0);
            while has_more && log_bytes < engine.store.budget.group {
                let (start, mut rows) = (reader.position(), Vec::new());
                has_more = reader.read_group(commits.last().plus(encoded.commits()), &mut rows).await?;
                log_bytes += room_for(rows.len());
                encoded.extend_from_log(rows).or_else(|damage| {
                    let (path, offset) = reader.locate(start);
                    Err(damage).at(&path, offset)
                })?;
            }
            if encoded.commits() > 0 {
                commits.replay(encoded, log_bytes, reader.position()).await?;
            }
        }
        end = Some(reader.position());
    }
    if directory.progress.as_ref().is_some_and(|progress| progress.durable > commits.last()) {
        let Some(end) = end else { return Err(outdated(directory.location.path())) };
        return Err(Damage::LOG_ENDS_EARLY).at(directory.log.segment_path(end.segment).path(), end.offset);
    }
    commits.wait_until_durable(commits.last()).await?;
    engine.upkeep.recovered(end, directory.next_segment()).await;
    tracing::info!(flushed = %directory.manifest.version.flushed, last = %commits.last(), "replayed the log");
    Ok(())
}
