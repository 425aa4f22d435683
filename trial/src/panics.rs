//! Noticing panics, even those that a shard catches.

use std::{
    cell::RefCell,
    panic::{self, AssertUnwindSafe},
    sync::Once,
};

thread_local! {
    /// `Some` while this thread is being watched.
    static MESSAGES: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// Runs `work`, and returns its result unless anything on this thread panics meanwhile.
/// Panics on other threads, or at other times, go to the hook that was there before.
pub(super) fn watch<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            let keep = |messages: &RefCell<Option<Vec<String>>>| {
                messages.borrow_mut().as_mut().map(|all| all.push(panic.to_string().replace('\n', " ")))
            };
            if !matches!(MESSAGES.try_with(keep), Ok(Some(()))) {
                earlier(panic);
            }
        }));
    });
    MESSAGES.set(Some(Vec::new()));
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    match MESSAGES.take().into_iter().flatten().next() {
        Some(first) => Err(first),
        None => result.map_err(|_| "something panicked".into()),
    }
}
