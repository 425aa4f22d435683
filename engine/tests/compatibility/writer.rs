//! Writes the databases. The simulator makes the bytes repeatable and the files small, sets the clock, and can
//! kill the last opening.

use crate::{Files, contents::*, read_files};
use ringwood::{
    Batch, Db, Options, Partitioner, Result, TableOptions, examine,
    sim::{Fault, Simulation},
};
use std::{path::Path, time::Duration};

pub fn write() -> Files {
    let sim = Simulation::new(1);
    sim.set_wall_clock(day(0));
    write_apart(&sim).unwrap();
    let sim = sim.with_tiny_sizes();
    write_everything(&sim).unwrap();
    let mut files = Files::new();
    for (path, _) in sim.files() {
        sim.damage(&path, |bytes| drop(files.insert(path.strip_prefix("/").unwrap().into(), bytes.clone())));
    }
    // These are megabytes of zeros, and a database that has spent its reserves is whole.
    files.retain(|name, _| !(name.starts_with("apart") && name.ends_with("RESERVE")));
    files
}

/// At the engine's usual sizes, with enough rows to fill blocks and a section.
fn write_apart(sim: &Simulation) -> Result<()> {
    let db = sim.open(Options::new().shards(1).log_dir("/apart/log"), "/apart/data")?;
    db.table("users")?.put("ada", "1815")?;
    db.checkpoint("/apart/checkpoint")?;
    db.table("many")?.ingest((0..MANY).map(|n| (n.to_be_bytes(), "")))?;
    db.table("users")?.put("grace", "1906")?;
    db.close()
}

fn write_everything(sim: &Simulation) -> Result<()> {
    let options = Options::new().shards(2).memory(256 << 20);
    let db = sim.open(options.clone(), "/everything")?;
    write_bottom_layer(sim, &db)?;
    db.close()?;

    let db = sim.open(options.clone().change_retention(RETENTION), "/everything")?;
    write_upper_layers(sim, &db)?;
    wait_for_day(sim, 4);
    db.table("plain")?.put("logged before closing", "")?;
    db.close()?;

    let db = sim.open(options, "/everything")?;
    // With so little room, the log takes large values itself, and so has a group of several frames.
    let disk = sim.mount("/");
    disk.set_capacity(disk.used() + (1 << 20));
    write_log(&db)?;
    sim.block_on(sim.sleep(Duration::from_millis(20)));
    sim.inject(Fault::Kill);
    Ok(())
}

fn write_bottom_layer(sim: &Simulation, db: &Db) -> Result<()> {
    let mut batch = Batch::new();
    let plain = db.table("plain")?;
    (0..300).for_each(|n| batch.put(&plain, numbered(n), format!("first {n}")));
    batch.put(&plain, "", "the empty key");
    batch.put(&plain, [0xff, 0, 0xff], "");

    let long_keys = db.table("long keys")?;
    (0..LONG_KEYS).for_each(|n| batch.put(&long_keys, long_key(n), ""));

    let large = db.table("large")?;
    batch.put(&large, "compressible", [b'x'; 5000]);
    batch.put(&large, "incompressible", noise(3000));
    batch.put_until(&large, "lasting", [b'y'; 2048], Some(far_future()));
    batch.put_until(&large, "expired", [b'z'; 2048], Some(day(9)));

    let sessions = db.table_with("sessions", TableOptions::new().ttl(AGES))?;
    batch.put(&sessions, "by default", "a");
    batch.put_until(&sessions, "for ever", "b", None);
    batch.put_until(&sessions, "lasting", "c", Some(far_future()));
    batch.put_until(&sessions, "expired", "d", Some(day(9)));
    batch.put_until(&sessions, "hidden", "e", None);
    batch.put_with_ttl(&sessions, "merged away", "f", Duration::from_secs(60));

    // Later tables get numbers of two bytes.
    for _ in 0..45 {
        let three_numbers =
            TableOptions::new().partitioner(Partitioner::Md5).ordered_index(true).history(AGES);
        db.table_with("short-lived", three_numbers).and_then(|_| db.drop_table("short-lived"))?;
    }
    for (name, options, _) in hashed_tables() {
        let table = db.table_with(name, options)?;
        NAMES.iter().for_each(|key| batch.put(&table, key, name));
    }
    for (name, parts) in key_types() {
        let (layout, values) = layout_of(&parts);
        batch.put(
            &db.table_with(name, TableOptions::new().key_layout(layout.clone()))?,
            layout.encode(&values)?,
            "",
        );
    }
    batch.put(&db.table("dropped")?, "row", "gone");
    db.table_with("history", TableOptions::new().history(AGES))?;
    db.table("ingested")?.put(numbered(0), "replaced")?;
    db.table("counters")?.add("hits", 40)?;
    db.write(batch)?;

    let timeline = timeline(db)?;
    for (user, n) in [("ada", 1), ("ada", 2), ("grace", 3)] {
        timeline.put((user, post_id(n)), &post(n))?;
    }
    db.flush()?;
    wait_for_day(sim, 1);
    db.compact()
}

