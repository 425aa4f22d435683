//! Who may use the files that the engine makes.

use super::Identity;

const GROUP: u32 = 0o070;
const OTHERS: u32 = 0o007;
const SEARCH: u32 = 0o111;
const READ_WRITE: u32 = 0o666;
const OWNER_READ_WRITE: u32 = 0o600;

/// What the filesystem says of a file or a directory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Status {
    pub identity: Identity,
    pub user: u32,
    pub group: u32,
    /// The nine permission bits.
    pub mode: u32,
}

/// The owner and modes of a database, which its new files and its copies take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Permissions {
    pub user: u32,
    pub group: u32,
    pub file_mode: u32,
    pub dir_mode: u32,
    /// Only a new database's do. Otherwise whoever ran a command last would decide.
    pub follows_umask: bool,
}

impl Permissions {
    /// Those of a database in `dir`. A new one has no manifest yet.
    pub fn of_database(dir: Status, manifest: Option<Status>) -> Self {
        let model = manifest.unwrap_or(dir);
        // A class that cannot enter the directory cannot read its files, whatever their own modes say.
        let barred: u32 = [GROUP, OTHERS].iter().filter(|&class| dir.mode & class & SEARCH == 0).sum();
        Self {
            user: model.user,
            group: model.group,
            file_mode: (model.mode & READ_WRITE & !barred) | OWNER_READ_WRITE,
            dir_mode: dir.mode | OWNER_READ_WRITE,
            follows_umask: manifest.is_none(),
        }
    }

    /// The most of `mode` that something of `group` may have. Another group gets only what everyone does.
    pub fn mode_for(&self, mode: u32, group: u32) -> u32 {
        if group == self.group { mode } else { mode & (!GROUP | (mode & OTHERS) << 3) }
    }

    /// Whether a directory lets in nobody whom the database's keeps out.
    pub fn guards_as_well(&self, dir: Status) -> bool {
        dir.mode & (GROUP | OTHERS) & SEARCH & !self.mode_for(self.dir_mode, dir.group) == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status(group: u32, mode: u32) -> Status {
        Status { identity: Identity::default(), user: 1, group, mode }
    }

    #[test]
    fn files_are_open_only_to_those_who_can_reach_the_manifest() {
        for (dir, manifest, files) in [
            (0o755, Some(0o644), 0o644),
            (0o700, Some(0o644), 0o600),
            (0o750, Some(0o644), 0o640),
            (0o755, Some(0o600), 0o600),
            (0o711, Some(0o644), 0o644),
            (0o555, Some(0o444), 0o644),
            (0o770, None, 0o660),
        ] {
            let permissions = Permissions::of_database(status(1, dir), manifest.map(|mode| status(1, mode)));
            assert_eq!(permissions.file_mode, files, "in a directory of mode {dir:o}");
        }
    }

    #[test]
    fn another_group_counts_as_everyone() {
        let permissions = Permissions::of_database(status(1, 0o750), None);
        assert_eq!([1, 2].map(|group| permissions.mode_for(0o640, group)), [0o640, 0o600]);
        assert_eq!(permissions.mode_for(0o664, 2), 0o644);
        assert!(permissions.guards_as_well(status(1, 0o750)));
        assert!(!permissions.guards_as_well(status(2, 0o750)));
    }
}
