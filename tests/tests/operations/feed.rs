use crate::{DIR, text};
use futures_util::future::join;
use ringwood::{
    Batch, Change, ErrorKind, Operation, Options, Partitioner, TableOptions,
    sim::{Fault, Simulation},
};
use std::time::Duration;

fn spelled(Change { table, operation, .. }: Change) -> String {
    match operation {
        Operation::Put { key, value, deadline } => {
            format!(
                "{table} {}={}{}",
                text(Some(key)),
                text(Some(value)),
                if deadline.is_some() { "~" } else { "" }
            )
        }
        Operation::Define(options) => format!("{table} {}", options.partitioner),
        other => format!("{table} {other:?}"),
    }
}

#[test]
fn it_gives_what_was_written_across_flushes_crashes_and_dropped_tables() {
    let sim = Simulation::new(1).with_tiny_sizes();
    let db = sim.open(Options::new().change_retention(1 << 20), DIR).unwrap();
    let hashed = TableOptions::new().partitioner(Partitioner::Md5).ordered_index(true);
    let (h, p) = (db.table_with("h", hashed).unwrap(), db.table("p").unwrap());
    let mut batch = Batch::new();
    batch.put_with_ttl(&h, "k", "v", Duration::from_secs(9));
    batch.delete_range(&p, "a".."c");
    batch.delete_range(&h, ..);
    db.write(batch).unwrap();
    p.ingest([("i", "")]).unwrap();
    db.drop_table("h").unwrap();
    sim.inject(Fault::PowerCut);

    let db = sim.open(Options::new(), DIR).unwrap();
    db.table("p").unwrap().delete("i").unwrap();
    let batches: Vec<_> = db.changes(0.into()).unwrap().map(Result::unwrap).collect();
    assert!(batches.iter().map(|batch| u64::from(batch.seq)).eq(1..=6));
    assert_eq!(
        batches.into_iter().flat_map(|batch| batch.changes).map(spelled).collect::<Vec<_>>(),
        [
            "h md5",
            "p byte-ordered",
            "h k=v~",
            r#"p DeleteRange((Included(b"a"), Excluded(b"c")))"#,
            r#"h DeleteRange((Included(b""), Unbounded))"#,
            "p Ingest",
            "h Drop",
            r#"p Delete(b"i")"#,
        ]
    );
}

#[test]
fn a_reader_that_keeps_up_misses_nothing_and_one_that_does_not_is_told() {
    let sim = Simulation::new(1).with_tiny_sizes();
    let db = sim.open(Options::new().change_retention(256 << 10), DIR).unwrap();
    let table = db.table("t").unwrap();
    let [mut keen, mut slow] = [(); 2].map(|()| db.changes(db.snapshot().seq()).unwrap());
    let writing = async {
        for key in 0..600 {
            table.put_async(key.to_string(), "v").await.unwrap();
        }
    };
    let reading = async {
        for key in 0..600 {
            assert_eq!(spelled(keen.next_async().await.unwrap().changes.remove(0)), format!("t {key}=v"));
        }
    };
    sim.block_on(join(writing, reading));
    assert_eq!(keen.wait(Duration::from_secs(1)).unwrap(), None);
    assert_eq!(slow.next().unwrap().unwrap_err().kind(), ErrorKind::NotRetained);
    assert!(slow.next().is_none() && slow.next().is_some_and(|batch| batch.is_err()));
    assert_eq!(db.changes(540.into()).unwrap().count(), 61);
    assert_eq!(db.changes(602.into()).unwrap_err().kind(), ErrorKind::InvalidInput);
    let log: u64 =
        sim.files().iter().filter(|(path, _)| path.starts_with("/data/log")).map(|(_, len)| len).sum();
    assert!(log < 1 << 20, "{log}");
}

#[test]
fn a_deferred_write_appears_only_once_it_is_durable() {
    let sim = Simulation::new(1);
    let db = sim.open(Options::new().change_retention(1), DIR).unwrap();
    let mut feed = db.changes(0.into()).unwrap();
    let seq = db.write_deferred(Batch::new()).unwrap();
    assert!(feed.next().is_none());
    assert_eq!(feed.wait(Duration::MAX).unwrap().unwrap().seq, seq);
    db.close().unwrap();
    assert_eq!(feed.wait(Duration::MAX).unwrap_err().kind(), ErrorKind::Closed);
}
