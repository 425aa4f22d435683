//! Giving back what a database holds only for its writers, once they have stayed away.

use super::{deferring, maintenance, owners::Owners};
use crate::{
    base::{Result, Seq},
    space::DiskState,
};
use futures_util::future::{Either, select};
use std::{pin::pin, time::Duration};

/// The first write afterwards has to wait for a new log segment. So the wait doubles for writers that keep coming back.
const SHORTEST_WAIT: Duration = Duration::from_millis(1500);
const LONGEST_WAIT: Duration = Duration::from_secs(48);

pub(super) struct IdleTimer {
    wait: Duration,
}

impl IdleTimer {
    pub fn new() -> Self {
        Self { wait: SHORTEST_WAIT }
    }

    /// Waits for the commit after `last`, and goes idle if that is long in coming. Fails once there can be none.
    pub async fn wait_for_commit_after(&mut self, owners: &Owners, last: Seq) -> Result<()> {
        let lane = owners.housekeeping_lane();
        let mut committed = pin!(owners.pipeline.wait_until_durable(last.plus(1)));
        if let Either::Left((outcome, _)) =
            select(&mut committed, pin!(lane.sleep_until(lane.now() + self.wait))).await
        {
            return outcome;
        }
        if owners.pipeline.last() != last {
            return committed.await;
        }
        let had_log = owners.segments.has_begun().await;
        go_idle(owners).await;
        let idle_since = lane.now();
        committed.await?;
        let is_back_soon = had_log && lane.now() - idle_since < LONGEST_WAIT;
        self.wait = if is_back_soon { (2 * self.wait).min(LONGEST_WAIT) } else { SHORTEST_WAIT };
        Ok(())
    }
}

async fn go_idle(owners: &Owners) {
    let Owners { versions, disk, gate, pipeline, .. } = owners;
    // On a disk that is short of room, the prepared segments may be all that deletes have.
    if !versions.is_pristine() && disk.state() == DiskState::Roomy {
        // The change feed would keep every segment that was given up, however little of it had been used.
        let tidied = if versions.log().retention() > 0 {
            maintenance::flush(owners).await
        } else {
            maintenance::flush_and_replace_log(owners).await
        };
        if let Err(error) = tidied {
            tracing::debug!(%error, "an idle database could not be flushed");
        }
    }
    // A failure leaves the file until next time.
    let _ = deferring::remove_file(owners).await;
    pipeline.close_segments();
    gate.forget_recent_writes();
}
