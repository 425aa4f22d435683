use crate::{
    base::{ProcessId, Result, Seq, Value},
    commit::Admitted,
    io::Latch,
};
use futures_util::{Stream, StreamExt, future::BoxFuture, stream::BoxStream};
use std::{
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

/// A write that has its place in the commit order. Wait for it, or `.await` it, to know that it is durable.
///
/// Dropping it does not cancel the write.
///
/// ```
/// # let dir = tempfile::tempdir().unwrap();
/// # let db = ringwood::Db::open(dir.path())?;
/// # let users = db.table("users")?;
/// let mut batch = ringwood::Batch::new();
/// batch.put(&users, "ada", "1815");
/// let commit = db.submit(batch)?;
/// let seq = commit.seq(); // known before it is durable
/// assert_eq!(commit.wait()?, seq);
/// # Ok::<(), ringwood::Error>(())
/// ```
pub struct Commit {
    seq: Seq,
    latch: Option<Arc<Latch>>,
    slot: Option<usize>,
    process: ProcessId,
}

impl Commit {
    /// Its position in the commit order.
    pub fn seq(&self) -> Seq {
        self.seq
    }

    /// Blocks until it is durable and visible, and with it every earlier commit.
    pub fn wait(&self) -> Result<Seq> {
        self.process.check()?;
        self.latch.as_ref().map_or(Ok(()), |latch| latch.wait()).map(|()| self.seq)
    }
}

impl From<Admitted> for Commit {
    fn from(Admitted { seq, latch, .. }: Admitted) -> Self {
        Self { seq, latch, slot: None, process: ProcessId::current() }
    }
}

impl Future for Commit {
    type Output = Result<Seq>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<Seq>> {
        let Self { seq, latch, slot, process } = self.get_mut();
        process.check()?;
        latch.as_ref().map_or(Poll::Ready(Ok(())), |latch| latch.poll(slot, context)).map_ok(|()| *seq)
    }
}

impl fmt::Debug for Commit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Commit").field(&self.seq).finish()
    }
}

/// The future of an async call. It owns what it needs, runs on any executor and never blocks.
///
/// It counts as a handle, and dropping a database's last handle waits for it to close.
/// [`close_async`](crate::Db::close_async) first, and there is nothing left to wait for.
#[must_use = "a future does nothing until it is awaited"]
pub struct Pending<T> {
    future: BoxFuture<'static, Result<T>>,
    process: ProcessId,
}

impl<T> Pending<T> {
    pub(super) fn new(future: impl Future<Output = Result<T>> + Send + 'static) -> Self {
        Self { future: Box::pin(future), process: ProcessId::current() }
    }
}

impl<T> Future for Pending<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        self.process.check()?;
        self.future.as_mut().poll(context)
    }
}

impl<T> fmt::Debug for Pending<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Pending")
    }
}

/// An iterator's rows for async code: a shard reads whatever is not in memory.
///
/// ```
/// # let dir = tempfile::tempdir().unwrap();
/// # let db = ringwood::Db::open(dir.path())?;
/// # let users = db.table("users")?;
/// # users.put("grace", "1906")?;
/// # tokio::runtime::Runtime::new().unwrap().block_on(async {
/// let (mut rows, mut bytes) = (users.prefix("gr").stream(), 0);
/// while let Some(row) = rows.next().await {
///     bytes += row?.1.len();
/// }
/// assert_eq!(bytes, 4);
/// # Ok::<(), ringwood::Error>(())
/// # })?;
/// # Ok::<(), ringwood::Error>(())
/// ```
#[must_use = "a stream reads nothing until it is polled"]
pub struct Rows<T = (Value, Value)>(BoxStream<'static, Result<T>>);

impl<T> Rows<T> {
    pub(super) fn new(stream: impl Stream<Item = Result<T>> + Send + 'static) -> Self {
        Self(stream.fuse().boxed())
    }

    /// The next row. Dropping the future loses none.
    pub async fn next(&mut self) -> Option<Result<T>> {
        self.0.next().await
    }
}

impl<T> Stream for Rows<T> {
    type Item = Result<T>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<T>>> {
        self.0.poll_next_unpin(context)
    }
}

impl<T> fmt::Debug for Rows<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Rows")
    }
}
