//! The bounded set of files that a runtime keeps open. Any that it has closed is opened again when it is next used.

use super::{Bell, File, Mode, TenantId};
use lru::LruCache;
use parking_lot::Mutex;
use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct FileKey {
    pub tenant: TenantId,
    pub file: FileId,
    pub mode: Mode,
}

/// Tells a file from all others that the databases of a runtime have had. The first is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileId(pub u64);

pub(crate) struct OpenFiles {
    state: Mutex<State>,
    limit: usize,
    last_id: AtomicU64,
    /// Rung when a file is added, and when a database has left.
    pub changed: Bell,
}

struct State {
    files: LruCache<FileKey, Entry>,
    /// How many places are taken by files that their users keep open themselves.
    lent: usize,
}

struct Entry {
    file: File,
    /// Since [`OpenFiles::close_unused`] last ran.
    is_used: bool,
}

/// A place in the set, for a file that its user keeps open.
pub(super) struct LentPlace(Arc<OpenFiles>);

impl OpenFiles {
    pub fn new(limit: usize) -> Arc<Self> {
        let state = Mutex::new(State { files: LruCache::unbounded(), lent: 0 });
        Arc::new(Self { state, limit, last_id: 0.into(), changed: Bell::default() })
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn count(&self) -> usize {
        let state = self.state.lock();
        state.files.len() + state.lent
    }

    pub fn new_id(&self) -> FileId {
        FileId(self.last_id.fetch_add(1, Relaxed) + 1)
    }

    pub fn get(&self, key: FileKey) -> Option<File> {
        let mut state = self.state.lock();
        let entry = state.files.get_mut(&key)?;
        entry.is_used = true;
        Some(entry.file.clone())
    }

    /// `is_wanted` is asked under the lock, so that a file is not added just after its database has closed.
    pub(super) fn add(&self, key: FileKey, file: &File, is_wanted: impl FnOnce() -> bool) {
        self.close(|state| {
            let replaced =
                is_wanted().then(|| state.files.put(key, Entry { file: file.clone(), is_used: true }));
            replaced.flatten().into_iter().chain(self.evict_excess(state)).collect()
        });
        self.changed.ring();
    }

    /// Up to half of the places are lent.
    pub(super) fn lend_place(self: &Arc<Self>) -> Option<LentPlace> {
        let mut place = None;
        self.close(|state| {
            if state.lent < self.limit / 2 {
                state.lent += 1;
                place = Some(LentPlace(self.clone()));
            }
            self.evict_excess(state).into_iter().collect()
        });
        place
    }

    pub fn remove(&self, key: FileKey) {
        self.close(|state| state.files.pop(&key).into_iter().collect());
    }

    pub fn remove_all_of(&self, tenant: TenantId) {
        self.close(|state| {
            let keys: Vec<_> =
                state.files.iter().map(|(&key, _)| key).filter(|key| key.tenant == tenant).collect();
            keys.iter().filter_map(|key| state.files.pop(key)).collect()
        });
        self.changed.ring();
    }

    /// Closes the older half, for a process that has run out of descriptors. Says whether there were any.
    pub(super) fn close_half(&self) -> bool {
        self.close(|state| {
            let half = state.files.len().div_ceil(2);
            (0..half).filter_map(|_| state.files.pop_lru()).map(|(_, entry)| entry).collect()
        })
    }

    /// Closes the files that have not been used since the last call, and says whether any are left.
    pub fn close_unused(&self) -> bool {
        let mut are_any_left = false;
        self.close(|state| {
            let mut unused = Vec::new();
            while state.files.peek_lru().is_some_and(|(_, entry)| !entry.is_used) {
                unused.extend(state.files.pop_lru().map(|(_, entry)| entry));
            }
            state.files.iter_mut().for_each(|(_, entry)| entry.is_used = false);
            are_any_left = !state.files.is_empty();
            unused
        });
        are_any_left
    }

    fn evict_excess(&self, state: &mut State) -> Option<Entry> {
        let is_over = state.files.len() + state.lent > self.limit;
        is_over.then(|| state.files.pop_lru()).flatten().map(|(_, entry)| entry)
    }

    /// Closes, outside the lock, the files that `take` returns. Says whether there were any.
    fn close(&self, take: impl FnOnce(&mut State) -> Vec<Entry>) -> bool {
        let taken = take(&mut self.state.lock());
        !taken.is_empty()
    }
}

impl Drop for LentPlace {
    fn drop(&mut self) {
        self.0.state.lock().lent -= 1;
    }
}
