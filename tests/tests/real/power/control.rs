//! Shows that the rig loses what a real disk may, and no more.

use super::{
    disk::BLOCK,
    rig::{EXT4, Mkfs, Rig, XFS, mount},
};
use crate::{
    child::{Program, listen, say},
    support::*,
};
use std::{
    fs::{self, File},
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::Path,
    thread,
};

const BLOCKS: usize = 200;
/// In the order of writing: a later sync would flush the unsynced writes too.
const FILES: [(&str, i32); 2] = [("synced", libc::O_DIRECT | libc::O_DSYNC), ("unsynced", libc::O_DIRECT)];

#[repr(align(4096))]
struct Aligned([u8; BLOCK]);

fn overwrite_files(root: &Path) {
    for (name, _) in FILES {
        fs::write(root.join(name), vec![0; BLOCKS * BLOCK]).unwrap();
    }
    run(std::process::Command::new("sync").arg("--file-system").arg(root));
    let ones = Box::new(Aligned([1; BLOCK]));
    for (name, flags) in FILES {
        let file = File::options().write(true).custom_flags(flags).open(root.join(name)).unwrap();
        (0..BLOCKS).for_each(|block| file.write_all_at(&ones.0, (block * BLOCK) as u64).unwrap());
    }
}

fn only_unsynced_writes_are_lost(mkfs: Mkfs) {
    let program = Program::new(|dir, round| {
        let root = mount(dir);
        if round == 0 {
            overwrite_files(&root);
            say("written");
            listen();
            thread::sleep(PATIENCE);
        }
        for (name, _) in FILES {
            let bytes = fs::read(root.join(name)).unwrap();
            say(&bytes.chunks(BLOCK).filter(|block| *block == [1; BLOCK]).count().to_string());
        }
    });
    let rig = Rig::new(program, mkfs);
    let child = rig.boot(&rig.formatted, 0);
    child.hear().unwrap();
    let (_, mut disk) = rig.cut(child, "wait", 0);
    disk.lose_power(&mut seeded(0));

    let kept: Vec<usize> = rig.boot(&disk, 1).finish().iter().map(|count| count.parse().unwrap()).collect();
    println!("{}: of {BLOCKS} writes, {} with O_DSYNC and {} without were kept", mkfs[0], kept[0], kept[1]);
    assert_eq!(kept[0], BLOCKS, "synced writes were lost");
    assert!((BLOCKS / 4..BLOCKS * 3 / 4).contains(&kept[1]), "about half of the others should be lost");
}

#[test]
#[ignore = "needs root"]
fn ext4_loses_only_unsynced_writes() {
    only_unsynced_writes_are_lost(EXT4);
}

#[test]
#[ignore = "needs root"]
fn xfs_loses_only_unsynced_writes() {
    only_unsynced_writes_are_lost(XFS);
}
