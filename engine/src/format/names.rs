//! What the files of a database are called.

pub(crate) const MANIFEST: &str = "MANIFEST";
pub(crate) const RESERVE: &str = "RESERVE";
/// How far a database that is being written has got.
pub(crate) const DURABLE: &str = "DURABLE";
/// Commits that deferred writes have made visible ahead of the log.
pub(crate) const DEFERRED: &str = "DEFERRED";
/// An empty file, which openings lock.
pub(crate) const LOCK: &str = "LOCK";
/// In a checkpoint that has no manifest yet.
pub(crate) const UNFINISHED: &str = "UNFINISHED";
/// The default log directory, inside the data directory.
pub(crate) const LOG_DIR: &str = "log";
/// In the log directory: says which database the log belongs to.
pub(crate) const LOG_OWNER: &str = "OWNER";
/// In the log directory: a segment that is still being zeroed.
pub(crate) const NEW_SEGMENT: &str = "segment.new";

/// Whether a file of this name is a database's, and begins with a document that opening need not read.
pub(crate) fn begins_with_header(name: &str) -> bool {
    [RESERVE, UNFINISHED, DEFERRED].contains(&name)
        || [Numbered::Segment, Numbered::Run, Numbered::Blobs].iter().any(|kind| kind.parse(name).is_some())
}

/// The kinds of file that are named by a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Numbered {
    Segment,
    Run,
    Blobs,
}

impl Numbered {
    fn extension(self) -> &'static str {
        match self {
            Self::Segment => "seg",
            Self::Run => "run",
            Self::Blobs => "blob",
        }
    }

    pub fn name(self, id: u64) -> String {
        format!("{id:012}.{}", self.extension())
    }

    /// The number in `name`, if that is exactly what a file of this kind is called.
    pub fn parse(self, name: &str) -> Option<u64> {
        let id = name.split_once('.')?.0.parse().ok()?;
        (self.name(id) == name).then_some(id)
    }

    /// The numbers of the files of this kind among `names`, ascending.
    pub fn among(self, names: &[String]) -> Vec<u64> {
        let mut ids: Vec<u64> = names.iter().filter_map(|name| self.parse(name)).collect();
        ids.sort_unstable();
        ids
    }
}
