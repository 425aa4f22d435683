//! Power cuts under the real kernel: engine, filesystem, loop device, and a disk served through FUSE.
//!
//! `CUTS` sets how many each filesystem gets. `SEED` sets the first database's seed, which fixes the
//! options, the moments and the coin tosses, though not how the kernel schedules threads.

mod control;
mod device;
mod disk;
mod rig;

use crate::{
    child::{Program, listen, say},
    journal::{Journal, Progress, Threat},
    support::*,
};
use disk::Disk;
use rand::{RngExt, seq::IndexedRandom};
use rig::{EXT4, Mkfs, Rig, XFS, mount};
use std::{collections::BTreeMap, env, path::Path};

/// After so many cuts a new database is begun, so that creation is cut too.
const CUTS_PER_DATABASE: usize = 10;

const MOUNT: &str = "mount";
const LOAD: &str = "load";
const CHECK: &str = "check";
const MOUNTED: &str = "mounted";
const OPENED: &str = "opened";

/// One life of the machine, from mounting until it is cut or has checked the database.
fn live(dir: &Path, round: usize) {
    let mut random = seeded(round);
    listen();
    let data = mount(dir).join("new/data");
    say(MOUNTED);
    let order = listen();
    if random.random() {
        refuse_io_uring();
    }
    let options =
        cramped().shards(random.random_range(1..=3)).log_writes(*[1, 4].choose(&mut random).unwrap());
    let db = options.open(data).unwrap();
    let stats = db.stats();
    assert!(stats.direct_io && stats.io_path == best_io_path(), "{stats:?}");
    let journal = Journal::new(db.clone());
    say(OPENED);
    if order == LOAD {
        journal.write_forever(Threat::PowerCut);
    }
    journal.check().iter().for_each(|report| say(report));
    db.table("other").unwrap().put("writes", "work").unwrap();
    db.close().unwrap();
}

/// Checks a copy of the disk, which leaves the next life to do its own recovery.
fn check(rig: &Rig, disk: &Disk, round: usize, mut acknowledged: Progress) {
    let child = rig.boot(disk, round);
    child.tell(MOUNT);
    child.tell(CHECK);
    let reports = child.finish();
    reports
        .iter()
        .skip_while(|message| *message != OPENED)
        .skip(1)
        .for_each(|report| acknowledged.note(report));
}

/// Creates a database and cuts its power again and again, adding to a tally of what happened.
fn cut_repeatedly(rig: &Rig, seed: usize, cuts: usize, tally: &mut BTreeMap<&str, usize>) {
    let (mut random, mut disk, mut acknowledged) = (seeded(seed), rig.formatted.clone(), Progress::default());
    let mut opening = "cuts while creating";
    for cut in 0..cuts {
        let child = rig.boot(&disk, random.random::<u32>() as usize);
        // Mounting and opening take so few requests that they have to be aimed at.
        let aim = if cut == 0 { 1 } else { random.random_range(0..10) };
        let requests = random.random_range(1..if aim < 4 { 60 } else { 4000 });
        child.tell(MOUNT);
        let was_mounted = aim > 0 && child.hear().is_some();
        let mut messages;
        (messages, disk) = rig.cut(child, LOAD, requests);

        let mut take = |wanted: &str| messages.extract_if(.., |message| message == wanted).count() > 0;
        let moment = match (take(MOUNTED) || was_mounted, take(OPENED)) {
            (false, _) => "cuts while mounting",
            (true, false) => opening,
            (true, true) => {
                opening = "cuts while recovering";
                "cuts under load"
            }
        };
        messages.iter().for_each(|report| acknowledged.note(report));
        *tally.entry(moment).or_default() += 1;
        *tally.entry("unflushed blocks").or_default() += disk.unflushed_blocks();

        disk.lose_power(&mut random);
        check(rig, &disk, random.random::<u32>() as usize, acknowledged.clone());
    }
    *tally.entry("batches acknowledged").or_default() += acknowledged.0.iter().sum::<usize>();
}

fn setting(name: &str, default: usize) -> usize {
    env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

fn survive_cuts(mkfs: Mkfs) {
    let rig = Rig::new(Program::new(live), mkfs);
    let (cuts, mut tally) = (setting("CUTS", CUTS_PER_DATABASE), BTreeMap::new());
    for (seed, done) in (setting("SEED", 0)..).zip((0..cuts).step_by(CUTS_PER_DATABASE)) {
        println!("{}: SEED={seed}", mkfs[0]);
        cut_repeatedly(&rig, seed, CUTS_PER_DATABASE.min(cuts - done), &mut tally);
    }
    println!("{}: survived {cuts} cuts: {tally:?}", mkfs[0]);
}

#[test]
#[ignore = "needs root"]
fn cuts_on_ext4_leave_a_prefix_of_whole_batches_with_all_that_were_acknowledged() {
    survive_cuts(EXT4);
}

#[test]
#[ignore = "needs root"]
fn cuts_on_xfs_leave_a_prefix_of_whole_batches_with_all_that_were_acknowledged() {
    survive_cuts(XFS);
}
