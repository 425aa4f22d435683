use super::claims::VnodeClaim;
use crate::{
    base::{Seq, TableId},
    commit::GenerationStatus,
    format::{
        deferred::MOST_COMMITS,
        frame::Position,
        log_record::{LogRange, LogRecord, LoggedFile, Numbering},
    },
    io::Lane,
    version::{CompactionPlan, Flushed, RangeSet, Slice, SnapshotPin, Version, Vnode},
};
use std::sync::Arc;

/// Two years of a million commits a second. A hundred jumps still fit in the 53 bits that JSON readers keep.
const SHORTEST_JUMP: u64 = 1 << 46;
/// A random part keeps two restorations of one checkpoint apart.
const JUMP_SPREAD: u64 = 1 << 44;
// A deferred file may be made just before the jump.
const _: () = assert!(2 * (SHORTEST_JUMP + JUMP_SPREAD) < MOST_COMMITS);
/// Numbers last for ever if no jump takes more than this share of those that are left.
const JUMPS_LEFT: u64 = 1 << 10;

/// A change to the version, or to the record of the log. It applies to whatever version is then the latest.
#[expect(clippy::large_enum_variant, reason = "each stands for a job of milliseconds")]
pub(crate) enum VersionEdit {
    Flush(FlushedGeneration),
    Compaction {
        plan: CompactionPlan,
        output: Option<Slice>,
        /// It ends with the edit, since the vnode may then be reshaped.
        claim: VnodeClaim,
    },
    /// Makes runs the next commit. Every earlier commit must have been flushed.
    Ingestion {
        table: TableId,
        runs: Vec<Flushed>,
    },
    /// Applies range deletes ahead of the flush of their generation.
    DeleteRanges(RangeSet),
    /// Begins a log range, for the commits after `after`.
    BeginLog {
        after: Seq,
        segment: u64,
    },
    /// Lets go of the log ranges that end before this segment, whose commits must have been flushed.
    ForgetLogBefore(u64),
    /// Moves a copy's commit numbers past any that its source could have used. A follower of the source may be at
    /// any later number, and must not find that here with another meaning.
    Jump {
        random: u64,
    },
}

pub(crate) struct FlushedGeneration {
    pub status: GenerationStatus,
    pub runs: Vec<Flushed>,
    /// The snapshots from the last flushed commit up to, but not at, the generation's last.
    pub pins: Vec<Arc<SnapshotPin>>,
    pub logged_files: Vec<LoggedFile>,
}

/// A version that has yet to be reshaped.
pub(super) struct Edited {
    pub flushed: Seq,
    pub vnodes: Vec<Vnode>,
}

impl VersionEdit {
    /// Whether it gives a commit its number, or lets writers do so.
    pub(super) fn begins_writes(&self) -> bool {
        matches!(self, Self::BeginLog { .. } | Self::Ingestion { .. })
    }

    pub(super) fn adds_files(&self) -> bool {
        matches!(self, Self::Flush(_) | Self::Ingestion { .. } | Self::Compaction { output: Some(_), .. })
    }

    /// Changes `log`, and returns what becomes of `version` unless it stays as it is.
    pub(super) async fn apply(&self, version: &Version, log: &mut LogRecord, lane: &Lane) -> Option<Edited> {
        match self {
            Self::Flush(FlushedGeneration { status, runs, logged_files, .. }) => {
                assert!(version.flushed < status.last, "generations are flushed once, and in order");
                log.trim(status.last, status.log_end, status.log_bytes as u64);
                log.keep_for_feed(logged_files);
                let deleted = status.buffer.generation.range_tombstones().deleted(status.last).collect();
                let vnodes = version.shadowed_by(&status.buffer.generation, lane).await;
                let vnodes = version.add_generation(vnodes, status.last, &deleted, runs);
                Some(Edited { flushed: status.last, vnodes })
            }
            Self::Compaction { plan, output, .. } => {
                let mut vnodes = version.vnodes.clone();
                plan.apply(&mut vnodes[version.vnode_of(&plan.vnode.range.start)], output.clone());
                Some(Edited { flushed: version.flushed, vnodes })
            }
            Self::Ingestion { table, runs } => {
                let seq = version.flushed.plus(1);
                log.bypass(seq, *table);
                let vnodes = version.add_generation(version.vnodes.clone(), seq, &RangeSet::default(), runs);
                Some(Edited { flushed: seq, vnodes })
            }
            Self::DeleteRanges(deleted) => {
                let mut vnodes = version.vnodes.clone();
                version.add_range_tombstones(&mut vnodes, version.flushed, deleted);
                Some(Edited { flushed: version.flushed, vnodes })
            }
            Self::BeginLog { after, segment } => {
                // An ingestion or a jump may have come since the edit was made.
                let after = version.flushed.max(*after);
                log.ranges.push(LogRange { after, start: Position::start_of(*segment), end: None });
                log.next_segment = segment + 1;
                None
            }
            Self::ForgetLogBefore(segment) => {
                // What is left of them is a seal, or nothing.
                log.ranges.retain(|range| range.end.is_none_or(|end| end > Position::start_of(*segment)));
                None
            }
            Self::Jump { random } => {
                let from = version.flushed;
                let longest = (u64::MAX - u64::from(from)) / JUMPS_LEFT;
                let to = from.plus((SHORTEST_JUMP + random % JUMP_SPREAD).min(longest));
                log.numbering = Numbering::Jumped { from, to };
                Some(Edited { flushed: to, vnodes: version.vnodes.clone() })
            }
        }
    }
}
