use crate::{
    base::{Error, Result, TableId},
    format::{Damage, catalog::TableRecord},
    key::KeyLayout,
    ring::Partitioner,
};
use std::{fmt, time::Duration};

/// How a table places its keys, which is fixed when it is created, and how long it keeps things.
///
/// ```
/// use ringwood::{Partitioner, TableOptions};
///
/// # let dir = tempfile::tempdir().unwrap();
/// # let db = ringwood::Db::open(dir.path())?;
/// let events = db.table_with("events", TableOptions::new().partitioner(Partitioner::Md5).ordered_index(true))?;
/// for key in ["c", "a", "b"] {
///     events.put(key, "")?;
/// }
/// let (first, _) = events.range("b"..).next().unwrap()?;
/// assert_eq!(&*first, b"b");
/// # Ok::<(), ringwood::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
#[non_exhaustive]
pub struct TableOptions {
    /// See [`partitioner`](Self::partitioner()).
    pub partitioner: Partitioner,
    /// See [`key_layout`](Self::key_layout()).
    pub key_layout: Option<KeyLayout>,
    /// See [`partition_parts`](Self::partition_parts()).
    pub partition_parts: Option<usize>,
    /// See [`ordered_index`](Self::ordered_index()).
    pub ordered_index: bool,
    /// See [`ttl`](Self::ttl()).
    pub ttl: Option<Duration>,
    /// See [`history`](Self::history()).
    pub history: Option<Duration>,
}

impl TableOptions {
    /// A byte-ordered table whose keys are any bytes.
    pub fn new() -> Self {
        Self::default()
    }

    /// How keys are spread round the ring.
    pub fn partitioner(self, partitioner: Partitioner) -> Self {
        Self { partitioner, ..self }
    }

    /// The types of the key's parts. Writing a key of another form is refused.
    pub fn key_layout(self, layout: KeyLayout) -> Self {
        Self { key_layout: Some(layout), ..self }
    }

    /// Hashes only the first `parts` parts of each key. Rows that share them form a partition, which
    /// stays together and in key order. Needs a hashing partitioner and a key layout.
    pub fn partition_parts(self, parts: usize) -> Self {
        Self { partition_parts: Some(parts), ..self }
    }

    /// Keeps an index of a hashed table's keys, so that it can be scanned in key order.
    /// Each write then stores its key twice, and each row scanned costs a lookup.
    pub fn ordered_index(self, ordered_index: bool) -> Self {
        Self { ordered_index, ..self }
    }

    /// Makes rows expire this long after they are put, unless they are given a time of their own.
    /// It can be changed or left out later, which affects only later puts.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// let sessions = db.table_with("sessions", ringwood::TableOptions::new().ttl(Duration::from_secs(3600)))?;
    /// sessions.put("for an hour", "")?;
    /// sessions.put_with_ttl("for no time", "", Duration::ZERO)?;
    /// assert_eq!(sessions.iter().count(), 1);
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn ttl(self, ttl: Duration) -> Self {
        Self { ttl: Some(ttl), ..self }
    }

    /// Keeps each value for this long after it is replaced or deleted, for [`Table::as_of`](crate::Table::as_of) and
    /// [`Table::revisions`](crate::Table::revisions). The time can be changed later, but not whether there is one.
    ///
    /// Each write then reads the row that it replaces, and a range delete reads all that it deletes.
    /// Rows cannot expire, since that would change the table without a revision.
    pub fn history(self, kept_for: Duration) -> Self {
        Self { history: Some(kept_for), ..self }
    }

    /// Whether a table with these options could be given the others.
    pub(super) fn can_become(&self, other: &Self) -> bool {
        self.history.is_some() == other.history.is_some()
            && *other == Self { ttl: other.ttl, history: other.history, ..self.clone() }
    }

    /// How many table numbers it takes: its own, then its index's and its history's.
    pub(super) fn ids(&self) -> u32 {
        1 + u32::from(self.ordered_index) + u32::from(self.history.is_some())
    }

    /// The number of the ordered index of a table whose own is `id`.
    pub(crate) fn index_id(&self, id: TableId) -> Option<TableId> {
        self.ordered_index.then(|| TableId(id.0 + 1))
    }

    /// The number of its history.
    pub(crate) fn history_id(&self, id: TableId) -> Option<TableId> {
        self.history.map(|_| TableId(id.0 + self.ids() - 1))
    }

    pub(crate) fn to_record(&self, id: TableId) -> TableRecord {
        TableRecord {
            id,
            partitioner: self.partitioner.to_string(),
            key_layout: self.key_layout.as_ref().map(ToString::to_string),
            partition_parts: self.partition_parts.map(|parts| parts as u32),
            ordered_index: self.ordered_index,
            ttl: self.ttl,
            history: self.history,
        }
    }

    pub(crate) fn from_record(record: &TableRecord) -> Result<Self, Damage> {
        let options = Self {
            partitioner: record.partitioner.parse().map_err(|_| Damage::MALFORMED)?,
            key_layout: record
                .key_layout
                .as_deref()
                .map(str::parse)
                .transpose()
                .map_err(|_| Damage::MALFORMED)?,
            partition_parts: record.partition_parts.map(|parts| parts as usize),
            ordered_index: record.ordered_index,
            ttl: record.ttl,
            history: record.history,
        };
        let is_sound = options.check().is_ok() && record.id.0.checked_add(options.ids()).is_some();
        if is_sound { Ok(options) } else { Err(Damage::MALFORMED) }
    }

    /// Whether the options agree with each other. Opening a table checks this too.
    pub fn check(&self) -> Result<()> {
        let (is_hashed, most) = (self.is_hashed(), self.key_layout.as_ref().map(KeyLayout::part_count));
        let fault = match (self.partition_parts, most) {
            _ if self.ordered_index && !is_hashed => {
                "ordered_index needs a hashing partitioner: a byte-ordered table is in key order already"
                    .into()
            }
            _ if [self.ttl, self.history].contains(&Some(Duration::ZERO)) => {
                "a table's ttl or history must be more than zero".into()
            }
            _ if self.ttl.is_some() && self.history.is_some() => {
                "a table cannot have both ttl and history".into()
            }
            (Some(_), _) if !is_hashed => "partition_parts needs a hashing partitioner".into(),
            (Some(_), None) => "partition_parts needs a key layout, which says where the parts end".into(),
            (Some(parts), Some(most)) if !(1..=most).contains(&parts) => {
                format!("partition_parts must be from 1 to {most}, as many as the key has, not {parts}")
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(fault))
    }

    pub(super) fn is_hashed(&self) -> bool {
        self.partitioner != Partitioner::ByteOrdered
    }
}

impl fmt::Display for TableOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "partitioner {}", self.partitioner)?;
        self.key_layout.iter().try_for_each(|layout| write!(f, ", key layout {layout}"))?;
        self.partition_parts.iter().try_for_each(|parts| write!(f, ", partition parts {parts}"))?;
        f.write_str(if self.ordered_index { ", ordered index" } else { "" })?;
        self.ttl.iter().try_for_each(|ttl| write!(f, ", ttl {ttl:?}"))?;
        self.history.iter().try_for_each(|history| write!(f, ", history {history:?}"))
    }
}
