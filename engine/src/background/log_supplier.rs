//! Answering each call for room in the log with segments, or with a refusal.

use super::owners::Owners;
use crate::{
    base::{Error, Result},
    commit::LogUsage,
    io::{Activity, Lane, PADDING_STEP, Time},
    log::SegmentOrder,
    memory::{BLOCK, Budget},
    resources::Crowding,
    scheduler::Goal,
    space::{Demand, DiskEvent, DiskState, Limit, Refusal, ReserveUse},
};
use std::time::Duration;

/// Each opening that writes adds a log range. With more than this many, they are flushed.
const MOST_LOG_RANGES: usize = 8;
/// A segment takes at most about this fraction of the spare disk.
const SPARE_DIVISOR: usize = 16;
/// The log keeps room for this many segments ahead of its writers.
const SEGMENTS_AHEAD: usize = 2;
/// A segment that is only allocated has this many times what has been written, up to this fraction of the largest.
const ALLOCATED_GROWTH: usize = 8;
const ALLOCATED_DIVISOR: usize = 8;
/// Each byte is written twice: to the log, and by the flush.
const COPIES: usize = 2;
/// A huge batch gets about this many huge segments, not hundreds of open files.
const SEGMENTS_FOR_A_BATCH: usize = 4;

/// A group this long may take the device longer than a commit of the journal does.
const LONG_GROUP: usize = 32 << 10;
/// It does if it is this long, or if it takes this many times as long as a sync.
const LONG_WANTED: usize = 512 << 10;
const SYNCS_OF_A_LONG_WRITE: u32 = 2;
/// Where syncs take this long, those of making a segment cost more than its zeros.
const SLOW_SYNC: Duration = Duration::from_millis(2);

const RECENT: Duration = Duration::from_millis(250);

