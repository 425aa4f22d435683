use super::ShardId;

/// What a vnode costs its owner.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct VnodeLoad {
    pub stored: u64,
    /// Bytes written lately.
    pub written: u64,
}

/// A load, as fractions of the whole ring's.
#[derive(Clone, Copy, Default)]
struct Share {
    stored: f64,
    written: f64,
}

impl Share {
    fn sum(self) -> f64 {
        self.stored + self.written
    }
}

/// Gives each vnode an owner, so that the shards get even shares of the writes and of the data.
///
/// Vnodes are dealt out heaviest first, each to the shard that is lightest in the things that the vnode
/// is heavy in. Moving is free, so nothing ties a vnode to its last owner.
pub(crate) fn balance(loads: &[VnodeLoad], shards: usize) -> Vec<ShardId> {
    let all_stored = loads.iter().map(|load| load.stored).sum::<u64>().max(1) as f64;
    let all_written = loads.iter().map(|load| load.written).sum::<u64>().max(1) as f64;
    let share_of = |load: &VnodeLoad| Share {
        stored: load.stored as f64 / all_stored,
        written: load.written as f64 / all_written,
    };
    let mut shares: Vec<(usize, Share)> = loads.iter().map(share_of).enumerate().collect();
    shares.sort_by(|(_, a), (_, b)| b.sum().total_cmp(&a.sum()));

    let mut taken = vec![Share::default(); shards];
    let mut owners = vec![0; loads.len()];
    for (vnode, share) in shares {
        let cost = |shard: usize| taken[shard].stored * share.stored + taken[shard].written * share.written;
        // A tie goes to the last shard, because the first has the log to see to.
        let owner = (0..shards).rev().min_by(|&a, &b| cost(a).total_cmp(&cost(b))).unwrap_or(0);
        taken[owner].stored += share.stored;
        taken[owner].written += share.written;
        owners[vnode] = owner;
    }
    owners
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spreads_hot_vnodes_and_data_at_once() {
        let loads: Vec<VnodeLoad> =
            (0..32).map(|at| VnodeLoad { stored: 10, written: u64::from(at % 4 == 0) }).collect();
        let owners = balance(&loads, 4);
        for shard in 0..4 {
            let owned = || loads.iter().zip(&owners).filter(|(_, owner)| **owner == shard);
            assert_eq!(owned().map(|(load, _)| load.stored).sum::<u64>(), 80);
            assert_eq!(owned().map(|(load, _)| load.written).sum::<u64>(), 2);
        }
    }
}
