//! Reads and writes through one shard's io_uring.
//!
//! The ring never retries. What it cannot do it *declines*, and plain system calls do that from the start,
//! which is sound because a transfer names its offset and the kernel has let go of it by then.

use super::descriptor::descriptor;
use crate::io::{Disks, Operation, Reply, Request, shield};
use io_uring::{IoUring, opcode, types};
use rustix::event::{PollFd, PollFlags, poll};
use slab::Slab;
use std::{
    collections::{BTreeMap, VecDeque},
    io,
    os::fd::{AsFd, AsRawFd, BorrowedFd},
    time::{Duration, Instant},
};

const ENTRIES: u32 = 256;
/// The size of the completion queue. What overflowed it could be had only by entering the ring.
const MOST_TRANSFERS: usize = 2 * ENTRIES as usize;
/// A write that would block takes one of the kernel's workers. So that stuck disks cannot take them all, each has only
/// so many writes in the ring, and the kernel may start enough workers for several.
const MOST_WRITES_PER_DISK: usize = 32;
const MOST_WORKERS: u32 = 128;
/// An entry's length and its result are 32-bit numbers. The rest of a longer buffer takes another entry.
const LONGEST_TRANSFER: usize = 1 << 30;
/// The kernel takes tens of milliseconds to give up on starting a worker, so it is not asked again at once.
const RESPITE: Duration = Duration::from_secs(5);

pub(super) struct Uring {
    ring: IoUring,
    /// Owns each transfer's buffer and file until the kernel has finished with them.
    transfers: Slab<Transfer>,
    /// The transfers in the submission queue, oldest first.
    queued: VecDeque<usize>,
    declined: VecDeque<Operation>,
    writes: BTreeMap<Disks, usize>,
    /// Until this time, everything is declined.
    rests_until: Option<Instant>,
    /// Once this is set the ring is never entered again, so the kernel never sees what is left in its queue.
    refusal: Option<io::Error>,
}

struct Transfer {
    operation: Operation,
    done: usize,
}

impl Uring {
    pub fn new() -> io::Result<Self> {
        // From 5.19, completions wait for the shard's next system call instead of interrupting it. With
        // `DEFER_TASKRUN` they would wait for `io_uring_enter`, and be lost if that were refused.
        let cooperative = IoUring::builder().setup_coop_taskrun().setup_taskrun_flag().build(ENTRIES);
        let ring = cooperative.or_else(|_| IoUring::new(ENTRIES))?;
        if !ring.params().is_feature_ext_arg() {
            return Err(io::Error::other("this kernel's io_uring is older than that of Linux 5.11"));
        }
        // A filter may allow creating a ring but not entering it.
        ring.submit()?;
        // Known from Linux 5.15. The second limit, for sockets and pipes, stays as it is.
        let _ = ring.submitter().register_iowq_max_workers(&mut [MOST_WORKERS, 0]);
        Ok(Self {
            ring,
            transfers: Slab::new(),
            queued: VecDeque::new(),
            declined: VecDeque::new(),
            writes: BTreeMap::new(),
            rests_until: None,
            refusal: None,
        })
    }

    /// Queues a read or a write, and declines anything else.
    pub fn start(&mut self, operation: Operation) {
        self.rests_until.take_if(|time| *time <= Instant::now());
        let is_suited = match operation.request {
            Request::Read { .. } => true,
            Request::Write { .. } => *self.writes_of(&operation) < MOST_WRITES_PER_DISK,
            _ => false,
        };
        if is_suited && self.rests_until.is_none() && self.transfers.len() < MOST_TRANSFERS {
            if matches!(operation.request, Request::Write { .. }) {
                *self.writes_of(&operation) += 1;
            }
            let key = self.transfers.insert(Transfer { operation, done: 0 });
            self.queue(key);
        } else {
            self.declined.push_back(operation);
        }
    }

    pub fn take_declined(&mut self) -> Option<Operation> {
        self.declined.pop_front()
    }

    /// Why the ring takes no more. What was in flight still completes.
    pub fn refusal(&self) -> Option<&io::Error> {
        self.refusal.as_ref()
    }

    pub fn is_idle(&self) -> bool {
        self.transfers.is_empty()
    }

    fn decline(&mut self, key: usize) {
        let operation = self.remove(key);
        self.declined.push_back(operation);
    }

