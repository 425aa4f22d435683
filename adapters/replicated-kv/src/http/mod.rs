//! The server.

mod clients;
mod peers;
mod replies;

use crate::node::Node;
use axum::{Json, Router, extract::State, routing::get, serve::ListenerExt};
use replies::unavailable;
use std::sync::Arc;
use tokio::net::TcpListener;

pub async fn serve(listener: TcpListener, node: Arc<Node>) -> anyhow::Result<()> {
    let status = async |State(node): State<Arc<Node>>| node.status().await.map(Json).map_err(unavailable);
    let routes = Router::new().route("/status", get(status)).merge(clients::routes()).merge(peers::routes());
    // A connection that refuses the option is only slower.
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    Ok(axum::serve(listener, routes.with_state(node)).await?)
}
