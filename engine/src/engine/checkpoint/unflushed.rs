//! A read-only or pristine database cannot flush, so its checkpoint gets runs of its own for the commits in the log.

use crate::{
    base::{Result, Seq},
    io::Lane,
    jobs::FlushJob,
    run::Store,
    version::{RangeSet, ReadState, Version},
};
use std::sync::Arc;

/// The commits of a read state up to `last`, as a version alone. The new runs are written to `store`.
pub(super) async fn flush_into(
    store: &Arc<Store>,
    lane: &Lane,
    read_state: &ReadState,
    last: Seq,
) -> Result<Arc<Version>> {
    let (mut version, smallest) = (read_state.version.clone(), store.budget.smallest_vnode);
    for generation in read_state.generations.iter().rev() {
        let shards = generation.shards();
        let bytes = generation.size();
        let job = FlushJob {
            store: store.clone(),
            generation: generation.clone(),
            values: Arc::default(),
            readers: vec![last],
            sample_spacing: version.sample_spacing(bytes as u64 / 2, shards, smallest),
            deleted_later: RangeSet::default(),
            runs_per_share: 1,
        };
        let mut flushed = Vec::new();
        for (_, piece) in job.pieces(shards) {
            flushed.extend(job.run(lane, piece, drop).await?);
        }
        let deleted = generation.range_tombstones().deleted(last).collect();
        let vnodes =
            version.add_generation(version.shadowed_by(generation, lane).await, last, &deleted, &flushed);
        version = Arc::new(Version::new(last, Version::reshape(vnodes, &[], shards, smallest), shards));
    }
    Ok(version)
}
