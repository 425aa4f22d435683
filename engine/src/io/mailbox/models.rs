//! Mail and wake-ups race a shard that is falling asleep or closing. One that is lost is a deadlock.

use super::{MAIL, Mailbox, Operation, Replier, Reply, Request, Time};
use crate::base::{
    Result,
    sync::{AtomicBool, check, spawn},
};
use futures_channel::oneshot;
use loom::sync::Notify;
use std::sync::{Arc, atomic::Ordering::Relaxed};

/// The steps of a shard's loop, until `look` has found `wanted` things.
fn run_shard(mailbox: &Mailbox, doorbell: &Notify, mut wanted: usize, mut look: impl FnMut() -> usize) {
    loop {
        mailbox.wake_up();
        wanted -= look();
        if wanted == 0 {
            return;
        }
        if mailbox.fall_asleep() {
            doorbell.wait();
        } else {
            loom::thread::yield_now();
        }
    }
}

fn with_doorbell() -> (Arc<Mailbox>, Arc<Notify>) {
    let (mailbox, doorbell) = (Mailbox::new(), Arc::new(Notify::new()));
    let button = doorbell.clone();
    mailbox.set_doorbell(move || button.notify());
    (mailbox, doorbell)
}

fn send(mailbox: &Arc<Mailbox>) -> oneshot::Receiver<Result<Reply>> {
    let (reply, receiver) = Replier::new(None);
    mailbox.send(Operation { request: Request::List { dir: std::path::Path::new("").into() }, reply });
    receiver
}

#[test]
fn a_shard_never_sleeps_on_an_operation_or_a_timer() {
    check(3, || {
        let (mailbox, doorbell) = with_doorbell();
        let sender = spawn(&mailbox, |mailbox| drop(send(mailbox)));
        let timer = spawn(&mailbox, |mailbox| _ = mailbox.set_timer(Time::ZERO, mailbox.waker(0)));
        run_shard(&mailbox, &doorbell, 2, || {
            let operations = std::iter::from_fn(|| mailbox.receive()).count();
            mailbox.fire_timers(Time::ZERO);
            operations + mailbox.take_ready() as usize
        });
        [sender, timer].into_iter().for_each(|thread| thread.join().unwrap());
    });
}

/// The lock in the channel's stand-in orders more than the channel does. This mail orders nothing.
#[test]
fn a_shard_that_wakes_up_sees_the_mail_that_woke_it() {
    check(4, || {
        let (mailbox, doorbell) = with_doorbell();
        let mail = Arc::new(AtomicBool::new(false));
        let sent = mail.clone();
        let sender = spawn(&mailbox, move |mailbox| {
            sent.store(true, Relaxed);
            mailbox.raise(MAIL);
        });
        run_shard(&mailbox, &doorbell, 1, || mail.load(Relaxed).into());
        sender.join().unwrap();
    });
}

#[test]
fn a_woken_task_runs_and_sees_why_it_was_woken() {
    check(3, || {
        let (mailbox, doorbell) = with_doorbell();
        let causes = Arc::new([(); 2].map(|()| AtomicBool::new(false)));
        let wakers = [0, 1].map(|task| {
            let waker = mailbox.waker(task);
            spawn(&causes, move |causes| {
                causes[task].store(true, Relaxed);
                waker.wake();
            })
        });
        run_shard(&mailbox, &doorbell, 2, || {
            let ready = mailbox.take_ready();
            (0..2)
                .filter(|task| ready >> task & 1 == 1)
                .inspect(|&task| assert!(causes[task].load(Relaxed)))
                .count()
        });
        wakers.into_iter().for_each(|thread| thread.join().unwrap());
    });
}

#[test]
fn an_operation_sent_during_a_close_is_failed() {
    check(4, || {
        let mailbox = Mailbox::new();
        let sender = spawn(&mailbox, send);
        mailbox.close();
        assert!(sender.join().unwrap().try_recv().is_err(), "the operation is still queued");
    });
}

#[test]
fn a_timer_set_during_a_close_fires_or_its_owner_sees_the_close() {
    check(4, || {
        let mailbox = Mailbox::new();
        let owner = spawn(&mailbox, |mailbox| {
            mailbox.set_timer(Time::from_secs(1), mailbox.waker(0));
            mailbox.is_closed()
        });
        mailbox.close();
        assert!(owner.join().unwrap() || mailbox.take_ready() == 1);
    });
}
