//! Damage that is worse than one bit.

use crate::specimen::{Opening, Specimen, TABLES, rows_of};
use rand::RngExt;
use ringwood::{
    Access, Db, ErrorKind, Options, Partitioner, TableOptions,
    examine::{self, Examiner, Loss},
};
use std::{fs, path::Path, time::Duration};

#[test]
fn salvage_of_a_sound_database_is_exact_with_any_memory_and_takes_writes() {
    let specimen = Specimen::ending(1, Opening::Killed);
    let checked = examine::verify(specimen.dir()).unwrap();
    assert_eq!((checked.findings, checked.tables, checked.indexes), (vec![], 3, 1));
    for memory in [0, 2000, 1 << 20] {
        let (report, _) = specimen.salvage(Examiner::new().memory(memory));
        assert!(report.is_complete() && report.findings.is_empty(), "{report:?}");
    }
    assert!(
        specimen.files.iter().all(|(name, bytes)| fs::read(specimen.dir().join(name)).unwrap() == *bytes)
    );

    let [old, new] = ["db", "new"].map(|name| Db::open(specimen.dir().with_file_name(name)).unwrap());
    assert_eq!(new.snapshot().seq(), old.snapshot().seq());
    new.table("later").unwrap().put("key", "value").unwrap();
    new.compact().unwrap();
    assert_eq!(new.table("later").unwrap().iter().count(), 1);
    assert_eq!(TABLES.map(|name| rows_of(&new.table(name).unwrap()).unwrap()), specimen.model);
    new.close().unwrap();
    assert_eq!(examine::verify(specimen.dir().with_file_name("new")).unwrap().findings, []);
}

#[test]
fn any_file_may_be_missing_cut_short_or_partly_overwritten() {
    for (seed, last) in [(0, Opening::Closed), (1, Opening::Killed)] {
        let mut specimen = Specimen::ending(seed, last);
        for name in specimen.files.keys().cloned().collect::<Vec<_>>() {
            let used = specimen.files[&name].iter().rposition(|&byte| byte != 0).unwrap();
            let (at, path) = (specimen.random.random_range(0..used), specimen.dir().join(&name));
            let harms: [&dyn Fn(); 3] = [
                &|| specimen.damage(&name, |bytes| bytes.truncate(at)),
                &|| {
                    specimen.damage(&name, |bytes| {
                        bytes.iter_mut().skip(at).take(700).for_each(|byte| *byte = 0x55)
                    })
                },
                &|| fs::remove_file(&path).unwrap(),
            ];
            for harm in harms {
                harm();
                let findings = examine::verify(specimen.dir()).unwrap().findings;
                assert!(findings.iter().all(|finding| finding.file == path), "{name:?}: {findings:?}");
                assert!(specimen.salvage(Examiner::new()).0.is_complete() || !findings.is_empty());
            }
            specimen.restore(&name);
        }
    }
}

#[test]
fn every_damaged_place_is_reported() {
    let specimen = Specimen::new(2);
    let (runs, segments) = (specimen.named(".run"), specimen.named(".seg"));
    runs.iter()
        .for_each(|run| specimen.damage(run, |bytes| [5, 70].into_iter().for_each(|at| bytes[at] ^= 1)));
    segments.iter().for_each(|log| {
        specimen.damage(log, |bytes| [4100, 12292].into_iter().for_each(|at| bytes[at] ^= 1))
    });
    let findings = examine::verify(specimen.dir()).unwrap().findings;
    let offsets = |name: &Path| -> Vec<u64> {
        findings
            .iter()
            .filter(|finding| finding.file.ends_with(name))
            .filter_map(|finding| finding.offset)
            .collect()
    };
    assert!(runs.iter().all(|run| offsets(run) == [0, 37]), "{findings:?}");
    assert_eq!(segments.iter().filter(|log| offsets(log) == [4096, 12288]).count(), 2, "{findings:?}");
}

#[test]
fn without_a_manifest_rows_are_recovered_and_all_are_doubtful() {
    let specimen = Specimen::new(3);
    fs::remove_file(specimen.dir().join("MANIFEST")).unwrap();
    let (report, db) = specimen.salvage(Examiner::new());
    assert!(report.lost_manifest);
    for ((name, model), claims) in TABLES.iter().zip(&specimen.model).zip(&report.tables) {
        assert!(
            matches!(&*claims.lost, [all] if all.start.is_empty() && all.end.is_none() && all.loss == Loss::Doubtful)
        );
        let found = rows_of(&db.table(name).unwrap()).unwrap();
        let right = model.iter().filter(|&(key, value)| found.get(key) == Some(value)).count();
        assert!(right * 4 >= model.len() * 3, "{right} of {}", model.len());
    }
}

