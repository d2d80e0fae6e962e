//! The manual's links lead somewhere, and its index has every page.

use std::{collections::BTreeSet, fs, path::Path};

use regex_lite::Regex;
use settle_e2e::repository;

/// The names of the Markdown files in `docs/`.
fn pages() -> BTreeSet<String> {
    let names = fs::read_dir(repository("docs")).unwrap().map(|entry| entry.unwrap().file_name());
    names.filter_map(|name| name.into_string().ok()).filter(|name| name.ends_with(".md")).collect()
}

/// A Markdown file without its code blocks.
fn prose(file: &Path) -> String {
    Regex::new("(?ms)^ *```.*?^ *```$").unwrap().replace_all(&fs::read_to_string(file).unwrap(), "").into_owned()
}

/// The targets of a file's links and pictures, but for those on the web.
fn links(file: &Path) -> Vec<String> {
    let text = Regex::new("`[^`]*`").unwrap().replace_all(&prose(file), "").into_owned();
    let link = Regex::new(r"(?m)\]\(([^)\s]+)|^\[[^\]]+\]: +(\S+)").unwrap();
    let targets = link.captures_iter(&text).filter_map(|link| Some(link.get(1).or(link.get(2))?.as_str().to_owned()));
    targets.filter(|target| !target.contains("://")).collect()
}

/// The anchors that GitHub gives to a file's headings.
fn anchors(file: &Path) -> BTreeSet<String> {
    let mut anchors = BTreeSet::new();
    let target = Regex::new(r"\]\([^)]*\)").unwrap();
    for heading in Regex::new("(?m)^#+ (.*)$").unwrap().captures_iter(&prose(file)) {
        let words = target.replace_all(heading[1].trim(), "").to_lowercase().replace(' ', "-");
        let plain: String = words.chars().filter(|&letter| letter.is_alphanumeric() || "-_".contains(letter)).collect();
        let (mut anchor, mut repeats) = (plain.clone(), 0);
        while !anchors.insert(anchor) {
            repeats += 1;
            anchor = format!("{plain}-{repeats}");
        }
    }
    anchors
}

#[test]
fn every_link_leads_to_a_file_and_a_heading_that_exist() {
    let files = pages().into_iter().map(|page| format!("docs/{page}"));
    let mut broken = Vec::new();
    for name in files.chain(["README.md".into(), "CONTRIBUTING.md".into()]) {
        let file = repository(&name);
        for link in links(&file) {
            let (path, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if path.is_empty() { file.clone() } else { file.parent().unwrap().join(path) };
            if !(target.exists() && (anchor.is_empty() || target.is_file() && anchors(&target).contains(anchor))) {
                broken.push(format!("{name}: {link}"));
            }
        }
    }
    assert!(broken.is_empty(), "broken links:\n{}", broken.join("\n"));
}

#[test]
fn the_index_lists_every_page() {
    let listed = links(&repository("docs/README.md"));
    let missing: Vec<_> = pages().into_iter().filter(|page| page != "README.md" && !listed.contains(page)).collect();
    assert!(missing.is_empty(), "docs/README.md does not list {missing:?}");
}
