//! The list of tables. It is kept in a table, so creating and dropping one are ordinary commits.
//!
//! A change must be run to its end: the list in memory follows only once the commit is durable.

use super::{TableOptions, history_table::HistoryTable, keyspace::Keyspace};
use crate::{
    background::Owners,
    base::{
        Direction, Error, ErrorKind, Result, Seq, TableId, Timestamp,
        limits::{MAX_TABLE_NAME, MAX_TABLES},
    },
    commit::{EncodedBatch, WriteMode},
    engine::Engine,
    format::{
        Damage, Locate,
        catalog::{CATALOG, CatalogRow, Setting, TableRecord, dropped_key},
        row::Kind,
    },
    io::{FairMutex, Lane, at_once},
    version::{HistoryLength, Purpose, Scan},
};
use parking_lot::RwLock;
use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

pub(super) struct Catalog {
    owners: Arc<Owners>,
    clock: Lane,
    /// The tables whose creation is durable.
    tables: RwLock<BTreeMap<String, Arc<Keyspace>>>,
    /// The same, and the dropped ones that the change feed may yet meet.
    by_id: RwLock<BTreeMap<TableId, Arc<Keyspace>>>,
    /// Held from the start of a change until it is durable.
    changing: FairMutex<Changing>,
}

struct Changing {
    next_id: TableId,
    /// The dropped tables that have a row, oldest first.
    dropped: Vec<Dropped>,
}

struct Dropped {
    id: TableId,
    /// A commit by which it was gone.
    gone_by: Seq,
}

fn put(encoded: &mut EncodedBatch, key: &[u8], row: &CatalogRow) {
    encoded.push(Kind::Put, [&CATALOG.prefix(), key], &row.encode());
}

fn changed_length(table: &TableRecord, options: &TableOptions) -> Option<HistoryLength> {
    table.settings.iter().find_map(|setting| match *setting {
        Setting::HistoryChange { row_lifetime, gone_through } => Some(HistoryLength {
            row_lifetime,
            wanted: options.history?,
            gone_through,
            changed_at: Timestamp::default(),
        }),
        _ => None,
    })
}

impl Catalog {
    pub fn new(engine: &Engine) -> Self {
        Self {
            owners: engine.owners.clone(),
            clock: engine.caller.clone(),
            tables: RwLock::default(),
            by_id: RwLock::default(),
            changing: FairMutex::new(Changing { next_id: TableId(1), dropped: Vec::new() }),
        }
    }

    pub fn load(&self, engine: &Engine) -> Result<()> {
        let (read_state, at) = self.owners.read_states.read(None)?;
        let lane = &engine.caller;
        let mut scan = Scan::new(read_state.clone(), (at.seq, lane.time_of(at)), Purpose::Read);
        let mut changing = at_once(self.changing.lock());
        let mut lengths = BTreeMap::new();
        scan.seek(CATALOG.range(), Direction::Forward);
        while at_once(scan.next(lane))? {
            let (key, value) = (&scan.row().key[1..], at_once(scan.value(lane))?);
            let loaded = CatalogRow::decode(&value)
                .and_then(|row| self.load_row(&mut changing, &mut lengths, key, row));
            loaded.map_err(|_| Damage("the list of tables is malformed")).at(engine.store.dir.path(), 0)?;
        }
        self.owners.read_states.begin_expiry(lengths);
        Ok(())
    }

