//! Giving new files and directories the owner and mode of their database.
//!
//! A call is made only where it is needed and can succeed, since a service's sandbox may kill for a `chown`.

use crate::io::Permissions;
use rustix::process::{getegid, geteuid, getgroups};
use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    os::unix::fs::{MetadataExt, PermissionsExt, fchown},
};

const OWNER: u32 = 0o700;
const ALL: u32 = 0o777;
/// The set-id and sticky bits.
const SPECIAL: u32 = 0o7000;

#[derive(Clone, Copy)]
pub(super) enum Kind {
    File,
    Directory,
}

fn wanted_mode(permissions: Permissions, kind: Kind) -> u32 {
    match kind {
        Kind::File => permissions.file_mode,
        Kind::Directory => permissions.dir_mode,
    }
}

/// The mode to create with. Nobody else may open the file before it has its group.
pub(super) fn first_mode(permissions: Option<Permissions>, kind: Kind) -> rustix::fs::Mode {
    let mode = match (permissions, kind) {
        (Some(permissions), _) if permissions.follows_umask => wanted_mode(permissions, kind),
        (Some(permissions), _) => wanted_mode(permissions, kind) & OWNER,
        (None, Kind::File) => 0o666,
        (None, Kind::Directory) => ALL,
    };
    mode.into()
}

pub(super) fn give(file: &File, permissions: Option<Permissions>, kind: Kind) -> io::Result<()> {
    let Some(permissions) = permissions else { return Ok(()) };
    let (found, is_root) = (file.metadata()?, geteuid().is_root());
    let user = (found.uid() != permissions.user && is_root).then_some(permissions.user);
    let group = (found.gid() != permissions.group && (is_root || is_member(permissions.group)))
        .then_some(permissions.group);
    let is_changed = (user.is_some() || group.is_some()) && was_allowed(fchown(file, user, group))?;
    let group = group.filter(|_| is_changed).unwrap_or(found.gid());
    let mode = if permissions.follows_umask { found.mode() & ALL } else { wanted_mode(permissions, kind) };
    set_mode(file, &found, permissions.mode_for(mode, group))
}

/// Takes from a directory's group and from others what the database does not give them.
pub(super) fn restrict(dir: &File, permissions: Option<Permissions>) -> io::Result<()> {
    let Some(permissions) = permissions else { return Ok(()) };
    let found = dir.metadata()?;
    // A sticky directory is shared with other users, who must not be shut out of it.
    if found.mode() & libc::S_ISVTX != 0 {
        return Ok(());
    }
    set_mode(dir, &found, found.mode() & (OWNER | permissions.mode_for(permissions.dir_mode, found.gid())))
}

fn set_mode(file: &File, found: &fs::Metadata, mode: u32) -> io::Result<()> {
    if found.mode() & ALL != mode {
        was_allowed(file.set_permissions(fs::Permissions::from_mode(found.mode() & SPECIAL | mode)))?;
    }
    Ok(())
}

fn is_member(group: u32) -> bool {
    getgroups().into_iter().flatten().chain([getegid()]).any(|own| own.as_raw() == group)
}

/// Some filesystems have no owners or modes, and a user namespace may have no such user.
fn was_allowed(outcome: io::Result<()>) -> io::Result<bool> {
    match outcome.as_ref().map_err(io::Error::kind) {
        Err(ErrorKind::PermissionDenied | ErrorKind::Unsupported | ErrorKind::InvalidInput) => Ok(false),
        _ => outcome.map(|()| true),
    }
}