/// What the log has and wants, and what the disk can give.
#[derive(Clone, Copy, Debug)]
struct Supply {
    wanted: usize,
    available: usize,
    written: usize,
    /// About what has been written in the last [`RECENT`].
    written_lately: usize,
    /// The other databases that are being written to.
    other_writers: usize,
    /// Whether a new segment would be filled with zeros.
    is_zeroed: bool,
    has_slow_syncs: bool,
    spare_disk: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Plan {
    /// Call again when less room than this is left.
    Enough {
        low_water: usize,
    },
    AddSegment {
        size: usize,
    },
    Refuse(Limit),
}

fn plan(supply: Supply, budget: &Budget) -> Plan {
    // Segments grow with use, so that a small database stays small, and shrink as the disk fills.
    // Among many databases, only a quick one prepares much.
    let share = SEGMENTS_AHEAD * budget.largest_segment / (1 + supply.other_writers);
    let usage = supply.written.min(share.max(supply.written_lately));
    // One that is only allocated costs the same at any size, so fewer and larger ones are better.
    let for_allocating = (ALLOCATED_GROWTH * supply.written).min(budget.largest_segment / ALLOCATED_DIVISOR);
    let wanted_size = match supply {
        Supply { has_slow_syncs: true, .. } => ALLOCATED_GROWTH * usage,
        Supply { is_zeroed: true, .. } => usage,
        _ => usage.max(for_allocating),
    };
    let size = wanted_size.min(supply.spare_disk / SPARE_DIVISOR).next_power_of_two();
    let size = size.clamp(budget.smallest_segment, budget.largest_segment);
    let low_water = usage.min(SEGMENTS_AHEAD * size);
    let missing = supply.wanted.saturating_sub(supply.available);
    let affordable = (supply.spare_disk / COPIES).saturating_sub(size);
    if affordable == 0 {
        Plan::Refuse(Limit::Nothing)
    } else if missing >= affordable {
        Plan::Refuse(Limit::UpTo(supply.available + affordable - 1))
    } else if supply.available >= supply.wanted.max(low_water) {
        Plan::Enough { low_water }
    } else {
        Plan::AddSegment { size: size.max((missing / SEGMENTS_FOR_A_BATCH).next_multiple_of(BLOCK)) }
    }
}

/// Zeros spare each sync a commit of the filesystem's journal, and cost the device as many bytes as the log itself.
fn pays_to_zero(usage: LogUsage, wanted: usize, crowding: Crowding) -> bool {
    // Many an opening makes only a few commits.
    let is_first = usage.written == 0;
    let is_long = usage.mean_write.max(wanted) >= LONG_GROUP;
    let is_bound_by_bandwidth =
        wanted >= LONG_WANTED || usage.mean_latency >= SYNCS_OF_A_LONG_WRITE * usage.quickest_sync;
    // The syncs of a crowd share the journal's commits.
    !(is_first || (is_long && (is_bound_by_bandwidth || crowding.other_writers > 0)) || crowding.is_crowd())
}

/// A commit can wait behind one write of zeros, so they are only as long as keeping ahead of the log requires.
fn zeroing_step(usage: LogUsage) -> usize {
    const WRITES_PER_STEP: usize = 8;
    let is_hurried = usage.available == 0 || usage.quickest_sync >= SLOW_SYNC;
    let step =
        (WRITES_PER_STEP * usage.mean_write).next_power_of_two().clamp(WRITES_PER_STEP * BLOCK, PADDING_STEP);
    if is_hurried { PADDING_STEP } else { step }
}

/// The bytes of log that have been written, with each counting for less as it ages.
#[derive(Default)]
struct RecentWrites {
    bytes: f64,
    written: usize,
    at: Time,
}

impl RecentWrites {
    fn update(&mut self, written: usize, now: Time) -> usize {
        let fading = (-(now - self.at).div_duration_f64(RECENT)).exp();
        let bytes = self.bytes * fading + written.saturating_sub(self.written) as f64;
        *self = Self { bytes, written, at: now };
        bytes as usize
    }
}

/// One round's task.
#[derive(Clone, Copy)]
struct Order {
    demand: Demand,
    written_lately: usize,
}

/// Why puts cannot all be given room.
struct Shortage {
    limit: Limit,
    cause: Error,
}

impl From<Error> for Shortage {
    fn from(cause: Error) -> Self {
        Self { limit: Limit::Nothing, cause }
    }
}

/// A task.
pub(crate) async fn run(owners: &Owners) {
    let Owners { disk, errors, versions, lifecycle, .. } = owners;
    let lane = owners.housekeeping_lane();
    let mut recent = RecentWrites::default();
    loop {
        let demand = disk.log_requests.next_round().await;
        let written_lately = recent.update(owners.pipeline.log_usage().written, lane.now());
        let answer = match supply_puts(owners, lane, Order { demand, written_lately }).await {
            Ok(low_water) => {
                disk.note(DiskEvent::LogSupplied);
                if lifecycle.check_writable().is_ok() {
                    // The next round tries again.
                    let _ =
                        errors.handle(disk.restore_reserves(lane, versions.current().logical_bytes()).await);
                }
                Ok(low_water)
            }
            Err(Shortage { limit, cause }) => {
                lane.note(Activity::SpaceRefusal);
                let _ = errors.handle::<()>(Err(cause.clone()));
                if cause.may_pass() {
                    disk.note(if limit == Limit::Nothing {
                        DiskEvent::PutsRefused
                    } else {
                        DiskEvent::LargeBatchRefused
                    });
                }
                Err(Refusal { puts: limit, deletes: supply_deletes(owners, lane, demand).await, cause })
            }
        };
        owners.claim_room_for_flushes();
        disk.log_requests.answer(answer);
        if versions.log().ranges.len() > MOST_LOG_RANGES {
            owners.gate.buffers().freeze_oldest();
        }
    }
}

/// Returns the room at which to be called again.
async fn supply_puts(owners: &Owners, lane: &Lane, order: Order) -> Result<usize, Shortage> {
    match try_supply_puts(owners, lane, order).await {
        Err(shortage) if shortage.cause.is_no_space() => {}
        outcome => return outcome,
    }
    // A flush turns log into runs, which are smaller, and applies any deletes.
    owners.goals.reach(Goal::Flushed(owners.pipeline.last())).await?;
    owners.segments.discard_flushed().await?;
    owners.cleaner.sweep_or_retry_later(lane).await;
    try_supply_puts(owners, lane, order).await
}

async fn try_supply_puts(owners: &Owners, lane: &Lane, order: Order) -> Result<usize, Shortage> {
    let Order { demand, written_lately } = order;
    let crowding = owners.gate.buffers().crowding().ok_or_else(Error::closed)?;
    let other_writers = crowding.other_writers;
    let wanted = demand.puts.max(demand.deletes).unwrap_or(0);
    loop {
        let usage = owners.pipeline.log_usage();
        let spare_disk = owners.disk.spare(lane, &owners.read_states, owners.unflushed_bytes()).await?;
        if owners.disk.state() == DiskState::FlushBlocked {
            return Err(owners.disk.full().into());
        }
        let is_zeroed = pays_to_zero(usage, wanted, crowding);
        let supply = Supply {
            wanted,
            available: usage.available,
            written: usage.written,
            written_lately,
            other_writers,
            is_zeroed,
            has_slow_syncs: usage.quickest_sync >= SLOW_SYNC,
            spare_disk,
        };
        match plan(supply, &owners.store.budget) {
            Plan::Enough { low_water } => return Ok(low_water),
            Plan::AddSegment { size } => {
                // All that is missing is claimed at once, or several large batches could each get half of their room.
                let missing = wanted.saturating_sub(usage.available).max(size);
                owners.disk.claim(owners.unflushed_bytes() + COPIES * missing);
                let order = SegmentOrder { size, zeroing_step: is_zeroed.then(|| zeroing_step(usage)) };
                owners.segments.add_segment(lane, order, ReserveUse::Forbidden).await?
            }
            Plan::Refuse(limit) => return Err(Shortage { limit, cause: owners.disk.full() }),
        }
    }
}

/// Uses the last of the disk, and then the reserve.
async fn supply_deletes(owners: &Owners, lane: &Lane, demand: Demand) -> Limit {
    let Owners { disk, errors, segments, pipeline, .. } = owners;
    if disk.state() == DiskState::FlushBlocked && !owners.gate.buffers().has_memory_for_deletes() {
        return Limit::Nothing;
    }
    let mut paused = None;
    loop {
        let available = pipeline.log_usage().available;
        let missing = demand.deletes.unwrap_or(0).saturating_sub(available);
        if missing == 0 {
            return Limit::Any;
        }
        // One block is the segment's header, and one is always left unwritten.
        let size = (missing + 2 * BLOCK).next_multiple_of(BLOCK).max(owners.store.budget.smallest_segment);
        let reserve_use = if paused.is_some() { ReserveUse::Allowed } else { ReserveUse::Forbidden };
        match errors.handle(
            segments
                .add_segment(lane, SegmentOrder { size, zeroing_step: Some(PADDING_STEP) }, reserve_use)
                .await,
        ) {
            Ok(()) => {}
            // A flush or a compaction would take the room that the reserve leaves, so they are waited out first.
            Err(error) if error.is_no_space() && paused.is_none() => {
                paused = Some(owners.goals.pause().await);
                if segments.discard_flushed().await.is_ok() {
                    owners.cleaner.sweep_or_retry_later(lane).await;
                }
            }
            Err(error)
                if error.is_no_space()
                    && errors.handle(disk.spend_log_reserve(lane).await).unwrap_or(false) => {}
            Err(_) => return Limit::UpTo(available),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Plan::*, *};

    #[test]
    fn segments_grow_with_use_and_shrink_with_the_disk() {
        const KIB: usize = 1 << 10;
        const MIB: usize = 1 << 20;
        let new = Supply {
            wanted: 10 * KIB,
            available: 0,
            written: 0,
            written_lately: 0,
            other_writers: 0,
            is_zeroed: true,
            has_slow_syncs: false,
            spare_disk: 1 << 40,
        };
        let busy = Supply { wanted: 0, written: 1 << 30, ..new };
        let cases = [
            (new, AddSegment { size: 128 * KIB }),
            (Supply { available: 10 * KIB, ..new }, Enough { low_water: 0 }),
            (Supply { wanted: 400 * MIB, ..new }, AddSegment { size: 100 * MIB }),
            (Supply { available: 15 * MIB, ..busy }, AddSegment { size: 8 * MIB }),
            (Supply { available: 16 * MIB, ..busy }, Enough { low_water: 16 * MIB }),
            (Supply { written: 128 * KIB, has_slow_syncs: true, ..new }, AddSegment { size: MIB }),
            (Supply { other_writers: 63, ..busy }, AddSegment { size: 256 * KIB }),
            (Supply { other_writers: 63, is_zeroed: false, ..busy }, AddSegment { size: MIB }),
            (Supply { other_writers: 63, written_lately: 50 * MIB, ..busy }, AddSegment { size: 8 * MIB }),
            (Supply { spare_disk: 16 * MIB, ..busy }, AddSegment { size: MIB }),
            (Supply { wanted: 20 * MIB, spare_disk: 16 * MIB, ..busy }, Refuse(Limit::UpTo(7 * MIB - 1))),
            (Supply { available: 16 * MIB, spare_disk: 256 * KIB, ..busy }, Refuse(Limit::Nothing)),
        ];
        for (supply, expected) in cases {
            assert_eq!(plan(supply, &Budget::new(1 << 30, 2)), expected, "{supply:?}");
        }
    }
}
