//! The scheduler on versions whose runs have figures and no files.

use super::{
    CompactionEnd, Facts, Goal, Job, Load, OldestGeneration, Scheduler,
    picker::{MOST_LAYERS, Picker, Policy, Reason},
};
use crate::{
    base::{Error, ErrorKind, KeyRange, Seq},
    format::manifest::Part,
    io::Time,
    run::{Run, Store},
    space::DiskState,
    testing::seeded,
    version::{CompactionPlan, Content, Horizon, Layer, Slice, Version, Vnode},
};
use proptest::{collection::vec, prelude::*};
use std::sync::{Arc, atomic::Ordering::Relaxed};

const ROW_BYTES: u64 = 100;
const SHARDS: usize = 2;

#[derive(Clone, Copy, Debug)]
enum Shape {
    Rows(u64),
    Tombstones(u64),
    /// Rows in a run that is ten times their size.
    Stranded(u64),
    RangeTombstone,
}

use Shape::*;

fn slice(store: &Arc<Store>, range: &KeyRange, rows: u64, tombstones: u64, run_rows: u64) -> Slice {
    let part = Part { range: range.clone(), span: 0..rows * ROW_BYTES, rows, tombstones, ..Part::default() };
    Slice { run: Run::fake(store, run_rows * ROW_BYTES), part }
}

/// Vnode `n` has the keys that begin with the byte `n`. Its shapes have the oldest first.
fn version(store: &Arc<Store>, vnodes: &[Vec<Shape>]) -> Version {
    let vnode = |(shapes, number): (&Vec<Shape>, u8)| {
        let start: &[u8] = if number == 0 { &[] } else { &[number] };
        let is_last = usize::from(number) + 1 == vnodes.len();
        let keys = KeyRange::new(&[number], &[number + 1]);
        let layer = |(&shape, last_commit): (&Shape, u8)| {
            let content = match shape {
                Rows(rows) => Content::Rows(slice(store, &keys, rows, 0, rows)),
                Tombstones(rows) => Content::Rows(slice(store, &keys, rows, rows, rows)),
                Stranded(rows) => Content::Rows(slice(store, &keys, rows, 0, 10 * rows)),
                RangeTombstone => {
                    Content::RangeTombstones([KeyRange::of_key(&[number, last_commit])].into_iter().collect())
                }
            };
            Layer { last_commit: u64::from(last_commit).into(), content }
        };
        let range = KeyRange::new(start, if is_last { KeyRange::END } else { &keys.end });
        let mut vnode = Vnode::new(range, shapes.iter().zip(1..).map(layer).collect());
        vnode.apply_range_tombstones();
        vnode
    };
    Version::new(100.into(), vnodes.iter().zip(0..).map(vnode).collect(), SHARDS)
}

fn facts<'a>(version: &'a Version, horizon: &'a Horizon) -> Facts<'a> {
    Facts {
        now: Time::ZERO,
        version,
        horizon,
        oldest_generation: None,
        disk: DiskState::Roomy,
        load: Load::Busy,
        is_pristine: false,
        may_plan: true,
    }
}

#[test]
fn each_reason_takes_the_layers_that_it_should() {
    use {Policy::*, Reason::*};
    let shrinking = |layers: u32| (0..layers).rev().map(|power| Rows(1 << power)).collect::<Vec<_>>();
    let everything = Everything { before: u64::MAX };
    // The layers, what reads have wasted, the policy, and the reason with its first input.
    let cases = [
        (vec![Rows(1000)], 0, everything, None),
        (vec![Rows(1000), Rows(1)], 0, AtRest, None),
        (vec![Rows(1000), Rows(1)], 0, everything, Some((Requested, 0))),
        (vec![Rows(1000), Rows(1)], 0, Everything { before: 0 }, None),
        (vec![Rows(1000), Tombstones(700)], 0, UnderLoad, None),
        (vec![Rows(1000), Tombstones(700)], 0, AtRest, Some((Garbage, 0))),
        (vec![Rows(1000), Stranded(500)], 0, UnderLoad, Some((Stranding, 1))),
        (vec![Rows(8000), Rows(8000)], 2000, UnderLoad, None),
        (vec![Rows(8000), Rows(8000)], 2000, AtRest, Some((ReadCost, 0))),
        (vec![Rows(8000), Rows(10), Rows(10)], 2000, UnderLoad, Some((ReadCost, 1))),
        (vec![Rows(10), RangeTombstone, RangeTombstone], 0, UnderLoad, Some((SmallRangeTombstones, 1))),
        (vec![Rows(10); 6], 0, UnderLoad, None),
        (vec![Rows(10); 7], 0, UnderLoad, Some((Growth, 0))),
        ([&[Rows(1000)][..], &[Rows(10); 7]].concat(), 0, UnderLoad, Some((Growth, 1))),
        (shrinking(16), 0, UnderLoad, None),
        (shrinking(17), 0, UnderLoad, Some((Depth, 11))),
    ];
    let (store, horizon) = (Store::fake(), Horizon::default());
    for (shapes, wasted, policy, expected) in cases {
        let version = version(&store, std::slice::from_ref(&shapes));
        version.vnodes[0].wasted.store(wasted, Relaxed);
        let due = Picker::new(&version, &horizon, policy).due(&version.vnodes[0], &[]);
        assert_eq!(due.map(|due| (due.reason, due.first)), expected, "{shapes:?} under {policy:?}");
    }
}

