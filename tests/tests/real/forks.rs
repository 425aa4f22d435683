//! A forked child inherits the handles, but neither the database nor its lock.

use crate::{
    child::{Program, crash, isolated},
    support::*,
};
use ringwood::{Batch, ErrorKind, Options};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use std::{fs, thread, time::Duration};

fn fork(child: impl FnOnce()) -> Pid {
    // SAFETY: the child uses only the engine and the allocator, both of which prepare for a fork.
    let Some(pid) = Pid::from_raw(unsafe { libc::fork() }) else {
        child();
        // SAFETY: this ends the child without running the parent's exit handlers.
        unsafe { libc::_exit(0) }
    };
    pid
}

#[test]
fn a_child_gets_errors_and_leaves_the_parent_alone() {
    isolated(|dir| {
        let (db, table) = open(&cramped(), dir);
        load(&db, &table, 0..1000, 100);
        db.flush().unwrap();
        load(&db, &table, 1000..1010, 100);
        let (mut rows, snapshot, commit) = (table.iter(), db.snapshot(), db.submit(Batch::new()).unwrap());
        rows.next().unwrap().unwrap();
        let (inherited_db, inherited) = (db.clone(), table.clone());

        let (runtime, mut ingestion) = (db.runtime().unwrap(), table.ingestion().unwrap());
        let child = fork(move || {
            let (db, table) = (inherited_db, inherited);
            assert_fails(table.get(key(1)), ErrorKind::Closed);
            assert_fails(table.put("key", ""), ErrorKind::Closed);
            assert_fails(ingestion.put("key", ""), ErrorKind::Closed);
            assert_fails(table.add("count", 1), ErrorKind::Closed);
            assert_fails(block_on(table.put_async("key", "")), ErrorKind::Closed);
            assert_fails(snapshot.get(&table, key(1)), ErrorKind::Closed);
            assert_fails(rows.next().unwrap(), ErrorKind::Closed);
            assert_fails(commit.wait(), ErrorKind::Closed);
            assert_fails(db.begin().commit(), ErrorKind::Closed);
            assert_fails(db.table("new"), ErrorKind::Closed);
            assert_fails(db.flush(), ErrorKind::Closed);
            assert_fails(db.close(), ErrorKind::Closed);
            assert!(db.stats().failure.is_some());
            assert_fails(runtime.set_memory(64 * MIB), ErrorKind::Closed);
            assert_fails(Options::new().runtime(&runtime).open(dir.join("other")), ErrorKind::Closed);
            assert_eq!(runtime.stats().databases, 0);
            drop((db, table, rows, snapshot, runtime, ingestion));
            assert_fails(cramped().open(dir), ErrorKind::Locked);
            round_trip(&cramped(), &dir.join("its own"), 100);
        });
        assert_eq!(waitpid(Some(child), WaitOptions::empty()).unwrap().unwrap().1.exit_status(), Some(0));
        assert_fails(cramped().open(dir), ErrorKind::Locked);
        load(&db, &table, 1010..1020, 100);
        assert_loaded(&table, 0..1020, 100);
        db.close().unwrap();
    });
}

#[test]
fn a_child_that_outlives_its_parent_holds_no_lock() {
    let program = Program::new(|dir, _| {
        let _db = open(&cramped(), &dir.join("data"));
        let child = fork(|| {
            // SAFETY: nothing prints any more, and the test reads this until every copy is closed.
            unsafe { libc::close(libc::STDOUT_FILENO) };
            thread::sleep(Duration::from_secs(60));
        });
        fs::write(dir.join("pid"), child.as_raw_nonzero().to_string()).unwrap();
        crash();
    });
    let dir = scratch();
    program.start(dir.path(), 0).await_crash();
    let opened = cramped().open(dir.path().join("data"));
    let child = Pid::from_raw(fs::read_to_string(dir.path().join("pid")).unwrap().parse().unwrap());
    kill_process(child.unwrap(), Signal::KILL).expect("the child is still there");
    opened.unwrap();
}
