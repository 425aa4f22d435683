//! Real threads racing each other and the engine's background work.

use crate::support::*;
use ringwood::{Batch, Db, ErrorKind, Result, Seq, Snapshot, Table, Value};
use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    thread::{self, ScopedJoinHandle},
    time::Duration,
};

const WRITERS: usize = 2;
const REVISIONS: usize = 600;
const SLOTS: usize = 48;

/// Each batch replaces all of its writer's rows with those of the next revision.
struct Revisions {
    db: Db,
    rows: Table,
    heads: Table,
    /// Rows that are never deleted, so that vnodes grow and split.
    ballast: Table,
    /// For each writer, the newest revision that any thread has had acknowledged or has read.
    known: [AtomicUsize; WRITERS],
}

impl Revisions {
    /// Neighbouring revisions share no key, so a range delete that is seen early or late shows.
    fn rows_of(writer: usize, revision: usize) -> impl DoubleEndedIterator<Item = (Vec<u8>, Vec<u8>)> {
        let value = [&key(revision)[..], &noise(revision, 400)].concat();
        (revision % 3..SLOTS).step_by(3).map(move |slot| ([key(writer), key(slot)].concat(), value.clone()))
    }

    fn write(&self, writer: usize, revision: usize) {
        let scattered = (revision * WRITERS + writer).reverse_bits();
        let mut batch = batch_of(&self.ballast, scattered..scattered + 16, 400);
        batch.delete_range(&self.rows, key(writer)..key(writer + 1));
        Self::rows_of(writer, revision).for_each(|(key, value)| batch.put(&self.rows, key, value));
        batch.put(&self.heads, key(writer), key(revision));
        self.db.write(batch).unwrap();
        self.known[writer].fetch_max(revision, SeqCst);
    }

    /// Makes one read, which must be no older than anything known to any thread before it began.
    fn observe(&self, writer: usize, read: impl FnOnce() -> usize) {
        let floor = self.known[writer].load(SeqCst);
        let revision = read();
        assert!(revision >= floor, "read revision {revision} after revision {floor}");
        self.known[writer].fetch_max(revision, SeqCst);
    }

    /// The revision of rows that must all be from one batch.
    fn whole_revision(writer: usize, rows: Vec<Result<(Value, Value)>>) -> usize {
        let (_, value) = rows.first().expect("saw a range delete without its puts").as_ref().unwrap();
        let revision = number(&value[..8]);
        assert_rows(rows.into_iter(), Self::rows_of(writer, revision));
        revision
    }

    fn read_latest(&self, writer: usize) {
        self.observe(writer, || number(&self.heads.get(key(writer)).unwrap().unwrap()));
        self.observe(writer, || Self::whole_revision(writer, self.rows.prefix(key(writer)).collect()));
        self.observe(writer, || {
            let keys: Vec<Vec<u8>> = (0..SLOTS).map(|slot| [key(writer), key(slot)].concat()).collect();
            let found = keys.iter().zip(self.rows.get_many(&keys).unwrap());
            let rows = found.filter_map(|(key, value)| Some(Ok((key[..].into(), value?))));
            Self::whole_revision(writer, rows.collect())
        });
    }

    fn read_snapshot(&self, writer: usize, snapshot: &Snapshot) -> usize {
        let revision = number(&snapshot.get(&self.heads, key(writer)).unwrap().unwrap());
        assert_rows(snapshot.prefix(&self.rows, key(writer)).rev(), Self::rows_of(writer, revision).rev());
        revision
    }
}

#[test]
fn reads_see_whole_batches_and_never_go_back_while_the_version_changes_under_them() {
    let dir = scratch();
    let (db, rows) = open(&cramped().shards(3), dir.path());
    let [heads, ballast] = ["heads", "ballast"].map(|name| db.table(name).unwrap());
    let revisions = &Revisions { db: db.clone(), rows, heads, ballast, known: Default::default() };
    (0..WRITERS).for_each(|writer| revisions.write(writer, 0));
    let (oldest, oldest_rows, vnodes) = (db.snapshot(), revisions.rows.prefix(key(0)), db.stats().vnodes);

    thread::scope(|scope| {
        let writers: [ScopedJoinHandle<()>; WRITERS] = std::array::from_fn(|writer| {
            scope.spawn(move || (1..=REVISIONS).for_each(|revision| revisions.write(writer, revision)))
        });
        let while_writing = |step: &mut dyn FnMut(usize)| {
            for round in (0..).take_while(|_| !writers.iter().all(ScopedJoinHandle::is_finished)) {
                step(round);
                // Spinning readers would starve the writers on a small machine.
                thread::sleep(Duration::from_micros(50));
            }
        };
        thread::scope(|scope| {
            scope.spawn(|| while_writing(&mut |round| revisions.read_latest(round % WRITERS)));
            scope.spawn(|| {
                let mut held = (oldest.clone(), 0);
                while_writing(&mut |round| {
                    let writer = round % WRITERS;
                    revisions.observe(writer, || revisions.read_snapshot(writer, &db.snapshot()));
                    assert_eq!(revisions.read_snapshot(0, &held.0), held.1, "a snapshot changed");
                    if round % 100 == 0 {
                        held.0 = db.snapshot();
                        held.1 = revisions.read_snapshot(0, &held.0);
                    }
                });
            });
            while_writing(&mut |round| if round % 8 == 7 { db.compact() } else { db.flush() }.unwrap());
        });
    });

    assert!(db.stats().vnodes > vnodes, "no vnode was split");
    assert_eq!(Revisions::whole_revision(0, oldest_rows.collect()), 0);
    for writer in 0..WRITERS {
        assert_eq!(revisions.read_snapshot(writer, &oldest), 0);
        assert_eq!(revisions.read_snapshot(writer, &db.snapshot()), REVISIONS);
    }
}

