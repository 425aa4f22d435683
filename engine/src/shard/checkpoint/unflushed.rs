//! A read-only opening cannot flush, so its checkpoint gets runs of its own for the commits in the log.

use crate::{
    base::{Result, Seq},
    io::Lane,
    jobs::FlushJob,
    run::Store,
    tree::{RangeSet, Tree, View},
};
use std::sync::Arc;

/// The view, whose last commit is `last`, as a tree alone. The new runs are written to `store`.
pub(super) async fn flush_into(store: &Arc<Store>, lane: &Lane, view: &View, last: Seq) -> Result<Arc<Tree>> {
    let (mut tree, smallest) = (view.tree.clone(), store.budget.smallest_vnode);
    for generation in view.generations.iter().rev() {
        let shards = generation.shards();
        let bytes: usize = (0..shards).map(|shard| generation.memtable(shard).size()).sum();
        let job = FlushJob {
            store: store.clone(),
            generation: generation.clone(),
            readers: vec![last],
            mark_spacing: tree.mark_spacing(bytes as u64 / 2, shards, smallest),
            erased_later: RangeSet::default(),
            runs_per_share: 1,
        };
        let mut flushed = Vec::new();
        for (_, piece) in job.pieces(shards) {
            flushed.extend(job.run(lane, piece, drop).await?);
        }
        let erasures = generation.erasures().clone().unwrap_or_default();
        let erased = erasures.as_of(last).iter().map(|erasure| erasure.range.clone()).collect();
        let vnodes = tree.add_generation(tree.shadowed_by(generation, lane).await, last, &erased, &flushed);
        tree = Arc::new(Tree::new(last, Tree::reshape(vnodes, &[], shards, smallest), shards));
    }
    Ok(tree)
}
