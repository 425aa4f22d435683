use super::{
    Activity, Closer, CommitTime, FairPermit, File, LONG_WRITE, Mailbox, OpenFiles, Operation, Platform,
    Pools, Port, Replier, Reply, Request, Tally, Tenant, TenantId, Time, Timeline, boxed,
    job_sender::JobSender, mailbox::TimerId,
};
use crate::{
    base::{AsOf, Error, Result, Timestamp},
    format::clock::ClockRecord,
    memory::{BLOCK, Buffer, BufferPool, MemoryAccount},
};
use futures_channel::oneshot;
use futures_util::{
    FutureExt,
    future::{Either, Ready, ready, select},
};
use std::{
    future::poll_fn,
    ops::Range,
    pin::{Pin, pin},
    sync::{Arc, OnceLock, atomic::Ordering::Relaxed},
    task::{Context, Poll, Waker},
};

/// Where a piece of code's I/O is done: on the calling thread at once, or by a shard.
/// The same `async` code serves both, and on the caller's lane it never has to wait to be polled again.
#[derive(Clone)]
pub(crate) struct Lane {
    shared: Arc<Shared>,
    shard: Option<Arc<Port>>,
    /// Set on a lane that callers' futures use. They may be parked, so this does what needs a permit for them.
    proxy: Option<Arc<JobSender>>,
    permit: Option<Arc<FairPermit>>,
    is_elsewhere: bool,
    /// An open database's is set by [`resuming`](Self::resuming). Any other starts when it is first read.
    timeline: Arc<OnceLock<Timeline>>,
}

/// What all the lanes of one database have in common.
struct Shared {
    platform: Arc<dyn Platform>,
    pools: Arc<Pools>,
    tenant: TenantId,
    memory: Arc<MemoryAccount>,
    tally: Tally,
    closer: Arc<Closer>,
}

/// Runs a future that does all of its I/O on the caller's lane.
#[inline]
pub(crate) fn at_once<T>(future: impl Future<Output = T>) -> T {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => output,
        Poll::Pending => unreachable!("nothing on the caller's lane is ever pending"),
    }
}

/// A request that has been started. It goes on even if this is dropped.
pub(crate) struct InFlight(Either<Ready<Result<Reply>>, oneshot::Receiver<Result<Reply>>>);

impl Future for InFlight {
    type Output = Result<Reply>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        match &mut self.0 {
            Either::Left(done) => done.poll_unpin(context),
            Either::Right(reply) => {
                reply.poll_unpin(context).map(|sent| sent.unwrap_or_else(|_| Err(Error::closed())))
            }
        }
    }
}

impl Lane {
    /// A caller's lane for work that belongs to no runtime.
    pub fn standalone(platform: Arc<dyn Platform>, spare_buffers: usize) -> Self {
        const OPEN_FILES: usize = 16;
        Self::of_tenant(platform, &Pools::new(spare_buffers, OPEN_FILES), TenantId::default())
    }

    /// A caller's lane, with an account of its own.
    pub fn of_tenant(platform: Arc<dyn Platform>, pools: &Arc<Pools>, tenant: TenantId) -> Self {
        let memory = pools.memory.for_database();
        let shared = Arc::new(Shared {
            platform,
            pools: pools.clone(),
            tenant,
            memory,
            tally: Tally::default(),
            closer: Arc::default(),
        });
        Self { shared, shard: None, proxy: None, permit: None, is_elsewhere: false, timeline: Arc::default() }
    }

    /// A lane that keeps the time of the database whose record this is.
    pub fn resuming(self, clock: &ClockRecord) -> Self {
        let timeline = Timeline::resume(self.shared.platform.clone(), clock);
        Self { timeline: Arc::new(timeline.into()), ..self }
    }

    pub fn through(&self, shard: Arc<Port>) -> Self {
        Self { shard: Some(shard), ..self.clone() }
    }

    pub(super) fn with_proxy(&self, shard: JobSender) -> Self {
        Self { proxy: Some(Arc::new(shard)), ..self.clone() }
    }