    fn load_row(
        &self,
        changing: &mut Changing,
        lengths: &mut BTreeMap<TableId, HistoryLength>,
        key: &[u8],
        row: CatalogRow,
    ) -> Result<(), Damage> {
        match row {
            CatalogRow::NextId(id) => changing.next_id = id,
            CatalogRow::Table(table) => {
                let name = str::from_utf8(key).map_err(|_| Damage::MALFORMED)?;
                let options = TableOptions::from_record(&table)?;
                let length = changed_length(&table, &options);
                lengths.extend(options.history_id(table.id).zip(length));
                self.add(match length {
                    Some(length) => Keyspace::with_row_lifetime(table.id, name, options, length.row_lifetime),
                    None => Keyspace::new(table.id, name, options),
                });
            }
            CatalogRow::Dropped { name, table } => {
                let keyspace = Keyspace::new(table.id, &name, TableOptions::from_record(&table)?);
                self.by_id.write().insert(table.id, Arc::new(keyspace));
                changing.dropped.push(Dropped { id: table.id, gone_by: self.owners.read_states.visible() });
            }
        }
        Ok(())
    }

    fn add(&self, keyspace: Keyspace) -> Arc<Keyspace> {
        let keyspace = Arc::new(keyspace);
        self.owners.gate.tables().allow(keyspace.id);
        self.by_id.write().insert(keyspace.id, keyspace.clone());
        self.tables.write().insert(keyspace.name.to_string(), keyspace.clone());
        keyspace
    }

    pub fn find(&self, name: &str) -> Option<Arc<Keyspace>> {
        self.tables.read().get(name).cloned()
    }

    /// The table, perhaps dropped, that has this number as its own or its index's or history's.
    pub fn owner_of(&self, id: TableId) -> Option<Arc<Keyspace>> {
        let by_id = self.by_id.read();
        let (_, keyspace) = by_id.range(..=id).next_back()?;
        (id.0 < keyspace.id.0 + keyspace.options.ids()).then(|| keyspace.clone())
    }

    pub fn names(&self) -> Vec<String> {
        self.tables.read().keys().cloned().collect()
    }

    /// The table, if opening it with these options takes no commit.
    pub fn find_as(&self, name: &str, options: Option<&TableOptions>) -> Result<Option<Arc<Keyspace>>> {
        self.owners.read_states.check_open()?;
        options.map(TableOptions::check).transpose()?;
        Ok(self.find(name).filter(|keyspace| {
            let changes_nothing = |given: &TableOptions| {
                matches!(given.change_from(&keyspace.current_options(), name), Ok(None))
            };
            keyspace.check_exists(self.owners.read_states.visible()).is_ok()
                && options.is_none_or(changes_nothing)
        }))
    }

    /// Opens a table that [`find_as`](Self::find_as) did not find.
    pub async fn define(
        &self,
        name: &str,
        options: Option<TableOptions>,
        mode: WriteMode,
    ) -> Result<Arc<Keyspace>> {
        let mut changing = self.changing.lock().await;
        match (self.find(name), options) {
            (None, options) => self.create(&mut changing, name, options.unwrap_or_default(), mode).await,
            (Some(keyspace), Some(options)) => self.alter(&keyspace, options, mode).await.map(|()| keyspace),
            (Some(keyspace), None) => Ok(keyspace),
        }
    }

    async fn create(
        &self,
        changing: &mut Changing,
        name: &str,
        options: TableOptions,
        mode: WriteMode,
    ) -> Result<Arc<Keyspace>> {
        let too_large = |message: String| Err(Error::new(ErrorKind::TooLarge, message));
        if name.is_empty() {
            return Err(Error::invalid("a table's name cannot be empty"));
        } else if name.len() > MAX_TABLE_NAME {
            return too_large(format!(
                "a table name of {} bytes is over the limit of {MAX_TABLE_NAME}",
                name.len()
            ));
        } else if self.tables.read().len() >= MAX_TABLES {
            return too_large(format!("the database already has the most tables allowed, {MAX_TABLES}"));
        }
        let id = changing.next_id;
        let Some(following) = id.0.checked_add(options.ids()).map(TableId) else {
            return too_large("the database has used all of its table numbers".into());
        };
        let mut encoded = EncodedBatch::default();
        put(&mut encoded, name.as_bytes(), &CatalogRow::Table(options.to_record(id)));
        put(&mut encoded, &[], &CatalogRow::NextId(following));
        self.commit(encoded, mode).await?;
        changing.next_id = following;
        Ok(self.add(Keyspace::new(id, name, options.complete())))
    }

