use super::Segment;
use crate::{
    base::{Result, Seq, Serial},
    format::{
        DatabaseId,
        frame::{self, Frame, Position},
    },
    io::{File, InFlight, Lane, Location, Time},
    memory::{BLOCK, Budget, Buffer},
};
use crossbeam_channel::Receiver;
use std::{collections::VecDeque, time::Duration};

/// Writes to a deleted file succeed, so the log looks this often at whether its files still have their names.
const PRESENCE_INTERVAL: Duration = Duration::from_millis(500);

/// An admitted commit must be written, so a segment that cannot be opened for a shortage is tried again for a while.
const REOPEN_INTERVAL: Duration = Duration::from_millis(10);
const REOPEN_PATIENCE: Duration = Duration::from_secs(10);

/// The most log that a group of `len` bytes can take, with the seal that may follow it.
pub(crate) fn room_for(len: usize) -> usize {
    // Only a group's last frame is padded, and no frame but that is shorter than a block.
    len + (len / (BLOCK - frame::LONGEST_HEADER) + 1) * frame::LONGEST_HEADER + 2 * BLOCK
}

/// The right to append to the log. Whoever holds it writes: a shard, or a caller who has borrowed it.
pub(crate) struct LogWriter {
    database: DatabaseId,
    manifest: Location,
    next_presence_check: Time,
    longest_frame: usize,
    prepared: Receiver<Segment>,
    /// Those that have been taken from there. The next frame goes in the first.
    segments: VecDeque<Segment>,
    /// Where the next frame goes, once there has been a segment.
    position: Option<Position>,
    ahead: Option<Result<Encoded>>,
}

/// A frame that is ready to be written.
struct Encoded {
    file: File,
    offset: u64,
    buffer: Buffer,
    /// How much of its group is in it and the frames before.
    covered: usize,
    end: Position,
}

/// A group to be written, or with no rows a seal.
#[derive(Clone, Copy)]
pub(crate) struct LogGroup<'a> {
    /// The last commit before it.
    pub after: Seq,
    /// If earlier groups are still in flight, the last commit before them.
    pub durable: Option<Seq>,
    pub pieces: &'a [&'a [u8]],
}

/// A group that is durable once `write` is done.
pub(crate) struct Appending {
    pub write: InFlight,
    /// How much log it takes.
    pub taken: usize,
    pub end: Position,
    pub device: u64,
}

impl LogWriter {
    pub fn new(
        database: DatabaseId,
        manifest: Location,
        budget: &Budget,
        prepared: Receiver<Segment>,
    ) -> Self {
        Self {
            database,
            manifest,
            next_presence_check: Time::ZERO,
            longest_frame: budget.group.min(frame::MAX_FRAME),
            prepared,
            segments: VecDeque::new(),
            position: None,
            ahead: None,
        }
    }

    /// Lets go of all its segments, and returns where it had got to. The next frame begins a new one.
    pub fn abandon_segments(&mut self) -> Option<Position> {
        self.segments.clear();
        self.prepared.try_iter().for_each(drop);
        self.position.take()
    }

    pub fn close_segments(&mut self) {
        self.segments.extend(self.prepared.try_iter());
        self.segments.iter_mut().for_each(|segment| segment.file.close());
    }

    /// Fails if the database has been deleted, unless that was looked into a moment before `now`.
    pub async fn check_presence(&mut self, lane: &Lane, now: Time) -> Result<()> {
        if now < self.next_presence_check {
            return Ok(());
        }
        self.next_presence_check = now + PRESENCE_INTERVAL;
        let file = &mut self.segment().file;
        file.hold();
        Box::pin(file.check_present(lane)).await?;
        Box::pin(lane.check_present(&self.manifest, None)).await
    }

    /// The segment that the next frame goes in.
    fn segment(&mut self) -> &mut Segment {
        if self.segments.is_empty() {
            self.segments.extend(self.prepared.try_recv());
        }
        self.segments.front_mut().expect("room was reserved")
    }

    async fn open_segment(&mut self, lane: &Lane) -> Result<File> {
        let mut gives_up_at = None;
        loop {
            match self.segment().file.get(lane).await {
                Err(error)
                    if error.may_pass()
                        && lane.now() < *gives_up_at.get_or_insert(lane.now() + REOPEN_PATIENCE) =>
                {
                    Box::pin(lane.sleep_until(lane.now() + REOPEN_INTERVAL)).await;
                }
                opened => return opened,
            }
        }
    }

    /// Begins to append a group, and returns with its last frame in flight. Room must have been reserved for it.
    pub async fn append(&mut self, lane: &Lane, group: LogGroup<'_>) -> Result<Appending> {
        let mut frame = match self.ahead.take() {
            Some(ahead) => ahead?,
            None => self.encode(lane, group, 0).await?,
        };
        let mut taken = 0;
        loop {
            taken += frame.buffer.len();
            lane.give_way(&frame.file, frame.buffer.len()).await;
            let write = lane.write(&frame.file, frame.offset, frame.buffer);
            if frame.covered == len_of(group.pieces) {
                return Ok(Appending { write, taken, end: frame.end, device: frame.file.identity.device });
            }
            lane.yield_now().await;
            let next = self.encode(lane, group, frame.covered).await;
            write.await?;
            frame = next?;
        }
    }

    /// Copies and checksums the start of the group that is to be appended next, while the device is busy.
    pub async fn look_ahead(&mut self, lane: &Lane, group: LogGroup<'_>) {
        self.ahead = Some(self.encode(lane, group, 0).await);
    }

    /// The next frame, which takes the group on from `start`.
    async fn encode(&mut self, lane: &Lane, group: LogGroup<'_>, start: usize) -> Result<Encoded> {
        let file = self.open_segment(lane).await?;
        let &mut Segment { id, size, .. } = self.segment();
        let position = *self.position.get_or_insert(Position::start_of(id));
        assert_eq!(position.segment, id, "segments are prepared in order");
        let field = group.durable.map(frame::durable_field);
        let mut frame = Frame {
            after: group.after,
            begins_group: start == 0,
            ends_group: false,
            optional_fields: field.as_ref().map_or(&[], |field| field),
            payload: &[],
        };
        let room = self.longest_frame.min((size - position.offset) as usize) - frame.len();
        let covered = len_of(group.pieces).min(start + room);
        frame.ends_group = covered == len_of(group.pieces);
        let _timed = Serial::Log.time(());
        let len = frame.len() + covered - start;
        let mut buffer = lane.buffer(len.next_multiple_of(BLOCK))?;
        copy_from_pieces(group.pieces, start, &mut buffer[frame.len()..len]);
        frame.encode_around(position.place(self.database), &mut buffer[..len]);
        buffer.pad_from(len);

        let end = position.after_frame(len, size);
        self.position = Some(end);
        self.segments.pop_front_if(|segment| segment.id != end.segment);
        Ok(Encoded { file, offset: position.offset, buffer, covered, end })
    }
}

fn len_of(pieces: &[&[u8]]) -> usize {
    pieces.iter().map(|piece| piece.len()).sum()
}

/// Fills `out` with what follows the first `skipped` bytes of the pieces.
fn copy_from_pieces(pieces: &[&[u8]], mut skipped: usize, mut out: &mut [u8]) {
    for piece in pieces {
        let rest = piece.get(skipped..).unwrap_or_default();
        skipped -= piece.len() - rest.len();
        let len = rest.len().min(out.len());
        out.split_off_mut(..len).expect("it is no longer").copy_from_slice(&rest[..len]);
    }
}
