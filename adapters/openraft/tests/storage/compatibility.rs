//! Groups and snapshots written by earlier releases, which every later one must read. They hold openraft's own
//! types as its serde code writes them, so these tests also show when an upgrade of openraft changes that.
//!
//! A release's file is never changed. To add one, run these tests and copy `target/tmp/group.msgpack`.

use crate::support::{
    Entry, Machine, Texts, Types, append, apply, chunks, database, entry, group, id, install, rows, simulate,
};
use openraft::{
    RaftLogReader, Vote,
    storage::{RaftLogStorage, RaftStateMachine},
    testing::{blank_ent, membership_ent},
};
use ringwood::{Db, sim::Simulation};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::{fs, path::Path};

const RELEASES: [&[u8]; 1] = [include_bytes!("compatibility/0.1.0.msgpack")];

#[derive(Serialize, Deserialize)]
struct Stored {
    /// Each with its table.
    rows: Vec<(String, ByteBuf, ByteBuf)>,
    snapshot: ByteBuf,
}

/// The first is purged, and the last two are not applied.
fn entries() -> Vec<Entry> {
    let members = |index| membership_ent::<Types>(2, 0, index, vec![[0, 1].into(), [1, 2].into()]);
    vec![
        entry(id(1, 0), "ada", "18"),
        members(1),
        entry(id(2, 2), "ada", "15"),
        blank_ent::<Types>(3, 0, 3),
        members(4),
    ]
}

async fn write(db: &Db) -> Stored {
    let (mut log, mut machine) = group(db, "g");
    apply(&mut machine, entries().into_iter().take(3)).await.unwrap();
    // Installing it makes another copy of the rows the live one.
    let snapshot = chunks(&mut machine).await.concat();
    install(&mut machine, &snapshot).await.unwrap();
    append(&mut log, entries()).await.unwrap().await.unwrap().unwrap();
    log.save_committed(Some(id(3, 3))).await.unwrap();
    log.purge(id(1, 0)).await.unwrap();
    log.save_vote(&Vote::new_committed(3, 1)).await.unwrap();

    let mut rows = Vec::new();
    for name in db.table_names() {
        let stored = db.table(&name).unwrap().iter().map(Result::unwrap);
        rows.extend(stored.map(|(key, value)| (name.clone(), key.to_vec().into(), value.to_vec().into())));
    }
    Stored { rows, snapshot: snapshot.into() }
}

async fn check_applied(machine: &mut Machine) {
    assert_eq!(rows(machine).await, [("ada".into(), "1815".into())].into());
    let (applied, members) = machine.applied_state().await.unwrap();
    assert_eq!((applied, *members.log_id()), (Some(id(2, 2)), Some(id(2, 1))));
    assert_eq!(*members.membership().get_joint_config(), [[0, 1].into(), [1, 2].into()]);
}

fn check(bytes: &[u8]) {
    let stored: Stored = rmp_serde::from_slice(bytes).unwrap();
    simulate(Simulation::new(1), async |sim| {
        let db = database(sim);
        for (table, key, value) in stored.rows {
            db.table(&table).unwrap().put(key, value).unwrap();
        }
        let (mut log, mut machine) = group(&db, "g");
        check_applied(&mut machine).await;
        assert_eq!(log.read_committed().await.unwrap(), Some(id(3, 3)));
        assert_eq!(log.get_log_state().await.unwrap().last_purged_log_id, Some(id(1, 0)));
        let mut reader = log.get_log_reader().await;
        assert_eq!(reader.read_vote().await.unwrap(), Some(Vote::new_committed(3, 1)));
        let found = reader.try_get_log_entries(..).await.unwrap();
        assert_eq!(format!("{found:?}"), format!("{:?}", &entries()[1..]));

        let (_, mut follower) = group(&db, "follower");
        install(&mut follower, &stored.snapshot).await.unwrap();
        check_applied(&mut follower).await;
    });
}

#[test]
fn the_group_and_snapshot_of_each_release_are_read() {
    RELEASES.into_iter().for_each(check);
}

#[test]
fn this_release_stores_the_same_group() {
    let stored = simulate(Simulation::new(1), async |sim| write(&database(sim)).await);
    let bytes = rmp_serde::to_vec(&stored).unwrap();
    fs::write(Path::new(env!("CARGO_TARGET_TMPDIR")).join("group.msgpack"), &bytes).unwrap();
    check(&bytes);
}

#[test]
fn an_unknown_version_is_refused_by_name_and_nothing_is_written() {
    simulate(Simulation::new(1), async |sim| {
        let db = database(sim);
        let (_, mut follower) = group(&db, "follower");
        let last = db.table("raft/g/meta").unwrap().put("version", [99]).unwrap();
        let error = ringwood_openraft::open::<Types, _>(&db, "g", Texts).err().unwrap();
        assert!(error.to_string().starts_with("group \"g\" has format version 99"), "{error}");

        let frame = [&1u32.to_le_bytes()[..], &crc32fast::hash(&[99]).to_le_bytes(), &[99]].concat();
        let error = install(&mut follower, &frame).await.unwrap_err();
        assert!(error.to_string().starts_with("the snapshot has format version 99"), "{error}");
        assert_eq!(db.snapshot().seq(), last);
    });
}
