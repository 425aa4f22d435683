//! Calls to other nodes: the adapter's encoding over HTTP, at `/raft/NODE/GROUP/CALL`.

use crate::store::Types;
use anyhow::{Result, ensure};
use axum::{
    body::{Body, Bytes},
    http::Request,
};

use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use openraft::{
    BasicNode, RaftNetworkFactory, RaftNetworkV2,
    errors::{RPCError, ReplicationClosed, StreamingError, Unreachable},
    network::RPCOption,
    raft::{
        AppendEntriesRequest, AppendResult, SnapshotResponse, StreamAppendResult, VoteRequest, VoteResponse,
    },
    type_config::alias::{SnapshotOf, VoteOf},
};
use ringwood_openraft::{SnapshotData, decode, encode};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{collections::BTreeSet, time::Duration};
use tokio::time::timeout;

/// A snapshot's body is all the adapter's, so the leader's vote travels in this header, as JSON.
pub const VOTE_HEADER: &str = "raft-vote";
const CALL_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REPLY: usize = 1 << 20;

/// What a node says of itself at `/status`.
#[derive(Serialize, Deserialize)]
pub struct Status {
    pub id: u64,
    pub groups: Vec<GroupStatus>,
}

#[derive(Serialize, Deserialize)]
pub struct GroupStatus {
    pub is_founded: bool,
    pub leader: Option<u64>,
    pub voters: BTreeSet<u64>,
    pub applied: Option<u64>,
    pub purged: Option<u64>,
    pub snapshots_received: u64,
}

/// A pool of connections, which all groups share.
#[derive(Clone)]
pub struct Network(Client<HttpConnector, Body>);

impl Network {
    pub fn new() -> Self {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        Self(Client::builder(TokioExecutor::new()).build(connector))
    }

    pub fn for_group(&self, group: usize) -> GroupNetwork {
        GroupNetwork { network: self.clone(), group }
    }

    pub async fn status(&self, address: &str) -> Result<Status> {
        let request = Request::get(format!("http://{address}/status")).body(Body::empty())?;
        Ok(serde_json::from_slice(&self.send(request, CALL_TIMEOUT).await?)?)
    }

    async fn send(&self, request: Request<Body>, limit: Duration) -> Result<Bytes> {
        let exchange = async {
            let (head, body) = self.0.request(request).await?.into_parts();
            let reply = axum::body::to_bytes(Body::new(body), MAX_REPLY).await?;
            ensure!(head.status.is_success(), "{}: {}", head.status, reply.escape_ascii());
            Ok(reply)
        };
        timeout(limit, exchange).await?
    }
}

pub struct GroupNetwork {
    network: Network,
    group: usize,
}

impl RaftNetworkFactory<Types> for GroupNetwork {
    type Network = Peer;

    async fn new_client(&mut self, target: u64, node: &BasicNode) -> Peer {
        Peer {
            network: self.network.clone(),
            url: format!("http://{}/raft/{target}/{}", node.addr, self.group),
        }
    }
}

/// One group on one other node.
pub struct Peer {
    network: Network,
    url: String,
}

impl Peer {
    async fn call<R: DeserializeOwned>(
        &self,
        name: &str,
        message: impl Serialize + DeserializeOwned,
    ) -> Result<R, RPCError<Types>> {
        let call = async move {
            let request = Request::post(format!("{}/{name}", self.url)).body(encode(&message)?.into())?;
            Ok(decode(&self.network.send(request, CALL_TIMEOUT).await?)?)
        };
        call.await.map_err(|error| unreachable(&error).into())
    }

    async fn send_snapshot(
        &self,
        vote: VoteOf<Types>,
        data: SnapshotData<Types>,
        limit: Duration,
    ) -> Result<SnapshotResponse<Types>> {
        // A chunk is read only when the connection has room for it.
        let request = Request::post(format!("{}/snapshot", self.url))
            .header(VOTE_HEADER, serde_json::to_string(&vote)?)
            .body(Body::from_stream(data.into_chunks()))?;
        Ok(decode(&self.network.send(request, limit).await?)?)
    }
}

fn unreachable(error: &anyhow::Error) -> Unreachable<Types> {
    Unreachable::from_string(format!("{error:#}"))
}

impl RaftNetworkV2<Types> for Peer {
    type SnapshotData = SnapshotData<Types>;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendResult<Types>, RPCError<Types>> {
        Ok(self.call::<StreamAppendResult<Types>>("append", request).await?.map_err(Into::into))
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.call("vote", request).await
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.call("pre-vote", request).await
    }

    async fn full_snapshot(
        &mut self,
        vote: VoteOf<Types>,
        snapshot: SnapshotOf<Types, SnapshotData<Types>>,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        option: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        tokio::select! {
            closed = cancel => Err(closed.into()),
            reply = self.send_snapshot(vote, snapshot.snapshot, option.soft_ttl()) => {
                reply.map_err(|error| unreachable(&error).into())
            }
        }
    }
}