    pub fn proxy(&self) -> Option<Proxy<'_>> {
        self.proxy.as_deref().map(|shard| Proxy { lane: self, shard })
    }

    /// A lane whose requests keep the permit until the last of them is done.
    pub fn holding(&self, permit: FairPermit) -> Self {
        Self { permit: Some(Arc::new(permit)), ..self.clone() }
    }

    /// A lane for work on a device that is not the database's, so that its being stuck holds up no commit.
    pub fn elsewhere(&self) -> Self {
        Self { is_elsewhere: true, ..self.clone() }
    }

    /// A lane on which all I/O fails at once, for finding out what can be done without any.
    pub fn without_io(&self) -> Self {
        let nobody = Port::new(Mailbox::new(), Tenant::default());
        nobody.close();
        self.through(nobody)
    }

    pub fn is_caller(&self) -> bool {
        self.shard.is_none()
    }

    /// Whether every request would fail.
    pub fn is_cut_off(&self) -> bool {
        self.shard.as_ref().is_some_and(|shard| shard.is_closed())
    }

    pub fn platform(&self) -> &Arc<dyn Platform> {
        &self.shared.platform
    }

    pub fn now(&self) -> Time {
        self.shared.platform.now()
    }

    #[inline]
    pub fn timeline(&self) -> &Timeline {
        self.timeline.get_or_init(|| Timeline::resume(self.shared.platform.clone(), &ClockRecord::default()))
    }

    #[inline]
    pub fn time_of(&self, read: AsOf) -> Timestamp {
        read.time.unwrap_or_else(|| self.timeline().now())
    }

    pub fn tally(&self) -> &Tally {
        &self.shared.tally
    }

    pub fn note(&self, activity: Activity) {
        self.shared.tally.add(activity);
        self.shared.platform.note(activity);
    }

    pub fn buffer(&self, len: usize) -> Result<Buffer> {
        self.buffers().take(len, self.memory())
    }

    pub fn pools(&self) -> &Arc<Pools> {
        &self.shared.pools
    }

    pub fn buffers(&self) -> &Arc<BufferPool> {
        &self.shared.pools.buffers
    }

    pub fn open_files(&self) -> &Arc<OpenFiles> {
        &self.shared.pools.open_files
    }

    pub fn memory(&self) -> &Arc<MemoryAccount> {
        &self.shared.memory
    }

    pub fn tenant_id(&self) -> TenantId {
        self.shared.tenant
    }

    /// Whom a shard does this lane's work for.
    pub fn tenant(&self) -> Tenant {
        let own = Tenant { id: self.tenant_id(), ..Tenant::default() };
        self.shard.as_ref().map_or(own, |shard| shard.tenant).working(self.is_elsewhere)
    }

    pub fn closer(&self) -> &Arc<Closer> {
        &self.shared.closer
    }

    /// Makes a request that opens a file. If the process is out of descriptors, those in the runtime's set make way.
    pub async fn start_opening(&self, request: impl Fn() -> Request) -> Result<Reply> {
        let reply = loop {
            match self.start(request()).await {
                Err(error) if error.is_out_of_descriptors() && self.open_files().close_half() => {}
                outcome => break outcome?,
            }
        };
        if let Reply::File(file) = &reply
            && file.is_remote
        {
            let (closer, is_elsewhere) = (self.closer().clone(), self.is_elsewhere);
            file.close_with(move |handle| closer.close(handle, is_elsewhere));
        }
        Ok(reply)
    }

    /// Bounds the descriptors and buffers of a runtime's changes to names. A caller's thread is its own bound.
    pub(super) async fn permit_file_change(&self) -> Option<FairPermit> {
        if self.is_caller() || self.proxy.is_some() {
            return None;
        }
        Some(self.shared.pools.file_changes.acquire(self.tenant()).await)
    }

    pub fn start(&self, request: Request) -> InFlight {
        let Some(shard) = &self.shard else {
            return InFlight(Either::Left(ready(self.shared.platform.perform(request))));
        };
        let Some(unfinished) = shard.begin_request() else {
            return InFlight(Either::Left(ready(Err(Error::closed()))));
        };
        let (reply, receiver) = Replier::new(self.tenant(), (self.permit.clone(), unfinished));
        shard.mailbox.send(Operation { request, reply });
        InFlight(Either::Right(receiver))
    }

    /// Ends this turn, so that the shard can see to anything more urgent.
    pub async fn yield_now(&self) {
        let mut paused = self.is_caller();
        poll_fn(|context| {
            if std::mem::replace(&mut paused, true) {
                return Poll::Ready(());
            }
            context.waker().wake_by_ref();
            Poll::Pending
        })
        .await;
    }

    pub async fn sleep_until(&self, time: Time) {
        let Some(shard) = &self.shard else {
            return self.shared.platform.sleep(time.saturating_sub(self.now()));
        };
        let mut timer = None;
        poll_fn(|context| {
            timer = Some(Timer {
                shard: &shard.mailbox,
                id: shard.mailbox.set_timer(time, context.waker().clone()),
            });
            if self.now() >= time || shard.is_closed() { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }

    /// Waits for `event`, or until `deadline` if there is one.
    pub async fn wait(&self, event: impl Future<Output = ()> + Unpin, deadline: Option<Time>) {
        match deadline {
            Some(deadline) => drop(select(event, pin!(self.sleep_until(deadline))).await),
            None => event.await,
        }
    }

    /// Reads at least `wanted`, and returns the bytes with the offset that they begin at.
    pub async fn read(&self, file: &File, wanted: Range<u64>) -> Result<(u64, Buffer)> {
        let cut_short = |at| Error::corrupt(&file.path, at, "the file ends too soon");
        if wanted.end > file.len || wanted.start > wanted.end {
            return Err(cut_short(file.len));
        }
        // Devices that accept smaller reads still serve whole blocks faster.
        let alignment = if file.is_direct { BLOCK as u64 } else { 1 };
        let offset = wanted.start / alignment * alignment;
        let buffer = self.buffer((wanted.end.next_multiple_of(alignment) - offset) as usize)?;
        let Reply::Buffer(buffer) = self.start(Request::Read { file: file.clone(), offset, buffer }).await?
        else {
            unreachable!("a read is answered with its buffer");
        };
        self.shared.tally.bytes_read.fetch_add(buffer.len() as u64, Relaxed);
        let end = offset + buffer.len() as u64;
        if end < wanted.end { Err(cut_short(end)) } else { Ok((offset, buffer)) }
    }

    /// As [`Platform::read_resident`].
    pub fn read_resident(
        &self,
        file: &File,
        wanted: Range<u64>,
        around: Option<Range<u64>>,
    ) -> Option<Vec<u8>> {
        if file.is_direct || wanted.is_empty() || wanted.end > file.len {
            return None;
        }
        let bytes = self.shared.platform.read_resident(file, wanted, around)?;
        self.shared.tally.bytes_read.fetch_add(bytes.len() as u64, Relaxed);
        Some(bytes)
    }

    pub fn write(&self, file: &File, offset: u64, buffer: Buffer) -> InFlight {
        self.shared.tally.bytes_written.fetch_add(buffer.len() as u64, Relaxed);
        self.start(Request::Write { file: file.clone(), offset, buffer })
    }

    /// Before a write of `len` bytes: waits while another database's commits have the right of way.
    pub async fn give_way(&self, file: &File, len: usize) {
        let stop = || self.pools().right_of_way.stops(self.tenant_id(), file.identity.device);
        if len >= LONG_WRITE
            && let Some(until) = stop().filter(|&until| self.now() < until)
        {
            boxed(|| self.sleep_until(until)).await;
        }
    }

    pub fn note_short_commit(&self, commit: CommitTime) {
        self.pools().right_of_way.note_commit(self.tenant_id(), commit, || self.now());
    }

    /// Writes `bytes` at the start of a file, and zeros from there to `len` or the next block boundary.
    /// Each write is of up to `step` bytes.
    pub async fn write_padded(&self, file: &File, bytes: &[u8], len: u64, step: usize) -> Result<()> {
        let len = (len as usize).max(bytes.len()).next_multiple_of(BLOCK);
        for offset in (0..len).step_by(step) {
            let mut buffer = self.buffer(step.min(len - offset))?;
            let content = &bytes[offset.min(bytes.len())..bytes.len().min(offset + step)];
            buffer[..content.len()].copy_from_slice(content);
            buffer[content.len()..].fill(0);
            self.give_way(file, buffer.len()).await;
            self.write(file, offset as u64, buffer).await?;
        }
        Ok(())
    }

    pub async fn sync(&self, file: &File) -> Result<()> {
        self.start(Request::Sync { file: file.clone() }).await.map(drop)
    }
}

/// The shard that works on behalf of a lane's callers.
pub(crate) struct Proxy<'a> {
    lane: &'a Lane,
    shard: &'a JobSender,
}

impl Proxy<'_> {
    /// Runs a job that changes nothing on the shard's own lane. Dropping the future withdraws it.
    pub fn read<T, F, J>(&self, job: J) -> impl Future<Output = Result<T>> + use<T, F, J>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
        J: FnOnce(Lane) -> F,
    {
        self.shard.read(job(Lane { proxy: None, permit: None, ..self.lane.clone() }))
    }
}

/// Cancels its timer when it is dropped.
struct Timer<'a> {
    shard: &'a Mailbox,
    id: TimerId,
}

impl Drop for Timer<'_> {
    fn drop(&mut self) {
        self.shard.cancel_timer(self.id);
    }
}
