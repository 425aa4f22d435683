//! What is given back while handles are kept: by closing, and by a forked child that drops them.

use crate::{child::isolated, support::*};
use ringwood::{ErrorKind, Options, PageCache};
use std::{fs, thread};

fn descriptors() -> usize {
    fs::read_dir("/proc/self/fd").unwrap().count()
}

#[test]
fn closing_gives_back_memory_threads_and_descriptors_while_handles_are_kept() {
    const TABLES: [(usize, usize); 2] = [(80_000, 800), (200, 128 * KIB)];
    isolated(|dir| {
        let resident = || Status::of_this_thread().bytes("RssAnon");
        let before = (resident(), Status::of_all_threads().count(), descriptors());
        let options = Options::new().memory(4096 * MIB).shards(2).page_cache(PageCache::Bypass);
        let db = options.change_retention(1 << 20).open(dir).unwrap();
        let tables = TABLES.map(|(rows, len)| {
            let table = db.table(&len.to_string()).unwrap();
            load(&db, &table, 0..rows, len);
            db.flush().unwrap();
            table
        });
        for (table, (rows, len)) in tables.iter().zip(TABLES) {
            (0..rows).for_each(|number| assert_value(table.get(key(number)), noise(number, len)));
        }
        let (snapshot, mut rows, mut cursor) = (db.snapshot(), tables[0].iter(), tables[0].cursor());
        let mut feed = db.changes(snapshot.seq()).unwrap();
        load(&db, &tables[0], 0..1, 800);
        assert!(feed.next().is_some() && rows.next().is_some());
        let (lent, long) = (cursor.seek(key(5000)).unwrap().unwrap().1, tables[1].get(key(0)));
        let full = resident() - before.0;

        thread::scope(|scope| {
            scope.spawn(|| {
                let error = (0..TABLES[0].0).cycle().find_map(|number| {
                    tables[0].get(key(number)).map(|value| assert_value(Ok(value), noise(number, 800))).err()
                });
                assert_eq!(error.unwrap().kind(), ErrorKind::Closed);
            });
            db.close().unwrap();
        });
        let left = resident().saturating_sub(before.0);
        eprintln!("{} KiB of {} KiB are left", left / KIB, full / KIB);
        assert!(full >= 80 * MIB && left <= 16 * MIB, "{left} of {full} bytes are left");
        assert_eq!(descriptors(), before.2);
        wait_until("the threads have ended", || Status::of_all_threads().count() == before.1);
        assert!(*lent == *noise(5000, 800));
        assert_value(long, noise(0, 128 * KIB));
    });
}

#[test]
fn a_forked_child_can_drop_what_it_inherits() {
    isolated(|dir| {
        let (db, table) = open(&roomy().page_cache(PageCache::Bypass), dir);
        let long = db.table("long").unwrap();
        load(&db, &long, 0..1, MIB);
        load(&db, &table, 0..5000, 500);
        db.flush().unwrap();
        load(&db, &table, 0..10, 500);
        let (mut rows, mut cursor, value) =
            (table.iter(), table.cursor(), long.get(key(0)).unwrap().unwrap());
        assert!(rows.nth(2000).is_some() && cursor.next().unwrap().is_some());
        // The scans are now the last to hold their memtables and files.
        db.compact().unwrap();
        let expected = noise(0, MIB);

        // SAFETY: the child only frees and allocates, which the C library allows after a fork, and then exits.
        let child = unsafe { libc::fork() };
        if child == 0 {
            // These would take the addresses of any maps that the child did not get.
            let own: Vec<Vec<u8>> = (0..64).map(|_| vec![7; 256 * KIB]).collect();
            drop((rows, cursor));
            let is_whole = *value == *expected && own.iter().flatten().all(|&byte| byte == 7);
            drop(value);
            // SAFETY: the call takes no pointers.
            unsafe { libc::_exit(i32::from(!is_whole)) };
        }
        let mut status = 0;
        // SAFETY: the status outlives the call.
        assert_eq!((unsafe { libc::waitpid(child, &raw mut status, 0) }, status), (child, 0));
        assert_rows(rows, (2001..5000).map(|number| (key(number), noise(number, 500))));
    });
}
