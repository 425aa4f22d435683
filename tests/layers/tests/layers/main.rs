//! Imports point one way: between the engine's layers, and among the files of every folder.

mod modules;
mod paths;

use modules::{Modules, OWN_FILE};
use std::{
    fs,
    path::{Path, PathBuf},
};

const PACKAGES: [&str; 7] = [
    "engine",
    "trial",
    "tools",
    "bench",
    "adapters/openraft",
    "adapters/openraft-bench",
    "adapters/replicated-kv",
];

fn source_dir(package: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(package).join("src")
}

#[test]
fn each_layer_of_the_engine_uses_only_those_declared_before_it() {
    let root = fs::read_to_string(source_dir("engine").join("lib.rs")).unwrap();
    let layers: Vec<&str> = root
        .lines()
        .filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod ")?.strip_suffix(';'))
        .collect();
    let height = |layer: &str| layers.iter().position(|&known| known == layer).unwrap_or(layers.len());
    let imports = &Modules::read(&source_dir("engine")).imports_by_folder()[""];
    assert!(imports["db"].contains("engine"));
    for (user, all_used) in imports.iter().filter(|(user, _)| *user != OWN_FILE) {
        for used in all_used {
            assert!(height(used) < height(user), "{user} uses {used}");
        }
    }
}

#[test]
fn no_folder_has_files_that_import_each_other_in_a_circle() {
    let mut circles = Vec::new();
    for package in PACKAGES {
        let found = Modules::read(&source_dir(package)).circles();
        circles.extend(found.iter().map(|circle| format!("{package}/src/{circle}")));
    }
    assert!(circles.is_empty(), "there are circles:\n{}", circles.join("\n"));
}

#[test]
fn a_circle_is_found_however_it_is_spelled() {
    let circles_with = |second: &str| {
        Modules::of([
            ("lib.rs", "mod top; pub use top::Renamed;"),
            ("top/mod.rs", "mod a; mod b; pub use self::a::A; pub use a::A as Renamed; struct Own;"),
            ("top/a.rs", "use super::b::inner::B; pub struct A;"),
            ("top/b/mod.rs", "pub mod inner;"),
            ("top/b/inner.rs", second),
        ])
        .circles()
    };
    for second in [
        "use super::super::A;",
        "use crate::{top::{a::{self, A}}};",
        "use crate::top::a::*;",
        "fn f() { assert!(crate::Renamed::new()) }",
        "mod tests { use super::super::super::A; }",
    ] {
        assert_eq!(circles_with(second), ["top: a -> b -> a"], "{second}");
    }
    assert_eq!(circles_with("use crate::top::Own;"), ["top: a -> b -> mod.rs -> a"]);
    for second in
        ["// use crate::top::A;", "const S: &str = \"crate::top::A\";", "pub(in crate::top) struct B;"]
    {
        assert_eq!(circles_with(second), [""; 0], "{second}");
    }
}
