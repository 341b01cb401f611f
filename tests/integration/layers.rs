//! The lines between crates and between modules that `docs/architecture.md` draws.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::common::*;

/// The names of the packages that a crate is built from, to this depth. Tests' needs do not count.
fn dependencies(name: &str, depth: &str) -> BTreeSet<String> {
    let words = [
        "tree",
        "--locked",
        "--edges",
        "normal",
        "--prefix",
        "none",
        "--depth",
        depth,
        "--package",
        name,
    ];
    let tree = tool(Command::new("cargo").args(words).current_dir(repository()));
    tree.lines().skip(1).filter_map(|line| line.split(' ').next()).map(String::from).collect()
}

/// Each crate's name and folder.
fn crates() -> Vec<(String, PathBuf)> {
    let members = fs::read_dir(repository().join("crates")).unwrap().map(Result::unwrap);
    let members = members.map(|it| (format!("blindgate-{}", it.file_name().display()), it.path()));
    members.chain([("blindgate".to_owned(), repository().to_owned())]).collect()
}

/// Each Rust file of a crate, by its path from `src/`, with its text.
fn sources(folder: &Path) -> Vec<(PathBuf, String)> {
    let root = folder.join("src");
    let files = blindgate_base::files::files(&root, false).unwrap().into_iter();
    let files = files.filter(|file| file.extension().is_some_and(|it| it == "rs"));
    files.map(|file| (file.clone(), fs::read_to_string(root.join(file)).unwrap())).collect()
}

#[test]
fn the_oracle_has_no_runtime_and_the_builders_side_has_no_oracle() {
    let oracle = dependencies("blindgate-oracle", "99");
    assert!(oracle.contains("starlark") && !oracle.contains("tokio"));
    for name in ["blindgate-contract", "blindgate-driver", "blindgate-feedback", "blindgate-ledger"]
    {
        let all = dependencies(name, "99");
        assert!(all.contains("blindgate-base") && !all.contains("blindgate-oracle"), "{name}");
    }
    assert!(!dependencies("blindgate", "99").contains("blindgate-simulator"));
}

#[test]
fn each_large_library_stays_in_one_crate() {
    let direct: Vec<_> =
        crates().into_iter().map(|(name, _)| (dependencies(&name, "1"), name)).collect();
    for (library, owner) in [
        ("starlark", "oracle"),
        ("octocrab", "github"),
        ("sigstore", "signing"),
        ("granit", "base"),
    ] {
        let users = direct.iter().filter(|(all, _)| all.iter().any(|it| it.starts_with(library)));
        assert_eq!(
            users.map(|(_, name)| name.as_str()).collect::<Vec<_>>(),
            [format!("blindgate-{owner}")]
        );
    }
}

/// The modules from which no chain of imports leads to an end.
fn in_or_above_a_circle(mut imports: BTreeMap<String, BTreeSet<String>>) -> Vec<String> {
    loop {
        let left: BTreeSet<_> = imports.keys().cloned().collect();
        imports.retain(|module, used| used.iter().any(|it| it != module && left.contains(it)));
        if imports.len() == left.len() {
            return imports.into_keys().collect();
        }
    }
}

#[test]
fn no_top_level_modules_import_each_other_in_a_circle() {
    let circle =
        [("a", "b"), ("b", "a"), ("c", "c")].map(|(from, to)| (from.into(), [to.into()].into()));
    assert_eq!(in_or_above_a_circle(circle.into()), ["a", "b"]);
    for (name, folder) in crates() {
        let mut imports: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for (file, text) in sources(&folder) {
            let module =
                file.with_extension("").iter().next().unwrap().to_str().unwrap().to_owned();
            let is_word = |it: char| it.is_alphanumeric() || it == '_';
            // `crate::a::b` names `a`, and `crate::{a, b}` names both.
            let paths = text.split("crate::").skip(1).map(|rest| match rest.strip_prefix('{') {
                Some(list) => list.split(';').next().unwrap(),
                None => rest.split(|it| !is_word(it)).next().unwrap(),
            });
            let used = paths.flat_map(|it| it.split(|it| !is_word(it))).map(String::from);
            imports.entry(module).or_default().extend(used);
        }
        assert_eq!(in_or_above_a_circle(imports), [""; 0], "in {name}");
    }
}

#[test]
fn every_module_and_public_type_has_a_comment() {
    let mut bare = Vec::new();
    for (name, folder) in crates() {
        for (file, text) in sources(&folder) {
            bare.extend((!text.starts_with("//!")).then(|| format!("{name}: {}", file.display())));
            // A comment on a command's flags would replace its `--help`.
            for item in text.split("\n\n").filter(|it| !it.contains("clap::")) {
                let is_type = |line: &&str| {
                    let mut words = line.split(' ');
                    words.next().is_some_and(|it| it.starts_with("pub"))
                        && words
                            .next()
                            .is_some_and(|it| ["struct", "enum", "trait", "type"].contains(&it))
                };
                let undocumented =
                    item.lines().take_while(|it| !it.starts_with("///")).find(is_type);
                bare.extend(undocumented.map(|line| format!("{name}: {}: {line}", file.display())));
            }
        }
    }
    assert!(bare.is_empty(), "{bare:#?}");
}
