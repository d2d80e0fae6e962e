//! Reading the emulator's XML, and editing it in place.

use std::ops::Range;

use roxmltree::{Document, Node};

pub struct Edit {
    range: Range<usize>,
    replacement: String,
}

pub fn replace(node: Node<'_, '_>, replacement: impl Into<String>) -> Edit {
    Edit { range: node.range(), replacement: replacement.into() }
}

/// The texts of all elements named `tag`.
pub fn texts(xml: &str, tag: &str) -> Vec<String> {
    let Ok(document) = Document::parse(xml) else { return Vec::new() };
    named(document.root(), tag).map(|node| node.text().unwrap_or_default().to_owned()).collect()
}

/// The elements named `tag` at or below `node`.
pub fn named<'a, 'input>(node: Node<'a, 'input>, tag: &'a str) -> impl Iterator<Item = Node<'a, 'input>> {
    node.descendants().filter(move |node| node.tag_name().name() == tag)
}

pub fn text_of<'a>(node: Node<'a, '_>, tag: &'a str) -> &'a str {
    named(node, tag).next().and_then(|node| node.text()).unwrap_or_default()
}

/// Applies the edits that `plan` chooses, which must not overlap.
pub fn edit(xml: &str, plan: impl FnOnce(Node<'_, '_>) -> Vec<Edit>) -> String {
    let mut edits = Document::parse(xml).map(|document| plan(document.root_element())).unwrap_or_default();
    // Editing from the end keeps the earlier ranges valid.
    edits.sort_by_key(|edit| std::cmp::Reverse(edit.range.start));
    let mut edited = xml.to_owned();
    for Edit { range, replacement } in edits {
        edited.replace_range(range, &replacement);
    }
    edited
}

pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
