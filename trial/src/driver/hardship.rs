//! The steps that make life hard.

use super::{
    names::{CLOCK_BACK, CLOCK_FORWARD, FULL_DISK, ROT},
    state::Driver,
};
use crate::{
    layout::{BLOCK, RESERVE, is_in_database},
    plan::{Harm, Setting},
    session::Session,
};
use ringwood::sim::hooks::{Hooks, Trap, smallest_segment, used_len};
use std::time::{Duration, SystemTime};

impl Driver<'_> {
    fn is_damaged(&self) -> bool {
        Hooks::of(self.sim).is_damaged()
    }

    /// There is one piece of silent damage at a time, because two can hide each other.
    pub(super) fn schedule(&self, trap: Trap) {
        if !(trap.fault.is_silent() && self.is_damaged()) {
            Hooks::of(self.sim).replace_trap(Some(trap));
        }
    }

    pub(super) fn cancel_silent_fault(&self) {
        if Hooks::of(self.sim).trap().is_some_and(|trap| trap.fault.is_silent()) {
            self.sim.cancel();
        }
    }

    pub(super) fn fill(&self, log_disk: bool, room: u64) {
        let disk = self.log_disk.as_ref().filter(|_| log_disk).unwrap_or(&self.data_disk);
        disk.set_capacity(disk.used() + room);
        let whole = 8 * smallest_segment(self.sim);
        let own_files = self.sim.files().into_iter().filter(|(path, _)| is_in_database(path));
        let reserves = own_files.filter(|(path, len)| path.ends_with(RESERVE) && *len >= whole);
        let has_reserves = reserves.count() == 1 + self.log_disk.iter().len();
        self.oracle.borrow_mut().conditions.disk_filled(has_reserves && !self.is_damaged());
        self.count(FULL_DISK);
    }

    pub(super) fn free(&self) {
        self.log_disk.iter().chain([&self.data_disk]).for_each(|disk| disk.set_capacity(u64::MAX));
        self.oracle.borrow_mut().conditions.disk_freed();
    }

    pub(super) fn rot(&self, harm: Harm, file: usize, place: usize) {
        let mut files = self.sim.files();
        files.retain(|(path, len)| *len > 0 && is_in_database(path));
        // Runs outnumber the other files, which would seldom be chosen.
        if file.is_multiple_of(2) {
            files.retain(|(path, _)| path.extension().is_none_or(|kind| kind != "run"));
        }
        if files.is_empty() || self.is_damaged() || !self.oracle.borrow().has_durable_commits() {
            return;
        }
        self.cancel_silent_fault();
        let path = &files[file / 2 % files.len()].0;
        let is_open = self.session.is_some();
        let harm = if is_open && matches!(harm, Harm::Cut | Harm::Lose) { Harm::FlipBit } else { harm };
        self.count(ROT[harm as usize]);
        if harm == Harm::Lose {
            return Hooks::of(self.sim).lose_file(path);
        }
        self.sim.damage(path, |bytes| {
            let block = place % used_len(bytes) / BLOCK * BLOCK;
            let end = bytes.len().min(block + BLOCK);
            let at = block + (place >> 8) % used_len(&bytes[block..end]);
            match harm {
                Harm::ZeroBlock => bytes[block..end].fill(0),
                Harm::Cut => bytes.truncate(at),
                _ => bytes[at] ^= 1 << (place >> 29),
            }
        });
    }

    pub(super) fn repair(&self) {
        Hooks::of(self.sim).repair();
    }

    pub(super) fn set_clock(&self, setting: Setting) {
        let oracle = &mut *self.session.as_ref().map_or_else(|| self.oracle.borrow_mut(), Session::oracle);
        let time = match setting {
            Setting::Right => oracle.now(),
            Setting::SecondsOff(seconds @ 0..) => oracle.now() + Duration::from_secs(seconds.unsigned_abs()),
            Setting::SecondsOff(seconds) => oracle.now() - Duration::from_secs(seconds.unsigned_abs()),
            Setting::Epoch => SystemTime::UNIX_EPOCH,
        };
        if time != self.sim.wall_clock() {
            self.count(if time < self.sim.wall_clock() { CLOCK_BACK } else { CLOCK_FORWARD });
            self.sim.set_wall_clock(time);
            oracle.clock_stepped();
        }
    }
}
