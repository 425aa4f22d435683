use std::cell::Cell;

thread_local! {
    /// Whether this thread is a shard or one of its helpers.
    pub(super) static IS_ENGINE_THREAD: Cell<bool> = const { Cell::new(false) };
}