#[test]
fn rows_outlive_their_catalog_under_a_made_up_name() {
    let dir = tempfile::tempdir().unwrap();
    let (old, new) = (dir.path().join("old"), dir.path().join("new"));
    let db = Options::new().shards(1).open(&old).unwrap();
    let users = db.table("users").unwrap();
    db.flush().unwrap();
    users.put("ada", "1815").unwrap();
    db.close().unwrap();
    fs::remove_file(old.join("000000000001.run")).unwrap();

    let report = examine::salvage(&old, &new).unwrap();
    assert!(report.tables[0].is_stray && !report.lost_names.is_empty());
    let db = Db::open(new).unwrap();
    assert_eq!(db.table("salvaged-1").unwrap().get("ada").unwrap().as_deref(), Some(&b"1815"[..]));
    assert_eq!(db.table("users").unwrap().iter().count(), 0);
}

#[test]
fn an_old_manifest_is_noticed_and_the_commits_since_are_kept() {
    let specimen = Specimen::new(4);
    Db::open(specimen.dir()).unwrap().table("later").unwrap().put("key", "value").unwrap();
    let data = [".run", ".blob", "MANIFEST"].into_iter().flat_map(|ending| specimen.named(ending));
    data.for_each(|name| specimen.restore(&name));
    assert_eq!(examine::verify(specimen.dir()).unwrap().findings[0].problem, "it is older than the log");
    assert_eq!(specimen.salvage(Examiner::new()).1.table("later").unwrap().iter().count(), 1);
}

#[test]
fn a_log_elsewhere_is_followed_and_its_absence_is_a_loss() {
    let dir = tempfile::tempdir().unwrap();
    let [data, log, moved, partial, whole] =
        ["data", "log", "moved", "partial", "whole"].map(|name| dir.path().join(name));
    Options::new().log_dir(&log).open(&data).unwrap().table("t").unwrap().put("key", "value").unwrap();
    assert_eq!(examine::verify(&data).unwrap().commits, 2);
    fs::rename(&log, &moved).unwrap();
    assert!(examine::verify(&data).unwrap().findings.iter().any(|finding| finding.file.starts_with(&log)));
    assert_eq!(examine::salvage(&data, partial).unwrap().lost_commits[0].first, 1.into());
    assert!(Examiner::new().log_dir(&moved).salvage(&data, whole).unwrap().is_complete());
}

#[test]
fn verify_works_beside_a_reader_and_not_beside_a_writer() {
    let specimen = Specimen::new(5);
    let reader = Options::new().access(Access::Read).open(specimen.dir()).unwrap();
    assert_eq!(examine::verify(specimen.dir()).unwrap().findings, []);
    drop(reader);
    let _writer = Db::open(specimen.dir()).unwrap();
    assert_eq!(examine::verify(specimen.dir()).unwrap_err().kind(), ErrorKind::Locked);
}

#[test]
fn deadlines_histories_and_the_retention_of_the_feed_survive() {
    let dir = tempfile::tempdir().unwrap();
    let (old, new) = (dir.path().join("old"), dir.path().join("new"));
    let db = Options::new().change_retention(1 << 20).open(&old).unwrap();
    let (indexed, hour) =
        (TableOptions::new().partitioner(Partitioner::Md5).ordered_index(true), Duration::from_secs(3600));
    let expiring = db.table_with("expiring", indexed.clone().ttl(hour)).unwrap();
    let audited = db.table_with("audited", indexed.history(hour)).unwrap();
    for round in ["flushed", "flushed too", "logged"] {
        db.table("dropped").unwrap().ingest([("key", "value")]).unwrap();
        db.drop_table("dropped").unwrap();
        db.flush().unwrap();
        expiring.put(round, [7; 3000]).unwrap();
        audited.put("key", round).unwrap();
    }
    let facts = |db: &Db| {
        let (expiring, audited) = (db.table("expiring").unwrap(), db.table("audited").unwrap());
        let mut cursor = expiring.cursor();
        let deadlines =
            [(); 3].map(|()| cursor.next().map(drop).map(|()| cursor.deadline().unwrap()).unwrap());
        let revisions: Vec<_> = audited.revisions("key").unwrap().map(Result::unwrap).collect();
        assert_eq!(revisions.len(), 3);
        (db.table_names(), expiring.options(), deadlines, revisions, db.stats().change_retention)
    };
    let (expected, last) = (facts(&db), u64::from(db.snapshot().seq()));
    db.close().unwrap();

    let checked = examine::verify(&old).unwrap();
    assert_eq!((checked.findings, checked.commits), (vec![], last - 3));
    assert!(examine::salvage(&old, &new).unwrap().is_complete());
    assert_eq!(examine::verify(&new).unwrap().findings, []);
    assert_eq!(facts(&Db::open(&new).unwrap()), expected);

    let kept = old.join("log/000000000001.seg");
    let mut bytes = fs::read(&kept).unwrap();
    bytes[4100] ^= 1;
    fs::write(&kept, bytes).unwrap();
    assert!(matches!(&*examine::verify(&old).unwrap().findings, [only] if only.file == kept));
}