#[test]
fn what_runs_next() {
    let (store, horizon) = (Store::fake(), Horizon::default());
    let deep = version(&store, &[vec![Rows(10); 7]]);
    let calm = || facts(&deep, &horizon);
    let with = |oldest| Facts { oldest_generation: Some(oldest), ..calm() };
    let (due, filling) = (OldestGeneration::Due, OldestGeneration::Filling);
    let cases = [
        (calm(), None, "compaction"),
        (with(due), None, "flush"),
        (with(filling), None, "compaction"),
        (with(filling), Some(Goal::Flushed(101.into())), "flush"),
        (with(filling), Some(Goal::Flushed(100.into())), "compaction"),
        (Facts { may_plan: false, ..calm() }, None, "nothing"),
        (Facts { may_plan: false, ..calm() }, Some(Goal::Compacted { before: 9 }), "compaction"),
        (Facts { is_pristine: true, ..with(due) }, None, "nothing"),
        (Facts { is_pristine: true, ..with(due) }, Some(Goal::Flushed(101.into())), "flush"),
    ];
    for (case, (facts, goal, expected)) in cases.into_iter().enumerate() {
        let mut scheduler = Scheduler::new(SHARDS);
        goal.into_iter().for_each(|goal| scheduler.add_goal(goal, ()));
        let next = match scheduler.next_job(&facts) {
            None => "nothing",
            Some(Job::Flush) => "flush",
            Some(Job::Compaction { .. }) => "compaction",
        };
        assert_eq!(next, expected, "case {case}");
        scheduler.set_paused(true);
        assert!(scheduler.next_job(&facts).is_none());
    }
}

#[test]
fn a_failure_ends_the_goals_that_need_the_job_and_a_new_goal_tries_again_at_once() {
    let (store, horizon) = (Store::fake(), Horizon::default());
    let deep = version(&store, &[vec![Rows(10); 17]]);
    let (facts, error) = (facts(&deep, &horizon), |kind| Error::new(kind, "it failed"));
    let ends = [
        (CompactionEnd::Failed(error(ErrorKind::NoSpace)), true),
        (CompactionEnd::Unreadable(error(ErrorKind::Io)), true),
        (CompactionEnd::Unreadable(error(ErrorKind::Corrupt)), false),
    ];
    for (end, is_retried) in ends {
        let mut scheduler = Scheduler::new(1);
        scheduler.add_goal(Goal::Shallow, ());
        scheduler.note_started(&scheduler.next_job(&facts).unwrap(), &deep);
        assert!(scheduler.next_job(&facts).is_none() && scheduler.take_answers(&facts).is_empty());
        scheduler.note_compaction_ended(0, end, facts.now);
        assert!(scheduler.next_job(&facts).is_none());
        assert!(matches!(scheduler.take_answers(&facts)[..], [((), Err(_))]));

        let retry =
            scheduler.next_retry(facts.now).and_then(|now| scheduler.next_job(&Facts { now, ..facts }));
        assert_eq!(retry.is_some(), is_retried);
        scheduler.add_goal(Goal::Shallow, ());
        assert!(scheduler.next_job(&facts).is_some());
    }
}

#[test]
fn a_goal_outlives_the_failure_of_a_job_that_started_before_it() {
    let (store, horizon) = (Store::fake(), Horizon::default());
    let deep = version(&store, &[vec![Rows(10); 17]]);
    let facts = Facts { oldest_generation: Some(OldestGeneration::Due), ..facts(&deep, &horizon) };
    let (mut scheduler, full) = (Scheduler::new(1), Error::new(ErrorKind::NoSpace, "it failed"));
    for is_first_round in [true, false] {
        for _flush_and_compaction in 0..2 {
            scheduler.note_started(&scheduler.next_job(&facts).unwrap(), &deep);
        }
        if is_first_round {
            scheduler.add_goal(Goal::Flushed(101.into()), ());
            scheduler.add_goal(Goal::Shallow, ());
        }
        assert!(scheduler.take_answers(&facts).is_empty());
        scheduler.note_flush_ended(Err(full.clone()), facts.now);
        scheduler.note_compaction_ended(0, CompactionEnd::Failed(full.clone()), facts.now);
    }
    assert!(scheduler.next_job(&facts).is_none());
    assert!(matches!(scheduler.take_answers(&facts)[..], [((), Err(_)), ((), Err(_))]));
}

/// A database whose jobs only change figures.
struct Model {
    store: Arc<Store>,
    version: Version,
    /// The last commit of each generation.
    unflushed: Vec<Seq>,
}

impl Model {
    fn flush(&mut self, claimed: &[KeyRange]) {
        let (last_commit, mut vnodes) = (self.unflushed.remove(0), self.version.vnodes.clone());
        for vnode in &mut vnodes {
            let top =
                Layer { last_commit, content: Content::Rows(slice(&self.store, &vnode.range, 1, 0, 1)) };
            vnode.layers = [&vnode.layers[..], &[top]].concat().into();
        }
        self.reshape(last_commit, vnodes, claimed);
    }

