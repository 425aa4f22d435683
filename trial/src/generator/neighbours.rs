//! Weaving the neighbours' steps into a plan.

use super::dice::Dice;
use crate::plan::{Bytes, Edits, NeighbourCall, NeighbourStep, Neighbourhood, Plan, Step};
use rand::Rng;
use ringwood::{limits::MIN_MEMORY, sim::Latency};
use std::time::Duration;

const KEYS: usize = 200;

/// With tiny sizes, this is more than the least budget gives to all write buffers.
const HOARDED_BYTES: usize = 80 << 10;
const LOW_RATE: u64 = 1 << 20;

pub(super) fn add_to(mut plan: Plan, dice: &mut Dice) -> Plan {
    let neighbourhood = dice.neighbourhood();
    plan.machine.neighbourhood = Some(neighbourhood);
    for step in std::mem::take(&mut plan.steps) {
        let is_work = matches!(step, Step::Calls(_) | Step::Flush | Step::Compact | Step::Purge { .. });
        if is_work && dice.one_in(2) {
            plan.steps.extend(dice.bustle(neighbourhood).into_iter().map(Step::Neighbours));
        }
        plan.steps.push(step);
        plan.steps.extend(dice.one_in(8).then_some(Step::Neighbours(NeighbourStep::Wait)));
    }
    plan
}

impl Dice {
    fn neighbourhood(&mut self) -> Neighbourhood {
        let databases = self.pick(&[1, 1, 2, 2, 3, 4, 6, 12]);
        let (usual, slow) = (Latency::default(), Latency::Flash { sync: Duration::from_millis(3) });
        Neighbourhood {
            databases,
            disks: databases.min(self.pick(&[1, 2, 3])),
            latency: self.pick(&[usual, usual, slow, Latency::Erratic]),
            memory: self.budget(),
            open_files: self.pick(&[8, 8, 16, 64]),
        }
    }

    fn budget(&mut self) -> usize {
        self.pick(&[1, 1, 1, 2, 4]) * MIN_MEMORY
    }

    /// Some of the neighbours get to work, and perhaps a disk's fortune changes.
    fn bustle(&mut self, Neighbourhood { databases, disks, .. }: Neighbourhood) -> Vec<NeighbourStep> {
        let disk = self.below(disks);
        let busy = self.some_of(&Vec::from_iter(0..databases));
        let mut steps: Vec<_> = busy
            .into_iter()
            .map(|neighbour| NeighbourStep::Calls {
                neighbour,
                calls: self.several(12, Self::neighbours_call),
            })
            .collect();
        match self.below(8) {
            0 => steps.push(NeighbourStep::Stick { disk }),
            1 => steps.extend(self.jam(disk, (disk..databases).step_by(disks))),
            2 => steps.push(NeighbourStep::Fill { disk, room: self.pick(&[0, 4, 32]) * 4096 }),
            3..6 => steps.push(NeighbourStep::Free { disk }),
            6 if disks > 1 && self.has_tiny_sizes() && self.one_in(4) => {
                steps.extend(self.hoard(disk, (disk + 1) % disks))
            }
            _ => {}
        }
        steps
    }

    /// A disk sticks while its database holds all the write memory, and one on another disk then wants as much.
    /// The first neighbour on each disk has that disk's number.
    fn hoard(&mut self, hoarder: usize, rival: usize) -> Vec<NeighbourStep> {
        use NeighbourCall::{Flush, SetBackgroundRate, SetMemory, Write};
        let mut noise = vec![0; HOARDED_BYTES];
        self.rng().fill_bytes(&mut noise);
        let put = Write(vec![vec![(key(0), Some(Bytes::of(noise)))]]);
        // At the low rate, the flush is still under way when the disk sticks.
        let hoarding = vec![Flush, SetMemory(MIN_MEMORY), SetBackgroundRate(Some(LOW_RATE)), put.clone()];
        vec![
            NeighbourStep::Free { disk: hoarder },
            NeighbourStep::Free { disk: rival },
            NeighbourStep::Wait,
            NeighbourStep::Calls { neighbour: hoarder, calls: hoarding },
            NeighbourStep::Wait,
            NeighbourStep::Stick { disk: hoarder },
            NeighbourStep::Calls { neighbour: rival, calls: vec![put] },
            NeighbourStep::Wait,
        ]
    }

    /// A disk sticks just as its databases ask for all that they can of what the runtime shares out.
    fn jam(&mut self, disk: usize, neighbours: impl Iterator<Item = usize> + Clone) -> Vec<NeighbourStep> {
        let reads = self.one_in(2);
        let mut steps = vec![NeighbourStep::Free { disk }];
        for neighbour in neighbours.clone() {
            let mut calls = vec![NeighbourCall::Write(vec![self.edits(60)])];
            calls.extend(reads.then_some(NeighbourCall::Flush));
            steps.push(NeighbourStep::Calls { neighbour, calls });
        }
        steps.extend([NeighbourStep::Wait, NeighbourStep::Stick { disk }]);
        for neighbour in neighbours {
            let keys = (0..KEYS).step_by(4).map(key).collect();
            let call = if reads { NeighbourCall::GetMany(keys) } else { NeighbourCall::Flush };
            steps.push(NeighbourStep::Calls { neighbour, calls: vec![call] });
        }
        steps
    }

    fn edits(&mut self, most: usize) -> Edits {
        self.several(most, |dice| (key(dice.below(KEYS)), (!dice.one_in(5)).then(|| dice.value())))
    }

    fn neighbours_call(&mut self) -> NeighbourCall {
        match self.below(100) {
            0..20 => NeighbourCall::Write(vec![self.edits(1)]),
            20..50 => NeighbourCall::Write(self.several(4, |dice| dice.edits(24))),
            50..60 => NeighbourCall::Get(key(self.below(KEYS))),
            60..68 => NeighbourCall::GetMany(self.several(24, |dice| key(dice.below(KEYS)))),
            68..74 => NeighbourCall::Scan,
            74..80 => NeighbourCall::Flush,
            80..82 => NeighbourCall::Compact,
            // The longest lets the database go idle.
            82..90 => NeighbourCall::Pause(Duration::from_millis(self.pick(&[1, 1, 20, 4000]))),
            90..93 => NeighbourCall::SetMemory(self.budget()),
            93..96 => NeighbourCall::SetBackgroundRate(self.pick(&[None, Some(LOW_RATE), Some(16 << 20)])),
            96..98 => NeighbourCall::Panic { shard: self.below(4) },
            _ => NeighbourCall::Close,
        }
    }
}

fn key(number: usize) -> Bytes {
    Bytes::of(format!("{number:03}"))
}
