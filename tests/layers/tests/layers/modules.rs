//! Which of a crate's files imports which.

use crate::paths::{Mention, Names, mentions};
use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    fs,
    path::Path,
};
use walkdir::WalkDir;

/// Stands for a folder's own module, among its files and subfolders.
pub const OWN_FILE: &str = "mod.rs";

/// What the unit tests of every layer share. It is no part of the product, so using it does not count.
const TEST_SUPPORT: &str = "testing";

/// For each file or subfolder of one folder, the others that it imports from.
pub type Imports = BTreeMap<String, BTreeSet<String>>;

/// What each file of a crate mentions, by the path of its module.
pub struct Modules(BTreeMap<Names, Vec<Mention>>);

impl Modules {
    pub fn read(source_dir: &Path) -> Self {
        let paths = WalkDir::new(source_dir).into_iter().map(|entry| entry.unwrap().into_path());
        Self::of(paths.filter(|path| path.extension().is_some_and(|kind| kind == "rs")).map(|path| {
            let name = path.strip_prefix(source_dir).unwrap().to_str().unwrap().to_owned();
            (name, fs::read_to_string(&path).unwrap())
        }))
    }

    /// Takes the name and the text of each file.
    pub fn of(files: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> Self {
        let mut modules = BTreeMap::<Names, Vec<Mention>>::new();
        for (name, text) in files {
            let module = match name.as_ref().trim_end_matches(".rs").trim_end_matches("/mod") {
                "lib" | "main" => Names::new(),
                module => module.split('/').map(str::to_owned).collect(),
            };
            modules.entry(module).or_default().extend(mentions(text.as_ref()));
        }
        Self(modules)
    }

    /// The module that defines what `path` means in `start`, through any imports and re-exports on the way.
    /// For a name from outside the crate, that is the module which brings it in.
    fn resolve(&self, start: &Names, path: &[String]) -> Names {
        let mut module = start.clone();
        for (at, name) in path.iter().enumerate() {
            let child = [&module[..], std::slice::from_ref(name)].concat();
            match name.as_str() {
                "crate" => module.clear(),
                "super" => module.truncate(module.len() - 1),
                _ if self.0.contains_key(&child) => module = child,
                // Local, foreign, or brought in by a `use` that is a mention of its own.
                _ if at == 0 => break,
                _ => {
                    let import = self.0[&module].iter().find(|mention| mention.binds.as_ref() == Some(name));
                    let Some(import) = import else { break };
                    return self.resolve(&module, &[&import.path, &path[at + 1..]].concat());
                }
            }
        }
        module
    }

    /// An import counts in the innermost folder that holds both files.
    pub fn imports_by_folder(&self) -> BTreeMap<String, Imports> {
        let mut folders = BTreeMap::<String, Imports>::new();
        for (user, mentions) in &self.0 {
            for mention in mentions {
                let used = self.resolve(user, &mention.path);
                if used == *user || used == [TEST_SUPPORT] {
                    continue;
                }
                let depth = user.iter().zip(&used).take_while(|(ours, theirs)| ours == theirs).count();
                let entry = |module: &Names| module.get(depth).map_or(OWN_FILE, String::as_str).to_owned();
                let folder = folders.entry(user[..depth].join("/")).or_default();
                folder.entry(entry(user)).or_default().insert(entry(&used));
            }
        }
        folders
    }

    /// Each as `folder: a -> b -> a`. Every file that is in a circle is in at least one of these.
    pub fn circles(&self) -> Vec<String> {
        let mut circles = Vec::new();
        for (folder, imports) in self.imports_by_folder() {
            let mut named = BTreeSet::new();
            for start in imports.keys() {
                if !named.contains(start.as_str())
                    && let Some(circle) = shortest_circle(&imports, start)
                {
                    circles.push(format!("{folder}: {}", circle.join(" -> ")));
                    named.extend(circle);
                }
            }
        }
        circles
    }
}

fn shortest_circle<'a>(imports: &'a Imports, start: &'a str) -> Option<Vec<&'a str>> {
    let mut routes = VecDeque::from([vec![start]]);
    let mut reached = BTreeSet::new();
    while let Some(route) = routes.pop_front() {
        for next in imports.get(route[route.len() - 1]).into_iter().flatten() {
            let longer = [&route[..], &[next.as_str()]].concat();
            if next == start {
                return Some(longer);
            } else if reached.insert(next) {
                routes.push_back(longer);
            }
        }
    }
    None
}
