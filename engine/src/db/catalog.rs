//! The list of tables. It is kept in a table, so creating and dropping one are ordinary commits.

use super::{TableOptions, keyspace::Keyspace};
use crate::{
    base::{
        Direction, Error, ErrorKind, Result, Seq, TableId,
        limits::{MAX_TABLE_NAME, MAX_TABLES},
    },
    commit::{Draft, Manner},
    format::{
        Damage, Locate,
        catalog::{CATALOG, CatalogRow, dropped_key},
        row::Kind,
    },
    io::at_once,
    shard::Engine,
    tree::{Purpose, Scan},
};
use parking_lot::{Mutex, RwLock};
use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::Ordering::Relaxed},
};

pub(super) struct Catalog {
    /// The tables whose creation is durable.
    tables: RwLock<BTreeMap<String, Arc<Keyspace>>>,
    /// The same, and the dropped ones that the change feed may yet meet.
    by_id: RwLock<BTreeMap<TableId, Arc<Keyspace>>>,
    /// Held from the start of a change until it is durable.
    changing: Mutex<Changing>,
}

struct Changing {
    next_id: TableId,
    /// The dropped tables that have a row, oldest first, each with a commit by which it was gone.
    dropped: Vec<(TableId, Seq)>,
}

fn commit(engine: &Engine, draft: Draft) -> Result<()> {
    engine.commits.submit_blocking(draft, Manner::Lead)?.latch.wait()
}

fn put(draft: &mut Draft, key: &[u8], row: &CatalogRow) {
    draft.push(Kind::Put, [&CATALOG.prefix(), key], &row.encode());
}

impl Catalog {
    pub fn new() -> Self {
        let changing = Mutex::new(Changing { next_id: TableId(1), dropped: Vec::new() });
        Self { tables: RwLock::default(), by_id: RwLock::default(), changing }
    }

    pub fn load(&self, engine: &Engine) -> Result<()> {
        let ((view, at), lane) = (engine.views.read(None)?, &engine.caller);
        let mut scan = Scan::new(view.clone(), (at.seq, lane.time_of(at)), Purpose::Read);
        scan.seek(CATALOG.range(), Direction::Forward);
        while at_once(scan.next(lane))? {
            let (key, value) = (&scan.row().key[1..], at_once(scan.value(lane))?);
            let loaded = CatalogRow::decode(&value).and_then(|row| self.load_row(engine, key, row));
            loaded.map_err(|_| Damage("the list of tables is malformed")).at(&engine.store.dir, 0)?;
        }
        Ok(())
    }

    fn load_row(&self, engine: &Engine, key: &[u8], row: CatalogRow) -> Result<(), Damage> {
        match row {
            CatalogRow::NextId(id) => self.changing.lock().next_id = id,
            CatalogRow::Table(table) => {
                let name = str::from_utf8(key).map_err(|_| Damage::MALFORMED)?;
                self.add(engine, Keyspace::new(table.id, name, TableOptions::from_record(&table)?));
            }
            CatalogRow::Dropped { name, table } => {
                let keyspace = Keyspace::new(table.id, &name, TableOptions::from_record(&table)?);
                self.by_id.write().insert(table.id, Arc::new(keyspace));
                self.changing.lock().dropped.push((table.id, engine.views.visible()));
            }
        }
        Ok(())
    }

    fn add(&self, engine: &Engine, keyspace: Keyspace) -> Arc<Keyspace> {
        let keyspace = Arc::new(keyspace);
        engine.commits.allow_table(keyspace.id);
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

    pub fn open(&self, engine: &Engine, name: &str, options: Option<TableOptions>) -> Result<Arc<Keyspace>> {
        engine.views.check_open()?;
        options.iter().try_for_each(TableOptions::check)?;
        let will_do = |keyspace: &Arc<Keyspace>| {
            keyspace.check_exists(engine.views.visible()).is_ok()
                && options.as_ref().is_none_or(|options| *options == **keyspace.current_options())
        };
        if let Some(keyspace) = self.find(name).filter(will_do) {
            return Ok(keyspace);
        }
        let mut changing = self.changing.lock();
        match (self.find(name), options) {
            (None, options) => self.create(engine, &mut changing, name, options.unwrap_or_default()),
            (Some(keyspace), Some(options)) => alter(engine, &keyspace, options).map(|()| keyspace),
            (Some(keyspace), None) => Ok(keyspace),
        }
    }

    fn create(
        &self,
        engine: &Engine,
        changing: &mut Changing,
        name: &str,
        options: TableOptions,
    ) -> Result<Arc<Keyspace>> {
        let too_large = |message: String| Err(Error::new(ErrorKind::TooLarge, message));
        if name.is_empty() {
            return Err(Error::new(ErrorKind::InvalidInput, "a table's name cannot be empty"));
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
        let mut draft = Draft::default();
        put(&mut draft, name.as_bytes(), &CatalogRow::Table(options.to_record(id)));
        put(&mut draft, &[], &CatalogRow::NextId(following));
        commit(engine, draft)?;
        changing.next_id = following;
        Ok(self.add(engine, Keyspace::new(id, name, options)))
    }

    pub fn remove(&self, engine: &Engine, name: &str) -> Result<bool> {
        let mut changing = self.changing.lock();
        engine.views.check_open()?;
        let Some(keyspace) = self.find(name) else { return Ok(false) };
        let (id, mut draft) = (keyspace.id, Draft::default());
        draft.push(Kind::Delete, [&CATALOG.prefix(), name.as_bytes()], &[]);

        let feed = &engine.upkeep.log_record().feed;
        let floor = feed.as_ref().map_or(Seq::MAX, |feed| feed.floor);
        let forgotten = changing.dropped.partition_point(|&(_, gone_by)| gone_by <= floor);
        for &(id, _) in &changing.dropped[..forgotten] {
            draft.push(Kind::Delete, [&CATALOG.prefix(), &dropped_key(id)], &[]);
        }
        if feed.is_some() {
            let table = keyspace.options.to_record(id);
            put(&mut draft, &dropped_key(id), &CatalogRow::Dropped { name: name.into(), table });
        }
        let ids = (0..keyspace.options.ids()).map(|offset| TableId(id.0 + offset));
        draft.drop_tables(ids.collect(), keyspace.dropped_at.clone());
        commit(engine, draft)?;

        changing.dropped.push((id, keyspace.dropped_at.load(Relaxed).into()));
        for (id, _) in changing.dropped.drain(..forgotten + usize::from(feed.is_none())) {
            self.by_id.write().remove(&id);
        }
        Ok(self.tables.write().remove(name).is_some())
    }
}

fn alter(engine: &Engine, keyspace: &Keyspace, options: TableOptions) -> Result<()> {
    let (name, current) = (&keyspace.name, keyspace.current_options().clone());
    if !current.can_become(&options) {
        let message = format!("table {name:?} has {current}, which cannot be changed to {options}");
        return Err(Error::new(ErrorKind::InvalidInput, message));
    }
    if *current != options {
        let mut draft = Draft::default();
        put(&mut draft, name.as_bytes(), &CatalogRow::Table(options.to_record(keyspace.id)));
        commit(engine, draft)?;
        keyspace.set_options(options);
    }
    Ok(())
}
