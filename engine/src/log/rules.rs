//! What recovery keeps of the log.

use crate::{base::Seq, format::frame::Frame};

/// What the next frame must be.
#[derive(Clone, Copy, Debug)]
pub(super) struct Expected {
    /// The last commit that has been read.
    pub after: Seq,
    /// No group is part read.
    pub begins_group: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FrameVerdict {
    /// Its group counts only if a later frame ends it.
    ContinuesGroup,
    EndsGroup,
    /// Damage: it is intact, but frames are missing before it or it is from another history.
    OutOfSequence,
}

pub(super) fn judge_frame(frame: &Frame<'_>, expected: Expected) -> FrameVerdict {
    if !frame.follows(expected.after) || frame.begins_group != expected.begins_group {
        FrameVerdict::OutOfSequence
    } else if frame.ends_group {
        FrameVerdict::EndsGroup
    } else {
        FrameVerdict::ContinuesGroup
    }
}

/// What is known of a place where the next frame should be, and no intact one is.
#[derive(Clone, Copy, Debug)]
pub(super) struct Gap {
    /// The manifest says that the log range goes on past it.
    pub is_before_recorded_end: bool,
    /// An intact frame follows somewhere, which was written only once this one was durable.
    pub has_later_frame: bool,
    /// It is in the middle of a group, or holds the start of the frame.
    pub is_write_begun: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum GapVerdict {
    End,
    /// The log ends before the group that it is in, which was never acknowledged.
    TornTail,
    Damage,
}

pub(super) fn judge_gap(gap: Gap) -> GapVerdict {
    if gap.is_before_recorded_end || gap.has_later_frame {
        GapVerdict::Damage
    } else if gap.is_write_begun {
        GapVerdict::TornTail
    } else {
        GapVerdict::End
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_counts_only_in_sequence() {
        use FrameVerdict::*;
        let whole = Frame {
            after: 5.into(),
            begins_group: true,
            ends_group: true,
            optional_fields: &[],
            payload: b"rows",
        };
        let first = Frame { ends_group: false, ..whole };
        let middle = Frame { begins_group: false, ..first };
        let last = Frame { begins_group: false, ..whole };
        let seal = Frame { payload: &[], ..whole };
        let between_groups = Expected { after: 5.into(), begins_group: true };
        let in_group = Expected { begins_group: false, ..between_groups };
        for (case, frame, expected, verdict) in [
            ("a whole group", whole, between_groups, EndsGroup),
            ("a group's start", first, between_groups, ContinuesGroup),
            ("its middle", middle, in_group, ContinuesGroup),
            ("its end", last, in_group, EndsGroup),
            ("an end with no start", last, between_groups, OutOfSequence),
            ("a start inside a group", first, in_group, OutOfSequence),
            ("commits are missing", Frame { after: 6.into(), ..whole }, between_groups, OutOfSequence),
            ("commits are repeated", Frame { after: 4.into(), ..whole }, between_groups, OutOfSequence),
            ("another group's end", Frame { after: 6.into(), ..last }, in_group, OutOfSequence),
            ("a seal", seal, between_groups, EndsGroup),
            ("a seal from before an ingestion", Frame { after: 4.into(), ..seal }, between_groups, EndsGroup),
            ("a seal of missing commits", Frame { after: 6.into(), ..seal }, between_groups, OutOfSequence),
            ("a seal inside a group", seal, in_group, OutOfSequence),
        ] {
            assert_eq!(judge_frame(&frame, expected), verdict, "{case}");
        }
    }

    #[test]
    fn a_gap_is_a_torn_tail_only_if_nothing_vouches_for_a_frame_there() {
        let blank = Gap { is_before_recorded_end: false, has_later_frame: false, is_write_begun: false };
        let begun = Gap { is_write_begun: true, ..blank };
        for (gap, verdict) in [
            (blank, GapVerdict::End),
            (begun, GapVerdict::TornTail),
            (Gap { has_later_frame: true, ..blank }, GapVerdict::Damage),
            (Gap { has_later_frame: true, ..begun }, GapVerdict::Damage),
            (Gap { is_before_recorded_end: true, ..blank }, GapVerdict::Damage),
            (Gap { is_before_recorded_end: true, ..begun }, GapVerdict::Damage),
        ] {
            assert_eq!(judge_gap(gap), verdict, "{gap:?}");
        }
    }
}
