//! Keeping the log supplied with segments, and deciding when the disk is full.
//!
//! Puts are refused while there is still room to flush what has been logged and to merge.
//! Otherwise the database could fill the disk so well that deleting from it would free nothing.

use super::{Need, Reserve, Upkeep};
use crate::{
    base::{Error, ErrorKind, Result},
    commit::{Refusal, SpaceRequest},
    format::{document::LogOwner, frame::Position, log_record::LogRange},
    io::Activity,
    log::LogDir,
    memory::BLOCK,
};
use std::{collections::VecDeque, sync::atomic::Ordering::SeqCst};

/// Each opening that writes adds a stretch to the log. With more than this many, it is flushed.
const MOST_STRETCHES: usize = 8;
/// Neighbouring vnodes share files, so the first merge may free nothing until the second has ended.
const MERGES_OF_ROOM: usize = 2;

pub(crate) struct Supply {
    pub(super) dir: LogDir,
    owner: Option<LogOwner>,
    pub(super) next_id: u64,
    /// Segments from earlier openings. A killed process's last write may still be on its way to one,
    /// so they are never recycled.
    inherited: Vec<u64>,
    /// The id and size of each segment from this opening, oldest first.
    own: VecDeque<(u64, usize)>,
    has_begun: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spares {
    ForRecycling,
    None,
}

impl Supply {
    pub fn new(dir: LogDir, owner: Option<LogOwner>, inherited: Vec<u64>, next_id: u64) -> Self {
        Self { dir, owner, next_id, inherited, own: VecDeque::new(), has_begun: false }
    }
}

impl Upkeep {
    /// A task: answers each call for log room with segments or with a refusal.
    pub async fn run_supplier(&self) {
        loop {
            self.commits.space_bell.rung().await;
            let mut request = self.commits.begin_supply();
            let (low_water, refusal) = match self.supply_puts(&mut request).await {
                Ok(low_water) => {
                    if self.is_short_of_space.swap(false, SeqCst) {
                        tracing::info!("the disk has room again");
                        self.retry.notify();
                    }
                    let ledger = &mut *self.ledger.lock().await;
                    if !ledger.is_closed {
                        let _ = self.restore_reserves(ledger).await;
                    }
                    (low_water, None)
                }
                Err((from, error)) => {
                    self.lane().note(Activity::SpaceRefusal);
                    let _ = self.note_outcome::<()>(Err(error.clone()));
                    (0, Some(Refusal { from: [from, self.supply_deletes(&mut request).await], error }))
                }
            };
            self.commits.end_supply(low_water, refusal);
            if self.ledger.lock().await.log.ranges.len() > MOST_STRETCHES {
                self.commits.freeze_oldest();
            }
        }
    }

    /// Returns the room at which to be called again, or else the least room that cannot be given and why.
    async fn supply_puts(&self, request: &mut SpaceRequest) -> Result<usize, (usize, Error)> {
        let budget = &self.store.budget;
        let wanted = request.for_puts.max(request.for_deletes).unwrap_or(0);
        let mut has_tidied = false;
        loop {
            let spare = self.spare_disk(request.available).await.map_err(|error| (0, error))?;
            // Segments grow with use, so that a small database stays small, and shrink as the disk fills.
            let size = request
                .logged
                .min(spare / 16)
                .next_power_of_two()
                .clamp(budget.smallest_segment, budget.largest_segment);
            let low_water = request.logged.min(2 * size);
            let missing = wanted.saturating_sub(request.available);
            // Each byte is written twice: to the log, and by the flush.
            let affordable = (spare / 2).saturating_sub(size);
            let attempt = if affordable == 0 || self.commits.overdraft().is_some() {
                Err((0, self.disk_full()))
            } else if missing >= affordable {
                Err((request.available + affordable, self.disk_full()))
            } else if request.available >= wanted.max(low_water) {
                return Ok(low_water);
            } else {
                // A huge batch gets a few huge segments, not hundreds of open files.
                let size = size.max((missing / 4).next_multiple_of(BLOCK));
                self.add_segment(size, Need::Routine).await.map_err(|error| (0, error))
            };
            match attempt {
                Ok(available) => request.available = available,
                // A flush turns log into runs, which are smaller, and applies any deletes.
                Err((_, error)) if error.is_no_space() && !std::mem::replace(&mut has_tidied, true) => {
                    self.flush_all().await.map_err(|error| (0, error))?;
                }
                Err(refusal) => return Err(refusal),
            }
        }
    }

