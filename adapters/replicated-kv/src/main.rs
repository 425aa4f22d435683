//! A key-value service on three nodes, which keeps every key available when one is lost.
//!
//! Each module uses only those above it:
//!
//! | module | job |
//! |---|---|
//! | `settings`, `messages` | the command's options; its output |
//! | `store`, `ring` | what a command does; which Raft group has a key |
//! | `network` | calls to other nodes |
//! | `node` | one node's database and Raft groups |
//! | `membership` | founds the groups, and replaces a node that has lost its disk |
//! | `http` | serves clients and other nodes |
//! | `cluster` | starts a process for each node |

mod cluster;
mod http;
mod membership;
mod messages;
mod network;
mod node;
mod ring;
mod settings;
mod store;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use messages::report;
use settings::Settings;
use std::{collections::BTreeSet, net::SocketAddr, process::ExitCode};
use tokio::net::TcpListener;

/// A replicated key-value service. It has no authentication, so keep it on a network that you trust.
#[derive(Parser)]
enum Command {
    /// Start a process for each node, with its data in a folder of DIR
    Cluster(Settings),
    /// Run one node
    Node {
        /// Which of the peers this is
        #[arg(long)]
        address: SocketAddr,
        #[command(flatten)]
        settings: Settings,
    },
}

#[tokio::main]
async fn main() -> ExitCode {
    match run(Command::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            report(format_args!("error: {error:#}"));
            ExitCode::from(2)
        }
    }
}

async fn run(command: Command) -> Result<()> {
    let (Command::Cluster(settings) | Command::Node { settings, .. }) = &command;
    ensure!(BTreeSet::from_iter(&settings.peers).len() == settings.peers.len(), "--peers repeats an address");
    match command {
        Command::Cluster(settings) => cluster::run(&settings).await,
        Command::Node { address, settings } => serve(address, settings).await,
    }
}

async fn serve(address: SocketAddr, settings: Settings) -> Result<()> {
    ensure!(settings.peers.contains(&address), "--address {address} is not one of --peers");
    let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    let node = node::Node::open(&settings.dir, address, settings.snapshot_every.get()).await?;
    report(format_args!("serving http://{address} from {}", settings.dir.display()));
    tokio::select! {
        result = http::serve(listener, node.clone()) => result,
        never = membership::maintain(&node, address, &settings.peers) => match never {},
        error = node.failure() => Err(error),
    }
}
