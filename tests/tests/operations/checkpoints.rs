use crate::{DIR, listed, tiny};
use ringwood::{Access, Batch, Db, ErrorKind, Options, sim::Fault};
use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
};

#[test]
fn checkpoints_under_writes_hold_whole_batches_and_all_that_came_before() {
    let dir = tempfile::tempdir().unwrap();
    let db = Options::new().memory(16 << 20).open(dir.path().join("data")).unwrap();
    let (table, is_done) = (db.table("t").unwrap(), AtomicBool::new(false));
    let write = |thread: u8| {
        for number in (0u32..).take_while(|_| !is_done.load(Relaxed)) {
            let mut batch = Batch::new();
            [0, 1].iter().for_each(|&half| {
                batch.put(&table, [&[half, thread][..], &number.to_be_bytes()].concat(), [7; 100])
            });
            db.write(batch).unwrap();
        }
    };
    let taken: Vec<_> = thread::scope(|scope| {
        (0..8).for_each(|thread| drop(scope.spawn(move || write(thread))));
        let take = |number| (db.durable_seq(), db.checkpoint(dir.path().join(format!("{number}"))));
        let taken = (0..20).map(take).collect();
        is_done.store(true, Relaxed);
        taken
    });
    for (number, (acknowledged, seq)) in taken.into_iter().enumerate() {
        let (seq, copy) = (seq.unwrap(), Db::open(dir.path().join(format!("{number}"))).unwrap());
        let halves = [0, 1].map(|half| copy.table("t").unwrap().prefix([half]).count() as u64);
        assert!(seq >= acknowledged && copy.snapshot().seq() == seq);
        assert_eq!(halves, [u64::from(seq) - 1; 2]);
    }
}

#[test]
fn a_power_cut_while_repeating_one_leaves_the_old_or_the_new() {
    for step in 0.. {
        let (sim, db) = tiny(step);
        let table = db.table("t").unwrap();
        table.put("k", "old").unwrap();
        db.checkpoint("/backup").unwrap();
        table.put("k", "new").unwrap();
        db.compact().unwrap();
        sim.schedule(Fault::PowerCut, step);
        let outcome = db.checkpoint("/backup");
        let has_ended = sim.cancel();
        sim.inject(Fault::PowerCut);
        let backup = || listed(sim.open(Options::new(), "/backup").unwrap().table("t").unwrap().iter());
        assert!(backup() == "k=new" || (backup() == "k=old" && outcome.is_err()));
        sim.open(Options::new(), DIR).unwrap().checkpoint("/backup").unwrap();
        assert_eq!(backup(), "k=new");
        if has_ended {
            return;
        }
    }
}

#[test]
fn a_checkpoint_that_has_been_written_to_is_its_own_database() {
    let (sim, db) = tiny(1);
    db.table("t").unwrap().put("k", "shared").unwrap();
    db.checkpoint("/backup").unwrap();
    let copy = sim.open(Options::new(), "/backup").unwrap();
    assert_eq!(db.checkpoint("/backup").unwrap_err().kind(), ErrorKind::Locked);
    copy.table("t").unwrap().put("k", "copy").unwrap();
    copy.compact().unwrap();
    copy.close().unwrap();
    for dir in ["/backup", DIR] {
        assert_eq!(db.checkpoint(dir).unwrap_err().kind(), ErrorKind::InvalidInput);
    }
    assert_eq!(listed(db.table("t").unwrap().iter()), "k=shared");
    db.close().unwrap();
    let foreign = sim.open(Options::new().log_dir("/data/log"), "/backup");
    assert_eq!(foreign.unwrap_err().kind(), ErrorKind::InvalidInput);
}

#[test]
fn readers_share_a_crashed_database_and_change_nothing() {
    let (sim, db) = tiny(1);
    let table = db.table("t").unwrap();
    db.checkpoint("/backup").unwrap();
    (0..500u32).for_each(|key| _ = table.put(key.to_be_bytes(), [1; 100]).unwrap());
    sim.inject(Fault::PowerCut);
    let (before, reading) = ((sim.files(), sim.bytes_written()), Options::new().access(Access::Read));
    let readers = [DIR, DIR, "/backup"].map(|dir| sim.open(reading.clone(), dir).unwrap());
    assert_eq!(readers.each_ref().map(|db| db.table("t").unwrap().iter().count()), [500, 500, 0]);
    assert_eq!(sim.open(Options::new(), DIR).unwrap_err().kind(), ErrorKind::Locked);
    let db = &readers[0];
    for refused in [db.table("new").err(), db.flush().err(), db.table("t").unwrap().add("k", 1).err()] {
        assert_eq!(refused.unwrap().kind(), ErrorKind::ReadOnly);
    }
    crate::pass(&sim, 5);
    readers.iter().for_each(|db| db.close().unwrap());
    assert_eq!((sim.files(), sim.bytes_written()), before);
}