#[test]
fn a_thousand_async_writers_share_a_few_threads_and_their_syncs() {
    const TASKS: usize = 1024;
    const PUTS: usize = 16;
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(3).build().unwrap();
    for io_path in IO_PATHS {
        let dir = scratch();
        let (db, table) = open(&cramped().io_path(io_path), dir.path());
        let write = async |table: Table, task: usize| {
            let mut seqs: Vec<Seq> = Vec::new();
            for number in task * PUTS..(task + 1) * PUTS {
                seqs.push(table.put_async(key(number), noise(number, 400)).await.unwrap());
                assert_value(table.get_async(key(number)).await, noise(number, 400));
            }
            assert!(seqs.is_sorted());
            seqs
        };
        let tasks: Vec<_> = (0..TASKS).map(|task| runtime.spawn(write(table.clone(), task))).collect();
        let seqs: BTreeSet<Seq> =
            tasks.into_iter().flat_map(|task| runtime.block_on(task).unwrap()).collect();
        assert_eq!(seqs.len(), TASKS * PUTS);
        let stats = db.stats();
        assert!(stats.groups < stats.commits, "no sync was shared: {stats:?}");
        runtime.block_on(db.close_async()).unwrap();
        assert_loaded(&open(&cramped(), dir.path()).1, 0..TASKS * PUTS, 400);
    }
}

/// Repeats `step` until the database is closed, and returns how often it succeeded.
fn until_closed(mut step: impl FnMut(usize) -> Result<()>) -> usize {
    let (steps, outcome) =
        (0..).map(|round| (round, step(round))).find(|(_, outcome)| outcome.is_err()).unwrap();
    assert_fails(outcome, ErrorKind::Closed);
    steps
}

#[test]
fn closing_under_load_keeps_exactly_the_writes_that_were_accepted() {
    let ways_to_write: [fn(&Db, Batch) -> Result<()>; 3] = [
        |db, batch| db.write(batch).map(drop),
        |db, batch| block_on(db.write_async(batch)).map(drop),
        |db, batch| db.submit(batch).map(drop),
    ];
    for round in 0..8 {
        let dir = scratch();
        let (db, fixed) = &open(&cramped().shards(1 + round % 3).io_path(IO_PATHS[round % 2]), dir.path());
        load(db, fixed, 0..200, KIB);
        db.flush().unwrap();
        let tables = ["blocking", "async", "submitted"].map(|name| db.table(name).unwrap());

        let accepted: Vec<usize> = thread::scope(|scope| {
            let writers: Vec<_> = (tables.iter().zip(ways_to_write))
                .map(|(table, write)| {
                    scope.spawn(move || until_closed(|round| write(db, batch_of(table, [round], KIB))))
                })
                .collect();
            scope.spawn(|| {
                until_closed(|round| {
                    let (number, value) = (round % 200, noise(round % 200, KIB));
                    assert_value(Ok(fixed.get(key(number))?), &value);
                    assert_value(Ok(block_on(fixed.get_async(key(number)))?), &value);
                    assert_eq!(fixed.iter().collect::<Result<Vec<_>>>()?.len(), 200);
                    Ok(())
                })
            });
            scope.spawn(|| until_closed(|_| db.flush()));
            wait_until("writes are under way", || db.stats().commits > 20 + 300 * round as u64);
            scope.spawn(|| db.close().unwrap());
            db.close().unwrap();
            writers.into_iter().map(|writer| writer.join().unwrap()).collect()
        });

        let reopened = cramped().open(dir.path()).unwrap();
        for (table, accepted) in tables.iter().zip(accepted) {
            assert_loaded(&reopened.table(table.name()).unwrap(), 0..accepted, KIB);
        }
    }
}
