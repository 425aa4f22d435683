//! The server, and how its failures are told.

mod clients;
mod peers;

use crate::node::Node;
use axum::{
    Json, Router,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::get,
    serve::ListenerExt,
};
use std::{fmt::Display, sync::Arc};
use tokio::net::TcpListener;

pub async fn serve(listener: TcpListener, node: Arc<Node>) -> anyhow::Result<()> {
    let status = async |State(node): State<Arc<Node>>| node.status().await.map(Json).map_err(unavailable);
    let routes = Router::new().route("/status", get(status)).merge(clients::routes()).merge(peers::routes());
    // A connection that refuses the option is only slower.
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    Ok(axum::serve(listener, routes.with_state(node)).await?)
}

type Reply<T> = axum::response::Result<T>;

fn refusal(status: StatusCode, cause: impl Display) -> Response {
    (status, format!("{cause}\n")).into_response()
}

fn bad_request(cause: impl Display) -> Response {
    refusal(StatusCode::BAD_REQUEST, cause)
}

fn unavailable(cause: impl Display) -> Response {
    refusal(StatusCode::SERVICE_UNAVAILABLE, cause)
}
