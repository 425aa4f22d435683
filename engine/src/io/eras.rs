//! Converting between a database's time line and a wall clock that steps. Nothing here reads a clock.
//!
//! For half an hour after a step it is not known which reading is right, the old or the new: the step may be a
//! mistake that is about to be corrected, or itself the correction. The old era is then *disputed*.

use crate::{
    base::Timestamp,
    format::clock::{ClockRecord, Era},
};
use std::time::Duration;

/// A reading of the wall clock, in microseconds since 1970.
pub(super) type Wall = i128;

const DISPUTE: Duration = Duration::from_secs(30 * 60);
/// A smaller change of offset, in microseconds, is the noise of reading two clocks.
pub(super) const SMALLEST_STEP: i128 = 1000;
/// A step that undoes all but this fraction of an earlier one is its correction.
const CORRECTION_ERROR: i128 = 16;
/// The start of 2020. A clock that shows less has not been set since the machine booted.
const EARLIEST_SET_CLOCK: Wall = 1_577_836_800_000_000;
/// With these, a record fits in one block.
const MOST_ERAS: usize = 128;

/// Oldest first, and never empty.
#[derive(Clone)]
pub(super) struct Eras(Vec<Era>);

pub(super) fn is_set(wall: Wall) -> bool {
    wall >= EARLIEST_SET_CLOCK
}

pub(super) fn wall_of(era: &Era, time: Timestamp) -> Wall {
    time.micros() + i128::from(era.offset)
}

fn time_of(era: &Era, wall: Wall) -> Timestamp {
    Timestamp::from_micros(wall - i128::from(era.offset))
}

fn era_at(start: Timestamp, wall: Wall) -> Era {
    let offset = (wall - start.micros()).clamp(i64::MIN.into(), i64::MAX.into()) as i64;
    Era { start, offset, is_set: is_set(wall) }
}

impl Eras {
    /// The eras of an opening at `wall`, and the time that it begins at.
    pub fn resume(record: &ClockRecord, wall: Wall) -> (Self, Timestamp) {
        if record.eras.is_empty() {
            let now = Timestamp::from_micros(wall);
            return (Self(vec![era_at(now, wall)]), now);
        }
        let mut eras = Self(record.eras.clone());
        let last = if is_set(wall) { eras.last_set() } else { Some(eras.current()) };
        let by_last = last.map(|era| time_of(era, wall)).filter(|&time| time >= record.time);
        // A disputed step may have been corrected while the database was closed.
        let is_vindicated = |time: &Timestamp| {
            let closed_for = time.micros() - record.time.micros();
            let step = by_last.map_or(i128::MAX, |by_last| by_last.micros() - time.micros());
            closed_for >= 0 && closed_for * CORRECTION_ERROR < step
        };
        let by_disputed =
            eras.disputed(record.time).map(|era| time_of(era, wall)).filter(is_vindicated).min();
        let now = by_disputed.or(by_last).unwrap_or(record.time);
        eras.observe(now, wall);
        (eras, now)
    }

    pub fn record(&self, time: Timestamp) -> ClockRecord {
        ClockRecord { time, eras: self.0.clone() }
    }

    pub fn current(&self) -> &Era {
        self.0.last().expect("there is always an era")
    }

    fn last_set(&self) -> Option<&Era> {
        self.0.iter().rev().find(|era| era.is_set)
    }

    /// What the time is at `wall`, by the last clock that had been set.
    pub fn time_by_set_clock(&self, wall: Wall) -> Option<Timestamp> {
        self.last_set().map(|era| time_of(era, wall))
    }

    /// The earlier eras whose clocks may yet prove right, oldest first.
    pub fn disputed(&self, now: Timestamp) -> impl Iterator<Item = &Era> {
        let pairs = self.0.iter().zip(&self.0[1..]);
        pairs.filter(move |(era, next)| era.is_set && now.since(next.start) <= DISPUTE).map(|(era, _)| era)
    }

    pub fn has_dispute(&self, now: Timestamp) -> bool {
        self.disputed(now).next().is_some()
    }

    /// Takes a reading of both clocks, and says whether it shows a step.
    pub fn observe(&mut self, now: Timestamp, wall: Wall) -> bool {
        let error = |era: &Era| (wall - wall_of(era, now)).abs();
        let step = error(self.current());
        if step < SMALLEST_STEP {
            return false;
        }
        let nearest = self.disputed(now).min_by_key(|era| error(era));
        let vindicated = nearest.filter(|era| error(era) * CORRECTION_ERROR < step).copied();
        if let Some(vindicated) = vindicated {
            self.0.truncate(1 + self.0.iter().position(|era| *era == vindicated).expect("it is one of them"));
        }
        if error(self.current()) >= SMALLEST_STEP {
            self.0.push(era_at(now, wall));
        }
        if self.0.len() > MOST_ERAS {
            let step_into = |at: &usize| self.0[*at].offset.abs_diff(self.0[at - 1].offset);
            let smallest = (1..self.0.len() - 1).min_by_key(step_into).expect("there are many");
            self.0.remove(smallest);
        }
        true
    }

