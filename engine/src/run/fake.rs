//! Runs that have figures and no file, for testing decisions.

use super::{PageCache, Run, Store, file::StoredFile};
use crate::{
    base::Timestamp,
    format::{Origin, document::DataHeader, manifest::RunRecord, names::Numbered, tail::Tail},
    io::Machine,
    memory::Budget,
};
use std::{path::Path, sync::Arc};

const ORIGIN: Origin = Origin([0; 16]);

impl Store {
    pub fn fake() -> Arc<Self> {
        let (dir, machine) = (Path::new("/nowhere").into(), Machine { cpus: 1, memory: 0, open_files: 0 });
        Arc::new(
            Self::new(dir, ORIGIN, Budget::tiny(1), 1, Timestamp::default(), machine, PageCache::Bypass)
                .unwrap(),
        )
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
