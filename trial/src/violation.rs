use std::fmt;

pub(super) type Verdict<T = ()> = Result<T, Violation>;

/// What a trial checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Guarantee {
    Durability,
    Order,
    Reads,
    Isolation,
    Feed,
    History,
    Time,
    Settings,
    Checkpoints,
    Restoring,
    Directory,
    Purging,
    Damage,
    Soundness,
    FullDisk,
    Failure,
    Bounds,
    Limits,
    ReadOnly,
    Liveness,
    Independence,
    Accounts,
}

/// A guarantee that the engine broke, and how.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub(super) guarantee: Guarantee,
    detail: String,
    /// Counting from one. Past the last is the final recovery.
    step: usize,
}

macro_rules! ensure {
    ($holds:expr, $guarantee:expr, $($detail:tt)+) => {
        if !$holds {
            return Err($guarantee.broken(format!($($detail)+)));
        }
    };
}
pub(super) use ensure;

impl Guarantee {
    pub fn broken(self, detail: String) -> Violation {
        Violation { guarantee: self, detail, step: 0 }
    }

    fn promise(self) -> &'static str {
        match self {
            Self::Durability => "what was acknowledged or read is durable",
            Self::Order => "commits have one order, and recovery yields a prefix of it",
            Self::Reads => "reads are linearizable, and batches atomic",
            Self::Isolation => "transactions and atomic updates are serializable in commit order",
            Self::Feed => "the change feed gives each durable commit once, in order",
            Self::History => "history shows a table as it was",
            Self::Time => "times are right, whatever steps the clock has taken",
            Self::Settings => "no setting changes unasked",
            Self::Restoring => "no commit number means two things, even after restoring",
            Self::Directory => "a handle keeps to its directory, and notices when that is gone",
            Self::Purging => "after compacting, no file holds a deleted value",
            Self::Checkpoints => "a checkpoint is the database after one commit",
            Self::Damage => "only damage gives Corrupt, which names the file",
            Self::Soundness => "verify finds nothing in files that were never damaged",
            Self::FullDisk => "a full disk refuses only puts, and only while it is full",
            Self::Failure => "a failed write stops writes, and nothing else does",
            Self::Bounds => "open files, disk space and idle work are bounded",
            Self::Limits => "a call past a limit is refused cleanly",
            Self::ReadOnly => "a read-only opening changes nothing",
            Self::Liveness => "no call panics or hangs",
            Self::Independence => "no database's trouble fails or holds up another",
            Self::Accounts => "a runtime holds what its databases do, and nothing once they have closed",
        }
    }
}

impl Violation {
    /// The same finding, as a breach of a more particular guarantee.
    pub(super) fn of(self, guarantee: Guarantee) -> Self {
        Self { guarantee, ..self }
    }

    /// The same finding, in a database other than the main one.
    pub(super) fn within(self, dir: &str) -> Self {
        Self { detail: format!("in {dir}, {}", self.detail), ..self }
    }

    pub(super) fn at(self, step: usize) -> Self {
        Self { step, ..self }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "step {} breaks \"{}\": {}", self.step, self.guarantee.promise(), self.detail)
    }
}

impl std::error::Error for Violation {}
