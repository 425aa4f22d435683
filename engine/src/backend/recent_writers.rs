use crate::io::TenantId;
use arrayvec::ArrayVec;

/// Beside busy threads, the helpers are a little faster than the ring for 4 databases, and far slower for 16.
const MANY: usize = 6;
/// The databases are counted afresh after this many writes.
const WRITES_COUNTED: usize = 64;

/// Tells whether a shard's writes come from many databases or from a few.
#[derive(Default)]
pub(super) struct RecentWriters {
    distinct: ArrayVec<TenantId, MANY>,
    writes: usize,
    were_many: bool,
}

impl RecentWriters {
    pub fn note_write(&mut self, writer: TenantId) {
        if self.writes == WRITES_COUNTED {
            *self = Self { were_many: self.distinct.is_full(), ..Self::default() };
        }
        self.writes += 1;
        if !self.distinct.is_full() && !self.distinct.contains(&writer) {
            self.distinct.push(writer);
        }
    }

    pub fn are_many(&self) -> bool {
        self.were_many || self.distinct.is_full()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_answer_holds_steady_and_follows_a_change() {
        let mut recent = RecentWriters::default();
        for (databases, are_many) in [(1, false), (200, true), (MANY - 1, false), (MANY, true)] {
            for write in 0..10 * WRITES_COUNTED {
                recent.note_write(TenantId((write % databases) as u64));
                let has_settled = write >= 2 * WRITES_COUNTED;
                assert!(!has_settled || recent.are_many() == are_many, "{databases} at write {write}");
            }
        }
    }
}
