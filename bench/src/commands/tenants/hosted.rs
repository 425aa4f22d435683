//! What every measure works with.

use std::path::PathBuf;

use anyhow::Result;

use crate::engines::{Engine, Host};
use crate::report::Sample;

/// The open databases of one host, each in a folder named by its index.
pub(super) struct Tenants {
    pub databases: Vec<Box<dyn Engine>>,
    pub host: Host,
    pub dir: PathBuf,
}

impl Tenants {
    pub fn folder(&self, index: usize) -> PathBuf {
        self.dir.join(index.to_string())
    }

    /// Creates databases until `count` are open.
    pub fn grow_to(&mut self, count: usize) -> Result<()> {
        for index in self.databases.len()..count {
            self.databases.push((self.host)(&self.folder(index))?);
        }
        Ok(())
    }
}

/// A sample that its case has yet to label with its metric and its subject.
pub(super) fn figure(value: f64) -> Sample {
    Sample::new("", "", value)
}
