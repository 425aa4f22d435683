//! A running runtime. It ends when the last reference to it is dropped, and each open database holds one.

use super::{
    attachment::Attachment,
    executor::Executor,
    janitor,
    members::{Members, Sizing},
    shard::Shard,
};
use crate::{
    base::{ProcessId, Result},
    io::{Disks, IoPath, Lane, Latch, Mailbox, Platform, Pools, Port, Tenant, TenantId},
    memory::Budget,
    resources::Resources,
};
use crossbeam_channel::Sender;
use parking_lot::Mutex;
use std::{sync::Arc, time::Duration};

pub(crate) struct HostConfig {
    pub sizing: Sizing,
    /// That of `sizing` with no databases. It says how many shards there are.
    pub budget: Budget,
    pub open_files: usize,
}

pub(crate) struct Host {
    pub platform: Arc<dyn Platform>,
    pub resources: Arc<Resources>,
    io_path: IoPath,
    shards: Vec<ShardHandle>,
    members: Mutex<Members>,
    /// The runtime's own executors, which keep the shards running.
    attachment: Arc<Attachment>,
    /// `None` only while it is dropped.
    running: Option<Arc<Running>>,
    process: ProcessId,
}

struct ShardHandle {
    mailbox: Arc<Mailbox>,
    arrivals: Sender<Executor>,
}

/// Dropped by the last shard to end.
struct Running {
    resources: Arc<Resources>,
    then: Mutex<Option<Box<dyn FnOnce() + Send>>>,
    ended: Arc<Latch>,
}

/// A database's place in a runtime.
pub(crate) struct Membership {
    /// `None` once it has left.
    host: Option<Arc<Host>>,
    id: TenantId,
}

impl Host {
    pub fn start(platform: Arc<dyn Platform>, config: HostConfig) -> Result<Arc<Self>> {
        platform.check_may_block()?;
        let resources = Resources::new(config.budget, platform.machine(), Pools::new(0, config.open_files))?;
        let ports: Vec<_> =
            (0..config.budget.shards).map(|_| Port::new(Mailbox::new(), Tenant::default())).collect();
        let ended = Latch::new(&platform, Duration::ZERO);
        let running = Running { resources: resources.clone(), then: Mutex::default(), ended };
        let mut host = Self {
            attachment: Attachment::new(ports.clone(), |_| {}, drop),
            running: Some(Arc::new(running)),
            members: Mutex::new(Members::new(config.sizing)),
            shards: Vec::new(),
            io_path: IoPath::default(),
            process: ProcessId::current(),
            resources,
            platform,
        };
        ports.into_iter().try_for_each(|port| host.start_shard(port))?;
        Ok(Arc::new(host))
    }

    fn start_shard(&mut self, port: Arc<Port>) -> Result<()> {
        let (mailbox, (sender, arrivals)) = (port.mailbox.clone(), crossbeam_channel::unbounded());
        let mut executor = Executor::new(port.clone(), self.attachment.clone());
        if self.shards.is_empty() {
            let lane = Lane::of_tenant(self.platform.clone(), &self.resources.pools, TenantId::default());
            executor.add_background(&Arc::new(lane.through(port)), async |lane| janitor::run(&lane).await);
        }
        let handle = ShardHandle { mailbox: mailbox.clone(), arrivals: sender };
        handle.send(executor);
        let running = self.running.clone().expect("it is running");
        self.io_path =
            self.platform.spawn(mailbox.clone(), Box::new(Shard::new(mailbox, arrivals, running)))?;
        self.shards.push(handle);
        Ok(())
    }

    /// Fails in a forked child, which has none of the shards.
    pub fn check_process(&self) -> Result<()> {
        self.process.check()
    }

    pub fn io_path(&self) -> IoPath {
        if self.platform.has_lost_io_uring() { IoPath::Syscalls } else { self.io_path }
    }

    pub fn shards(&self) -> usize {
        self.shards.len()
    }

    pub fn databases(&self) -> usize {
        self.members.lock().len()
    }

    pub fn set_memory(&self, bytes: usize) {
        self.change_members(|members| members.sizing = Sizing::Fixed(bytes));
    }

    /// `cap` limits the database's memory.
    pub fn join(self: &Arc<Self>, cap: Option<usize>) -> Membership {
        Membership { id: self.change_members(|members| members.add(cap)), host: Some(self.clone()) }
    }

    fn change_members<T>(&self, change: impl FnOnce(&mut Members) -> T) -> T {
        let mut members = self.members.lock();
        let result = change(&mut members);
        let (budget, total) = (self.resources.budget(), members.budget());
        if total != budget.total {
            self.resources.set_budget(budget.resized(total));
        }
        drop(members);
        self.resources.cache.trim();
        result
    }

    /// Starts an executor on the shard of its port.
    pub fn attach(&self, executor: Executor) {
        let is_its_own = |shard: &&ShardHandle| Arc::ptr_eq(&shard.mailbox, &executor.port.mailbox);
        self.shards.iter().find(is_its_own).expect("the port is this runtime's").send(executor);
    }
}

impl ShardHandle {
    fn send(&self, executor: Executor) {
        let tenant = executor.port.tenant.id;
        let _ = self.arrivals.send(executor);
        self.mailbox.wake(tenant);
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        // A forked child has references for the shards, which it never drops, so nothing ends there.
        let Some(running) = self.running.take().filter(|_| self.process.is_current()) else { return };
        let ended = running.ended.clone();
        drop(running);
        self.attachment.shut_down(Ok(()));
        // A shard is refused the wait, and needs none.
        let _ = ended.wait();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.resources.close();
        self.ended.set(Ok(()));
        if let Some(then) = self.then.get_mut().take() {
            then();
        }
    }
}

impl Membership {
    pub fn host(&self) -> &Arc<Host> {
        self.host.as_ref().expect("it has not left")
    }

    /// A lane for the database's callers.
    pub fn lane(&self) -> Lane {
        Lane::of_tenant(self.host().platform.clone(), &self.host().resources.pools, self.id)
    }

    /// Ports to `count` of the shards. Each database begins at another, so that their logs are spread.
    pub fn ports(&self, disks: Disks, count: usize) -> Vec<Arc<Port>> {
        let (shards, tenant) = (&self.host().shards, Tenant { id: self.id, disks });
        let first = (self.id.0 - 1) as usize % shards.len();
        shards
            .iter()
            .cycle()
            .skip(first)
            .take(count)
            .map(|shard| Port::new(shard.mailbox.clone(), tenant))
            .collect()
    }

    /// Takes the database's files out of the runtime's set.
    pub fn close_files(&self) {
        self.host().resources.pools.open_files.remove_all_of(self.id);
    }

    /// Runs `then` once the database has left, and if it was the runtime's last user, once the shards have ended.
    pub fn leave(mut self, then: impl FnOnce() + Send + 'static) {
        match self.remove().and_then(Arc::into_inner) {
            Some(host) => *host.running.as_ref().expect("it is running").then.lock() = Some(Box::new(then)),
            None => then(),
        }
    }

    fn remove(&mut self) -> Option<Arc<Host>> {
        let host = self.host.take()?;
        host.change_members(|members| members.remove(self.id));
        Some(host)
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        if self.host.is_some() {
            self.close_files();
            self.remove();
        }
    }
}
