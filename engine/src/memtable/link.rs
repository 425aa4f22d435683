//! A pointer that remembers where it used to point. It has one writer, and readers take no lock.

use append_only_vec::AppendOnlyVec;
use std::sync::atomic::{
    AtomicU32, AtomicU64,
    Ordering::{Acquire, Relaxed, Release},
};

/// Counts the changes to the structure that the links are part of.
pub(super) type Epoch = u32;

/// Where a link points from an epoch on.
#[derive(Clone, Copy)]
struct Setting {
    since: Epoch,
    target: u32,
}

impl Setting {
    fn pack(self) -> u64 {
        u64::from(self.since) << 32 | u64::from(self.target)
    }

    fn unpack(word: u64) -> Self {
        Self { since: (word >> 32) as u32, target: word as u32 }
    }
}

pub(super) struct Link {
    current: AtomicU64,
    /// The position in the history of the setting before it, or [`NEVER_CHANGED`].
    previous: AtomicU32,
}

const NEVER_CHANGED: u32 = u32::MAX;

/// The former settings of many links.
#[derive(Default)]
pub(super) struct LinkHistory(AppendOnlyVec<FormerSetting>);

/// One link's former settings are a list, newest first. The oldest is its own `previous` and `jump`.
struct FormerSetting {
    setting: Setting,
    previous: u32,
    /// A setting 1, 3, 7, 15… places back, as in a skew binary number, which makes a search logarithmic.
    jump: u32,
    /// How many came before it.
    depth: u32,
}

impl Link {
    pub fn new(target: u32, since: Epoch) -> Self {
        Self { current: Setting { since, target }.pack().into(), previous: NEVER_CHANGED.into() }
    }

    /// Where it pointed at `epoch`, which is no earlier than the link itself.
    #[inline]
    pub fn get(&self, epoch: Epoch, history: &LinkHistory) -> u32 {
        let current = Setting::unpack(self.current.load(Acquire));
        if current.since <= epoch { current.target } else { history.find(self.previous.load(Acquire), epoch) }
    }

    pub fn set(&self, target: u32, since: Epoch, history: &LinkHistory) {
        let current = Setting::unpack(self.current.load(Relaxed));
        if current.target != target {
            // A reader that finds the new setting must find the old one in the history.
            self.previous.store(history.push(current, self.previous.load(Relaxed)), Release);
            self.current.store(Setting { since, target }.pack(), Release);
        }
    }
}

impl LinkHistory {
    fn at(&self, position: u32) -> &FormerSetting {
        &self.0[position as usize]
    }

    fn push(&self, setting: Setting, previous: u32) -> u32 {
        let position = self.0.len() as u32;
        let former = if previous == NEVER_CHANGED {
            FormerSetting { setting, previous: position, jump: position, depth: 0 }
        } else {
            let near = self.at(previous);
            let middle = self.at(near.jump);
            let far = self.at(middle.jump);
            let are_jumps_equal = near.depth - middle.depth == middle.depth - far.depth;
            let jump = if are_jumps_equal { middle.jump } else { previous };
            FormerSetting { setting, previous, jump, depth: near.depth + 1 }
        };
        self.0.push(former);
        position
    }

    #[cfg(test)]
    pub fn size(&self) -> usize {
        self.0.len() * size_of::<FormerSetting>()
    }

    #[cold]
    fn find(&self, newest: u32, epoch: Epoch) -> u32 {
        let mut former = self.at(newest);
        while former.setting.since > epoch {
            assert!(former.depth > 0, "a link was read at an epoch before it was made");
            let jumped = self.at(former.jump);
            former = if jumped.setting.since > epoch { jumped } else { self.at(former.previous) };
        }
        former.setting.target
    }
}
