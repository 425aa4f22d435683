//! Dependencies between the top-level modules of each crate point one way.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

type Uses = BTreeMap<String, BTreeSet<String>>;

fn source(package: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(package).join("src")
}

/// The code in a file or under a folder, without comments.
fn code(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| code(&entry.unwrap().path())).collect(),
        Err(_) => {
            fs::read_to_string(path).unwrap().lines().filter_map(|line| line.split("//").next()).collect()
        }
    }
}

/// The first names in what follows `crate::`: one, or one for each branch of a `{…}`.
fn first_names(path: &str) -> Vec<&str> {
    let mut starts = vec![0];
    let mut depth = 0;
    for (at, letter) in path.char_indices() {
        depth += i32::from(letter == '{') - i32::from(letter == '}');
        match (depth, letter) {
            (0, _) => break,
            (1, '{' | ',') => starts.push(at + 1),
            _ => {}
        }
    }
    let name =
        |start: usize| path[start..].trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next();
    starts.into_iter().filter_map(name).filter(|name| !name.is_empty()).collect()
}

/// What each top-level module names at the crate's root, other than itself.
fn uses(package: &str) -> Uses {
    let of = |path: PathBuf| {
        let (module, code) = (path.file_stem().unwrap().to_str().unwrap().to_owned(), code(&path));
        let named = code.split("crate::").skip(1).flat_map(first_names);
        let others = named.filter(|&name| name != module).map(str::to_owned).collect();
        (module, others)
    };
    fs::read_dir(source(package)).unwrap().map(|entry| of(entry.unwrap().path())).collect()
}

#[test]
fn each_layer_of_the_engine_uses_only_those_declared_before_it() {
    let (root, uses) = (fs::read_to_string(source("engine").join("lib.rs")).unwrap(), uses("engine"));
    let declared = root
        .lines()
        .filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod ")?.strip_suffix(';'));
    let layers: Vec<&str> = declared.filter(|&module| module != "testing").collect();
    assert!(uses["db"].contains("shard") && layers.len() == uses.len() - ["lib", "testing"].len());
    // The simulator comes last, and drives the engine by its public names.
    for (height, &layer) in layers[..layers.len() - 1].iter().enumerate() {
        for used in &uses[layer] {
            assert!(used == "testing" || layers[..height].contains(&&**used), "{layer} uses {used}");
        }
    }
}

#[test]
fn no_other_crate_has_modules_that_use_each_other() {
    for package in
        ["tools", "bench", "adapters/openraft", "adapters/openraft-bench", "adapters/replicated-kv"]
    {
        let mut left = uses(package);
        while let Some((leaf, _)) =
            left.iter().find(|(_, used)| !used.iter().any(|name| left.contains_key(name)))
        {
            left.remove(&leaf.clone());
        }
        assert!(left.is_empty(), "there is a cycle in {package}, among {left:?}");
    }
}
