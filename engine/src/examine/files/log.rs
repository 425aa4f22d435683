//! Reading the log by the rules of recovery, but on past the places where recovery would stop.

use super::{Blobs, DataFile, Frames};
use crate::{
    base::{Result, Seq},
    examine::{LostCommits, survey::Survey},
    format::{
        Damage,
        document::DataHeader,
        frame::{Frame, Position},
        log_record::LogRange,
        names::Numbered,
        row::{NamedValue, count_commits, inline_values, named_values},
    },
    log::LogDir,
};
use std::path::Path;

/// Bounds the report when the numbers of two segments are absurdly far apart.
const MOST_SEGMENTS_IN_A_GAP: usize = 1024;

/// Follows commits through consecutive log ranges.
pub(in crate::examine) struct LogWalk<'a> {
    survey: &'a Survey,
    dir: &'a LogDir,
    segments: &'a [u64],
    data_dir: &'a Path,
    blobs: Blobs<'a>,
    /// Groups up to this commit are only checked, since the values that they name may be gone.
    pub needed_after: Seq,
    /// The last commit that has been read or lost. If it is not known, the first frame says.
    pub last: Option<Seq>,
    pub commits: u64,
    pub frames: u64,
    lost: Vec<LostCommits>,
    /// Damage has been reported, and no frame has yet shown how many commits it took.
    is_in_gap: bool,
    /// Where the last log range was read to.
    reached: Option<Position>,
    /// The rows of a group that has begun.
    group: Option<Vec<u8>>,
}

/// Is given the rows of each whole group.
type Visit<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

impl<'a> LogWalk<'a> {
    pub fn new(
        survey: &'a Survey,
        data_dir: &'a Path,
        dir: &'a LogDir,
        segments: &'a [u64],
        last: Option<Seq>,
    ) -> Self {
        Self {
            survey,
            dir,
            segments,
            data_dir,
            blobs: Blobs::new(survey),
            needed_after: Seq::default(),
            last,
            commits: 0,
            frames: 0,
            lost: vec![],
            is_in_gap: false,
            reached: None,
            group: None,
        }
    }

    /// Reads a log range, in which each frame must directly follow the one before.
    pub fn read(&mut self, LogRange { start, end, .. }: LogRange, visit: Visit<'_>) -> Result<()> {
        let (mut expected, mut whole_segment) = (start, None);
        for id in self.segments_between(start, end) {
            let mut frames = self.frames_of(id, start)?;
            while let Some(taken) = frames.next(end, |position, frame, next| {
                if end.is_none() && position != expected && self.may_follow_torn_write(&frame) {
                    return Ok(());
                }
                self.note_gap(std::mem::replace(&mut expected, next), position);
                self.take(position, frame, visit)
            })? {
                taken?;
            }
            if expected.segment == id && frames.is_whole() {
                whole_segment = Some(id);
            }
        }
        match end {
            Some(end) if expected < end => self.note_gap(expected, end),
            Some(end) if self.group.is_some() => self.note_break(end),
            // The frames of an opening that did not close may stop anywhere, if that place can be seen.
            None if whole_segment != Some(expected.segment) => {
                self.note_gap(expected, Position { offset: u64::MAX, ..expected });
            }
            _ => {}
        }
        (self.group, self.reached) = (None, Some(expected));
        Ok(())
    }

    /// The log that `manifest` describes has been read, and should have reached commit `durable`.
    pub fn expect(&mut self, durable: Seq, manifest: &Path) {
        if self.is_in_gap || self.last >= Some(durable) {
            return;
        }
        match self.reached {
            Some(end) => {
                self.survey.report(
                    self.dir.segment_path(end.segment).path(),
                    end.offset,
                    Damage::LOG_ENDS_EARLY.0,
                );
            }
            None => self.survey.report(manifest, None, Damage::OUTDATED_MANIFEST.0),
        }
        self.is_in_gap = true;
    }

    /// Reads whatever frames there are from a segment on, where no manifest says which to expect.
    pub fn search(&mut self, segment: u64, visit: Visit<'_>) -> Result<()> {
        let start = Position::start_of(segment);
        let mut expected = start;
        for id in self.segments_between(start, None) {
            let mut frames = self.frames_of(id, start)?;
            while let Some(taken) = frames.next(None, |position, frame, next| {
                if position != expected && self.may_follow_torn_write(&frame) {
                    return Ok(());
                }
                if std::mem::replace(&mut expected, next) != position {
                    self.group = None;
                }
                self.take(position, frame, visit)
            })? {
                taken?;
            }
        }
        Ok(())
    }

