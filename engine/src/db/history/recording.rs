//! Adding to a batch the rows that undo it.

use crate::{
    base::{
        AsOf, Direction, KeyRange, Result, Seq, Timestamp,
        limits::{MAX_BATCH, MAX_BATCH_OPERATIONS},
    },
    commit::{EncodedBatch, ReadSet},
    db::{
        Batch, Db,
        batch::within,
        history_rows::{Entry, Undo},
        keyspace::Keyspace,
    },
    format::row::{DEADLINE, Kind, rows_in},
    io::Lane,
    version::{Purpose, ReadPoint, ReadState, Scan},
};
use std::sync::Arc;

impl Batch {
    /// The batch with its history, as of `read_point`. The rows that it replaces are added to `reads`.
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
            recording.finish(&mut encoded, &read_state, at, lane).await?;
        }
        Ok(encoded)
    }
}

/// One table's history rows, with blanks for what only admission can say.
struct Recording {
    keyspace: Arc<Keyspace>,
    rows: EncodedBatch,
    /// Where each undo row's key ends.
    key_ends: Vec<usize>,
}

impl Recording {
    fn new(keyspace: Arc<Keyspace>) -> Self {
        Self { keyspace, rows: EncodedBatch::default(), key_ends: Vec::new() }
    }

    fn add(&mut self, stored_key: &[u8], before: Option<&[u8]>) -> Result<()> {
        let position = self.keyspace.position(self.keyspace.own_key(stored_key))?;
        let key = self.keyspace.history()?.layout().undo_from(&position, Seq::default()).start;
        let end = put_expiring(&mut self.rows, &key, &Undo::encode(before));
        self.key_ends.push(end);
        Ok(())
    }

    async fn finish(
        self,
        encoded: &mut EncodedBatch,
        read_state: &ReadState,
        at: AsOf,
        lane: &Lane,
    ) -> Result<()> {
        let history = self.keyspace.history()?;
        let entries = history.entries(read_state, at, lane).await?;
        let (layout, blank) = (history.layout(), Entry::default());

        let start = encoded.rows().len();
        encoded.append(&self.rows);
        let undo_key_ends = self.key_ends.iter().map(|end| start + end).collect();
        let timeline_key_end =
            put_expiring(encoded, &layout.timeline_key(blank.time, blank.seq), &blank.encode());
        encoded.put([layout.last_entry(), &[]], &blank.encode(), None);
        let last_entry = encoded.rows().len() - blank.encode().len();

        let blanks = Blanks { undo_key_ends, timeline_key_end, last_entry };
        encoded.fill_on_admission(Arc::new(move |rows, seq| {
            let (before, entry) = entries.admit(seq);
            blanks.fill(rows, before, entry);
        }));
        Ok(())
    }
}

/// Where a batch has the blanks of one history. A row's deadline and then its value follow its key.
struct Blanks {
    undo_key_ends: Vec<usize>,
    timeline_key_end: usize,
    last_entry: usize,
}

impl Blanks {
    fn fill(&self, rows: &mut [u8], before: Entry, entry: Entry) {
        let mut write = |at: usize, bytes: &[u8]| rows[at..][..bytes.len()].copy_from_slice(bytes);
        let (seq, time, deadline) = (entry.seq.to_bytes(), entry.time.to_bytes(), entry.deadline.to_bytes());
        for key_end in &self.undo_key_ends {
            write(key_end - seq.len(), [seq, deadline, time].as_flattened());
        }
        write(self.timeline_key_end - time.len() - seq.len(), [time, seq, deadline].as_flattened());
        write(self.timeline_key_end + DEADLINE, &before.encode());
        write(self.last_entry, &entry.encode());
    }
}

/// Adds a row with a blank deadline, and returns where its key ends and that deadline begins.
fn put_expiring(encoded: &mut EncodedBatch, key: &[u8], value: &[u8]) -> usize {
    encoded.put([key, &[]], value, Some(Timestamp::default()));
    encoded.rows().len() - value.len() - DEADLINE
}