fn wait_for_day(sim: &Simulation, number: u32) {
    sim.block_on(sim.sleep(day(number).duration_since(sim.wall_clock()).unwrap()));
}

fn write_upper_layers(sim: &Simulation, db: &Db) -> Result<()> {
    let (plain, history) = (db.table("plain")?, db.table("history")?);
    plain.put("versioned", "older")?;
    let snapshot = db.snapshot();
    let mut batch = Batch::new();
    batch.put(&plain, "versioned", "newer");
    batch.put(&plain, numbered(10), "second");
    batch.delete(&plain, numbered(20));
    batch.delete_range(&plain, numbered(100)..numbered(103));
    batch.put_until(&db.table("sessions")?, "hidden", "g", Some(day(9)));
    db.write(batch)?;
    for (days, value) in [(2, "first"), (3, "second")] {
        wait_for_day(sim, days);
        history.put(REVISED, value)?;
    }
    db.drop_table("dropped")?;
    db.flush()?;
    drop(snapshot);
    db.table("ingested")?.ingest((0..20).map(|n| (numbered(n), "ingested"))).map(drop)
}

fn write_log(db: &Db) -> Result<()> {
    let (plain, sessions) = (db.table("plain")?, db.table("sessions")?);
    let mut batch = Batch::new();
    batch.put(&plain, numbered(30), "logged");
    batch.delete(&plain, numbered(40));
    batch.delete_range(&plain, numbered(200)..numbered(203));
    batch.put_until(&sessions, "logged", "h", Some(far_future()));
    batch.put_until(&sessions, "logged and expired", "i", Some(day(9)));
    batch.delete(&db.table("md5")?, "joan");
    db.write(batch)?;
    db.table("history")?.delete(REVISED)?;
    db.table("counters")?.add("hits", -3)?;
    db.table("large")?.put("in several frames", [b'w'; 40_000])?;
    db.table("empty").map(drop)
}

/// The engine may compact or flush sooner than the steps above expect, and so leave something out.
pub fn assert_has_every_structure(dir: &Path) {
    let describe = |name| {
        let mut text = String::new();
        let print = |line: &str| {
            text.extend([line, "\n"]);
            Ok::<_, ringwood::Error>(())
        };
        assert_eq!(examine::inspect(dir.join(name), print).unwrap(), []);
        text
    };
    let texts: Vec<_> = read_files(dir).into_keys().map(describe).collect();
    for (phrase, times) in [
        ("\nvnode ", 3),
        (": range tombstone ", 1),
        ("an end that is not recorded", 1),
        ("  section at ", 2),
        ("bytes in blob file", 1),
        ("\"newer\" from commit", 1),
        ("middle of a group", 1),
        ("seal at", 1),
    ] {
        assert!(texts.iter().any(|text| text.matches(phrase).count() >= times), "no file has {phrase:?}");
    }
}
