use crate::{DIR, data_bytes, listed, pass, text, tiny};
use futures_util::StreamExt;
use ringwood::{Batch, ErrorKind, Options, Partitioner, TableOptions, limits::MAX_KEY, sim::Fault};
use std::time::Duration;

fn kept_for(seconds: u64) -> TableOptions {
    TableOptions::new().history(Duration::from_secs(seconds))
}

#[test]
fn every_past_state_and_revision_can_be_read_after_a_crash() {
    for options in [kept_for(99), kept_for(99).partitioner(Partitioner::Murmur3).ordered_index(true)] {
        let (sim, db) = tiny(1);
        let table = db.table_with("t", options).unwrap();
        let mut states = vec![(db.snapshot().seq(), String::new())];
        for round in 0..60usize {
            let (key, mut batch) =
                (["", "\0", "\0\0", "a", "a\0b", "b"][round * round % 7 % 6], Batch::new());
            match round % 9 {
                4 => batch.delete(&table, key),
                8 => batch.delete_range(&table, ..),
                _ => batch.put(&table, key, round.to_string().repeat(1 + round % 5 * 400)),
            }
            batch.put(&table, "z", round.to_string());
            states.push((db.write(batch).unwrap(), listed(table.iter())));
        }
        sim.inject(Fault::PowerCut);

        let table = sim.open(Options::new(), DIR).unwrap().table("t").unwrap();
        table.delete("z").unwrap();
        let revisions: Vec<_> = table.revisions("z").unwrap().map(Result::unwrap).collect();
        assert!(
            revisions
                .iter()
                .map(|revision| text(revision.after.clone()))
                .eq((0..60).map(|round| round.to_string()).chain(["-".into()]))
        );
        for (seq, rows) in &states {
            let past = table.as_of(*seq).unwrap();
            assert_eq!(listed(past.iter()), *rows);
            let streamed: Vec<_> = sim.block_on(async {
                table.as_of_async(*seq).await.unwrap().iter().stream_back().collect().await
            });
            assert_eq!(listed(streamed.into_iter().rev()), *rows);
            assert_eq!(listed(past.iter().rev().collect::<Vec<_>>().into_iter().rev()), *rows);
        }
        assert_eq!(
            sim.block_on(table.revisions_async("z").map(Result::unwrap).collect::<Vec<_>>()),
            revisions
        );
        for revision in revisions {
            let past = table.as_of_time(revision.time).unwrap();
            assert_eq!((past.seq(), past.get("z").unwrap()), (revision.seq, revision.after));
        }
    }
}

#[test]
fn old_values_leave_the_disk_and_are_then_an_error_not_an_answer() {
    let (sim, db) = tiny(1);
    let (table, other) = (db.table_with("t", kept_for(100)).unwrap(), db.table("other").unwrap());
    let early: Vec<_> = (0..200).map(|round| table.put("k", [round; 1000]).unwrap()).collect();
    let early_time = table.revisions("k").unwrap().next().unwrap().unwrap().time;
    db.flush().unwrap();
    pass(&sim, 200);
    assert!(data_bytes(&sim) <= 5 * 4096, "{:?}", sim.files());

    let quiet = other.put("", "").unwrap();
    table.put("k", "new").unwrap();
    assert_eq!(table.as_of(quiet).unwrap().get("k").unwrap().unwrap()[0], 199);
    assert_eq!(table.as_of(early[198]).unwrap_err().kind(), ErrorKind::NotRetained);
    assert_eq!(table.as_of_time(early_time).unwrap_err().kind(), ErrorKind::NotRetained);
    assert_eq!(table.revisions("k").unwrap().count(), 1);
}

#[test]
fn transactions_counters_and_the_longest_keys_have_revisions_too() {
    let (_sim, db) = tiny(1);
    let (table, key) = (db.table_with("t", kept_for(9)).unwrap(), vec![0; MAX_KEY]);
    table.add(&key, 1).unwrap();
    let tx = db.begin();
    tx.delete(&table, &key);
    tx.commit().unwrap();
    db.compact().unwrap();
    let changes = table.revisions(&key).unwrap().map(|revision| revision.unwrap().after.is_some());
    assert_eq!(changes.collect::<Vec<_>>(), [true, false]);
}

#[test]
fn what_history_cannot_do_is_refused() {
    let (_sim, db) = tiny(1);
    let (table, plain) = (db.table_with("t", kept_for(9)).unwrap(), db.table("plain").unwrap());
    let refusals = [
        table.put_with_ttl("k", "v", Duration::from_secs(1)).err(),
        table.ingest([("k", "v")]).err(),
        table.as_of(99.into()).err(),
        plain.as_of(1.into()).err(),
        db.table_with("t", plain.options()).err(),
        db.table_with("plain", kept_for(9)).err(),
    ];
    assert_eq!(refusals.map(|error| error.unwrap().kind()), [ErrorKind::InvalidInput; 6]);
}