    /// Uses the last of the disk, and then the reserve. Returns the least room that cannot be given.
    async fn supply_deletes(&self, request: &mut SpaceRequest) -> usize {
        if self.commits.overdraft() == Some(false) {
            return 0;
        }
        let mut no_jobs = None;
        while let Some(missing @ 1..) =
            request.for_deletes.map(|wanted| wanted.saturating_sub(request.available))
        {
            let size = (missing + 2 * BLOCK).next_multiple_of(BLOCK).max(self.store.budget.smallest_segment);
            let need = if no_jobs.is_some() { Need::Vital } else { Need::Routine };
            match self.note_outcome(self.add_segment(size, need).await) {
                Ok(available) => request.available = available,
                // A flush or a merge would take the room that the reserve leaves, so they are waited out first.
                Err(error) if error.is_no_space() && no_jobs.is_none() => {
                    no_jobs = Some((self.flushing.lock().await, self.pause_merges().await));
                    let _ = self.sweep().await;
                    let _ = self.release_segments(Spares::None).await;
                }
                Err(error) if error.is_no_space() && self.spend_log_reserve().await => {}
                Err(_) => return request.available + 1,
            }
        }
        usize::MAX
    }

    async fn spend_log_reserve(&self) -> bool {
        let ledger = &mut *self.ledger.lock().await;
        let Some(reserve) = ledger.reserves.last_mut() else { return false };
        self.note_outcome(reserve.spend(self.lane()).await).unwrap_or(false)
    }

    /// The free space beyond what flushing and merging need.
    pub(super) async fn spare_disk(&self, log_room: usize) -> Result<usize> {
        let free = self.lane().free_space(&self.store.dir).await? as usize;
        let (budget, version) = (&self.store.budget, self.read_states.current()?.version.clone());
        let committed = self.commits.unflushed_bytes() + log_room + 16 * budget.smallest_segment;
        // Working out sizes on disk takes time, and is needed only when they could matter.
        let is_roomy = free > committed + version.logical_bytes() as usize + 32 * budget.largest_segment;
        Ok(free.saturating_sub(
            committed + if is_roomy { 0 } else { MERGES_OF_ROOM * version.largest_compaction() as usize },
        ))
    }

    pub(super) fn disk_full(&self) -> Error {
        let dir = self.store.dir.display();
        Error::new(
            ErrorKind::NoSpace,
            format!(
                "the disk that holds {dir} has no room for this write beyond what flushing and merging need"
            ),
        )
    }

    /// Returns the log's room with the segment added.
    async fn add_segment(&self, size: usize, need: Need) -> Result<usize> {
        let (lane, largest) = (self.lane(), self.store.budget.largest_segment);
        let supply = &mut *self.supply.lock().await;
        let ledger = self.ledger.lock().await;
        if ledger.is_closed {
            return Err(Error::closed());
        }
        self.commits.check_health()?;
        let is_recyclable = |old: &mut (u64, usize)| {
            old.1 == largest && size <= largest && !ledger.manifest.head.log.needs(old.0)
        };
        let (id, old) = (supply.next_id, supply.own.pop_front_if(is_recyclable));
        drop(ledger);
        let segment = match old {
            Some((old, size)) => supply
                .dir
                .recycle(lane, old, id, size as u64)
                .await
                .inspect_err(|_| supply.inherited.push(old))?,
            None => supply.dir.create(lane, id, size as u64).await?,
        };
        if !supply.has_begun {
            // This also makes recovery's cut durable, before any number past it is given out again.
            let mut ledger = self.ledger.lock().await;
            self.prepare_first_write(&mut ledger, need).await?;
            let (version, mut log) = (ledger.version.clone(), ledger.log.clone());
            log.ranges.push(LogRange {
                after: self.commits.last(),
                start: Position::start_of(id),
                end: None,
            });
            log.next_segment = id + 1;
            self.persist(lane, &mut ledger, version, log, need).await?;
            supply.has_begun = true;
        }
        supply.next_id += 1;
        supply.own.push_back((id, segment.size as usize));
        Ok(self.commits.supply(segment))
    }

