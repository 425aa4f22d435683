//! What the engine's own threads do when they are idle, and when the program's code panics on them.

use crate::{child::isolated, restrictions::*, support::*};
use ringwood::PageCache;
use std::{
    fs, panic,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    task::{Context, Poll, Wake, Waker},
    thread,
};

/// The kernel counts a thread that sleeps in `io_uring_enter` as waiting for I/O, and one in `ppoll` as idle.
#[test]
fn an_idle_shard_does_not_count_as_waiting_for_io() {
    isolated(|dir| {
        let (db, table) = open(&cramped().shards(2), dir);
        load(&db, &table, 0..2000, KIB);
        db.flush().unwrap();
        let is_in_ppoll = |shard: Status| {
            let call = fs::read_to_string(format!("/proc/self/task/{}/syscall", shard.field("Pid"))).unwrap();
            call.starts_with(&format!("{} ", libc::SYS_ppoll))
        };
        wait_until("both shards sleep in ppoll", || shard_threads().map(is_in_ppoll).eq([true; 2]));
    });
}

/// Counts its panics.
struct Faulty(AtomicUsize);

impl Wake for Faulty {
    fn wake(self: Arc<Self>) {
        if thread::current().name().is_some_and(|name| name.starts_with("ringwood")) {
            self.0.fetch_add(1, SeqCst);
            panic!("a faulty waker");
        }
    }
}

#[test]
fn a_waker_that_panics_when_its_read_is_done_harms_nobody() {
    const ROWS: usize = 20_000;
    isolated(|dir| {
        let exit = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if info.payload_as_str() != Some("a faulty waker") {
                exit(info);
            }
        }));
        for io_path in IO_PATHS {
            let options = cramped().io_path(io_path).page_cache(PageCache::Bypass);
            let (db, table) = open(&options, &dir.join(io_path.to_string()));
            load(&db, &table, 0..ROWS, 500);
            db.flush().unwrap();
            let faulty = Arc::new(Faulty(0.into()));
            let waker = Waker::from(faulty.clone());
            // That is more panics than there can be helper threads.
            for number in (0..ROWS).step_by(20).take_while(|_| faulty.0.load(SeqCst) < 100) {
                let mut read = pin!(table.get_async(key(number)));
                wait_until("the read ends", || match read.as_mut().poll(&mut Context::from_waker(&waker)) {
                    Poll::Ready(value) => *value.unwrap().unwrap() == *noise(number, 500),
                    Poll::Pending => false,
                });
            }
            assert!(faulty.0.load(SeqCst) >= 100);
            load(&db, &table, 0..1000, 500);
            db.flush().unwrap();
            db.close().unwrap();
        }
    });
}
