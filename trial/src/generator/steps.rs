//! Random plans: a few lives of a process, each with its own options, its own hardship and its own end.

use super::{
    dice::{Dice, Feature},
    neighbours,
};
use crate::plan::{
    Backup, Bytes, Call, Change, Deletion, Ending, Excess, Harm, Interruption, Machine, Opening, Parking,
    Plan, Read, Setting, Step, Style, Wait,
};
use rand::{Rng, RngExt};
use ringwood::{
    limits::MIN_MEMORY,
    sim::{Fault, Latency, RequestKind, hooks::Trap},
};
use std::time::Duration;

const YEAR: i64 = 365 * 86_400;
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

pub(crate) fn random_plan(seed: u64) -> Plan {
    let dice = &mut Dice::new(seed);
    let mut hardships =
        dice.some_of(&[Hardship::Failure, Hardship::Miswrite, Hardship::Rot, Hardship::FullDisk]);
    hardships.push(Hardship::Crash);
    // A rare seed runs long enough to build many layers.
    let lives = if dice.one_in(100) { 16 } else { 3 };
    let has_wrong_clock = dice.one_in(if dice.minds_time() { 2 } else { 8 });
    // Layers keep the sizes of their flushes best in a new database.
    let mut steps =
        if dice.one_in(if dice.has_tiny_sizes() { 16 } else { 1 }) { dice.flushes() } else { vec![] };
    steps.extend((0..lives).flat_map(|_| dice.life(&hardships, has_wrong_clock)));
    steps.extend(dice.one_in(8).then_some(Step::Drain));
    let plan = Plan {
        machine: dice.machine(),
        steps,
        deletion: dice.one_in(8).then(|| dice.deletion_of_directory()),
    };
    if dice.one_in(4) { neighbours::add_to(plan, dice) } else { plan }
}

/// One life that meets `trap`, and a recovery that meets a power cut.
pub(crate) fn plan_around(seed: u64, trap: Trap) -> Plan {
    let dice = &mut Dice::new(seed).with_tiny_sizes();
    let cut = Trap { fault: Fault::PowerCut, kind: None, after: trap.after % 53, disk: None };
    let mut steps = vec![Step::ScheduleInRecovery(trap), Step::Configure(dice.opening())];
    steps.push(Step::ScheduleInRecovery(cut));
    for step in [Step::Flush, Step::Rest, Step::Compact] {
        steps.extend([dice.calls(), step]);
    }
    steps.push(Step::End(Ending::Close));
    Plan { machine: dice.machine(), steps, deletion: None }
}

impl Dice {
    fn machine(&mut self) -> Machine {
        let (usual, slow) = (Latency::default(), Latency::Flash { sync: Duration::from_millis(3) });
        let latencies = [usual, usual, usual, slow, Latency::Erratic, Latency::Erratic, Latency::Spinning];
        Machine {
            data_disk: self.pick(&latencies),
            log_disk: self.one_in(4).then(|| self.pick(&latencies)),
            has_busy_cpus: self.one_in(3),
            has_tiny_sizes: self.has_tiny_sizes(),
            history: self.uses(Feature::History).then(|| self.history_length()),
            feed: self.feed_retention(),
            neighbourhood: None,
        }
    }

    fn minds_time(&self) -> bool {
        self.uses(Feature::Expiry) || self.uses(Feature::History)
    }

    fn deletion_of_directory(&mut self) -> Deletion {
        let pause = self.pick(&[None, Some(20), Some(20), Some(300), Some(5000)]).map(Duration::from_millis);
        Deletion { is_of_log: self.one_in(4), pause }
    }

    fn opening(&mut self) -> Opening {
        Opening {
            shards: Some(self.pick(&[1, 2, 2, 2, 3, 3, 4])),
            memory: Some(self.pick(&[1, 1, 1, 1, 2, 16]) * MIN_MEMORY),
            log_writes: self.one_in(2).then(|| self.pick(&[2, 4])),
            sync_window: self.one_in(4).then(|| Duration::from_micros(self.pick(&[0, 2000, 30_000]))),
            is_read_only: false,
            stays_cold: self.one_in(3),
        }
    }

