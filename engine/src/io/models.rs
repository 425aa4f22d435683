//! Mail and wake-ups race a shard that is falling asleep or closing. One that is lost is a deadlock.

use crate::{
    base::{
        Result,
        sync::{AtomicBool, check, spawn},
    },
    io::{Mailbox, Operation, Port, Replier, Reply, Request, Tenant, Time},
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

fn port_of(mailbox: &Arc<Mailbox>) -> Arc<Port> {
    Port::new(mailbox.clone(), Tenant::default())
}

/// The tasks that a shard finds ready.
fn take_ready(port: &Port) -> u32 {
    let woken = port.mailbox.take_has_woken().then(|| std::iter::from_fn(|| port.mailbox.next_woken()));
    woken.into_iter().flatten().fold(0, |ready, _| ready | port.take_ready())
}

fn send(mailbox: &Arc<Mailbox>) -> oneshot::Receiver<Result<Reply>> {
    let (reply, receiver) = Replier::new(Tenant::default(), ());
    mailbox.send(Operation { request: Request::List { dir: std::path::Path::new("").into() }, reply });
    receiver
}

#[test]
fn a_shard_never_sleeps_on_an_operation_or_a_timer() {
    check(3, || {
        let (mailbox, doorbell) = with_doorbell();
        let sender = spawn(&mailbox, |mailbox| drop(send(mailbox)));
        let port = port_of(&mailbox);
        let timer = spawn(&port, |port| _ = port.mailbox.set_timer(Time::ZERO, port.waker(0)));
        run_shard(&mailbox, &doorbell, 2, || {
            let operations = std::iter::from_fn(|| mailbox.receive()).count();
            mailbox.fire_timers(Time::ZERO);
            operations + take_ready(&port) as usize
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
            mailbox.note_mail();
        });
        run_shard(&mailbox, &doorbell, 1, || mail.load(Relaxed).into());
        sender.join().unwrap();
    });
}

#[test]
fn a_woken_task_runs_and_sees_why_it_was_woken() {
    check(3, || {
        let (mailbox, doorbell) = with_doorbell();
        let port = port_of(&mailbox);
        let causes = Arc::new([(); 2].map(|()| AtomicBool::new(false)));
        let wakers = [0, 1].map(|task| {
            let waker = port.waker(task);
            spawn(&causes, move |causes| {
                causes[task].store(true, Relaxed);
                waker.wake();
            })
        });
        run_shard(&mailbox, &doorbell, 2, || {
            let ready = take_ready(&port);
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
        let port = port_of(&Mailbox::new());
        let owner = spawn(&port, |port| {
            port.mailbox.set_timer(Time::from_secs(1), port.waker(0));
            port.mailbox.is_closed()
        });
        port.mailbox.close();
        assert!(owner.join().unwrap() || take_ready(&port) == 1);
    });
}

#[test]
fn a_shard_sees_a_closed_port_drain_and_no_request_begins_afterwards() {
    check(3, || {
        let (mailbox, doorbell) = with_doorbell();
        let (port, has_ended) = (port_of(&mailbox), Arc::new(AtomicBool::new(false)));
        let seen_ended = has_ended.clone();
        let sender = spawn(&port, move |port| {
            if let Some(_unfinished) = port.begin_request() {
                assert!(!seen_ended.load(Relaxed));
            }
        });
        port.close();
        run_shard(&mailbox, &doorbell, 1, || {
            let is_woken = mailbox.take_has_woken();
            (is_woken && port.has_drained()).into()
        });
        has_ended.store(true, Relaxed);
        sender.join().unwrap();
    });
}