    /// What the wall clock showed at a past time, or would have but for a step that has been corrected.
    pub fn wall_at(&self, time: Timestamp) -> Wall {
        wall_of(self.0.iter().rev().find(|era| era.start <= time).unwrap_or(&self.0[0]), time)
    }

    /// The past time at which the wall clock showed `wall`, or came nearest to it.
    pub fn time_at(&self, wall: Wall, now: Timestamp) -> Timestamp {
        let mut disputed = self.disputed(now).peekable();
        if wall >= wall_of(self.current(), now) && disputed.peek().is_none() {
            return time_of(self.current(), wall);
        }
        let just_before = |time: Timestamp| time.minus(Duration::from_micros(1));
        let lived = self.0.iter().enumerate().rev().map(|(at, era)| {
            (era, era.start, self.0.get(at + 1).map_or(now, |next| just_before(next.start)))
        });
        let extended = disputed.map(|era| (era, era.start, now));
        let nearest = lived.chain(extended).map(|(era, first, last)| {
            let time = time_of(era, wall).min(last);
            let distance = (wall_of(era, time.max(first)) - wall).abs();
            (distance, if time < first { just_before(first) } else { time })
        });
        nearest.min_by_key(|&(distance, _)| distance).expect("there is always an era").1
    }

    /// When a row expires whose deadline is given as `wall`. One that is long past by the present clock, but
    /// nearer and still to come by a disputed one, was worked out from that one.
    pub fn deadline_at(&self, wall: Wall, now: Timestamp) -> Timestamp {
        let deadline = time_of(self.current(), wall);
        let overdue = wall_of(self.current(), now) - wall;
        let earlier = self.disputed(now).map(|era| time_of(era, wall));
        let is_likelier = |earlier: &Timestamp| {
            overdue > DISPUTE.as_micros() as i128 && (1..overdue).contains(&(earlier.micros() - now.micros()))
        };
        earlier.filter(is_likelier).min().unwrap_or(deadline)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: i128 = 60_000_000;
    const YEAR: i128 = 365 * 24 * 60 * MINUTE;
    const TODAY: Wall = 57 * YEAR;

    /// A database that is made at `first`, sees each `(minute, the clock's error)`, and is closed at the last.
    fn closed_after(first: Wall, steps: &[(i128, i128)]) -> ClockRecord {
        let (mut eras, start) = Eras::resume(&ClockRecord::default(), TODAY + first);
        let mut now = start;
        for &(minute, error) in steps {
            now = Timestamp::from_micros(start.micros() + minute * MINUTE);
            eras.observe(now, TODAY + minute * MINUTE + error);
        }
        eras.record(now)
    }

    #[test]
    fn an_opening_counts_the_time_that_it_can_believe_in() {
        // The clock's first error, its steps, its error at minute 1,000, and the minutes counted since closing.
        for (first, steps, error, counted) in [
            (0, &[(10, 0)][..], 0, 990),
            (0, &[(5, YEAR), (10, YEAR)], 0, 990),
            (0, &[(5, -YEAR), (10, -YEAR)], 0, 990),
            (0, &[(5, -TODAY), (100, -TODAY)], 0, 900),
            (-TODAY, &[(1, 0), (10, 0)], 0, 990),
            (-TODAY, &[(10, -TODAY)], 0, 0),
            (-YEAR, &[(1, 0), (10, 0)], 0, 990),
            (YEAR, &[(1, 0), (10, 0)], 0, 990),
            (120 * MINUTE, &[(1, 0), (10, 0)], 0, 990),
            (0, &[(10, 0)], -YEAR, 0),
            (0, &[(10, 0)], -TODAY, 0),
        ] {
            let record = closed_after(first, steps);
            let (_, now) = Eras::resume(&record, TODAY + 1000 * MINUTE + error);
            assert_eq!((now.micros() - record.time.micros()) / MINUTE, counted, "{first} {steps:?} {error}");
        }
    }

    #[test]
    fn of_several_disputed_clocks_the_nearest_is_believed() {
        let steps = [(1, 0), (2, YEAR), (3, 0)];
        assert_eq!(closed_after(-MINUTE, &steps).eras, closed_after(-MINUTE, &steps[..1]).eras);

        let record = closed_after(-MINUTE, &steps[..2]);
        let deadline = Eras(record.eras).deadline_at(TODAY + 7 * MINUTE, record.time);
        assert_eq!(deadline.micros() - record.time.micros(), 5 * MINUTE);
    }

    #[test]
    fn a_corrected_step_leaves_no_trace_and_the_record_stays_small() {
        assert_eq!(closed_after(0, &[(5, YEAR), (10, -YEAR), (35, 0)]).eras.len(), 1);
        assert_eq!(closed_after(0, &[(5, YEAR), (36, 0)]).eras.len(), 3);
        let drift: Vec<_> = (1..1000).map(|hour| (60 * hour, hour * MINUTE)).collect();
        let record = closed_after(0, &drift);
        assert_eq!(record.eras.len(), MOST_ERAS);
        assert!(postcard::to_allocvec(&record).unwrap().len() < 3000);
    }
}