    fn remove(&mut self, key: usize) -> Operation {
        let operation = self.transfers.remove(key).operation;
        if matches!(operation.request, Request::Write { .. }) {
            *self.writes_of(&operation) -= 1;
        }
        operation
    }

    fn writes_of(&mut self, operation: &Operation) -> &mut usize {
        self.writes.entry(operation.reply.tenant.disks).or_default()
    }

    fn queue(&mut self, key: usize) {
        if self.queued.len() == ENTRIES as usize {
            self.submit();
        }
        if self.refusal.is_some() {
            return self.decline(key);
        }
        let Transfer { operation, done } = &mut self.transfers[key];
        let is_read = matches!(operation.request, Request::Read { .. });
        let (Request::Read { file, offset, buffer } | Request::Write { file, offset, buffer }) =
            &mut operation.request
        else {
            unreachable!("only transfers are queued");
        };
        let fd = types::Fd(descriptor(file).as_raw_fd());
        let (offset, rest) = (*offset + *done as u64, &mut buffer[*done..]);
        let (address, len) = (rest.as_mut_ptr(), rest.len().min(LONGEST_TRANSFER) as u32);
        let entry = match is_read {
            true => opcode::Read::new(fd, address, len).offset(offset).build(),
            false => opcode::Write::new(fd, address, len).offset(offset).build(),
        };
        // SAFETY: the buffer is a map that does not move. It and the file stay in `transfers`, untouched,
        // until this entry's completion is reaped or it is certain never to be submitted. `drop` waits for that.
        unsafe { self.ring.submission().push(&entry.user_data(key as u64)) }.expect("the queue has room");
        self.queued.push_back(key);
    }

    /// Empties the submission queue: into the kernel, or else by declining.
    fn submit(&mut self) {
        while !self.queued.is_empty() {
            let outcome = self.ring.submit();
            // A seccomp filter can return any error, or none, so only the queue itself is believed.
            let taken = self.queued.len() - self.ring.submission().len();
            self.queued.drain(..taken);
            if taken == 0 {
                self.refusal =
                    Some(outcome.err().unwrap_or_else(|| io::Error::other("the kernel took no entry")));
                for key in std::mem::take(&mut self.queued) {
                    self.decline(key);
                }
            }
        }
    }

    /// Submits what is queued and answers what is complete, without blocking.
    pub fn exchange(&mut self) {
        if self.queued.is_empty() && self.refusal.is_none() && self.ring.submission().taskrun() {
            // Even if the call is refused, the kernel posts completions on the way back from it.
            let _ = self.ring.submit();
        }
        loop {
            self.submit();
            while let Some(completion) = { self.ring.completion().next() } {
                self.complete(completion.user_data() as usize, completion.result());
            }
            if self.queued.is_empty() {
                return;
            }
        }
    }

    fn complete(&mut self, key: usize, result: i32) {
        let Transfer { operation, done } = &mut self.transfers[key];
        *done += result.max(0) as usize;
        let outcome = match (&mut operation.request, result) {
            (_, error) if error == -libc::EINTR || error == -libc::EAGAIN => return self.decline(key),
            // The process is at its limit of threads, so no worker could be started. Nothing was transferred.
            (_, error) if error == -libc::ECANCELED => {
                self.rests_until = Some(Instant::now() + RESPITE);
                return self.decline(key);
            }
            (_, ..0) => Err(io::Error::from_raw_os_error(-result)),
            (Request::Read { file, offset, buffer }, _) => {
                if result > 0 && *done < buffer.len() && *offset + (*done as u64) < file.len {
                    return self.queue(key);
                }
                buffer.truncate(*done);
                Ok(Reply::Done)
            }
            (Request::Write { buffer, .. }, _) if *done == buffer.len() => Ok(Reply::Done),
            (_, 0) => Err(io::ErrorKind::WriteZero.into()),
            _ => return self.queue(key),
        };
        let Operation { request, reply } = self.remove(key);
        reply.send(request.conclude(outcome));
    }
}

/// It is readable while a completion is waiting.
impl AsFd for Uring {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.ring.as_fd()
    }
}

impl Drop for Uring {
    fn drop(&mut self) {
        self.exchange();
        while !self.is_idle() {
            let _ = poll(&mut [PollFd::new(self, PollFlags::IN)], None);
            self.exchange();
        }
        for operation in self.declined.drain(..) {
            shield(|| drop(operation));
        }
    }
}
