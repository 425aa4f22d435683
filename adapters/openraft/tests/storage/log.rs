//! What the suites do not ask of the log.

use crate::support::{append, database, entry, group, id, ids, simulate};
use futures_util::future::join_all;
use openraft::{RaftLogReader, storage::RaftLogStorage};
use ringwood::sim::{Fault, Simulation};
use std::time::Duration;

#[test]
fn entries_can_be_read_before_the_sync_that_the_callback_waits_for() {
    simulate(Simulation::new(1), async |sim| {
        let (mut log, _) = group(&database(sim), "g");
        let (sync, start) = (Duration::from_millis(8), sim.elapsed());
        sim.set_sync_latency(sync);
        let mut callbacks = Vec::new();
        for index in 0..10 {
            callbacks.push(append(&mut log, vec![entry(id(1, index), "k", "v")]).await.unwrap());
            assert_eq!(ids(&mut log).await.last(), Some(&id(1, index)));
        }
        assert!(sim.elapsed() - start < sync);
        for callback in callbacks {
            callback.await.unwrap().unwrap();
            assert!(sim.elapsed() - start >= sync);
        }
    });
}

#[test]
fn groups_share_syncs() {
    simulate(Simulation::new(2), async |sim| {
        let db = database(sim);
        let mut logs: Vec<_> = (0..64).map(|name| group(&db, &name.to_string()).0).collect();
        let before = db.stats().groups;
        join_all(logs.iter_mut().map(async |log| {
            for index in 0..10 {
                append(log, vec![entry(id(1, index), "k", "v")]).await.unwrap().await.unwrap().unwrap();
            }
        }))
        .await;
        let syncs = db.stats().groups - before;
        assert!(syncs <= 40, "640 appends took {syncs} syncs");
    });
}

#[test]
fn a_failed_write_is_reported_through_the_callback() {
    simulate(Simulation::new(3), async |sim| {
        let (mut log, _) = group(&database(sim), "g");
        // The first append creates the deferred file, and would meet the fault there.
        append(&mut log, vec![entry(id(1, 0), "k", "v")]).await.unwrap().await.unwrap().unwrap();
        sim.sleep(Duration::from_millis(5)).await;
        sim.inject(Fault::IoError);
        let callback = append(&mut log, vec![entry(id(1, 1), "k", "v")]).await.unwrap();
        assert!(callback.await.unwrap().is_err());
        assert!(append(&mut log, vec![entry(id(1, 2), "k", "v")]).await.is_err());
    });
}

#[test]
fn replication_reads_about_a_megabyte_at_a_time() {
    simulate(Simulation::new(4), async |sim| {
        let (mut log, _) = group(&database(sim), "g");
        append(&mut log, (0..8).map(|index| entry(id(1, index), "k", "v".repeat(400 << 10))).collect())
            .await
            .unwrap();
        let mut reader = log.get_log_reader().await;
        assert_eq!(reader.limited_get_log_entries(0, 8).await.unwrap().len(), 3);
        assert_eq!(reader.try_get_log_entries(0..8).await.unwrap().len(), 8);
    });
}

#[test]
fn tables_that_something_else_changed_are_refused() {
    simulate(Simulation::new(5), async |sim| {
        let db = database(sim);
        let (mut log, _) = group(&db, "g");
        append(&mut log, (0..3).map(|index| entry(id(1, index), "k", "v")).collect()).await.unwrap();
        let (mut reader, table) = (log.get_log_reader().await, db.table("raft/g/log").unwrap());

        table.delete(1_u64.to_be_bytes()).unwrap();
        let error = reader.try_get_log_entries(..).await.unwrap_err();
        assert_eq!(error.to_string(), "raft/g/log has no entry 1");

        table.put(1_u64.to_be_bytes(), "rubbish").unwrap();
        let error = reader.try_get_log_entries(..).await.unwrap_err();
        assert!(error.to_string().starts_with("cannot decode an entry of raft/g/log"), "{error}");
    });
}
