//! What a report calls each hardship.

use crate::neighbours::TROUBLES;

pub(super) const RESTORED: &str = "checkpoint restored";
pub(super) const RENAMED: &str = "directory renamed";
pub(super) const REPLACED: &str = "directory replaced";
pub(super) const DELETED: &str = "directory deleted";
pub(super) const IN_RECOVERY: &str = "fault during recovery";
pub(super) const FULL_DISK: &str = "full disk";
pub(super) const CLOCK_BACK: &str = "clock set back";
pub(super) const CLOCK_FORWARD: &str = "clock set forward";
pub(super) const ROT: [&str; 4] =
    ["rot: flipped bit", "rot: zeroed block", "rot: cut file", "rot: lost file"];
/// What the driver counts, besides the faults that the simulation does.
pub(crate) const HARDSHIPS: [&str; 15] = [
    IN_RECOVERY,
    FULL_DISK,
    CLOCK_BACK,
    CLOCK_FORWARD,
    RENAMED,
    REPLACED,
    DELETED,
    RESTORED,
    ROT[0],
    ROT[1],
    ROT[2],
    ROT[3],
    TROUBLES[0],
    TROUBLES[1],
    TROUBLES[2],
];
