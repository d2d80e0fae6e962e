//! Who may import whom. `docs/architecture.md` explains the rules.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use regex_lite::Regex;

/// The core's top-level modules. Each may import only from the rows below its own, and from its own row.
const CORE_LAYERS: [&[&str]; 12] = [
    &["reaper", "drift", "query", "stack"],
    &["desk", "history"],
    &["engine"],
    &["planner", "observe"],
    &["kinds"],
    &["access"],
    &["toolkit"],
    &["store"],
    &["scopes"],
    &["env", "classify"],
    &["ports"],
    &["model"],
];
/// The only imports of one kind by another.
const KIND_IMPORTS: [(&str, &str); 2] = [("role", "attachment"), ("instance", "association")];
const CRATES: [&str; 13] = [
    "shared/access",
    "shared/core",
    "shared/spec",
    "shared/aws",
    "shared/catalog",
    "functions",
    "cli",
    "cli/client",
    "cli/import",
    "cli/terraform",
    "cli/proxy",
    "cli/sandbox",
    "infra/xtask",
];

/// A module's path within its crate. The crate's root is the empty path.
type Module = Vec<String>;
/// The code of each module, without comments and tests.
type Sources = BTreeMap<Module, String>;

#[test]
fn no_crate_has_an_import_cycle() {
    for folder in CRATES {
        assert_eq!(find_cycle(&imports(&sources(folder))), None, "in {folder}");
    }
}

#[test]
fn the_core_imports_only_downwards_and_its_kinds_keep_apart() {
    assert_eq!(forbidden_imports(&sources("shared/core")), Vec::<String>::new());
}

/// So adding a kind cannot need a change there.
#[test]
fn the_engine_the_store_and_the_planner_name_no_kind() {
    let names_a_kind = Regex::new(concat!(
        r"\b(HeldResource|Op|Operation|Question|Section)::[A-Z]\w*|\bHeld[A-Z]\w*",
        r"|(\.|Holding::)(policy|role|profile|instance|function|attachment|association|grant)(_mut)?\b",
        r"|Holding::(service|group|\w+_grant)\b",
    ));
    let names_a_kind = names_a_kind.unwrap();
    for (module, code) in sources("shared/core") {
        if module.first().is_some_and(|top| ["engine", "store", "planner", "observe"].contains(&top.as_str())) {
            // The two questions that belong to no kind.
            let code = code.replace("Question::Claimant", "").replace("Question::Alarms", "");
            assert_eq!(names_a_kind.find(&code).map(|found| found.as_str()), None, "in {}", module.join("::"));
        }
    }
}

#[test]
fn the_rules_catch_each_way_of_breaking_them() {
    let with = |module: &str, line: &str| {
        let mut sources = sources("shared/core");
        sources.get_mut(&split(module)).unwrap().push_str(line);
        sources
    };
    for (module, line) in [
        ("store::lease", "use crate::{model::Time, engine::{finish, work}};"),
        ("model::time", "fn now() { crate::env::Env::new() }"),
        ("model::time", "use crate::Env;"),
        ("kinds::policy::plan", "use super::super::role::steps;"),
    ] {
        assert_ne!(forbidden_imports(&with(module, line)), Vec::<String>::new(), "{line}");
    }
    assert!(find_cycle(&imports(&with("model::time", "use super::plan::Plan;"))).is_some());
    assert!(find_cycle(&imports(&with("kinds::role::inline", "use super::Roles;"))).is_some());
}

fn forbidden_imports(core: &Sources) -> Vec<String> {
    let row = |module: &Module| CORE_LAYERS.iter().position(|row| row.contains(&module[0].as_str()));
    // A kind is a folder in `kinds`, and so has modules of its own.
    let kind = |module: &Module| {
        let is_in_kind = |other: &Module| other.len() > 2 && other[0] == "kinds" && module.starts_with(&other[..2]);
        core.keys().any(is_in_kind).then(|| module[1].clone())
    };
    let mut forbidden = Vec::new();
    for (from, imported) in imports(core).into_iter().filter(|(from, _)| !from.is_empty()) {
        let own_row = row(&from).unwrap_or_else(|| panic!("add {} to CORE_LAYERS", from[0]));
        for to in imported {
            let is_upwards = to.is_empty() || row(&to) < Some(own_row);
            let is_other_kind = kind(&from)
                .zip(kind(&to))
                .is_some_and(|(from, to)| from != to && !KIND_IMPORTS.contains(&(&from, &to)));
            if is_upwards || is_other_kind {
                forbidden.push(format!("{} imports crate::{}", from.join("::"), to.join("::")));
            }
        }
    }
    forbidden
}

