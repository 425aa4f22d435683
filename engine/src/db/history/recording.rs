//! Adding to a batch the rows that undo it.

use super::rows::{Entry, Undo};
use crate::{
    base::{
        AsOf, Direction, KeyRange, Result, Seq, Timestamp,
        limits::{MAX_BATCH, MAX_BATCH_OPERATIONS},
    },
    commit::{EncodedBatch, ReadSet},
    db::{Batch, Db, batch::within, keyspace::Keyspace},
    format::row::{DEADLINE, Kind, rows_in},
    io::Lane,
    version::{Purpose, ReadPoint, ReadState, Scan},
};
use std::sync::Arc;

impl Batch {
    /// The batch with its history, as of `instant`. The rows that it replaces are added to `reads`.
    pub(in crate::db) async fn into_audited(
        self,
        db: &Db,
        read_point: &ReadPoint,
        reads: &mut ReadSet,
        lane: &Lane,
    ) -> Result<EncodedBatch> {
        let (audited, mut size, mut operations) = (self.audited().to_vec(), self.size(), self.len());
        let mut encoded = self.into_encoded(db)?;
        let (read_state, at) = db.engine().read_states.read(Some(read_point))?;
        let mut scan = Scan::new(read_state.clone(), (at.seq, read_point.time), Purpose::Read);
        for keyspace in audited {
            let (own, mut recording) = (keyspace.id.range(), Recording::new(keyspace));
            let mut record = |key: &[u8], before: Option<&[u8]>| {
                (size, operations) = (size + key.len() + before.map_or(0, <[u8]>::len), operations + 1);
                within(MAX_BATCH, size, "a batch with its history", "bytes")?;
                within(MAX_BATCH_OPERATIONS, operations, "a batch with its history", "operations")?;
                recording.add(key, before)
            };
            for row in rows_in(encoded.rows()).filter(|row| own.contains(row.key)) {
                if row.kind != Kind::RangeDelete {
                    record(row.key, read_state.get(lane, row.key, at).await?.as_deref())?;
                    reads.keys.push(row.key.into());
                    continue;
                }
                reads.ranges.push(KeyRange::new(row.key, row.value));
                scan.seek(KeyRange::new(row.key, row.value), Direction::Forward);
                while scan.next(lane).await? {
                    let value = scan.value(lane).await?;
                    record(scan.row().key, Some(&value))?;
                }
            }
            recording.finish(&mut encoded, (&read_state, at), lane).await?;
        }
        Ok(encoded)
    }
}

/// One table's history rows, with blanks for what only admission can say.
struct Recording {
    keyspace: Arc<Keyspace>,
    rows: EncodedBatch,
    /// Where each undo row's key ends. Its commit comes just before that, and its deadline and time just after.
    key_ends: Vec<usize>,
}

impl Recording {
    fn new(keyspace: Arc<Keyspace>) -> Self {
        Self { keyspace, rows: EncodedBatch::default(), key_ends: Vec::new() }
    }

    fn add(&mut self, stored_key: &[u8], before: Option<&[u8]>) -> Result<()> {
        let position = self.keyspace.position(self.keyspace.own_key(stored_key))?;
        let key = self.keyspace.history()?.layout.undo_from(&position, Seq::default()).start;
        let end = put_expiring(&mut self.rows, &key, &Undo::encode(before));
        self.key_ends.push(end);
        Ok(())
    }

    async fn finish(self, encoded: &mut EncodedBatch, pin: (&ReadState, AsOf), lane: &Lane) -> Result<()> {
        let Self { keyspace, rows, key_ends } = self;
        let (history, blank, start) = (keyspace.history()?, Entry::default(), encoded.rows().len());
        // Until the first commit of this opening is stamped, the stored entry is the last.
        if history.last.lock().is_none() {
            let stored = history.last_entry(pin, lane).await?;
            history.last.lock().get_or_insert(stored);
        }
        encoded.append(&rows);
        let timeline =
            put_expiring(encoded, &history.layout.timeline_key(blank.time, blank.seq), &blank.encode());
        encoded.put([history.layout.last_entry(), &[]], &blank.encode(), None);
        let last_entry = encoded.rows().len() - blank.encode().len();

        let (last, clock) = (history.last.clone(), lane.clone());
        let kept_for = history.stamped;
        encoded.add_stamp(Arc::new(move |rows, seq| {
            let mut last = last.lock();
            let before = last.unwrap_or_default();
            let time = clock.timeline().now().max(before.time);
            let entry = *last.insert(Entry { seq, time, deadline: time.plus(kept_for).max(before.deadline) });
            let mut fill = |at: usize, bytes: &[u8]| rows[at..][..bytes.len()].copy_from_slice(bytes);
            let (seq, time, deadline) = (seq.to_bytes(), time.to_bytes(), entry.deadline.to_bytes());
            key_ends.iter().for_each(|end| fill(start + end - 8, [seq, deadline, time].as_flattened()));
            fill(timeline - 16, &[[time, seq, deadline].as_flattened(), &before.encode()].concat());
            fill(last_entry, &entry.encode());
        }));
        Ok(())
    }
}

/// Adds a row with a blank deadline, and returns where its key ends and that deadline begins.
fn put_expiring(encoded: &mut EncodedBatch, key: &[u8], value: &[u8]) -> usize {
    encoded.put([key, &[]], value, Some(Timestamp::default()));
    encoded.rows().len() - value.len() - DEADLINE
}