    fn life(&mut self, hardships: &[Hardship], has_wrong_clock: bool) -> Vec<Step> {
        let mut steps = vec![Step::Configure(self.opening())];
        let mut work: Vec<Step> = (0..3).map(|_| self.work()).collect();
        if self.one_in(5) {
            // The first streak fills segments, and the hardship may strike while the second reuses them.
            steps = vec![Step::Configure(Opening { memory: Some(MIN_MEMORY), ..self.opening() })];
            steps.push(self.streak(50));
            work[1] = self.streak(30);
        }
        if has_wrong_clock {
            steps.extend(self.clock_trouble());
        }
        if self.one_in(24) {
            steps.extend(self.flushes());
        }
        if self.one_in(12) {
            steps.extend(self.crowd());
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
        if self.uses(Feature::Checkpoints) && self.one_in(2) {
            steps.push(Step::CheckBackups);
        }
        if self.one_in(if self.uses(Feature::Checkpoints) { 3 } else { 50 }) {
            steps.extend(self.restoration());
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

    fn callers(&mut self) -> Vec<Vec<Call>> {
        let callers = self.pick(&[1, 1, 2, 3, 5]);
        (0..callers).map(|_| self.several(30 / callers, Self::call)).collect()
    }

    pub fn calls(&mut self) -> Step {
        Step::Calls(self.callers())
    }

    /// A follower gets ahead of a checkpoint, which is then restored. A crash may meet the first write.
    fn restoration(&mut self) -> Vec<Step> {
        let follow = self.uses(Feature::Feed).then_some(Call::Follow(Wait::Async, 100));
        let follow = Step::Calls(vec![follow.into_iter().collect()]);
        let checkpoint = Step::Calls(vec![vec![Call::Checkpoint(self.wait(), Backup::SameDisk)]]);
        let mut steps = vec![checkpoint, self.calls(), follow.clone(), Step::Restore, follow.clone()];
        steps.extend(self.one_in(2).then(|| Step::Schedule(self.trap(&CRASHES, &KINDS))));
        steps.extend([self.calls(), follow]);
        steps
    }

    fn purge(&mut self) -> Step {
        // The longer one goes to a blob file.
        let mut secret = vec![0; self.pick(&[32, 3000])];
        self.rng().fill_bytes(&mut secret);
        Step::Purge { secret: Bytes::of(secret), callers: self.callers() }
    }

    fn displacement(&mut self) -> Step {
        let mut callers = self.callers();
        callers.push(vec![self.call(), Call::Compact]);
        let ending = self.pick(&[Ending::Close, Ending::Close, Ending::Drop, Ending::Crash(Fault::Kill)]);
        Step::Displace { is_replaced: self.one_in(2), callers, ending }
    }

    /// Small commits, one after another. Each takes a block of the log, so they go through segments quickly.
    fn streak(&mut self, least: usize) -> Step {
        let commits = least + self.below(16);
        Step::Calls(vec![(0..commits).map(|_| Call::Write(Style::Async, vec![self.change()])).collect()])
    }

    /// A series of flushes to one table, whose sizes follow the seed's trend.
    fn flushes(&mut self) -> Vec<Step> {
        let (table, rows) =
            (self.table(), self.pick(if self.has_tiny_sizes() { &[100, 300] } else { &[1200, 2000] }));
        let sizes = self.flush_sizes(rows);
        // Overwrites would have the layers compacted for their dead rows, whatever their sizes.
        let key = if self.one_in(4) { Self::new_key } else { Self::next_key_in_order };
        let flush = |size| {
            let puts = (0..size).map(|_| Change::Put(table, key(self), self.value())).collect();
            Step::Calls(vec![vec![Call::Write(Style::Async, puts), Call::Flush]])
        };
        let mut steps: Vec<Step> = sizes.into_iter().map(flush).collect();
        steps.extend(self.pick(&[None, Some(Ending::Close), Some(Ending::Drop)]).map(Step::End));
        steps
    }

    /// Opens the database cold, and parks or drops many reads at once while other callers carry on.
    fn crowd(&mut self) -> Vec<Step> {
        let table = self.table();
        let rows: Vec<_> = (0..40).map(|_| (self.new_key(), self.value())).collect();
        let puts = rows.iter().map(|(key, value)| Change::Put(table, key.clone(), value.clone())).collect();
        let reader = |dice: &mut Self| {
            let key = |dice: &mut Self| rows[dice.below(rows.len())].0.clone();
            let read = match dice.below(4) {
                0 => Read::GetMany(Wait::Async, dice.several(8, key)),
                1 => Read::Stream(dice.bounds(), dice.walk()),
                _ => Read::GetAsync(key(dice)),
            };
            let mut interruption = dice.interruption();
            if !dice.one_in(4) {
                interruption = Interruption { parking: Parking::UntilOthersEnd, ..interruption };
            }
            vec![Call::Interrupted(interruption, Box::new(Call::Read(table, read)))]
        };
        let mut callers = self.several(120, reader);
        callers.extend([self.several(8, Self::call), self.several(8, Self::call)]);
        vec![
            Step::Calls(vec![vec![Call::Write(Style::Async, puts), Call::Flush]]),
            Step::End(Ending::Close),
            Step::Configure(Opening { stays_cold: true, ..self.opening() }),
            Step::Calls(callers),
        ]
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
            22..24 => self.displacement(),
            24..26 => self.purge(),
            26..36 if self.uses(Feature::Transactions) => self.contention(),
            36..48 if self.minds_time() => self.passing_time(),
            48..53 => self.contention(),
            _ => self.calls(),
        }
    }

    /// Aiming at a kind of request reaches the rare ones as often as the common ones.
    fn trap(&mut self, faults: &[Fault], kinds: &[RequestKind]) -> Trap {
        let kind = (!self.one_in(3)).then(|| self.pick(kinds));
        let horizon = if kind.is_some() { self.pick(&[3, 12]) } else { 60 };
        Trap { fault: self.pick(faults), kind, after: self.below(horizon) as u64, disk: None }
    }

    fn rot(&mut self) -> Step {
        let harm = self.pick(&[Harm::FlipBit, Harm::FlipBit, Harm::ZeroBlock, Harm::Cut, Harm::Lose]);
        Step::Rot { harm, file: self.rng().random(), place: self.rng().random() }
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

    /// One caller brings the end about, while the others are in the midst of their calls.
    fn amid_calls(&mut self, end: Call) -> Vec<Step> {
        let mut callers: Vec<_> = (0..3).map(|_| self.several(5, Self::call)).collect();
        callers[0].push(end);
        vec![Step::Calls(callers), Step::End(Ending::Drop)]
    }

    fn ending(&mut self) -> Vec<Step> {
        let mut steps = match self.below(11) {
            0 => vec![Step::End(Ending::Close)],
            1 => vec![Step::End(Ending::Drop)],
            2 => vec![Step::Schedule(self.trap(&CRASHES, &KINDS)), Step::End(Ending::Close)],
            3..6 => vec![Step::End(Ending::Crash(self.pick(&CRASHES)))],
            6 => {
                let close = Call::Close(self.wait());
                let close = self.perhaps_interrupted(close);
                self.amid_calls(close)
            }
            _ => {
                let crash = Call::Crash(self.pick(&CRASHES));
                self.amid_calls(crash)
            }
        };
        if self.one_in(4) {
            let faults = [Fault::PowerCut, Fault::PowerCut, Fault::Kill, Fault::IoError];
            steps.push(Step::ScheduleInRecovery(self.trap(&faults, &KINDS)));
        }
        steps
    }
}

/// Steps of the wall clock.
impl Dice {
    fn wrong_setting(&mut self) -> Setting {
        let seconds = self.pick(&[2, 30, 3600, 86_400, YEAR]);
        self.pick(&[Setting::SecondsOff(seconds), Setting::SecondsOff(-seconds), Setting::Epoch])
    }

    fn passing_time(&mut self) -> Step {
        Step::Wait(Duration::from_secs(self.pick(&[1, 4, 40, 300, 2400])))
    }

    /// The clock is wrong while the database is at work, and is then corrected.
    fn excursion(&mut self) -> Vec<Step> {
        let mut steps = vec![self.calls(), Step::SetClock(self.wrong_setting()), self.calls()];
        steps.extend(self.one_in(2).then(|| self.passing_time()));
        steps.extend(self.one_in(3).then_some(Step::Compact));
        steps.push(Step::SetClock(Setting::Right));
        steps.extend(self.one_in(4).then(|| self.passing_time()));
        steps
    }

    /// The machine boots in 1970, and is set a minute after the database has opened.
    fn wrong_boot(&mut self) -> Vec<Step> {
        let minute = Step::Wait(Duration::from_secs(60));
        vec![Step::SetClock(Setting::Epoch), self.calls(), minute, Step::SetClock(Setting::Right)]
    }

    fn clock_trouble(&mut self) -> Vec<Step> {
        match self.below(8) {
            0 => self.wrong_boot(),
            1 => vec![Step::SetClock(self.wrong_setting())],
            2 => vec![self.calls(), Step::SetClock(self.wrong_setting())],
            3 => vec![Step::SetClock(Setting::Right)],
            _ => self.excursion(),
        }
    }
}
