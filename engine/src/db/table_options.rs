use super::ValueEncoding;
use crate::{
    base::{Error, Result, TableId},
    format::{
        Damage,
        catalog::{Setting, TableRecord},
    },
    key::KeyLayout,
    ring::Partitioner,
};
use std::{fmt, str::FromStr, time::Duration};

/// How a table places its keys, which is fixed when it is created, and how long it keeps things.
///
/// Opening a table leaves its time to live, history and value encoding alone unless they are given. The options
/// from [`Table::options`](crate::Table::options) and from the change feed give everything, even that there is
/// no time to live. Two sets of options are equal if their public fields are.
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
#[derive(Clone, Debug, Default)]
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
    value_encoding: Option<ValueEncoding>,
    absent: Absent,
}

/// What becomes of an existing table's time to live and history where the options have `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Absent {
    #[default]
    Kept,
    TtlRemoved,
    Removed,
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
    /// It can be changed or [removed](Self::without_ttl) later, which affects only later puts.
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

    /// Removes an existing table's time to live. Rows that have a deadline keep it.
    pub fn without_ttl(self) -> Self {
        let absent = if self.absent == Absent::Kept { Absent::TtlRemoved } else { self.absent };
        Self { ttl: None, absent, ..self }
    }

    /// Keeps each value for this long after it is replaced or deleted, for [`Table::as_of`](crate::Table::as_of) and
    /// [`Table::revisions`](crate::Table::revisions). The time can be changed later, and then governs all that is still
    /// there. Whether there is one cannot be.
    ///
    /// Each write then reads the row that it replaces, and a range delete reads all that it deletes.
    /// Rows cannot expire, since that would change the table without a revision.
    pub fn history(self, kept_for: Duration) -> Self {
        Self { history: Some(kept_for), ..self }
    }

    /// How a [`TypedTable`](crate::TypedTable) stores its values. It needs a key layout, and is fixed once the
    /// table has one. Read it with [`given_value_encoding`](Self::given_value_encoding).
    pub fn value_encoding(self, encoding: ValueEncoding) -> Self {
        Self { value_encoding: Some(encoding), ..self }
    }

    /// The [`value_encoding`](Self::value_encoding), if there is one.
    pub fn given_value_encoding(&self) -> Option<ValueEncoding> {
        self.value_encoding
    }

    /// These options as a table's own, in which what is absent is known to be.
    pub(super) fn complete(self) -> Self {
        Self { absent: Absent::Removed, ..self }
    }

    /// What a table that has the `current` options is left with when it is opened with these.
    /// `None` if they change nothing.
    pub(super) fn change_from(&self, current: &Self, table: &str) -> Result<Option<Self>> {
        let (ttl, history) = match self.absent {
            Absent::Kept => (self.ttl.or(current.ttl), self.history.or(current.history)),
            Absent::TtlRemoved => (self.ttl, self.history.or(current.history)),
            Absent::Removed => (self.ttl, self.history),
        };
        let value_encoding = current.value_encoding.or(self.value_encoding);
        let new = Self { ttl, history, value_encoding, ..self.clone() }.complete();

        if new.placement() != current.placement() || new.history.is_some() != current.history.is_some() {
            let message = format!("table {table:?} has {current}, which cannot be changed to {self}");
            return Err(Error::invalid(message));
        }
        if let (Some(stored), Some(given)) = (current.value_encoding, self.value_encoding)
            && stored != given
        {
            return Err(Error::invalid(format!(
                "table {table:?} has its values in {stored}, which opening it cannot change to {given}"
            )));
        }
        new.check()?;
        let is_change = new != *current || new.value_encoding != current.value_encoding;
        Ok(is_change.then_some(new))
    }

    /// Options that open a table which has these, and leave all else alone.
    pub(super) fn placement_only(self) -> Self {
        let Self { partitioner, key_layout, partition_parts, ordered_index, .. } = self;
        Self { partitioner, key_layout, partition_parts, ordered_index, ..Self::new() }
    }

    /// All that decides where a key is stored.
    fn placement(&self) -> impl PartialEq {
        (self.partitioner, &self.key_layout, self.partition_parts, self.ordered_index)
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
        let settings = [
            self.is_hashed().then(|| Setting::Partitioner(self.partitioner.to_string())),
            self.key_layout.as_ref().map(|layout| Setting::KeyLayout(layout.to_string())),
            self.partition_parts.map(|parts| Setting::PartitionParts(parts as u32)),
            self.ordered_index.then_some(Setting::OrderedIndex),
            self.ttl.map(Setting::Ttl),
            self.history.map(Setting::History),
            self.value_encoding.map(|encoding| Setting::ValueEncoding(encoding.to_string())),
        ];
        TableRecord { id, settings: settings.into_iter().flatten().collect() }
    }

    pub(crate) fn from_record(record: &TableRecord) -> Result<Self, Damage> {
        fn parse<T: FromStr>(spelled: &str) -> Result<T, Damage> {
            spelled.parse().map_err(|_| Damage::MALFORMED)
        }
        let mut options = Self::new().complete();
        for setting in &record.settings {
            match setting {
                Setting::Partitioner(name) => options.partitioner = parse(name)?,
                Setting::KeyLayout(layout) => options.key_layout = Some(parse(layout)?),
                Setting::PartitionParts(parts) => options.partition_parts = Some(*parts as usize),
                Setting::OrderedIndex => options.ordered_index = true,
                Setting::Ttl(ttl) => options.ttl = Some(*ttl),
                Setting::History(kept_for) => options.history = Some(*kept_for),
                Setting::ValueEncoding(name) => options.value_encoding = Some(parse(name)?),
                Setting::HistoryChange { .. } => {}
            }
        }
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
            (_, None) if self.value_encoding.is_some() => {
                "value_encoding needs a key layout, as every typed table has".into()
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

impl PartialEq for TableOptions {
    fn eq(&self, other: &Self) -> bool {
        self.placement() == other.placement() && self.ttl == other.ttl && self.history == other.history
    }
}

impl Eq for TableOptions {}

impl fmt::Display for TableOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "partitioner {}", self.partitioner)?;
        if let Some(layout) = &self.key_layout {
            write!(f, ", key layout {layout}")?;
        }
        if let Some(parts) = &self.partition_parts {
            write!(f, ", partition parts {parts}")?;
        }
        f.write_str(if self.ordered_index { ", ordered index" } else { "" })?;
        // Postcard is not shown, since it is presumed of some tables that hold plain bytes.
        f.write_str(if self.value_encoding == Some(ValueEncoding::Cbor) { ", cbor values" } else { "" })?;
        if let Some(ttl) = &self.ttl {
            write!(f, ", ttl {ttl:?}")?;
        }
        if let Some(history) = &self.history {
            write!(f, ", history {history:?}")?;
        }
        Ok(())
    }
}
