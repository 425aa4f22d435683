//! Sending and receiving snapshots.

use crate::support::{
    Machine, apply, chunks, database, entry, group, id, install, rows, simulate, stored_rows,
};
use futures_util::{StreamExt, io::Cursor};
use openraft::{RaftSnapshotBuilder, storage::RaftStateMachine, testing::membership_ent};
use ringwood::{Db, sim::Simulation};

/// A state machine with `count` rows of 10 KiB, which take several chunks if there are over 25.
pub async fn filled(db: &Db, name: &str, count: u64) -> Machine {
    let (_, mut machine) = group(db, name);
    let members = membership_ent::<crate::support::Types>(1, 0, 0, vec![[0, count].into()]);
    let entries = (1..=count).map(|n| entry(id(1, n), format!("{name}{n}"), format!("{n:10}").repeat(1024)));
    apply(&mut machine, std::iter::once(members).chain(entries)).await.unwrap();
    machine
}

#[test]
fn a_snapshot_travels_in_bounded_chunks_and_replaces_every_row() {
    simulate(Simulation::new(1), async |sim| {
        let db = database(sim);
        let (mut leader, mut follower) = (filled(&db, "l", 200).await, filled(&db, "f", 3).await);
        let chunks = chunks(&mut leader).await;
        assert!(chunks.iter().all(|chunk| chunk.len() < 300 << 10));

        let earlier = follower.state().view().await.unwrap();
        install(&mut follower, &chunks.concat()).await.unwrap();
        assert!(rows(&follower).await == rows(&leader).await);
        assert_eq!(follower.applied_state().await.unwrap(), leader.applied_state().await.unwrap());
        assert_eq!(stored_rows(&db, "f"), 200);
        assert_eq!(earlier.prefix("f").count().await, 3);

        apply(&mut follower, [entry(id(1, 201), "", "next")]).await.unwrap();
        assert_eq!(rows(&follower).await[""], "next");
    });
}

#[test]
fn a_snapshot_is_of_the_instant_that_its_builder_was_made() {
    simulate(Simulation::new(2), async |sim| {
        let db = database(sim);
        let (mut leader, mut follower) = (filled(&db, "l", 40).await, filled(&db, "f", 3).await);
        let (mut builder, expected) = (leader.get_snapshot_builder().await, rows(&leader).await);
        apply(&mut leader, [entry(id(1, 41), "l1", "later")]).await.unwrap();
        db.compact().unwrap();

        let built = builder.build_snapshot().await.unwrap();
        assert_eq!(built.meta.last_log_id, Some(id(1, 40)));
        follower.install_snapshot(&built.meta, built.snapshot).await.unwrap();
        assert!(rows(&follower).await == expected);
    });
}

#[test]
fn a_damaged_snapshot_changes_nothing_and_leaves_nothing() {
    simulate(Simulation::new(3), async |sim| {
        let db = database(sim);
        let (mut leader, mut follower) = (filled(&db, "l", 60).await, filled(&db, "f", 3).await);
        let (chunks, before) = (chunks(&mut leader).await, rows(&follower).await);
        let whole = chunks.concat();

        let places = (0..chunks[0].len() + 16).chain([whole.len() / 2]).chain(whole.len() - 9..whole.len());
        for at in places {
            let mut flipped = whole.clone();
            flipped[at] ^= 0x40;
            for bytes in [&flipped, &whole[..at]] {
                let error = install(&mut follower, bytes).await.unwrap_err();
                assert!(error.to_string().starts_with("the snapshot is"), "at {at}: {error}");
            }
        }
        for lost in 0..chunks.len() {
            install(&mut follower, &[&chunks[..lost], &chunks[lost + 1..]].concat().concat())
                .await
                .unwrap_err();
        }
        let mut received = follower.state().receive(Cursor::new(&whole)).await.unwrap();
        received.meta.last_log_id = Some(id(9, 9));
        follower.install_snapshot(&received.meta, received.snapshot).await.unwrap_err();

        assert!(rows(&follower).await == before);
        apply(&mut follower, [entry(id(1, 4), "f1", "more")]).await.unwrap();
        assert_eq!(stored_rows(&db, "f"), 3);
    });
}

#[test]
fn snapshots_that_arrive_together_stay_apart() {
    simulate(Simulation::new(4), async |sim| {
        let db = database(sim);
        let (mut old, mut new) = (filled(&db, "old", 30).await, filled(&db, "new", 40).await);
        let (_, mut follower) = group(&db, "f");
        let first = follower.state().receive(Cursor::new(chunks(&mut new).await.concat())).await.unwrap();
        install(&mut follower, &chunks(&mut old).await.concat()).await.unwrap();
        assert!(rows(&follower).await == rows(&old).await);

        follower.install_snapshot(&first.meta, first.snapshot).await.unwrap();
        assert!(rows(&group(&db, "f").1).await == rows(&new).await);
        assert_eq!(stored_rows(&db, "f"), 40);
    });
}
