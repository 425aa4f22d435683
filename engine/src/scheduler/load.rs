//! How busy the writers are, and when a generation is flushed before it is full.

use std::time::Duration;

/// A flush must hold or free this many bytes to be worth its files.
const WORTHWHILE_BYTES: u64 = 2 << 20;
/// Under load, it must free this many times what it writes. Plain overwrites never do.
const FREED_PER_WRITTEN: u64 = 2;
/// A log that is this many times its rows is mostly padding. Flushing so little lets its segments be recycled, which
/// costs less than writing new ones, from this length on.
const LOG_PER_MEMORY: u64 = 8;
const SHORTEST_RECYCLED_LOG: u64 = 2 << 20;
/// Range deletes bring a flush no more often than this while writes go on.
const RANGE_DELETE_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Load {
    /// Writers want the disk and the CPU.
    Busy,
    /// A trickle of writes, which leaves both to spare.
    Light,
    /// No writes, or the database is closing.
    Silent,
}

/// A generation that still takes commits.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Unflushed {
    pub memory_bytes: u64,
    pub log_bytes: u64,
    /// Its part of the log that the databases of its runtime should have between them.
    pub log_share: u64,
    /// An estimate of the flushed bytes that its writes make dead.
    pub freed_bytes: u64,
    pub has_range_deletes: bool,
    pub age: Duration,
}

impl Unflushed {
    pub fn is_worth_flushing(&self, load: Load) -> bool {
        let frees_much = self.freed_bytes >= WORTHWHILE_BYTES;
        let holds_much = self.memory_bytes.max(self.log_bytes) >= WORTHWHILE_BYTES;
        let has_old_range_deletes = self.has_range_deletes && self.age >= RANGE_DELETE_INTERVAL;
        match load {
            Load::Busy => {
                let frees_more_than_it_writes = self.freed_bytes >= FREED_PER_WRITTEN * self.memory_bytes;
                let longest_log =
                    self.log_share.max(SHORTEST_RECYCLED_LOG).max(LOG_PER_MEMORY * self.memory_bytes);
                (frees_much && (has_old_range_deletes || frees_more_than_it_writes))
                    || self.log_bytes >= longest_log
            }
            Load::Light => frees_much || holds_much || has_old_range_deletes,
            Load::Silent => frees_much || holds_much || self.has_range_deletes,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn space_comes_back_at_any_load_and_memory_at_a_light_one() {
        const MIB: u64 = 1 << 20;
        let small = Unflushed {
            memory_bytes: 100,
            log_bytes: 4096,
            log_share: 32 * MIB,
            freed_bytes: 0,
            has_range_deletes: false,
            age: Duration::ZERO,
        };
        let (ranges, old) = (Unflushed { has_range_deletes: true, ..small }, RANGE_DELETE_INTERVAL);
        // Whether it is flushed when busy, under a light load, and in silence.
        let cases = [
            (Unflushed { age: old, ..small }, [false, false, false]),
            (Unflushed { log_bytes: 2 * MIB, ..small }, [false, true, true]),
            (
                Unflushed { memory_bytes: 50 * MIB, freed_bytes: 50 * MIB, age: old, ..small },
                [false, true, true],
            ),
            (Unflushed { freed_bytes: 490 * MIB, ..ranges }, [true, true, true]),
            (
                Unflushed { memory_bytes: 50 * MIB, freed_bytes: 9 * MIB, age: old, ..ranges },
                [true, true, true],
            ),
            (Unflushed { log_bytes: 2 * MIB, log_share: MIB / 4, ..small }, [true, true, true]),
            (ranges, [false, false, true]),
            (Unflushed { age: old, ..ranges }, [false, true, true]),
        ];
        for (unflushed, expected) in cases {
            let found = [Load::Busy, Load::Light, Load::Silent].map(|load| unflushed.is_worth_flushing(load));
            assert_eq!(found, expected, "{unflushed:?}");
        }
    }
}
