//! Nothing is reported before it is durable. Syncs are slow here, and the power fails as each call returns.

use crate::support::{Log, Machine, append, apply, database, entry, group, id, ids, rows, simulate};
use futures_util::future::{Either, select};
use openraft::{
    RaftSnapshotBuilder,
    storage::{RaftLogStorage, RaftStateMachine},
};
use ringwood::sim::{Fault, Simulation};
use std::{pin::pin, time::Duration};

const SYNC: Duration = Duration::from_millis(8);

/// Runs `case` on a group with three durable entries, under several seeds: a power cut may spare unsynced writes.
fn with_slow_syncs(case: impl AsyncFn(&Simulation, Log, Machine)) {
    for seed in 0..4 {
        simulate(Simulation::new(seed), async |sim| {
            let (mut log, machine) = group(&database(sim), "g");
            let entries = (0..3).map(|index| entry(id(1, index), "k", "v")).collect();
            append(&mut log, entries).await.unwrap().await.unwrap().unwrap();
            sim.set_sync_latency(SYNC);
            case(sim, log, machine).await;
        });
    }
}

fn after_power_cut(sim: &Simulation) -> (Log, Machine) {
    sim.inject(Fault::PowerCut);
    group(&database(sim), "g")
}

#[test]
fn what_was_applied_stays_applied_and_committed() {
    with_slow_syncs(async |sim, mut log, mut machine| {
        log.save_committed(Some(id(1, 2))).await.unwrap();
        apply(&mut machine, (0..3).map(|index| entry(id(1, index), "k", "v"))).await.unwrap();
        let (mut log, mut machine) = after_power_cut(sim);
        assert_eq!(machine.applied_state().await.unwrap().0, Some(id(1, 2)));
        assert_eq!(log.read_committed().await.unwrap(), Some(id(1, 2)));
        assert_eq!(rows(&machine).await["k"], "vvv");
    });
}

#[test]
fn what_was_truncated_or_purged_stays_gone() {
    with_slow_syncs(async |sim, mut log, _| {
        log.truncate_after(Some(id(1, 1))).await.unwrap();
        let (mut log, _) = after_power_cut(sim);
        assert_eq!(ids(&mut log).await, [id(1, 0), id(1, 1)]);
        log.purge(id(1, 0)).await.unwrap();
        assert_eq!(ids(&mut after_power_cut(sim).0).await, [id(1, 1)]);
    });
}

#[test]
fn the_callback_of_an_empty_append_vouches_for_those_before_it() {
    with_slow_syncs(async |sim, mut log, _| {
        append(&mut log, vec![entry(id(1, 3), "k", "v")]).await.unwrap();
        append(&mut log, Vec::new()).await.unwrap().await.unwrap().unwrap();
        assert_eq!(ids(&mut after_power_cut(sim).0).await.last(), Some(&id(1, 3)));
    });
}

#[test]
fn neither_a_reader_nor_a_snapshot_shows_changes_before_their_sync() {
    with_slow_syncs(async |sim, _, mut machine| {
        let state = machine.state();
        {
            let applying = pin!(apply(&mut machine, [entry(id(1, 0), "k", "v")]));
            assert!(matches!(select(applying, pin!(sim.sleep(SYNC / 4))).await, Either::Right(_)));
            assert!(state.view().await.unwrap().get("k").await.unwrap().is_none());
        }
        let snapshot = machine.get_snapshot_builder().await.build_snapshot().await.unwrap();
        assert_eq!(snapshot.meta.last_log_id, Some(id(1, 0)));
        assert_eq!(after_power_cut(sim).1.applied_state().await.unwrap().0, Some(id(1, 0)));
    });
}
