use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs a caller's code, such as a waker. The panic hook reports its panic, which then harms nobody else.
pub(crate) fn shield(callers_code: impl FnOnce()) {
    let _ = catch_unwind(AssertUnwindSafe(callers_code));
}
