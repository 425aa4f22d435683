//! The list of tables. It is kept in a table, so creating and dropping one are ordinary commits.

use super::{TableOptions, keyspace::Keyspace};
use crate::{
    base::{
        Direction, Error, ErrorKind, Result, TableId,
        limits::{MAX_TABLE_NAME, MAX_TABLES},
    },
    commit::Draft,
    format::{
        Damage, Locate,
        catalog::{CATALOG, CatalogRow},
        row::Kind,
    },
    io::at_once,
    shard::Engine,
    tree::{Purpose, Scan},
};
use parking_lot::{Mutex, RwLock};
use std::{collections::BTreeMap, sync::Arc};

pub(super) struct Catalog {
    /// The tables whose creation is durable.
    tables: RwLock<BTreeMap<String, Arc<Keyspace>>>,
    /// Held from the start of a change until it is durable.
    next_id: Mutex<TableId>,
}

impl Catalog {
    pub fn new() -> Self {
        Self { tables: RwLock::default(), next_id: Mutex::new(TableId(1)) }
    }

    pub fn load(&self, engine: &Engine) -> Result<()> {
        let (view, at) = engine.views.read(None)?;
        let mut scan = Scan::new(view.clone(), (at.seq, engine.caller.time_of(at)), Purpose::Read);
        scan.seek(CATALOG.range(), Direction::Forward);
        while at_once(scan.next(&engine.caller))? {
            let (row, value) = (scan.row(), at_once(scan.value(&engine.caller))?);
            let loaded =
                CatalogRow::decode(&value).and_then(|entry| self.load_row(engine, &row.key[1..], entry));
            loaded.map_err(|_| Damage("the list of tables is malformed")).at(&engine.store.dir, 0)?;
        }
        Ok(())
    }

    fn load_row(&self, engine: &Engine, name: &[u8], row: CatalogRow) -> Result<(), Damage> {
        match row {
            CatalogRow::NextId(id) => *self.next_id.lock() = id,
            CatalogRow::Table { id, partitioner, key_layout, partition_parts, ordered_index } => {
                let options = TableOptions {
                    partitioner: partitioner.parse().map_err(|_| Damage::MALFORMED)?,
                    key_layout: key_layout
                        .map(|layout| layout.parse())
                        .transpose()
                        .map_err(|_| Damage::MALFORMED)?,
                    partition_parts: partition_parts.map(|parts| parts as usize),
                    ordered_index,
                };
                self.add(
                    engine,
                    Keyspace::new(id, str::from_utf8(name).map_err(|_| Damage::MALFORMED)?.into(), options),
                );
            }
        }
        Ok(())
    }

    fn add(&self, engine: &Engine, keyspace: Keyspace) -> Arc<Keyspace> {
        let keyspace = Arc::new(keyspace);
        engine.commits.allow_table(keyspace.id);
        self.tables.write().insert(keyspace.name.clone(), keyspace.clone());
        keyspace
    }

    pub fn find(&self, name: &str) -> Option<Arc<Keyspace>> {
        self.tables.read().get(name).cloned()
    }

    pub fn names(&self) -> Vec<String> {
        self.tables.read().keys().cloned().collect()
    }

    pub fn open(&self, engine: &Engine, name: &str, options: Option<TableOptions>) -> Result<Arc<Keyspace>> {
        engine.views.check_open()?;
        options.iter().try_for_each(TableOptions::check)?;
        let is_there = |keyspace: &Arc<Keyspace>| keyspace.check_exists(engine.views.visible()).is_ok();
        let keyspace = match self.find(name).filter(is_there) {
            Some(keyspace) => keyspace,
            None => self.create(engine, name, options.clone().unwrap_or_default())?,
        };
        match options {
            Some(options) if options != keyspace.options => {
                let message =
                    format!("table {name:?} has {}, which cannot be changed to {options}", keyspace.options);
                Err(Error::new(ErrorKind::InvalidInput, message))
            }
            _ => Ok(keyspace),
        }
    }

    fn create(&self, engine: &Engine, name: &str, options: TableOptions) -> Result<Arc<Keyspace>> {
        let mut next_id = self.next_id.lock();
        if let Some(keyspace) = self.find(name) {
            return Ok(keyspace);
        }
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
        let Some(following) = next_id.0.checked_add(1 + u32::from(options.ordered_index)).map(TableId) else {
            return too_large("the database has used all of its table numbers".into());
        };
        let row = CatalogRow::Table {
            id: *next_id,
            partitioner: options.partitioner.to_string(),
            key_layout: options.key_layout.as_ref().map(ToString::to_string),
            partition_parts: options.partition_parts.map(|parts| parts as u32),
            ordered_index: options.ordered_index,
        };
        let mut draft = Draft::default();
        draft.push(Kind::Put, [&CATALOG.prefix(), name.as_bytes()], &row.encode());
        draft.push(Kind::Put, [&CATALOG.prefix(), &[]], &CatalogRow::NextId(following).encode());
        engine.commits.submit_and_lead(draft)?.latch.wait()?;
        Ok(self.add(engine, Keyspace::new(std::mem::replace(&mut next_id, following), name.into(), options)))
    }

    pub fn remove(&self, engine: &Engine, name: &str) -> Result<bool> {
        let _changing = self.next_id.lock();
        engine.views.check_open()?;
        let Some(keyspace) = self.find(name) else { return Ok(false) };
        let mut draft = Draft::default();
        draft.push(Kind::Delete, [&CATALOG.prefix(), name.as_bytes()], &[]);
        let ids =
            (0..=u32::from(keyspace.options.ordered_index)).map(|offset| TableId(keyspace.id.0 + offset));
        draft.drop_tables(ids.collect(), keyspace.dropped_at.clone());
        engine.commits.submit_and_lead(draft)?.latch.wait()?;
        Ok(self.tables.write().remove(name).is_some())
    }
}
