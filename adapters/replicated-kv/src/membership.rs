//! Founds each group, and keeps its voters those nodes that now answer at the members' addresses.

use crate::{network::Status, node::Node, store::Raft};
use anyhow::{Result, ensure};
use futures_util::future::{join_all, try_join_all};
use openraft::{BasicNode, ChangeMembers, async_runtime::WatchReceiver};
use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
    net::SocketAddr,
    time::Duration,
};
use tokio::time::{sleep, timeout};

const INTERVAL: Duration = Duration::from_millis(300);
/// An attempt that takes longer is begun afresh, since the node that it waits for may be gone.
const ATTEMPT: Duration = Duration::from_secs(30);

pub async fn maintain(node: &Node, address: SocketAddr, peers: &[SocketAddr]) -> Infallible {
    let tend = async |group: usize, raft: &Raft| {
        // One founder for each group, which also spreads the first leaders over the nodes.
        if peers[group % peers.len()] == address && !raft.is_initialized().await? {
            found(node, group, peers).await
        } else if raft.is_leader() {
            replace_lost_nodes(node, raft).await
        } else {
            Ok(())
        }
    };
    loop {
        // A failure means that a node is down or that the leader has changed. The next round tries again.
        join_all(node.groups.iter().enumerate().map(|(at, group)| timeout(ATTEMPT, tend(at, &group.raft))))
            .await;
        sleep(INTERVAL).await;
    }
}

/// Who answers at each address. It fails unless all do.
async fn survey(node: &Node, addresses: BTreeSet<String>) -> Result<Vec<(BasicNode, Status)>> {
    try_join_all(addresses.into_iter().map(async |addr| {
        let status = node.network.status(&addr).await?;
        Ok((BasicNode { addr }, status))
    }))
    .await
}

async fn found(node: &Node, group: usize, peers: &[SocketAddr]) -> Result<()> {
    let answers = survey(node, peers.iter().map(ToString::to_string).collect()).await?;
    // A founder that has lost its disk must wait to be added, not found a second group.
    let is_new = |status: &Status| status.groups.get(group).is_some_and(|group| !group.is_founded);
    ensure!(answers.iter().all(|(_, status)| is_new(status)), "the group exists");
    let members: BTreeMap<_, _> = answers.into_iter().map(|(member, status)| (status.id, member)).collect();
    Ok(node.groups[group].raft.initialize(members).await?)
}

async fn replace_lost_nodes(node: &Node, raft: &Raft) -> Result<()> {
    let stored = raft.metrics().borrow_watched().membership_config.clone();
    let answers = survey(node, stored.nodes().map(|(_, member)| member.addr.clone()).collect()).await?;
    let present: BTreeSet<u64> = answers.iter().map(|(_, status)| status.id).collect();

    let lost_learners: BTreeSet<u64> =
        stored.membership().non_write_voter_ids().filter(|id| !present.contains(id)).collect();
    if !lost_learners.is_empty() {
        raft.change_membership(ChangeMembers::RemoveNodes(lost_learners), false).await?;
    }
    if *stored.get_joint_config() != [present.clone()] {
        for (member, status) in answers {
            if stored.voter_ids().all(|voter| voter != status.id) {
                raft.add_learner(status.id, member, true).await?;
            }
        }
        raft.change_membership(present, false).await?;
    }
    Ok(())
}