    /// Drops nothing that it need not, which is the slowest way to a goal.
    fn compact(&mut self, plan: &CompactionPlan, claimed: &[KeyRange]) {
        let inputs = || plan.input_layers().iter().filter_map(Layer::slice);
        let tombstones: u64 = inputs().map(|slice| slice.part.tombstones).sum();
        let kept_tombstones = if plan.drops_tombstones() { 0 } else { tombstones };
        let rows = inputs().map(|slice| slice.part.rows).sum::<u64>() - tombstones + kept_tombstones;
        let output = (rows > 0).then(|| slice(&self.store, &plan.vnode.range, rows, kept_tombstones, rows));
        let mut vnodes = self.version.vnodes.clone();
        plan.apply(&mut vnodes[self.version.vnode_of(&plan.vnode.range.start)], output);
        self.reshape(self.version.flushed, vnodes, claimed);
    }

    fn reshape(&mut self, flushed: Seq, vnodes: Vec<Vnode>, claimed: &[KeyRange]) {
        self.version = Version::new(flushed, Version::reshape(vnodes, claimed, SHARDS, 256 << 10), SHARDS);
    }
}

fn shapes() -> impl Strategy<Value = Vec<Shape>> {
    let rows = || (0..24u32).prop_map(|power| 1u64 << power);
    let shape = prop_oneof![
        4 => rows().prop_map(Rows),
        1 => rows().prop_map(Tombstones),
        1 => rows().prop_map(Stranded),
        1 => Just(RangeTombstone),
    ];
    let shrinking = (0.3..1.0f64, 0..70i32).prop_map(|(ratio, layers)| {
        (0..layers).map(|layer| Rows((1e12 * ratio.powi(layer)).ceil() as u64)).collect()
    });
    prop_oneof![vec(shape, 0..70), shrinking]
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn from_any_version_it_reaches_any_goals_and_then_comes_to_rest(
        vnodes in vec(shapes(), 1..5),
        generations in 0..3u64,
        wanted: [bool; 3],
        disk in prop::sample::select(&DiskState::ALL[..]),
        load in prop::sample::select(&[Load::Busy, Load::Light, Load::Silent][..]),
        is_pristine: bool,
        order in vec(any::<prop::sample::Index>(), 16),
    ) {
        const MOST_JOBS: usize = 400;
        let (store, horizon) = (Store::fake(), Horizon::default());
        let unflushed = (1..=generations).map(|number| (100 + number).into()).collect();
        let mut model = Model { version: version(&store, &vnodes), store, unflushed };
        let before = model.store.next_file();
        let goals = [Goal::Flushed((100 + generations).into()), Goal::Compacted { before }, Goal::Shallow];
        let mut waiting: Vec<Goal> = goals.into_iter().zip(wanted).filter(|(_, is)| *is).map(|(goal, _)| goal).collect();
        let (mut scheduler, mut running) = (Scheduler::new(SHARDS), Vec::new());
        waiting.iter().for_each(|&goal| scheduler.add_goal(goal, goal));

        for choice in order.iter().cycle().take(MOST_JOBS) {
            let oldest_generation = model.unflushed.first().map(|_| OldestGeneration::Filling);
            let facts = Facts { oldest_generation, disk, load, is_pristine, ..facts(&model.version, &horizon) };
            while let Some(job) = scheduler.next_job(&facts) {
                scheduler.note_started(&job, facts.version);
                running.push(job);
            }
            for (goal, outcome) in scheduler.take_answers(&facts) {
                prop_assert!(outcome.is_ok(), "{outcome:?}");
                let is_new_or_alone = |vnode: &Vnode| vnode.layers.len() == 1 || vnode.slices().all(|slice| slice.run.record.id >= before);
                let is_so = match goal {
                    Goal::Flushed(_) => model.unflushed.is_empty(),
                    Goal::Compacted { .. } => model.version.vnodes.iter().all(is_new_or_alone),
                    Goal::Shallow | Goal::Quiet => model.version.depth() <= MOST_LAYERS,
                };
                prop_assert!(is_so, "{goal:?} was answered early");
                waiting.retain(|other| *other != goal);
            }
            if running.is_empty() {
                break;
            }
            let ended = running.swap_remove(choice.index(running.len()));
            let range_of = |job: &Job| if let Job::Compaction { plan, .. } = job { Some(plan.vnode.range.clone()) } else { None };
            let claimed: Vec<KeyRange> = running.iter().filter_map(range_of).collect();
            match ended {
                Job::Flush => {
                    model.flush(&claimed);
                    scheduler.note_flush_ended(Ok(()), Time::ZERO);
                }
                Job::Compaction { shard, plan, .. } => {
                    model.compact(&plan, &claimed);
                    scheduler.note_compaction_ended(shard, CompactionEnd::Done, Time::ZERO);
                }
            }
        }
        prop_assert!(waiting.is_empty() && running.is_empty(), "{waiting:?}, with {} jobs running", running.len());
    }
}
