//! Who may read a database's files and its copies, and directories that the process may not read.

use crate::{child::isolated, support::*};
use ringwood::examine;
use rustix::{
    process::{Uid, umask},
    thread::set_thread_uid,
};
use std::{
    fs::{self, Permissions},
    os::unix::fs::{MetadataExt, PermissionsExt, chown},
    path::Path,
};

const SERVICE: u32 = 4321;

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().mode() & 0o777
}

fn fill(dir: &Path) -> ringwood::Db {
    let (db, table) = open(&cramped(), dir);
    load(&db, &table, 0..100, 4 * KIB);
    db.flush().map(|()| db).unwrap()
}

#[test]
fn no_copy_is_more_open_than_its_source() {
    isolated(|dir| {
        umask(0o022.into());
        let [data, new, existing, salvaged] =
            ["data", "new", "existing", "salvaged"].map(|name| dir.join(name));
        let db = fill(&data);
        fs::create_dir(&existing).unwrap();
        db.checkpoint(&existing).unwrap();
        assert_eq!((mode(&existing), mode(&existing.join("MANIFEST"))), (0o755, 0o644));

        set_mode(&data, 0o700);
        db.checkpoint(&new).and_then(|_| db.checkpoint(&existing)).and_then(|_| db.close()).unwrap();
        examine::salvage(&data, &salvaged).unwrap();
        for copy in [new, existing, salvaged] {
            assert_eq!((mode(&copy), mode(&copy.join("MANIFEST"))), (0o700, 0o600), "{copy:?}");
        }
    });
}

#[test]
#[ignore = "needs root"]
fn what_root_writes_takes_the_owner_and_mode_of_the_database() {
    isolated(|dir| {
        chown(dir, Some(SERVICE), Some(SERVICE)).unwrap();
        set_mode(dir, 0o750);
        umask(0o022.into());
        fill(dir).close().unwrap();
        umask(0o077.into());
        fill(dir).compact().unwrap();
        for path in files(dir).into_iter().chain([dir.join("log")]) {
            let (found, wanted) = (fs::metadata(&path).unwrap(), if path.is_dir() { 0o750 } else { 0o640 });
            assert_eq!((found.uid(), found.gid(), mode(&path)), (SERVICE, SERVICE, wanted), "{path:?}");
        }
    });
}

#[test]
#[ignore = "needs root"]
fn a_database_is_made_in_a_directory_that_cannot_be_listed() {
    isolated(|dir| {
        set_mode(dir, 0o1733);
        set_thread_uid(Uid::from_raw(SERVICE)).unwrap();
        fill(&dir.join("data")).checkpoint(dir.join("copy")).unwrap();
        assert_loaded(&open(&cramped(), &dir.join("copy")).1, 0..100, 4 * KIB);
    });
}

/// Lets this thread, and those that it starts, read directories only below `dir`. Says whether the kernel can.
fn confine_to(dir: &Path) -> bool {
    use std::os::fd::AsRawFd;
    const READ_DIR: u64 = 1 << 3;
    const PATH_BENEATH: u32 = 1;
    #[repr(C, packed)]
    struct Rule(u64, i32);

    let (handled, dir) = (READ_DIR, fs::File::open(dir).unwrap());
    let rule = Rule(READ_DIR, dir.as_raw_fd());
    rustix::thread::set_no_new_privs(true).unwrap();
    // SAFETY: each call reads only the structure that it is given, which has the kernel's layout.
    unsafe {
        let rules = libc::syscall(libc::SYS_landlock_create_ruleset, &raw const handled, size_of::<u64>(), 0);
        rules >= 0
            && libc::syscall(libc::SYS_landlock_add_rule, rules, PATH_BENEATH, &raw const rule, 0) == 0
            && libc::syscall(libc::SYS_landlock_restrict_self, rules, 0) == 0
    }
}

#[test]
fn a_database_is_made_under_landlock() {
    isolated(|dir| {
        if confine_to(dir) {
            assert!(fs::read_dir(dir.parent().unwrap()).is_err());
        } else {
            eprintln!("this kernel has no Landlock");
        }
        fill(&dir.join("data")).checkpoint(dir.join("copy")).unwrap();
        assert_loaded(&open(&cramped(), &dir.join("copy")).1, 0..100, 4 * KIB);
    });
}
