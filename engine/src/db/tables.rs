//! Opening, creating and dropping tables.

use super::{Db, Pending, Table, TableOptions};
use crate::{base::Result, commit::WriteMode};

impl Db {
    /// Opens a table with the options that it has, or durably creates a byte-ordered one.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// db.table("users")?.put("ada", "1815")?;
    /// assert!(db.table("users")?.get("ada")?.is_some());
    /// assert_eq!(db.table_names(), ["users"]);
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn table(&self, name: &str) -> Result<Table> {
        self.open_table(name, None)
    }

    /// [`table`](Self::table) for async code. Once polled, it goes on even if the future is dropped,
    /// until the database closes.
    pub fn table_async(&self, name: &str) -> Pending<Table> {
        self.open_table_async(name, None)
    }

    /// Opens or creates a table. An existing one takes the time to live or of history that `options` gives, and
    /// otherwise keeps its own. It is an `InvalidInput` error if it places its keys in another way.
    ///
    /// ```
    /// use ringwood::{ErrorKind, Partitioner, TableOptions};
    ///
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// db.table_with("events", TableOptions::new().partitioner(Partitioner::Murmur3))?;
    /// assert_eq!(db.table("events")?.options().partitioner, Partitioner::Murmur3);
    /// assert_eq!(db.table_with("events", TableOptions::new()).unwrap_err().kind(), ErrorKind::InvalidInput);
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn table_with(&self, name: &str, options: TableOptions) -> Result<Table> {
        self.open_table(name, Some(options))
    }

    /// [`table_with`](Self::table_with) for async code. Once polled, it goes on even if the future is dropped,
    /// until the database closes.
    pub fn table_with_async(&self, name: &str, options: TableOptions) -> Pending<Table> {
        self.open_table_async(name, Some(options))
    }

    /// Opens a table only if it exists. It never blocks.
    pub fn existing_table(&self, name: &str) -> Result<Option<Table>> {
        self.engine().read_states.check_open()?;
        Ok(self.catalog().find(name).map(|keyspace| Table::new(self, keyspace)))
    }

    /// The names of the tables, in order.
    pub fn table_names(&self) -> Vec<String> {
        self.catalog().names()
    }

    /// Durably removes a table and its rows, and says whether it existed. The cost does not depend on
    /// the number of rows. Its handles give `TableDropped` from then on, except through older snapshots.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// let notes = db.table("notes")?;
    /// assert!(db.drop_table("notes")?);
    /// assert_eq!(notes.get("first").unwrap_err().kind(), ringwood::ErrorKind::TableDropped);
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn drop_table(&self, name: &str) -> Result<bool> {
        self.engine().block_on(self.catalog().remove(name, WriteMode::Blocking))
    }

    /// [`drop_table`](Self::drop_table) for async code. Once polled, it goes on even if the future is dropped,
    /// until the database closes.
    pub fn drop_table_async(&self, name: &str) -> Pending<bool> {
        let (db, catalog, name) = (self.clone(), self.catalog().clone(), name.to_owned());
        Pending::new(async move {
            db.engine()
                .housekeeper()
                .run(async move |_| catalog.remove(&name, WriteMode::NonBlocking).await)
                .await
        })
    }

    fn open_table(&self, name: &str, options: Option<TableOptions>) -> Result<Table> {
        let keyspace = match self.catalog().find_as(name, options.as_ref())? {
            Some(keyspace) => keyspace,
            None => self.engine().block_on(self.catalog().define(name, options, WriteMode::Blocking))?,
        };
        Ok(Table::new(self, keyspace))
    }

    fn open_table_async(&self, name: &str, options: Option<TableOptions>) -> Pending<Table> {
        let (db, catalog, name) = (self.clone(), self.catalog().clone(), name.to_owned());
        Pending::new(async move {
            let keyspace = match catalog.find_as(&name, options.as_ref())? {
                Some(keyspace) => keyspace,
                None => {
                    db.engine()
                        .housekeeper()
                        .run(async move |_| catalog.define(&name, options, WriteMode::NonBlocking).await)
                        .await?
                }
            };
            Ok(Table::new(&db, keyspace))
        })
    }
}
