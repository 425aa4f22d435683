//! Measuring the writers' load, and giving back the memory and disk space that it does not need.

use super::{idle::IdleTimer, owners::Owners};
use crate::{
    base::{Result, Seq},
    commit::GenerationStatus,
    io::Time,
    memory::{BLOCK, Forecast},
    scheduler::{Goal, Load, Unflushed},
};
use std::time::Duration;

/// The load is judged this often, by the last two such periods.
const TICK: Duration = Duration::from_millis(250);
/// Estimating what a flush would free takes a lookup for each sampled key, so under load it is done only this often.
const ESTIMATE_INTERVAL: Duration = Duration::from_secs(1);
/// More than this many would hold up the shard, and are taken to free as much as their generation holds.
const MOST_RANGE_DELETES_ESTIMATED: usize = 8192;

/// A database's trickle leaves nothing to spare if the rows of a crowd take this much memory in two periods.
const BUSY_CROWD_BYTES: u64 = 256 << 10;

/// The cache leaves room for this many periods of writes like the last.
const TICKS_FORECAST: u64 = 16;
const FORECAST_STEP: usize = 2 << 20;

/// The oldest generation, told from the others by the last commit before it.
struct Watched {
    after: Seq,
    first_seen: Time,
    last_estimated: Time,
}

/// A task. Once it has found silence, it sleeps until the next commit.
pub(crate) async fn run(owners: &Owners) {
    let (lane, pipeline) = (owners.housekeeping_lane(), &owners.pipeline);
    // A trickle writes less than one small segment in each period.
    let most_for_trickle = 2 * owners.store.budget.smallest_segment as u64;
    let (mut totals, mut watched) = ([0, 0], None);
    let (mut all_taken, mut row_bytes) = ([0, 0], 0);
    let mut idle_timer = IdleTimer::new();
    let mut forecast = owners.store.memory.forecast();
    loop {
        lane.sleep_until(lane.now() + TICK).await;
        if owners.lifecycle.check_writable().is_err() {
            return;
        }
        let (last, counts) = (pipeline.last(), pipeline.stats().counts);
        let total = counts.bytes + counts.group_sizes.len() * BLOCK as u64;
        let [two_ticks_ago, one_tick_ago] = totals;
        totals = [one_tick_ago, total];
        let written = counts.bytes - std::mem::replace(&mut row_bytes, counts.bytes);
        set_forecast(owners, &mut forecast, (written * TICKS_FORECAST) as usize).await;
        let Some(crowding) = owners.gate.buffers().crowding() else { return };
        let is_crowd_busy = crowding.is_crowd() && crowding.taken - all_taken[0] >= BUSY_CROWD_BYTES;
        all_taken = [all_taken[1], crowding.taken];
        let load = match total - two_ticks_ago {
            0 => Load::Silent,
            bytes if bytes <= most_for_trickle && !is_crowd_busy => Load::Light,
            _ => Load::Busy,
        };
        owners.goals.set_load(load);
        flush_early(owners, load, &mut watched).await;
        if load != Load::Busy {
            release_spares(owners).await;
        }
        if load == Load::Silent && idle_timer.wait_for_commit_after(owners, last).await.is_err() {
            return;
        }
    }
}

/// The cache gives way here and in steps, or else a writer would trim it all under the admission lock.
async fn set_forecast(owners: &Owners, forecast: &mut Forecast, bytes: usize) {
    let bytes = bytes.min(owners.store.budget.lendable);
    while forecast.bytes() < bytes {
        forecast.set(bytes.min(forecast.bytes() + FORECAST_STEP));
        owners.store.cache.trim();
        owners.housekeeping_lane().yield_now().await;
    }
    forecast.set(bytes);
}

async fn flush_early(owners: &Owners, load: Load, watched: &mut Option<Watched>) {
    let (now, after) = (owners.housekeeping_lane().now(), owners.versions.current().flushed);
    if owners.pipeline.last() == after {
        return;
    }
    watched.take_if(|watched| watched.after != after);
    let watched = watched.get_or_insert(Watched { after, first_seen: now, last_estimated: now });
    if load == Load::Silent || now >= watched.last_estimated + ESTIMATE_INTERVAL {
        watched.last_estimated = now;
        // A flush that fails is the scheduler's to try again.
        let _ = flush_if_worthwhile(owners, load, now - watched.first_seen).await;
    }
}

/// Flushes the generations so far that are frozen, or worth it under `load`. The oldest is of this `age`.
pub(super) async fn flush_if_worthwhile(owners: &Owners, load: Load, age: Duration) -> Result<()> {
    let (Owners { versions, gate, goals, .. }, last) = (owners, owners.pipeline.last());
    while !versions.is_pristine() && versions.current().flushed < last {
        let Some(oldest) = gate.buffers().oldest() else { break };
        if !oldest.is_frozen && !is_worth_flushing(owners, &oldest, load, age).await {
            break;
        }
        let goal = Goal::Flushed(oldest.last);
        drop(oldest);
        goals.reach(goal).await?;
    }
    Ok(())
}

async fn is_worth_flushing(owners: &Owners, status: &GenerationStatus, load: Load, age: Duration) -> bool {
    let other_writers = owners.gate.buffers().crowding().map_or(0, |crowding| crowding.other_writers);
    let unflushed = Unflushed {
        memory_bytes: status.charge as u64,
        log_bytes: status.log_bytes as u64,
        log_share: (owners.store.budget.generation_log / (1 + other_writers)) as u64,
        freed_bytes: 0,
        has_range_deletes: status.range_deletes > 0,
        age,
    };
    if unflushed.is_worth_flushing(load) {
        return true;
    }
    let freed_bytes = if status.range_deletes > MOST_RANGE_DELETES_ESTIMATED {
        unflushed.memory_bytes
    } else {
        owners.versions.current().bytes_freed_by(&status.buffer.generation, owners.housekeeping_lane()).await
    };
    Unflushed { freed_bytes, ..unflushed }.is_worth_flushing(load)
}

async fn release_spares(owners: &Owners) {
    owners.gate.release_spare_memory();
    // After a failure, no file is deleted.
    let _ = owners.segments.discard_flushed().await;
}
