//! Random plans: a few lives of a process, each with its own options, its own hardship and its own end.

use super::{
    Call, Ending, Excess, Harm, Machine, Opening, Plan, Step, Style, calls::Dice, features::Feature,
};
use crate::{
    limits::MIN_MEMORY,
    sim::{Fault, Latency, RequestKind, fault::Trap},
};
use rand::RngExt;
use std::time::Duration;

const CRASHES: [Fault; 3] = [Fault::PowerCut, Fault::PowerCut, Fault::Kill];
const KINDS: [RequestKind; 7] = [
    RequestKind::Read,
    RequestKind::Write,
    RequestKind::SyncedWrite,
    RequestKind::Sync,
    RequestKind::SyncDir,
    RequestKind::Naming,
    RequestKind::Opening,
];

#[derive(Clone, Copy)]
enum Hardship {
    Crash,
    Failure,
    Miswrite,
    Rot,
    FullDisk,
}

impl Plan {
    pub fn random(seed: u64) -> Self {
        let dice = &mut Dice::new(seed);
        let mut hardships =
            dice.some_of(&[Hardship::Failure, Hardship::Miswrite, Hardship::Rot, Hardship::FullDisk]);
        hardships.push(Hardship::Crash);
        // A rare seed runs long enough to build deep trees.
        let lives = if dice.one_in(100) { 16 } else { 3 };
        let mut steps: Vec<Step> = (0..lives).flat_map(|_| dice.life(&hardships)).collect();
        steps.extend(dice.one_in(8).then_some(Step::Drain));
        Self { machine: dice.machine(), steps }
    }

    /// One life that meets `trap`, and a recovery that meets a power cut.
    pub fn around(seed: u64, trap: Trap) -> Self {
        let dice = &mut Dice::new(seed);
        let cut = Trap { fault: Fault::PowerCut, kind: None, after: trap.after % 53 };
        let mut steps = vec![Step::ScheduleInRecovery(trap), Step::Configure(dice.opening())];
        steps.push(Step::ScheduleInRecovery(cut));
        for chore in [Step::Flush, Step::Rest, Step::Compact] {
            steps.extend([dice.calls(), chore]);
        }
        steps.push(Step::End(Ending::Close));
        Self { machine: dice.machine(), steps }
    }
}

impl Dice {
    fn machine(&mut self) -> Machine {
        let (usual, slow) = (Latency::default(), Latency::Flash { sync: Duration::from_millis(3) });
        let latencies = [usual, usual, usual, slow, Latency::Erratic, Latency::Erratic, Latency::Spinning];
        Machine {
            data_disk: self.pick(&latencies),
            log_disk: self.one_in(4).then(|| self.pick(&latencies)),
            has_busy_cpus: self.one_in(3),
            history: self.retention(Feature::History),
            feed: self.retention(Feature::Feed),
        }
    }

    fn opening(&mut self) -> Opening {
        Opening {
            shards: Some(self.pick(&[1, 2, 2, 2, 3, 3, 4])),
            memory: Some(self.pick(&[1, 1, 1, 1, 2, 16]) * MIN_MEMORY),
            sync_window: self.one_in(4).then(|| Duration::from_micros(self.pick(&[0, 2000, 30_000]))),
            is_read_only: false,
            stays_cold: self.one_in(3),
        }
    }

    fn life(&mut self, hardships: &[Hardship]) -> Vec<Step> {
        let mut steps = vec![Step::Configure(self.opening())];
        let mut work: Vec<Step> = (0..3).map(|_| self.work()).collect();
        if self.one_in(5) {
            // The first streak fills segments, and the hardship may strike while the second reuses them.
            steps = vec![Step::Configure(Opening { memory: Some(MIN_MEMORY), ..self.opening() })];
            steps.push(self.streak(50));
            work[1] = self.streak(30);
        }
        let (before, after) = work.split_at(self.below(work.len()));
        let hardship = self.pick(hardships);
        steps.extend_from_slice(before);
        steps.extend(self.onset(hardship));
        steps.extend_from_slice(after);
        match hardship {
            Hardship::FullDisk => steps.extend(self.getting_by()),
            Hardship::Failure if self.one_in(2) => steps.extend([Step::Rest, self.calls()]),
            _ => {}
        }
        steps.extend(self.ending());
        steps.extend(self.one_in(4).then_some(Step::Verify));
        if self.features.contains(&Feature::Checkpoints) && self.one_in(2) {
            steps.push(Step::CheckBackups);
        }
        if matches!(hardship, Hardship::Rot) && self.one_in(2) {
            steps.extend([Step::Repair, self.rot()]);
        }
        if self.one_in(8) {
            let reader = Opening { is_read_only: true, ..self.opening() };
            steps.extend([Step::Configure(reader), self.calls(), Step::End(Ending::Close)]);
        }
        steps
    }