#[test]
fn a_repeat_heals_a_cut_file_and_never_replaces_a_good_copy_with_damage() {
    let (sim, db) = tiny(1);
    sim.mount("/other");
    let table = db.table("t").unwrap();
    let fill =
        |value| (0..100u8).for_each(|key| _ = table.put([key], vec![value; 30 * usize::from(key)]).unwrap());
    let files = |dir| {
        sim.files().into_iter().map(|(path, _)| path).filter(move |path| {
            path.starts_with(dir) && path.extension().is_some_and(|kind| kind == "run" || kind == "blob")
        })
    };
    let is_sound = || sim.examiner().verify("/other/b").unwrap().findings.is_empty();
    fill(1);
    db.compact().unwrap();
    db.checkpoint("/other/b").unwrap();
    sim.damage(files("/other").next().unwrap(), Vec::clear);
    db.checkpoint("/other/b").unwrap();
    assert!(is_sound());

    fill(2);
    db.compact().unwrap();
    let is_new =
        |path: &std::path::PathBuf| files("/other").all(|other| other.file_name() != path.file_name());
    let new: Vec<_> = files(DIR).filter(is_new).collect();
    assert!(new.len() > 2);
    for path in new {
        sim.damage(&path, |bytes| bytes[60] ^= 1);
        assert_eq!(db.checkpoint("/other/b").unwrap_err().kind(), ErrorKind::Corrupt);
        assert!(is_sound());
        sim.damage(&path, |bytes| bytes[60] ^= 1);
    }
}

#[test]
fn a_reader_checkpoints_what_is_only_in_the_log_and_can_repeat_it_through_a_power_cut() {
    for step in 0.. {
        let (sim, db) = tiny(step);
        let open = |dir| sim.open(Options::new().access(Access::Read), dir).unwrap();
        let rows = |dir| listed(open(dir).table("t").unwrap().iter());
        let crash_after = |db: Db, round: u8| {
            let (table, mut batch) = (db.table("t").unwrap(), Batch::new());
            (b'a'..=b'z').for_each(|key| batch.put(&table, [key], [round]));
            db.write(std::mem::take(&mut batch)).unwrap();
            db.flush().unwrap();
            batch.delete_range(&table, "c".."x");
            batch.put(&table, "k", [round; 3000]);
            db.write(batch).unwrap();
            sim.inject(Fault::PowerCut);
            rows(DIR)
        };
        let own_files = || Vec::from_iter(sim.files().into_iter().filter(|(path, _)| path.starts_with(DIR)));
        let (old, before, reader) = (crash_after(db, b'1'), own_files(), open(DIR));
        assert!(reader.stats().flushed_seq < reader.checkpoint("/backup").unwrap());
        drop(reader);
        assert_eq!((rows("/backup"), own_files()), (old.clone(), before));

        let (new, reader) = (crash_after(sim.open(Options::new(), DIR).unwrap(), b'2'), open(DIR));
        sim.schedule(Fault::PowerCut, step);
        let outcome = reader.checkpoint("/backup");
        let has_ended = sim.cancel();
        sim.inject(Fault::PowerCut);
        assert!(rows("/backup") == new || (rows("/backup") == old && outcome.is_err()));
        assert_eq!(sim.examiner().verify("/backup").unwrap().findings, []);
        sim.open(Options::new(), DIR).unwrap().checkpoint("/backup").unwrap();
        assert_eq!(rows("/backup"), new);
        if has_ended {
            return;
        }
    }
}

#[test]
fn a_prepared_directory_never_opens_as_an_empty_database() {
    let (sim, db) = tiny(1);
    db.prepare_checkpoint("/backup").unwrap();
    sim.inject(Fault::PowerCut);
    assert!(sim.open(Options::new(), "/backup").unwrap_err().to_string().contains("never finished"));
    assert_eq!(sim.examiner().inspect("/backup/UNFINISHED", |_| Ok::<_, ringwood::Error>(())).unwrap(), []);
}

#[test]
fn a_copy_that_has_returned_or_been_opened_for_writing_is_not_flagged_as_unfinished() {
    for (seed, step) in (0..8).flat_map(|seed| (0..80).map(move |step| (seed, step))) {
        let (sim, db) = tiny(seed);
        let has = |name: &str| sim.files().iter().any(|(path, _)| path.ends_with(format!("backup/{name}")));
        db.table("t").unwrap().put("key", "value").unwrap();
        db.flush().unwrap();
        sim.schedule(Fault::Kill, step);
        let outcome = db.checkpoint("/backup");
        assert!(outcome.is_ok() || step < 79, "the last steps come after the checkpoint's end");
        sim.cancel();
        let reopened =
            (outcome.is_err() && has("MANIFEST")).then(|| sim.open(Options::new(), "/backup").unwrap());
        sim.inject(Fault::PowerCut);
        if outcome.is_ok() || reopened.is_some() {
            assert!(has("MANIFEST") && !has("UNFINISHED"), "seed {seed}, step {step}");
        }
    }
}