fn find_cycle(imports: &BTreeMap<Module, BTreeSet<Module>>) -> Option<Vec<String>> {
    // Take away each module that imports nothing, until none is left or the rest import each other.
    let mut left: BTreeSet<_> = imports.keys().collect();
    while let Some(&leaf) = left.iter().find(|module| imports[**module].iter().all(|to| !left.contains(to))) {
        left.remove(leaf);
    }
    let mut path = vec![*left.first()?];
    loop {
        let next = imports[*path.last()?].iter().find(|to| left.contains(to))?;
        if let Some(start) = path.iter().position(|module| *module == next) {
            return Some(path[start..].iter().map(|module| format!("crate::{}", module.join("::"))).collect());
        }
        path.push(next);
    }
}

/// For each module, the other modules of its crate that its code names.
fn imports(sources: &Sources) -> BTreeMap<Module, BTreeSet<Module>> {
    let token = Regex::new(r"\w+|::|\S").unwrap();
    let mut imports = BTreeMap::new();
    for (module, code) in sources {
        let paths = paths_in(&token.find_iter(code).map(|found| found.as_str()).collect::<Vec<_>>());
        let named = paths.iter().filter_map(|path| resolve(sources, module, path));
        imports.insert(module.clone(), named.filter(|to| to != module).collect());
    }
    imports
}

/// Every path of two or more segments, with groups such as `a::{b, c}` written out.
fn paths_in<'t>(tokens: &[&'t str]) -> Vec<Vec<&'t str>> {
    let (mut paths, mut path, mut groups) = (Vec::new(), Vec::new(), Vec::<Vec<&str>>::new());
    for (index, &token) in tokens.iter().enumerate() {
        let (before, after) = (tokens[index.saturating_sub(1)], tokens.get(index + 1).copied());
        match token {
            "::" => {}
            "{" if before == "::" => groups.push(std::mem::take(&mut path)),
            "}" => groups.truncate(groups.len().saturating_sub(1)),
            "," => {}
            segment => {
                if before != "::" {
                    path = groups.last().cloned().unwrap_or_default();
                }
                path.push(segment);
                if after != Some("::") && path.len() > 1 {
                    paths.push(path.clone());
                }
            }
        }
    }
    paths
}

/// The module that a path, written in `from`, leads to. `None` if it is outside the crate.
fn resolve(sources: &Sources, from: &Module, path: &[&str]) -> Option<Module> {
    let mut module = from.clone();
    for (index, &segment) in path.iter().enumerate() {
        let child = [module.as_slice(), &[segment.to_owned()]].concat();
        match segment {
            "crate" => module.clear(),
            "super" => module.truncate(module.len().saturating_sub(1)),
            "self" => {}
            _ if sources.contains_key(&child) => module = child,
            _ if index == 0 => return None,
            _ => break,
        }
    }
    Some(module)
}

fn sources(folder: &str) -> Sources {
    let mut sources = Sources::new();
    add_sources(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(folder).join("src/lib.rs"),
        Module::new(),
        &mut sources,
    );
    sources
}

/// Reads a module and, by its `mod` lines, all below it.
fn add_sources(file: &Path, module: Module, sources: &mut Sources) {
    let text = fs::read_to_string(file).unwrap_or_else(|error| panic!("{file:?}: {error}"));
    let comments_and_tests = Regex::new(r"(?m)^\s*//.*|^#\[cfg\(test\)]\n.*mod \w+(;| \{(?s:.*))").unwrap();
    let code = comments_and_tests.replace_all(&text, "").into_owned();
    for declaration in Regex::new(r"(?m)^(?:pub\S* )?mod (\w+);").unwrap().captures_iter(&code) {
        let name = &declaration[1];
        let flat = file.with_file_name(format!("{name}.rs"));
        let child = if flat.exists() { flat } else { file.with_file_name(name).join("mod.rs") };
        add_sources(&child, [module.as_slice(), &[name.to_owned()]].concat(), sources);
    }
    sources.insert(module, code);
}

fn split(path: &str) -> Module {
    path.split("::").map(String::from).collect()
}
