//! Runs that have figures and no file, for testing decisions.

use super::{PageCache, Run, Store, StoreConfig, file::StoredFile};
use crate::{
    base::Timestamp,
    format::{Origin, document::DataHeader, manifest::RunRecord, names::Numbered, tail::Tail},
    io::Pools,
    memory::Budget,
};
use std::{path::Path, sync::Arc};

const ORIGIN: Origin = Origin([0; 16]);

impl Store {
    /// An empty one in the root directory.
    pub fn for_tests(pools: &Arc<Pools>) -> Arc<Self> {
        let config = StoreConfig {
            dir: Path::new("/").into(),
            origin: ORIGIN,
            budget: Budget::tiny(1),
            next_file: 1,
            expired_through: Timestamp::default(),
            page_cache: PageCache::Bypass,
        };
        Self::standalone(config, pools).unwrap()
    }

    pub fn fake() -> Arc<Self> {
        Self::for_tests(&Pools::new(0, 0))
    }
}

impl Run {
    pub fn fake(store: &Arc<Store>, logical_bytes: u64) -> Arc<Self> {
        let file = StoredFile::create(store, Numbered::Run);
        let record = RunRecord { id: file.id, origin: ORIGIN, tail_offset: 0, size: logical_bytes };
        let tail = Tail {
            header: DataHeader { origin: ORIGIN, file: file.id },
            fences: Vec::new(),
            sections: Vec::new(),
            samples: Vec::new(),
            logical_bytes,
            blobs: Vec::new(),
        };
        Arc::new(Self::new(file, record, tail, |_| None).unwrap())
    }
}
