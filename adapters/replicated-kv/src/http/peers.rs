//! The other end of [`crate::network`].

use super::replies::{Reply, bad_request, refusal, unavailable};
use crate::{
    network::VOTE_HEADER,
    node::{Group, Node},
    store::Types,
};
use axum::{
    Router,
    body::{Body, Bytes},
    extract::{DefaultBodyLimit, Path, State},
    http::{HeaderMap, StatusCode},
    routing::post,
};
use futures_util::TryStreamExt;
use openraft::raft::StreamAppendResult;
use serde::{Serialize, de::DeserializeOwned};
use std::{
    fmt::Display,
    io,
    sync::{Arc, atomic::Ordering::Relaxed},
};

/// Well over the adapter's megabyte of entries and one more entry.
const MAX_MESSAGE: usize = 16 << 20;

pub fn routes() -> Router<Arc<Node>> {
    Router::new()
        .route("/raft/{node}/{group}/snapshot", post(snapshot))
        .route("/raft/{node}/{group}/{call}", post(call))
        .layer(DefaultBodyLimit::max(MAX_MESSAGE))
}

/// A node must never answer for the one that had its address before.
fn addressee(node: &Node, id: u64, group: usize) -> Reply<&Group> {
    let found = node.groups.get(group).filter(|_| id == node.id);
    Ok(found.ok_or_else(|| refusal(StatusCode::GONE, format!("group {group} of node {id} is not here")))?)
}

async fn call(
    node: State<Arc<Node>>,
    Path((id, group, call)): Path<(u64, usize, String)>,
    body: Bytes,
) -> Reply<Vec<u8>> {
    let raft = &addressee(&node, id, group)?.raft;
    match call.as_str() {
        "append" => {
            let outcome = raft.append_entries(decode(&body)?).await;
            encode::<StreamAppendResult<Types>>(outcome.map(|result| result.map_err(Into::into)))
        }
        "vote" => encode(raft.vote(decode(&body)?).await),
        "pre-vote" => encode(raft.pre_vote(decode(&body)?).await),
        _ => Err(refusal(StatusCode::NOT_FOUND, "no such call").into()),
    }
}

async fn snapshot(
    node: State<Arc<Node>>,
    Path((id, group)): Path<(u64, usize)>,
    headers: HeaderMap,
    body: Body,
) -> Reply<Vec<u8>> {
    let group = addressee(&node, id, group)?;
    let vote = headers.get(VOTE_HEADER).ok_or_else(|| bad_request(format!("no {VOTE_HEADER} header")))?;
    let vote = serde_json::from_slice(vote.as_bytes()).map_err(bad_request)?;
    let bytes = body.into_data_stream().map_err(io::Error::other).into_async_read();
    let snapshot = group.state.receive(bytes).await.map_err(unavailable)?;
    group.snapshots_received.fetch_add(1, Relaxed);
    encode(group.raft.install_full_snapshot(vote, snapshot).await)
}

fn decode<T: DeserializeOwned>(body: &[u8]) -> Reply<T> {
    Ok(ringwood_openraft::decode(body).map_err(bad_request)?)
}

fn encode<T: Serialize + DeserializeOwned>(outcome: Result<T, impl Display>) -> Reply<Vec<u8>> {
    Ok(ringwood_openraft::encode(&outcome.map_err(unavailable)?).map_err(unavailable)?)
}
