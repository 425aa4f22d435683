//! One node: a database, and a member of each Raft group in it.

use crate::{
    network::{GroupStatus, Network, Status},
    ring::{GROUPS, Ring},
    store::{Raft, Store, Types},
};
use anyhow::{Context, Result, anyhow, ensure};
use futures_util::future::select_all;
use openraft::{Config, SnapshotPolicy, async_runtime::WatchReceiver};
use ringwood::Db;
use ringwood_openraft::State;
use std::{
    net::SocketAddr,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};
use tokio::task::block_in_place;

pub struct Node {
    pub id: u64,
    pub groups: Vec<Group>,
    pub network: Network,
    ring: Ring,
}

pub struct Group {
    pub raft: Raft,
    pub state: State<Types>,
    pub snapshots_received: AtomicU64,
}

impl Node {
    pub async fn open(dir: &Path, address: SocketAddr, snapshot_every: u64) -> Result<Arc<Self>> {
        let config = Config {
            heartbeat_interval: 100,
            election_timeout_min: 500,
            election_timeout_max: 1000,
            enable_pre_vote: Some(true),
            install_snapshot_timeout: 3_600_000,
            snapshot_policy: SnapshotPolicy::LogsSinceLast(snapshot_every),
            max_in_snapshot_log_to_keep: snapshot_every,
            ..Config::default()
        };
        let config = Arc::new(config.validate()?);
        let db = block_in_place(|| Db::open(dir))?;
        block_in_place(|| claim(&db, address)).with_context(|| format!("cannot use {}", dir.display()))?;
        let (id, network, mut groups) = (block_in_place(|| identity(&db))?, Network::new(), Vec::new());
        for group in 0..GROUPS {
            let (log, machine) = block_in_place(|| ringwood_openraft::open(&db, &group.to_string(), Store))?;
            let state = machine.state();
            let raft = Raft::new(id, config.clone(), network.for_group(group), log, machine).await?;
            groups.push(Group { raft, state, snapshots_received: AtomicU64::new(0) });
        }
        Ok(Arc::new(Self { id, groups, network, ring: Ring::new()? }))
    }

    pub fn group_of(&self, key: &str) -> &Group {
        &self.groups[self.ring.group_of(key)]
    }

    pub async fn status(&self) -> Result<Status> {
        let mut groups = Vec::new();
        for group in &self.groups {
            let metrics = group.raft.metrics().borrow_watched().clone();
            groups.push(GroupStatus {
                is_founded: group.raft.is_initialized().await?,
                leader: metrics.current_leader,
                voters: metrics.membership_config.voter_ids().collect(),
                applied: metrics.last_applied.map(|id| id.index),
                purged: metrics.purged.map(|id| id.index),
                snapshots_received: group.snapshots_received.load(Relaxed),
            });
        }
        Ok(Status { id: self.id, groups })
    }

    /// Waits until a group stops, as it does when its storage fails.
    pub async fn failure(&self) -> anyhow::Error {
        let stops = self.groups.iter().map(|group| {
            Box::pin(async {
                let mut metrics = group.raft.metrics();
                while metrics.borrow_watched().running_state.is_ok() && metrics.changed().await.is_ok() {}
                metrics.borrow_watched().running_state.clone().err()
            })
        });
        let (cause, group, _) = select_all(stops).await;
        cause
            .map_or(anyhow!("its task ended, as after a panic"), Into::into)
            .context(format!("group {group} has stopped"))
    }
}

/// Ties the database to the first address that it is served at.
///
/// Each group's membership holds that address, and changing it takes a leader, which nodes that cannot
/// find each other never elect.
fn claim(db: &Db, address: SocketAddr) -> Result<()> {
    let (table, address) = (db.table("node")?, address.to_string());
    if let Some(stored) = table.get("address")? {
        let stored = String::from_utf8_lossy(&stored);
        ensure!(stored == address, "this folder is the node at {stored}, and cannot move to {address}");
    } else {
        table.put("address", address)?;
    }
    Ok(())
}

/// The node's Raft id, which is drawn when its database is created.
///
/// A node that has lost its disk has forgotten its votes and entries. Under its old id it could help to
/// elect a leader that lacks acknowledged writes; under a new one it counts for nothing until it is added.
/// A copy of the database has the old id in it, so a node must never be started from one.
fn identity(db: &Db) -> Result<u64> {
    let table = db.table("node")?;
    if let Some(id) = table.get("id")? {
        return Ok(u64::from_be_bytes((*id).try_into().context("the stored node id is not 8 bytes")?));
    }
    // 53 bits, so that every JSON reader keeps it exact.
    let id = uuid::Uuid::new_v4().as_u64_pair().1 % (1 << 53);
    table.put("id", id.to_be_bytes())?;
    Ok(id)
}