    fn calls(&mut self) -> Step {
        let callers = self.pick(&[1, 1, 2, 3, 5]);
        Step::Calls((0..callers).map(|_| self.several(30 / callers, Self::call)).collect())
    }

    /// Small commits, one after another. Each takes a block of the log, so they go through segments quickly.
    fn streak(&mut self, least: usize) -> Step {
        let commits = least + self.below(16);
        Step::Calls(vec![(0..commits).map(|_| Call::Write(Style::Async, vec![self.change()])).collect()])
    }

    fn work(&mut self) -> Step {
        match self.below(100) {
            0..6 => Step::Flush,
            6..11 => Step::Compact,
            11..14 => Step::DropTable(self.table()),
            14..18 => Step::Rest,
            18..20 => Step::Idle,
            20..22 => Step::Overstep(self.pick(&[
                Excess::Key,
                Excess::Value,
                Excess::TableName,
                Excess::SecondOpening,
            ])),
            22..26 => Step::JumpClock { seconds: self.pick(&[-86_400, -60, -2, 2, 60, 86_400]) },
            26..36 if self.features.contains(&Feature::Transactions) => self.contention(),
            36..48 if self.features.contains(&Feature::Expiry) => {
                Step::JumpClock { seconds: self.pick(&[-60, -4, 4, 60]) }
            }
            48..53 => self.contention(),
            _ => self.calls(),
        }
    }

    /// Aiming at a kind of request reaches the rare ones as often as the common ones.
    fn trap(&mut self, faults: &[Fault], kinds: &[RequestKind]) -> Trap {
        let kind = (!self.one_in(3)).then(|| self.pick(kinds));
        let horizon = if kind.is_some() { self.pick(&[3, 12]) } else { 60 };
        Trap { fault: self.pick(faults), kind, after: self.below(horizon) as u64 }
    }

    fn rot(&mut self) -> Step {
        let harm = self.pick(&[Harm::FlipBit, Harm::FlipBit, Harm::ZeroBlock, Harm::Cut, Harm::Lose]);
        Step::Rot { harm, file: self.rng.random(), place: self.rng.random() }
    }

    fn onset(&mut self, hardship: Hardship) -> Vec<Step> {
        let writes = [RequestKind::Write, RequestKind::SyncedWrite];
        match hardship {
            Hardship::Crash => vec![Step::Schedule(self.trap(&CRASHES, &KINDS))],
            Hardship::Failure if self.one_in(3) => {
                vec![Step::Schedule(self.trap(&[Fault::ShortWrite], &writes))]
            }
            Hardship::Failure => vec![Step::Schedule(self.trap(&[Fault::IoError], &KINDS))],
            Hardship::Miswrite => {
                let faults = [Fault::FlippedBit, Fault::LostWrite, Fault::MisdirectedWrite];
                vec![Step::Repair, Step::Schedule(self.trap(&faults, &writes))]
            }
            Hardship::Rot => vec![Step::Repair, self.rot()],
            Hardship::FullDisk => {
                let most = self.pick(&[1, 16, 256]);
                vec![Step::Fill { log_disk: self.one_in(2), room: self.below(most) as u64 * 4096 }]
            }
        }
    }

    /// What a program does about a full disk.
    fn getting_by(&mut self) -> Vec<Step> {
        let mut steps = if self.one_in(2) { self.ending() } else { vec![] };
        steps.push(Step::Calls(vec![self.several(10, Self::deletion)]));
        steps.extend(self.one_in(4).then(|| Step::DropTable(self.table())));
        steps.extend([Step::Free, self.calls()]);
        steps
    }

    fn ending(&mut self) -> Vec<Step> {
        let mut steps = match self.below(10) {
            0 => vec![Step::End(Ending::Close)],
            1 => vec![Step::End(Ending::Drop)],
            2 => vec![Step::Schedule(self.trap(&CRASHES, &KINDS)), Step::End(Ending::Close)],
            3..6 => vec![Step::End(Ending::Crash(self.pick(&CRASHES)))],
            // One caller brings the crash about, while the others are in the midst of their calls.
            _ => {
                let mut callers: Vec<_> = (0..3).map(|_| self.several(5, Self::call)).collect();
                callers[0].push(Call::Crash(self.pick(&CRASHES)));
                vec![Step::Calls(callers), Step::End(Ending::Drop)]
            }
        };
        if self.one_in(4) {
            let faults = [Fault::PowerCut, Fault::PowerCut, Fault::Kill, Fault::IoError];
            steps.push(Step::ScheduleInRecovery(self.trap(&faults, &KINDS)));
        }
        steps
    }
}
