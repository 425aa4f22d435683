use clap::Args;
use std::{net::SocketAddr, num::NonZeroU64, path::PathBuf};

#[derive(Args)]
pub struct Settings {
    /// Where the data is kept. Never restore a node from a copy: empty its folder, and it catches up
    pub dir: PathBuf,
    /// The address of every node, in the same order on each
    #[arg(long, value_delimiter = ',', default_value = "127.0.0.1:7001,127.0.0.1:7002,127.0.0.1:7003")]
    pub peers: Vec<SocketAddr>,
    /// How many entries a group applies between snapshots, and keeps for followers that lag
    #[arg(long, value_name = "ENTRIES", default_value = "5000")]
    pub snapshot_every: NonZeroU64,
}
