//! What a database's memory, and a runtime's, is being used for.

use super::Budget;
use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

/// Everything but the cache, which takes what these leave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MemoryUse {
    WriteBuffers,
    Batches,
    IoBuffers,
    RunIndexes,
    Iterators,
    Snapshots,
    Feeds,
}

const USES: usize = MemoryUse::Feeds as usize + 1;

pub(crate) struct MemoryAccount {
    used: [AtomicUsize; USES],
    /// As in its [`Budget`].
    cache: AtomicUsize,
    beside_cache: AtomicUsize,
    lendable: AtomicUsize,
    /// The sum of the [`Forecast`]s.
    forecast: AtomicUsize,
    /// A database's memory counts in its runtime's account too.
    runtime: Option<Arc<MemoryAccount>>,
}

/// Bytes that count in an account until this is dropped.
pub(crate) struct Charge {
    account: Arc<MemoryAccount>,
    usage: MemoryUse,
    bytes: usize,
}

/// What a database's write buffers will soon need. The cache leaves room for it until this is dropped.
pub(crate) struct Forecast {
    account: Arc<MemoryAccount>,
    bytes: usize,
}

impl MemoryAccount {
    /// An account with no limit.
    pub fn new() -> Arc<Self> {
        Self::within(None)
    }

    /// That of one of this runtime's databases.
    pub fn for_database(self: &Arc<Self>) -> Arc<Self> {
        Self::within(Some(self.clone()))
    }

    fn within(runtime: Option<Arc<Self>>) -> Arc<Self> {
        Arc::new(Self {
            used: Default::default(),
            cache: usize::MAX.into(),
            beside_cache: 0.into(),
            lendable: 0.into(),
            forecast: 0.into(),
            runtime,
        })
    }

    pub fn set_limit(&self, budget: &Budget) {
        self.cache.store(budget.cache, Relaxed);
        self.beside_cache.store(budget.beside_cache, Relaxed);
        self.lendable.store(budget.lendable, Relaxed);
    }

    pub fn charge(self: &Arc<Self>, usage: MemoryUse, bytes: usize) -> Charge {
        let mut charge = Charge { account: self.clone(), usage, bytes: 0 };
        charge.resize(bytes);
        charge
    }

    pub fn forecast(self: &Arc<Self>) -> Forecast {
        Forecast { account: self.clone(), bytes: 0 }
    }

    pub fn used(&self, usage: MemoryUse) -> usize {
        self.used[usage as usize].load(Relaxed)
    }

    /// The cache has its share of the budget and what it can borrow of the memtables', less the runs' indexes and whatever
    /// the rest takes beyond its own share. Under quick writes it borrows nothing, so it does not shrink and grow with each flush.
    pub fn room_for_cache(&self) -> usize {
        let (all, indexes): (usize, _) =
            (self.used.iter().map(|bytes| bytes.load(Relaxed)).sum(), self.used(MemoryUse::RunIndexes));
        let for_writes = self.used(MemoryUse::WriteBuffers) + self.forecast.load(Relaxed);
        let borrowed = self.lendable.load(Relaxed).saturating_sub(for_writes);
        let set_aside = self.beside_cache.load(Relaxed).saturating_sub(borrowed);
        let excess = all.saturating_sub(indexes + set_aside);
        (self.cache.load(Relaxed) + borrowed).saturating_sub(indexes + excess)
    }

    fn change(&self, usage: MemoryUse, from: usize, to: usize) {
        self.used[usage as usize].fetch_add(to.wrapping_sub(from), Relaxed);
        if let Some(runtime) = &self.runtime {
            runtime.change(usage, from, to);
        }
    }
}

impl Charge {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn resize(&mut self, bytes: usize) {
        if bytes != self.bytes {
            self.account.change(self.usage, self.bytes, bytes);
            self.bytes = bytes;
        }
    }

    /// The same bytes are now held for another reason.
    pub fn reassign(&mut self, usage: MemoryUse) {
        *self = self.account.charge(usage, self.bytes);
    }
}

impl Forecast {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn set(&mut self, bytes: usize) {
        let change = bytes.wrapping_sub(std::mem::replace(&mut self.bytes, bytes));
        for account in [&self.account].into_iter().chain(&self.account.runtime) {
            account.forecast.fetch_add(change, Relaxed);
        }
    }
}

impl Drop for Forecast {
    fn drop(&mut self) {
        self.set(0);
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.resize(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cache_gives_way_to_indexes_and_to_what_outgrows_its_share() {
        let runtime = MemoryAccount::new();
        runtime.set_limit(&Budget { cache: 600, beside_cache: 400, lendable: 0, ..Budget::tiny(1) });
        let databases = [runtime.for_database(), runtime.for_database()];
        let mut rows = databases[0].charge(MemoryUse::WriteBuffers, 400);
        assert_eq!(runtime.room_for_cache(), 600);
        let others =
            [databases[1].charge(MemoryUse::RunIndexes, 50), databases[1].charge(MemoryUse::Feeds, 100)];
        assert_eq!(runtime.room_for_cache(), 450);

        rows.reassign(MemoryUse::Iterators);
        let used = |account: &MemoryAccount| {
            [MemoryUse::WriteBuffers, MemoryUse::Iterators].map(|usage| account.used(usage))
        };
        assert_eq!([used(&runtime), used(&databases[0]), used(&databases[1])], [[0, 400], [0, 400], [0, 0]]);
        drop((rows, others));
        assert_eq!(runtime.room_for_cache(), 600);
    }

    #[test]
    fn the_cache_borrows_what_write_buffers_are_not_about_to_need() {
        let runtime = MemoryAccount::new();
        runtime.set_limit(&Budget { cache: 600, beside_cache: 400, lendable: 300, ..Budget::tiny(1) });
        let database = runtime.for_database();
        assert_eq!(runtime.room_for_cache(), 900);
        let (_rows, mut forecast) = (database.charge(MemoryUse::WriteBuffers, 100), database.forecast());
        for (bytes, room) in [(0, 800), (50, 750), (5000, 600)] {
            forecast.set(bytes);
            assert_eq!(runtime.room_for_cache(), room);
        }
        drop(forecast);
        assert_eq!(runtime.room_for_cache(), 800);
    }
}
