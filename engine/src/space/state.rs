/// How short of space the database is. Each state is worse than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum DiskState {
    Roomy,
    /// Something has found no room, so the compactions that free the most come first. Puts go on.
    Low,
    /// Each put needs the word of the log's supplier, even if the log has room for it.
    Full,
    /// A flush has failed for a shortage. Puts are refused, and deletes may go beyond the memory budget.
    FlushBlocked,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum DiskEvent {
    NoSpaceError,
    PutsRefused,
    /// Smaller batches can still be given room.
    LargeBatchRefused,
    LogSupplied,
    FlushFailed,
    FlushSucceeded,
}

impl DiskState {
    pub const ALL: [Self; 4] = [Self::Roomy, Self::Low, Self::Full, Self::FlushBlocked];

    pub(super) fn after(self, event: DiskEvent) -> Self {
        match (self, event) {
            (Self::FlushBlocked, DiskEvent::FlushSucceeded) => Self::Full,
            (Self::FlushBlocked, _) | (_, DiskEvent::FlushFailed) => Self::FlushBlocked,
            (_, DiskEvent::FlushSucceeded) => self,
            (_, DiskEvent::NoSpaceError) => self.max(Self::Low),
            (_, DiskEvent::PutsRefused) => Self::Full,
            (_, DiskEvent::LargeBatchRefused) => Self::Low,
            (_, DiskEvent::LogSupplied) => Self::Roomy,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{DiskEvent::*, DiskState::*, *};

    #[test]
    fn only_a_flush_unblocks_flushes_and_only_the_supplier_lets_puts_in_again() {
        // Each event, and where it leads from each state.
        let cases = [
            (NoSpaceError, [Low, Low, Full, FlushBlocked]),
            (PutsRefused, [Full, Full, Full, FlushBlocked]),
            (LargeBatchRefused, [Low, Low, Low, FlushBlocked]),
            (LogSupplied, [Roomy, Roomy, Roomy, FlushBlocked]),
            (FlushFailed, [FlushBlocked; 4]),
            (FlushSucceeded, [Roomy, Low, Full, Full]),
        ];
        for (event, expected) in cases {
            assert_eq!(DiskState::ALL.map(|state| state.after(event)), expected, "{event:?}");
        }
    }
}
