//! No copy is more open than its source, and a restore goes wherever a database can.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::process::Command;

use crate::support::Sandbox;

const STRANGER: u32 = 12345;

impl Sandbox {
    /// Runs a script under umask 022, with the command as `$0`.
    fn shell(&self, script: &str) {
        let arguments = ["-ec", &format!("umask 022; {script}"), env!("CARGO_BIN_EXE_ringwood")];
        let output = Command::new("sh").args(arguments).current_dir(self.path("")).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }

    fn chmod(&self, name: &str, mode: u32) {
        fs::set_permissions(self.path(name), Permissions::from_mode(mode)).unwrap();
    }

    fn mode(&self, name: &str) -> String {
        format!("{:o}", fs::metadata(self.path(name)).unwrap().mode() & 0o777)
    }

    /// Gives a file to a group that nobody here is in, and tells whether that was allowed, as it is to root.
    fn give_away(&self, name: &str, owner: Option<u32>) -> bool {
        chown(self.path(name), owner, Some(STRANGER)).is_ok()
    }
}

#[test]
fn a_dump_is_no_more_open_than_its_database() {
    let sandbox = Sandbox::new();
    sandbox.shell("$0 put home/db t k v");
    for (home, dir, manifest, expected) in [
        (0o755, 0o755, 0o644, "644"),
        (0o755, 0o700, 0o644, "600"),
        (0o755, 0o755, 0o600, "600"),
        (0o700, 0o755, 0o644, "600"),
        (0o711, 0o750, 0o644, "640"),
    ] {
        sandbox.chmod("home", home);
        sandbox.chmod("home/db", dir);
        sandbox.chmod("home/db/MANIFEST", manifest);
        sandbox.shell("rm -f new earlier redirected; touch earlier");
        sandbox.shell("$0 dump home/db new; $0 dump home/db earlier; $0 dump home/db > redirected");
        sandbox.shell("rm -f picture; $0 ring show home/db t --svg picture");
        assert_eq!(["new", "earlier", "redirected", "picture"].map(|name| sandbox.mode(name)), [expected; 4]);
    }
    if sandbox.give_away("home/db", None) {
        sandbox.shell("$0 dump home/db other-group");
        assert_eq!(sandbox.mode("other-group"), "600");
    }
}

#[test]
fn a_dump_keeps_to_the_umask_and_to_the_mode_of_the_one_it_replaces() {
    let sandbox = Sandbox::new();
    sandbox.shell("$0 put db t k v; umask 077; $0 dump db file; umask 022; $0 dump db file");
    assert_eq!(sandbox.mode("file"), "600");
}

#[test]
fn a_restored_database_is_no_more_open_than_its_dump() {
    let sandbox = Sandbox::new();
    sandbox.shell("$0 put db t k v; $0 dump db file");
    for (mode, expected) in [(0o644, "755"), (0o640, "750"), (0o600, "700")] {
        sandbox.chmod("file", mode);
        sandbox.shell("rm -rf new redirected; $0 restore new file; $0 restore redirected - < file");
        assert_eq!([sandbox.mode("new"), sandbox.mode("redirected")], [expected; 2]);
    }
    sandbox.shell("cat file | $0 restore piped -");
    assert_eq!(sandbox.mode("piped"), "700");
}

#[test]
fn a_restore_leaves_other_files_in_its_directory_alone() {
    let sandbox = Sandbox::new();
    sandbox.shell("$0 put db t k v; $0 dump db file; mkdir -p volume/lost+found; touch volume/notes");
    let dump = fs::read(sandbox.path("file")).unwrap();
    sandbox.pipe("restore volume -", &dump[..dump.len() - 1]).assert_error(&["ends too soon"]);
    assert_eq!(fs::read_dir(sandbox.path("volume")).unwrap().count(), 2);

    sandbox.shell("$0 restore volume file; test -d volume/lost+found; test -f volume/notes");
    assert_eq!(sandbox.run("get volume t k").success(), "v\n");
    sandbox.shell("mkdir -p backup/lost+found; $0 checkpoint db backup; $0 checkpoint db backup");
    sandbox.shell("mkdir -p rescued/lost+found; $0 salvage db rescued");
}

#[test]
fn files_restored_into_an_open_directory_are_private_and_its_owners() {
    let sandbox = Sandbox::new();
    sandbox.shell("$0 put db t k v; $0 dump db file; chmod 600 file; mkdir volume");
    sandbox.give_away("volume", Some(STRANGER));
    sandbox.shell("$0 restore volume file");
    let owner = fs::metadata(sandbox.path("volume")).unwrap().uid();
    for entry in fs::read_dir(sandbox.path("volume")).unwrap().map(Result::unwrap) {
        let metadata = entry.metadata().unwrap();
        assert_eq!((metadata.uid(), metadata.mode() & 0o077), (owner, 0), "{entry:?}");
    }
}
