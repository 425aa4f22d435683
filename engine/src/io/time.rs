use std::time::Duration;

/// A reading of the platform's monotonic clock.
pub(crate) type Time = Duration;