    pub async fn remove(&self, name: &str, mode: WriteMode) -> Result<bool> {
        let mut changing = self.changing.lock().await;
        self.owners.read_states.check_open()?;
        let Some(keyspace) = self.find(name) else { return Ok(false) };
        let (id, mut encoded) = (keyspace.id, EncodedBatch::default());
        encoded.push(Kind::Delete, [&CATALOG.prefix(), name.as_bytes()], &[]);

        let feed = &self.owners.versions.log().feed;
        let floor = feed.as_ref().map_or(Seq::MAX, |feed| feed.floor);
        let forgotten = changing.dropped.partition_point(|dropped| dropped.gone_by <= floor);
        for dropped in &changing.dropped[..forgotten] {
            encoded.push(Kind::Delete, [&CATALOG.prefix(), &dropped_key(dropped.id)], &[]);
        }
        if feed.is_some() {
            let table = keyspace.options.to_record(id);
            put(&mut encoded, &dropped_key(id), &CatalogRow::Dropped { name: name.into(), table });
        }
        let ids = (0..keyspace.options.ids()).map(|offset| TableId(id.0 + offset));
        encoded.drop_tables(ids.collect(), keyspace.dropped_at.clone());
        self.commit(encoded, mode).await?;

        if let Some(history) = &keyspace.history {
            self.owners.read_states.forget_history_length(history.id());
        }
        changing.dropped.push(Dropped { id, gone_by: keyspace.dropped_at.load(Relaxed).into() });
        // Without a feed, nothing will meet this table again either.
        let forgotten = if feed.is_some() { forgotten } else { changing.dropped.len() };
        for dropped in changing.dropped.drain(..forgotten) {
            self.by_id.write().remove(&dropped.id);
        }
        Ok(self.tables.write().remove(name).is_some())
    }

    async fn alter(&self, keyspace: &Keyspace, given: TableOptions, mode: WriteMode) -> Result<()> {
        let (name, current) = (&keyspace.name, keyspace.current_options().clone());
        let Some(options) = given.change_from(&current, name)? else { return Ok(()) };
        let record = options.to_record(keyspace.id);
        match (&keyspace.history, current.history, options.history) {
            (Some(history), Some(old), Some(new)) => {
                self.alter_history(name, record, history, old, new, mode).await?
            }
            _ => self.commit_record(name, record, mode).await?,
        }
        keyspace.set_options(options);
        Ok(())
    }

    /// Compactions go by the longer of the two lengths until the change is durable.
    async fn alter_history(
        &self,
        name: &str,
        mut record: TableRecord,
        history: &HistoryTable,
        old: Duration,
        new: Duration,
        mode: WriteMode,
    ) -> Result<()> {
        let keep_for = |length| {
            let change = |before| history.changed(before, length, self.clock.timeline().now());
            self.owners.read_states.change_history_length(history.id(), change)
        };
        let HistoryLength { row_lifetime, gone_through, .. } = keep_for(old.max(new));
        record.settings.push(Setting::HistoryChange { row_lifetime, gone_through });
        let committed = self.commit_record(name, record, mode).await;
        keep_for(if committed.is_ok() { new } else { old });
        committed
    }

    async fn commit_record(&self, name: &str, record: TableRecord, mode: WriteMode) -> Result<()> {
        let mut encoded = EncodedBatch::default();
        put(&mut encoded, name.as_bytes(), &CatalogRow::Table(record));
        self.commit(encoded, mode).await
    }

    async fn commit(&self, encoded: EncodedBatch, mode: WriteMode) -> Result<()> {
        let _running = self.owners.lifecycle.delay_closing().await;
        self.owners.controller.submit(encoded, mode).await?.outcome().await
    }
}
