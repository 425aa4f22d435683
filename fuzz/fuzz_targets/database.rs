//! A small database with a few bytes of one file changed: opened and read, verified, inspected and salvaged.

#![no_main]

use ringwood::{
    Access, Batch, Options, Partitioner, Result, TableOptions, examine,
    sim::{Fault, Simulation},
};
use ringwood_fuzz as _;
use std::{fs, path::PathBuf, time::Duration};
use tempfile::TempDir;

const DIR: &str = "/db";

struct File {
    name: PathBuf,
    bytes: Vec<u8>,
    /// The offsets that are not in padding.
    used: Vec<usize>,
}

/// The same files on a simulated disk and on a real one.
struct Specimen {
    sim: Simulation,
    scratch: TempDir,
    files: Vec<File>,
}

thread_local!(static SPECIMEN: Specimen = Specimen::new().unwrap());

impl Specimen {
    fn new() -> Result<Self> {
        let sim = Simulation::new(1).with_tiny_sizes();
        let db = sim.open(Options::new().shards(1), DIR)?;
        let plain = db.table("plain")?;
        let options = TableOptions::new().partitioner(Partitioner::HashPrefix).ordered_index(true);
        let indexed = db.table_with("indexed", options.ttl(Duration::from_secs(1 << 30)))?;
        let audited = db.table_with("audited", TableOptions::new().history(Duration::from_secs(1 << 30)))?;
        let mut snapshots = Vec::new();
        for round in 0..7u8 {
            let mut batch = Batch::new();
            (0..12).for_each(|key| batch.put(&plain, [key * (round + 1)], [round, key]));
            batch.put(&indexed, [round], vec![round; if round % 3 == 0 { 2100 } else { 1 }]);
            batch.put(&audited, "key", [round]);
            batch.delete(&plain, [round]);
            if round == 3 {
                batch.delete_range(&plain, [5]..[9]);
            }
            db.write(batch)?;
            snapshots.push(db.snapshot());
            if round == 1 || round == 4 {
                db.flush()?;
            }
        }
        // A kill leaves the manifest as an edit log, and the DURABLE file in place.
        sim.block_on(sim.sleep(Duration::from_millis(300)));
        plain.put("named by the log", [7; 4000])?;
        plain.put_deferred("only in the deferred file", "")?;
        sim.inject(Fault::Kill);

        let scratch = TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap();
        fs::create_dir_all(scratch.path().join("db/log")).unwrap();
        let read = |(path, _): (PathBuf, u64)| {
            let mut bytes = Vec::new();
            sim.damage(&path, |stored| bytes.clone_from(stored));
            let is_used = |&at: &usize| bytes[at.saturating_sub(8)..=at].iter().any(|&byte| byte != 0);
            File {
                name: path.strip_prefix(DIR).unwrap().into(),
                used: (0..bytes.len()).filter(is_used).collect(),
                bytes,
            }
        };
        let specimen = Self { files: sim.files().into_iter().map(read).collect(), sim, scratch };
        specimen.files.iter().for_each(|file| specimen.store(file, file.bytes.clone()));
        Ok(specimen)
    }

    fn store(&self, file: &File, bytes: Vec<u8>) {
        fs::write(self.scratch.path().join("db").join(&file.name), &bytes).unwrap();
        self.sim.damage(PathBuf::from(DIR).join(&file.name), |stored| *stored = bytes);
    }

    fn read(&self) -> Result<()> {
        let db = self.sim.open(Options::new().shards(1).access(Access::Read), DIR)?;
        for name in db.table_names() {
            let table = db.table(&name)?;
            table.iter().try_for_each(|row| table.get(row?.0).map(drop))?;
            table.iter().rev().try_for_each(|row| row.map(drop))?;
            if table.options().history.is_some() {
                table.revisions("key")?.try_for_each(|revision| revision.map(drop))?;
            }
        }
        Ok(())
    }
}

libfuzzer_sys::fuzz_target!(|input: (u8, Vec<(u16, u8)>)| SPECIMEN.with(|specimen| {
    let file = &specimen.files[usize::from(input.0) % specimen.files.len()];
    let mut bytes = file.bytes.clone();
    input.1.iter().for_each(|&(at, byte)| bytes[file.used[usize::from(at) % file.used.len()]] = byte);
    specimen.store(file, bytes);

    let [dir, new_dir] = ["db", "new"].map(|name| specimen.scratch.path().join(name));
    let _ = specimen.read();
    let _ = examine::verify(&dir);
    let _ = examine::inspect(dir.join(&file.name), |_| Ok::<_, ringwood::Error>(()));
    if examine::salvage(&dir, &new_dir).is_ok() {
        assert_eq!(examine::verify(&new_dir).unwrap().findings, [], "whatever salvage makes is sound");
    }
    let _ = fs::remove_dir_all(new_dir);
    specimen.store(file, file.bytes.clone());
}));