    /// Takes the rows of the next commit from elsewhere than the log. They must have been checked.
    pub fn add_commit(&mut self, rows: &[u8], visit: Visit<'_>) -> Result<()> {
        self.commits += 1;
        self.last = Some(self.plus(1));
        visit(rows)
    }

    pub fn lost(&self) -> Vec<LostCommits> {
        let end = self.is_in_gap.then(|| LostCommits { first: self.plus(1), last: None });
        self.lost.iter().copied().chain(end).collect()
    }

    /// Whether a frame that comes after a gap was in flight together with the one that is missing. It then counts as
    /// part of the gap, which is damage only if a later frame says so.
    fn may_follow_torn_write(&self, frame: &Frame<'_>) -> bool {
        self.last.is_some_and(|last| !frame.vouches_for_frame_after(last))
    }

    fn plus(&self, commits: u64) -> Seq {
        u64::from(self.last.unwrap_or_default()).saturating_add(commits).into()
    }

    fn segments_between(
        &self,
        start: Position,
        end: Option<Position>,
    ) -> impl Iterator<Item = u64> + use<'a> {
        let is_inside =
            move |&id: &u64| id >= start.segment && end.is_none_or(|end| Position::start_of(id) < end);
        self.segments.iter().copied().filter(is_inside)
    }

    fn frames_of(&self, id: u64, start: Position) -> Result<Frames<'a>> {
        Frames::open(
            self.survey,
            self.dir.segment_path(id).path(),
            self.dir.database,
            start.max(Position::start_of(id)),
        )
    }

    fn take(&mut self, position: Position, frame: Frame<'_>, visit: Visit<'_>) -> Result<()> {
        self.frames += 1;
        if self.last.is_none() && !frame.begins_group {
            return Ok(());
        }
        let last = *self.last.get_or_insert(frame.after);
        let follows = frame.follows(last);
        if !follows || frame.begins_group == self.group.is_some() {
            self.note_break(position);
        }
        if frame.begins_group && (follows || frame.after > last) {
            if frame.after > last {
                self.lost.push(LostCommits { first: self.plus(1), last: Some(frame.after) });
                self.last = Some(frame.after);
            }
            (self.group, self.is_in_gap) = (Some(Vec::new()), false);
        }
        if let Some(rows) = &mut self.group {
            rows.extend_from_slice(frame.payload);
        }
        let Some(rows) = self.group.take_if(|_| frame.ends_group) else { return Ok(()) };
        let path = self.dir.segment_path(position.segment);
        let Some(commits) = self.survey.accept(path.path(), position.offset, count_commits(&rows)) else {
            self.is_in_gap = true;
            return Ok(());
        };
        let (first, last) = (self.plus(1), self.plus(commits));
        self.last = Some(last);
        if last > self.needed_after {
            let Some(rows) = self.fetch_values(rows)? else {
                self.lost.push(LostCommits { first, last: Some(last) });
                return Ok(());
            };
            visit(&rows)?;
        }
        self.commits += commits;
        Ok(())
    }

    /// The group with the values that it names in place, if all are intact.
    fn fetch_values(&mut self, group: Vec<u8>) -> Result<Option<Vec<u8>>> {
        let mut values = Vec::new();
        for NamedValue { blob, origin } in named_values(&group) {
            let path = self.data_dir.join(Numbered::Blobs.name(blob.file));
            let file = DataFile { path, header: DataHeader { origin, file: blob.file }, named: None };
            let Some(value) = self.blobs.read(&file, blob)? else { return Ok(None) };
            values.push(value);
        }
        Ok(Some(inline_values(group, values)))
    }

    /// Frames should fill the log from `start` to `end`, and none does.
    fn note_gap(&mut self, start: Position, end: Position) {
        for id in (start.segment..=end.segment).take(MOST_SEGMENTS_IN_A_GAP) {
            let position = start.max(Position::start_of(id));
            if position >= end {
                return;
            }
            let path = self.dir.segment_path(id);
            if self.segments.binary_search(&id).is_ok() {
                self.survey.report(path.path(), position.offset, Damage::LOG_GAP.0);
            } else {
                self.survey.report_missing(path.path());
            }
            (self.group, self.is_in_gap) = (None, true);
        }
    }

    /// What is at `position` is not what the frame before it called for.
    fn note_break(&mut self, position: Position) {
        if !self.is_in_gap {
            let path = self.dir.segment_path(position.segment);
            self.survey.report(path.path(), position.offset, Damage::OUT_OF_SEQUENCE.0);
        }
        (self.group, self.is_in_gap) = (None, true);
    }
}