    /// Ends the log here, so that no segment with an earlier commit in it is written to or recycled.
    /// Returns the first segment of the log that follows.
    pub(super) async fn restart_log(&self) -> Result<u64> {
        self.check_reserve_for_log().await?;
        let _hold = self.commits.hold_all();
        let supply = &mut *self.supply.lock().await;
        let end = self.commits.abandon_segments().await?;
        let log = &mut self.ledger.lock().await.log;
        if std::mem::take(&mut supply.has_begun) {
            let begun = log.ranges.last().expect("the log has begun").start;
            log.end_at(end.unwrap_or(begun));
            log.next_segment = log.next_segment.max(supply.next_id);
        }
        supply.inherited.extend(supply.own.drain(..).map(|(id, _)| id));
        Ok(supply.next_id)
    }

    /// Fails unless deletes could get a segment even if another program filled the disk.
    async fn check_reserve_for_log(&self) -> Result<()> {
        if !self.supply.lock().await.has_begun {
            return Ok(());
        }
        let ledger = &mut *self.ledger.lock().await;
        self.restore_reserves(ledger).await?;
        if ledger.reserves.iter().all(Reserve::exists) { Ok(()) } else { Err(self.disk_full()) }
    }

    /// Deletes the segments before `first`, whose commits must have been flushed, unless the feed keeps them.
    pub(super) async fn delete_log_before(&self, first: u64) -> Result<()> {
        let mut ledger = self.ledger.lock().await;
        let (version, mut log) = (ledger.version.clone(), ledger.log.clone());
        // What is left of the earlier ones is a seal, or nothing.
        log.ranges.retain(|log_range| log_range.end.is_none_or(|end| end > Position::start_of(first)));
        if log.ranges != ledger.manifest.head.log.ranges {
            self.persist(self.lane(), &mut ledger, version, log, Need::Routine).await?;
        }
        drop(ledger);
        self.release_segments(Spares::None).await
    }

    /// Leaves word in the log's directory of what has been flushed, since closing may leave no segment to show it.
    pub(super) async fn note_flushed(&self) -> Result<()> {
        self.commits.check_health()?;
        let (supply, flushed) = (self.supply.lock().await, self.ledger.lock().await.manifest.version.flushed);
        let Some(owner) = supply.owner.clone().filter(|owner| owner.flushed < flushed) else { return Ok(()) };
        self.note_outcome(supply.dir.claim(self.lane(), &LogOwner { flushed, ..owner }).await)
    }

    /// Deletes the segments that the manifest no longer needs.
    pub(super) async fn release_segments(&self, spares: Spares) -> Result<()> {
        let budget = &self.store.budget;
        let mut supply = self.supply.lock().await;
        self.commits.check_health()?;
        let log = self.ledger.lock().await.manifest.head.log.clone();
        let mut doomed: Vec<u64> = supply.inherited.extract_if(.., |id| !log.needs(*id)).collect();
        let mut room = if spares == Spares::None { 0 } else { 2 * budget.generation_log };
        supply.own.retain(|&(id, size)| {
            let is_spare = !log.needs(id) && size == budget.largest_segment && size <= room;
            if is_spare {
                room -= size;
            } else if !log.needs(id) {
                doomed.push(id);
            }
            is_spare || log.needs(id)
        });
        let paths: Vec<_> = doomed.into_iter().map(|id| supply.dir.segment_path(id)).collect();
        drop(supply);
        let _alone = self.sweeping.lock().await;
        for path in paths {
            self.store.delete(self.lane(), path).await;
        }
        Ok(())
    }
}
