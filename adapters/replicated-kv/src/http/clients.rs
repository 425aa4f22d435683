//! Reads and writes. A node that does not lead a key's group redirects to the one that does.

use super::replies::{Reply, refusal, unavailable};
use crate::{
    node::Node,
    store::{Command, Types},
};
use axum::{
    Router,
    body::Bytes,
    extract::{DefaultBodyLimit, FromRequestParts, Path, State},
    http::{StatusCode, Uri, request::Parts},
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use openraft::{
    ReadPolicy, TryAsRef,
    errors::{ForwardToLeader, RaftError},
};
use std::{error::Error, sync::Arc, time::Duration};

const MAX_KEY: usize = 1 << 10;
const MAX_VALUE: usize = 1 << 20;
const QUORUM_TIMEOUT: Duration = Duration::from_secs(5);

pub fn routes() -> Router<Arc<Node>> {
    Router::new()
        .route("/kv/{*key}", get(read).put(put).delete(delete))
        .route("/local/{*key}", get(read_locally))
        .layer(DefaultBodyLimit::max(MAX_VALUE))
}

/// A key within the limit. One that no node could store must be refused before it enters the log.
struct Key(String);

impl<S: Send + Sync> FromRequestParts<S> for Key {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Response> {
        let Path(key) =
            Path::<String>::from_request_parts(parts, state).await.map_err(|cause| cause.into_response())?;
        if key.len() > MAX_KEY {
            let cause = format!("a key of {} bytes is over the limit of {MAX_KEY}", key.len());
            return Err(refusal(StatusCode::URI_TOO_LONG, cause));
        }
        Ok(Self(key))
    }
}

async fn read(node: State<Arc<Node>>, key: Key, uri: Uri) -> Reply<Vec<u8>> {
    as_leader(&uri, node.group_of(&key.0).raft.ensure_linearizable(ReadPolicy::ReadIndex)).await?;
    read_locally(node, key).await
}

async fn read_locally(node: State<Arc<Node>>, Key(key): Key) -> Reply<Vec<u8>> {
    let view = node.group_of(&key).state.view().await.map_err(unavailable)?;
    let value = view.get(&key).await.map_err(unavailable)?;
    Ok(value.ok_or_else(|| refusal(StatusCode::NOT_FOUND, "no such key"))?.to_vec())
}

async fn put(node: State<Arc<Node>>, Key(key): Key, uri: Uri, value: Bytes) -> Reply<StatusCode> {
    write(&node, &uri, Command::Put { key, value: Vec::from(value).into() }).await
}

async fn delete(node: State<Arc<Node>>, Key(key): Key, uri: Uri) -> Reply<StatusCode> {
    write(&node, &uri, Command::Delete { key }).await
}

async fn write(node: &Node, uri: &Uri, command: Command) -> Reply<StatusCode> {
    as_leader(uri, node.group_of(command.key()).raft.client_write(command)).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn as_leader<T, E>(uri: &Uri, call: impl Future<Output = Result<T, RaftError<Types, E>>>) -> Reply<T>
where
    E: Error + TryAsRef<ForwardToLeader<Types>>,
{
    let outcome = tokio::time::timeout(QUORUM_TIMEOUT, call).await;
    let error =
        match outcome.map_err(|_| unavailable("no quorum answered in time; a write may yet be stored"))? {
            Ok(answer) => return Ok(answer),
            Err(error) => error,
        };
    Err(match error.forward_to_leader().map(|forward| &forward.leader_node) {
        Some(Some(leader)) => Redirect::temporary(&format!("http://{}{}", leader.addr, uri.path())).into(),
        Some(None) => unavailable("the key's group has no leader just now").into(),
        None => unavailable(error).into(),
    })
}
