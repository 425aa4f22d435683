//! Starts a process for each node, and stops them all on an interrupt.

use crate::{messages::report, settings::Settings};
use anyhow::{Context, Result, bail};
use futures_util::future::join_all;
use tokio::{
    process::Command,
    signal::unix::{SignalKind, signal},
};

pub async fn run(settings: &Settings) -> Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let peers = settings.peers.iter().map(ToString::to_string).collect::<Vec<_>>().join(",");
    let mut nodes = Vec::new();
    for (number, address) in (1..).zip(&settings.peers) {
        let child = Command::new(std::env::current_exe()?)
            .args(["node", "--address", &address.to_string(), "--peers", &peers])
            .args(["--snapshot-every", &settings.snapshot_every.to_string(), "--"])
            .arg(settings.dir.join(number.to_string()))
            .kill_on_drop(true)
            .spawn()
            .context("cannot start a node")?;
        report(format_args!("{address} is process {}", child.id().unwrap_or_default()));
        nodes.push((address, child));
    }

    // The others carry on when one ends, which is the point of having them.
    let all_ended = join_all(nodes.iter_mut().map(async |(address, child)| match child.wait().await {
        Ok(status) => report(format_args!("{address} has ended: {status}")),
        Err(error) => report(format_args!("cannot wait for {address}: {error}")),
    }));
    tokio::select! {
        biased;
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
        _ = all_ended => bail!("every node has ended"),
    }
    // All that was acknowledged is durable, so a node needs no warning.
    for (_, child) in &mut nodes {
        child.kill().await?;
    }
    Ok(())
}
