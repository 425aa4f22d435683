//! Recording, outside the log, how far it has been written and what the clock has done.
//!
//! Without this, a log whose end has been wiped would pass for one that a crash had cut short.

use super::owners::Owners;
use crate::base::{Result, Seq};
use futures_util::future::{Either, select};
use std::{future::pending, pin::pin, time::Duration};

/// The record is at most this far behind the log, and the time that it takes to write.
const INTERVAL: Duration = Duration::from_millis(200);
/// A record takes a sync from the log, so where those are slow, it comes only once in so many.
const SYNCS_PER_RECORD: u32 = 100;
const LONGEST_INTERVAL: Duration = Duration::from_secs(1);
/// How often the clock is read while a step may yet be corrected.
const CLOCK_WATCH: Duration = Duration::from_secs(10);

/// A task: records progress while commits are made, and at once when a writer waits for a step of the clock.
pub(crate) async fn run(owners: &Owners) {
    let (lane, clock_requests) = (owners.housekeeping_lane(), &owners.gate.clock_requests);
    let mut recorded = owners.read_states.durable();
    loop {
        let has_advanced = async {
            wait_until_logged_after(owners, recorded).await?;
            let interval = INTERVAL.max(SYNCS_PER_RECORD * owners.pipeline.log_usage().quickest_sync);
            lane.sleep_until(lane.now() + interval.min(LONGEST_INTERVAL)).await;
            Result::<()>::Ok(())
        };
        let has_stepped = async {
            select(clock_requests.asked(), pin!(wait_for_correction(owners))).await;
        };
        let has_stopped =
            matches!(select(pin!(has_advanced), pin!(has_stepped)).await, Either::Left((Err(_), _)));
        if has_stopped || owners.lifecycle.check_health().is_err() {
            return;
        }
        // After a shortage, the next commit brings the next try.
        recorded = owners.read_states.durable();
        clock_requests.answer(owners.errors.handle(owners.progress.record(lane, recorded).await));
        owners.deferred.check_present(lane).await;
    }
}

/// Waits until this opening has written to the log, and a commit after `seq` is durable.
async fn wait_until_logged_after(owners: &Owners, seq: Seq) -> Result<()> {
    loop {
        let progressed = owners.pipeline.progressed();
        owners.lifecycle.check_writable()?;
        if owners.pipeline.log_end().is_some() && seq < owners.read_states.durable() {
            return Ok(());
        }
        progressed.await;
    }
}

/// Reads the clock while a step may yet be corrected, since a correction that is noticed late passes for
/// a step of its own. Ends when there is one to record.
async fn wait_for_correction(owners: &Owners) {
    let lane = owners.housekeeping_lane();
    // A database that has not been written to must stay as it is.
    while lane.timeline().has_dispute() && owners.progress.is_open().await {
        lane.sleep_until(lane.now() + CLOCK_WATCH).await;
        lane.timeline().observe();
        if lane.timeline().has_unrecorded_step() {
            return;
        }
    }
    pending().await
}
