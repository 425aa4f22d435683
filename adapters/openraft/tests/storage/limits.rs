//! A command past a limit does not stop its group.

use crate::support::{Command, Entry, Texts, Types, apply, database, entry, group, id, rows, simulate};
use futures_util::StreamExt;
use openraft::{
    BasicNode, Config, Raft, RaftNetworkFactory, RaftNetworkV2, ServerState,
    entry::RaftEntry,
    errors::{RPCError, ReplicationClosed, StreamingError},
    network::RPCOption,
    raft::{AppendEntriesRequest, AppendResult, SnapshotResponse, VoteRequest, VoteResponse},
    storage::RaftStateMachine,
    type_config::alias::{SnapshotOf, VoteOf},
};
use ringwood::{Options, sim::Simulation};
use ringwood_openraft::{Application, Changes, MAX_KEY, SnapshotData, View};
use std::{collections::BTreeMap, io, sync::Arc};

#[test]
fn changes_past_a_limit_are_left_out_and_later_commands_apply() {
    simulate(Simulation::new(1), async |sim| {
        let (_, mut machine) = group(&database(sim), "g");
        let long = "k".repeat(MAX_KEY + 1);
        apply(&mut machine, [entry(id(1, 0), "a", "x"), entry(id(1, 1), &long, "y")]).await.unwrap();
        assert_eq!(machine.applied_state().await.unwrap().0, Some(id(1, 1)));

        let clear = Entry::new_normal(id(1, 2), Command::Clear { from: long.clone(), to: long.repeat(2) });
        apply(&mut machine, [clear, entry(id(1, 3), "a", "z")]).await.unwrap();
        assert_eq!(rows(&machine).await, [("a".into(), "xz".into())].into());

        let view = machine.state().view().await.unwrap();
        assert!(view.prefix(&long).next().await.is_none());
        assert_eq!(view.range(..long).map(Result::unwrap).count().await, 1);
    });
}

#[tokio::test]
async fn its_client_hears_of_it_and_the_next_is_served() {
    assert_eq!(propose_past_limit(Texts).await, None);
    assert_eq!(propose_past_limit(Polite).await, Some(REFUSED));
}

/// The response that a group of one node gives.
async fn propose_past_limit(application: impl Application<Types>) -> Option<usize> {
    let dir = tempfile::tempdir().unwrap();
    let db = Options::new().memory(64 << 20).open(dir.path()).unwrap();
    let (log, machine) = ringwood_openraft::open(&db, "g", application).unwrap();
    let raft = Raft::new(0, Arc::new(Config::default()), NoPeers, log, machine).await.unwrap();
    raft.initialize(BTreeMap::from([(0, BasicNode::default())])).await.unwrap();
    raft.wait(None).state(ServerState::Leader, "the only node leads").await.unwrap();

    let append = |key| raft.client_write(Command::Append { key, text: "abc".into() });
    let response = append("k".repeat(MAX_KEY + 1)).await.ok().map(|response| response.data);
    assert_eq!(append("k".into()).await.unwrap().data, 3);
    raft.shutdown().await.unwrap();
    response
}

const REFUSED: usize = 400;

struct Polite;

impl Application<Types> for Polite {
    async fn apply(&mut self, command: Command, rows: &View, changes: &mut Changes) -> io::Result<usize> {
        Texts.apply(command, rows, changes).await
    }

    fn response_past_limit(&mut self, _: io::Error) -> Option<usize> {
        Some(REFUSED)
    }
}

struct NoPeers;

impl RaftNetworkFactory<Types> for NoPeers {
    type Network = Self;

    async fn new_client(&mut self, _: u64, _: &BasicNode) -> Self {
        Self
    }
}

impl RaftNetworkV2<Types> for NoPeers {
    type SnapshotData = SnapshotData<Types>;

    async fn append_entries(
        &mut self,
        _: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendResult<Types>, RPCError<Types>> {
        unreachable!()
    }

    async fn vote(
        &mut self,
        _: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        unreachable!()
    }

    async fn pre_vote(
        &mut self,
        _: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        unreachable!()
    }

    async fn full_snapshot(
        &mut self,
        _: VoteOf<Types>,
        _: SnapshotOf<Types, SnapshotData<Types>>,
        _: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        unreachable!()
    }
}
