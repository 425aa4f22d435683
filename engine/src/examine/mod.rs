//! Looks at the files of a database without changing them.
//!
//! [`verify`] finds damage, [`salvage`] copies what has survived it, and [`inspect`] prints one file.
//! They work on a database that cannot be opened, and start no threads.
//!
//! ```
//! use ringwood::{Db, examine};
//!
//! # let scratch = tempfile::tempdir().unwrap();
//! # let (dir, new_dir) = (scratch.path().join("data"), scratch.path().join("new"));
//! Db::open(&dir)?.table("users")?.put("ada", "1815")?;
//! assert!(examine::verify(&dir)?.findings.is_empty());
//!
//! # let rot = |path| { let mut bytes = std::fs::read(&path).unwrap(); bytes[20] ^= 1; std::fs::write(path, bytes).unwrap() };
//! rot(dir.join("MANIFEST"));
//! assert_eq!(examine::verify(&dir)?.findings[0].file, dir.join("MANIFEST"));
//! assert!(examine::salvage(&dir, &new_dir)?.is_complete());
//! assert!(Db::open(&new_dir)?.table("users")?.get("ada")?.is_some());
//! # Ok::<(), ringwood::Error>(())
//! ```

// Each part uses only those before it.
mod report;
mod survey;

mod files;

mod inventory;
mod pile;
mod stack;
mod tables;

mod checks;
mod inspect;
mod salvage;

#[cfg(fuzzing)]
pub use crate::format::fuzzing;
pub use report::{Finding, Loss, LostCommits, LostRange, Salvage, SalvagedTable, Verification};

use crate::{
    backend::{Linux, Pinning},
    base::{Error, Result},
    io::{IoPath, Platform},
};
use inventory::Inventory;
use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};
use survey::Survey;

/// Checks a database for damage: [`Examiner::verify`] with the defaults.
pub fn verify(dir: impl AsRef<Path>) -> Result<Verification> {
    Examiner::new().verify(dir)
}

/// Copies what is readable into a new database: [`Examiner::salvage`] with the defaults.
pub fn salvage(dir: impl AsRef<Path>, new_dir: impl AsRef<Path>) -> Result<Salvage> {
    Examiner::new().salvage(dir, new_dir)
}

/// Describes one file, a line at a time: [`Examiner::inspect`] with the defaults.
///
/// ```
/// # let dir = tempfile::tempdir().unwrap();
/// # let db = ringwood::Db::open(dir.path())?;
/// let mut lines = Vec::new();
/// let findings = ringwood::examine::inspect(dir.path().join("MANIFEST"), |line| {
///     lines.push(line.to_owned());
///     Ok::<_, ringwood::Error>(())
/// })?;
/// assert!(findings.is_empty() && lines[0].starts_with("manifest of database"));
/// # Ok::<(), ringwood::Error>(())
/// ```
pub fn inspect<E: From<Error>>(
    file: impl AsRef<Path>,
    print: impl FnMut(&str) -> Result<(), E>,
) -> Result<Vec<Finding>, E> {
    Examiner::new().inspect(file, print)
}

/// How to examine a database. Like a read-only opening, it can work beside readers but not beside a writer.
#[derive(Clone)]
#[must_use]
pub struct Examiner {
    /// A simulated machine, on which relative paths begin at `/`.
    platform: Option<Arc<dyn Platform>>,
    log_dir: Option<PathBuf>,
    memory: usize,
}

impl Default for Examiner {
    fn default() -> Self {
        Self::new()
    }
}

impl Examiner {
    /// The defaults.
    pub fn new() -> Self {
        Self { platform: None, log_dir: None, memory: 64 << 20 }
    }

    pub(crate) fn on(platform: Arc<dyn Platform>) -> Self {
        Self { platform: Some(platform), ..Self::new() }
    }

    /// Where the commit log is, if it has moved or the manifest that remembers it is lost.
    pub fn log_dir(self, dir: impl Into<PathBuf>) -> Self {
        Self { log_dir: Some(dir.into()), ..self }
    }

    /// How many bytes salvage sorts in memory before it uses the new directory. The default is 64 MiB.
    pub fn memory(self, bytes: usize) -> Self {
        Self { memory: bytes, ..self }
    }

    /// Checks every checksum in the database, and that its structures agree with each other.
    ///
    /// Damage is a [`Finding`], and checking goes on past it. An error means that the check could not be
    /// made. Commits that are only in the log are held in memory, and nothing else grows with the rows.
    pub fn verify(&self, dir: impl AsRef<Path>) -> Result<Verification> {
        let survey = self.survey()?;
        checks::verify(&survey, &self.inventory(&survey, dir.as_ref())?)
    }

    /// Copies all that can be read into a new database, and says what could not be.
    ///
    /// Tables keep their options and histories, and rows their deadlines. Outside the ranges that the report lists, the
    /// new database holds exactly what the old one did. `new_dir` must be empty or absent, and does not
    /// open as a database until the copy is whole and durable.
    pub fn salvage(&self, dir: impl AsRef<Path>, new_dir: impl AsRef<Path>) -> Result<Salvage> {
        let (survey, new_dir) = (self.survey()?, self.absolute(new_dir.as_ref())?);
        salvage::salvage(&survey, &self.inventory(&survey, dir.as_ref())?, &new_dir, self.memory)
    }

    /// Describes any one of a database's files to `print`, a line at a time, and returns the damage in it.
    /// The lines are printable ASCII, meant for people. The file may be anywhere, under any name.
    pub fn inspect<E: From<Error>>(
        &self,
        file: impl AsRef<Path>,
        mut print: impl FnMut(&str) -> Result<(), E>,
    ) -> Result<Vec<Finding>, E> {
        let survey = self.survey()?;
        inspect::inspect(&survey, &self.absolute(file.as_ref())?, &mut print)?;
        Ok(survey.findings())
    }

    fn survey(&self) -> Result<Survey> {
        Ok(Survey::new(match &self.platform {
            Some(platform) => platform.clone(),
            None => Arc::new(Linux::new(IoPath::Syscalls, &Pinning::default())?),
        }))
    }

    fn inventory(&self, survey: &Survey, dir: &Path) -> Result<Inventory> {
        let log_dir = self.log_dir.as_deref().map(|dir| self.absolute(dir)).transpose()?;
        Inventory::take(survey, self.absolute(dir)?, log_dir)
    }

    fn absolute(&self, path: &Path) -> Result<PathBuf> {
        if self.platform.is_some() {
            return Ok(Path::new("/").join(path));
        }
        let path = std::path::absolute(path)
            .map_err(|cause| Error::invalid(format!("cannot use {path:?} as a path: {cause}")))?;
        // With links and `..` resolved as far as the path exists, one path can be seen to be inside another.
        let resolved = |part: &Path| {
            Some(part.canonicalize().ok()?.iter().chain(path.strip_prefix(part).ok()?).collect())
        };
        Ok(path.ancestors().find_map(resolved).unwrap_or_else(|| path.clone()))
    }
}

impl fmt::Debug for Examiner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { log_dir, memory, .. } = self;
        f.debug_struct("Examiner").field("log_dir", log_dir).field("memory", memory).finish_non_exhaustive()
    }
}
