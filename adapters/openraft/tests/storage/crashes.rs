//! A fault at every I/O step, and then openraft's own recovery.

use crate::{
    snapshots::filled,
    support::{
        Log, Machine, Rows, Types, append, apply, chunks, database, entry, group, id, ids, install, rows,
        simulate, stored_rows,
    },
};
use openraft::{
    RaftLogReader, StorageHelper, Vote,
    storage::{RaftLogStorage, RaftStateMachine},
    type_config::alias::LogIdOf,
};
use ringwood::sim::{Fault, Simulation};
use std::io;

/// Runs `case` with each fault at step 0, 1, 2 and so on, until it says that the fault came too late.
fn at_every_step(mut case: impl AsyncFnMut(&Simulation, Fault, u64) -> bool) {
    for fault in [Fault::PowerCut, Fault::Kill, Fault::IoError] {
        for step in 0.. {
            let sim = Simulation::new(step).with_tiny_sizes();
            if !simulate(sim, async |sim| case(sim, fault, step).await) {
                assert!(step > 5, "the case does almost no I/O");
                break;
            }
        }
    }
}

/// Ends the process that was running, and says whether the fault had struck by then.
fn crash(sim: &Simulation, fault: Fault) -> bool {
    let has_struck = !sim.cancel();
    sim.inject(if fault == Fault::Kill { Fault::Kill } else { Fault::PowerCut });
    has_struck
}

async fn recover(log: &mut Log, machine: &mut Machine) {
    StorageHelper::new(log, machine).with_id(0).get_initial_state().await.unwrap();
}

const TERMS: u64 = 8;
/// Each term commits this many entries, and leaves two more for the next leader to truncate.
const KEPT: u64 = 4;

fn committed_id(index: u64) -> LogIdOf<Types> {
    id(index / KEPT + 1, index)
}

/// What the node has told others.
#[derive(Default)]
struct Promises {
    term: u64,
    flushed: Option<LogIdOf<Types>>,
}

async fn follow(log: &mut Log, machine: &mut Machine, promises: &mut Promises) -> io::Result<()> {
    for term in 1..=TERMS {
        let (start, end) = ((term - 1) * KEPT, term * KEPT);
        let make = |index| entry(id(term, index), index % 3, format!("{index:200}"));
        log.save_vote(&Vote::new_committed(term, 0)).await?;
        promises.term = term;
        log.truncate_after(start.checked_sub(1).map(committed_id)).await?;
        let kept = append(log, (start..end).map(make).collect()).await?;
        append(log, (end..end + 2).map(make).collect()).await?;
        // In odd terms a quorum of other nodes commits the entries before this one has synced them.
        if term % 2 == 0 {
            kept.await.unwrap()?;
            promises.flushed = Some(committed_id(end - 1));
        }
        log.save_committed(Some(committed_id(end - 1))).await?;
        apply(machine, (start..end).map(make)).await?;
        log.purge(committed_id(end - 2)).await?;
    }
    Ok(())
}

#[test]
fn a_crash_keeps_every_promise_and_applies_each_entry_once() {
    at_every_step(async |sim, fault, step| {
        let case = format!("{fault:?} at step {step}");
        let ((mut log, mut machine), mut promises) = (group(&database(sim), "g"), Promises::default());
        sim.schedule(fault, step);
        let outcome = follow(&mut log, &mut machine, &mut promises).await;
        let has_struck = crash(sim, fault);
        assert!(has_struck || outcome.is_ok(), "{case}: {outcome:?}");

        let (mut log, mut machine) = group(&database(sim), "g");
        let state = log.get_log_state().await.unwrap();
        let term =
            log.get_log_reader().await.read_vote().await.unwrap().map_or(0, |vote| vote.leader_id.term);
        assert!(term >= promises.term, "{case}: the vote went back");
        assert!(state.last_log_id >= promises.flushed, "{case}: flushed entries are gone");
        assert!(
            state.last_log_id.is_none_or(|last| last.leader_id.term <= term),
            "{case}: an entry passed its vote"
        );
        let ids = ids(&mut log).await;
        assert!(ids.is_sorted(), "{case}: truncated entries came back");
        let first = state.last_purged_log_id.map_or(0, |purged| purged.index + 1);
        assert!(ids.first().is_none_or(|id| id.index == first), "{case}: the log begins with a gap");

        recover(&mut log, &mut machine).await;
        let applied = machine.applied_state().await.unwrap().0;
        assert_eq!(applied, log.read_committed().await.unwrap(), "{case}");
        let mut expected = Rows::new();
        for index in 0..applied.map_or(0, |applied| applied.index + 1) {
            *expected.entry((index % 3).to_string()).or_default() += &format!("{index:200}");
        }
        assert!(rows(&machine).await == expected, "{case}: the rows are not those of {applied:?}");
        has_struck
    });
}

#[test]
fn a_crash_while_a_snapshot_is_installed_leaves_the_old_state_or_the_new() {
    let (bytes, new) = simulate(Simulation::new(0), async |sim| {
        let mut leader = filled(&database(sim), "leader", 30).await;
        (chunks(&mut leader).await.concat(), (leader.applied_state().await.unwrap(), rows(&leader).await))
    });
    let (mut half_received, mut installed) = (0, 0);
    at_every_step(async |sim, fault, step| {
        let (case, db) = (format!("{fault:?} at step {step}"), database(sim));
        let (mut log, _) = group(&db, "g");
        let mut machine = filled(&db, "g", 3).await;
        let old = (machine.applied_state().await.unwrap(), rows(&machine).await);
        log.save_vote(&Vote::new_committed(1, 0)).await.unwrap();

        sim.schedule(fault, step);
        let outcome = install(&mut machine, &bytes).await;
        let purged = outcome.is_ok() && log.purge(id(1, 30)).await.is_ok();
        let has_struck = crash(sim, fault);
        assert!(has_struck || purged, "{case}: {outcome:?}");

        let db = database(sim);
        let stored = stored_rows(&db, "g");
        let (mut log, mut machine) = group(&db, "g");
        recover(&mut log, &mut machine).await;
        let found = (machine.applied_state().await.unwrap(), rows(&machine).await);
        assert!(found == new || (found == old && outcome.is_err()), "{case}: at {:?}", found.0);
        assert_eq!(stored_rows(&db, "g"), found.1.len(), "{case}: rows were left behind");
        half_received += usize::from(stored > 3 && stored < 30);
        installed += usize::from(found == new);
        has_struck
    });
    assert!(half_received > 0 && installed > 0, "{half_received} half received, {installed} installed");
}
