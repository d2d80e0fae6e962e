//! Builds the tree from the YAML parser's events: anchors, merges, repeated keys and limits.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use saphyr_parser::{Event, Marker, Parser, ScalarStyle, ScanError, StrInput, Tag};

use super::{Budget, Fatal, Kind, MapEntry, Node, json};
use crate::{
    path::Path,
    place::{Position, Span},
    problem::{Problems, quoted},
};

/// Reads the one document in `text`. A text without one gives null. `file` is for [`Span::file`].
pub(crate) fn from_text(text: &str, file: usize, budget: &Budget, problems: &Problems) -> Result<Node, Fatal> {
    let text = json::as_yaml(text);
    let mut builder =
        Builder { parser: Parser::new_from_str(&text), text: &text, file, anchors: BTreeMap::new(), budget, problems };
    let mut root = Node { kind: Kind::Bare("".into()), span: None };
    loop {
        match builder.next()? {
            (Event::StreamEnd, _) => return Ok(root),
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
            (event, span) => match builder.node(event, span, &Path::default(), 0)? {
                document if document.is_null() => {}
                document if root.is_null() => root = document,
                _ => {
                    let message = "a second YAML document starts here".into();
                    return Err(Fatal { span: Some(span), message, hint: "a file holds one spec; remove the ---" });
                }
            },
        }
    }
}

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    text: &'a str,
    file: usize,
    anchors: BTreeMap<usize, Node>,
    budget: &'a Budget,
    problems: &'a Problems,
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Span), Fatal> {
        let first = Position { line: 1, column: 0 };
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, between(self.file, &span.start, &span.end))),
            Some(Err(error)) => Err(syntax_error(&error, self.text, self.file)),
            None => Ok((Event::StreamEnd, Span { file: self.file, start: first, end: first })),
        }
    }

    fn node(&mut self, event: Event<'a>, span: Span, path: &Path, depth: usize) -> Result<Node, Fatal> {
        let span = Some(span);
        let length = if let Event::Scalar(text, ..) = &event { text.len() } else { 0 };
        self.budget.spend(depth, length, span)?;
        let (kind, anchor, tag) = match event {
            Event::Scalar(text, ScalarStyle::Plain, anchor, tag) if !is_marked_as_text(tag.as_deref()) => {
                (Kind::Bare(text.into()), anchor, tag)
            }
            Event::Scalar(text, _, anchor, tag) => (Kind::Quoted(text.into()), anchor, tag),
            Event::SequenceStart(anchor, tag) => (self.list(path, depth + 1)?, anchor, tag),
            Event::MappingStart(anchor, tag) => (self.map(path, depth + 1)?, anchor, tag),
            Event::Alias(anchor) => {
                let message = "this alias is inside its own anchor".into();
                let node = self.anchors.get(&anchor).ok_or(Fatal { span, message, hint: "write the value out" })?;
                self.budget.spend_again(node, depth, span)?;
                return Ok(node.clone());
            }
            Event::Nothing
            | Event::StreamStart
            | Event::StreamEnd
            | Event::DocumentStart(_)
            | Event::DocumentEnd
            | Event::SequenceEnd
            | Event::MappingEnd => return Err(Fatal { span, message: "the spec ends early".into(), hint: "" }),
        };
        let node = Node { kind: if self.check_tag(tag.as_deref(), span, path) { kind } else { Kind::Broken }, span };
        // The parser gives 0 for a node with no anchor.
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    /// Whether the tag is allowed. One that is not is reported.
    fn check_tag(&self, tag: Option<&Tag>, span: Option<Span>, path: &Path) -> bool {
        let Some(tag) = tag.filter(|tag| !tag.is_yaml_core_schema() || tag.suffix == "binary") else { return true };
        let hint = "!Ref and !Sub work only in a CloudFormation template; here write {var: NAME}, {join: [...]} or \
                    {arnOf: roles.KEY}, and quote text that starts with !";
        self.problems.add(span, path, &format!("the YAML tag {} has no meaning here", quoted(&tag.to_string())), hint);
        false
    }

    fn list(&mut self, path: &Path, depth: usize) -> Result<Kind, Fatal> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(Kind::List(items.into())),
                (event, span) => items.push(self.node(event, span, &path.index(items.len()), depth)?),
            }
        }
    }

    fn map(&mut self, path: &Path, depth: usize) -> Result<Kind, Fatal> {
        let mut entries = Vec::new();
        let mut merged = Vec::new();
        let mut computed = Vec::new();
        let mut first_lines = BTreeMap::new();
        loop {
            let (key, key_span) = match self.next()? {
                (Event::MappingEnd, _) => break,
                (event, span) => (self.node(event, span, path, depth)?, span),
            };
            let value_path = path.key(key.scalar().unwrap_or("?"));
            let (event, span) = self.next()?;
            let value = self.node(event, span, &value_path, depth)?;
            match key.kind {
                Kind::Bare(key) if &*key == "<<" => merged.extend(self.merged(&value, key_span, path)),
                Kind::Bare(key) | Kind::Quoted(key) => match first_lines.get(&key) {
                    Some(line) => {
                        let message = format!("the key {} is repeated; it is first on line {line}", quoted(&key));
                        self.problems.add(Some(key_span), &value_path, &message, "merge the two, or rename one");
                    }
                    None => {
                        first_lines.insert(key.clone(), key_span.start.line);
                        entries.push(MapEntry { key, key_span: Some(key_span), value });
                    }
                },
                Kind::Broken => {}
                Kind::Map(_) if path.is_entry_of("Condition") && is_computed(&key) => computed.push((key, value)),
                Kind::List(_) | Kind::Map(_) => {
                    let hint = "there is no {{ }} templating; write {var: NAME} in place of a whole value";
                    self.problems.add(Some(key_span), path, "a key must be text, not a map or a list", hint);
                }
            }
        }
        // A map's own keys win over merged ones, and earlier merges over later ones.
        let mut taken: BTreeSet<Rc<str>> = first_lines.into_keys().collect();
        for entry in merged {
            if taken.insert(entry.key.clone()) {
                entries.push(entry);
            }
        }
        Ok(if computed.is_empty() { Kind::Map(entries.into()) } else { condition_tests(entries, computed) })
    }

    fn merged(&self, value: &Node, span: Span, path: &Path) -> Vec<MapEntry> {
        let sources = if let Kind::List(items) = &value.kind { items } else { std::slice::from_ref(value) };
        let mut entries = Vec::new();
        for source in sources {
            if !matches!(source.kind, Kind::Map(_)) {
                self.problems.add(Some(span), path, "<< merges only maps", "write <<: *anchor");
            }
            entries.extend_from_slice(source.entries());
        }
        entries
    }
}

fn is_computed(node: &Node) -> bool {
    matches!(node.entries(), [entry] if matches!(&*entry.key, "var" | "join"))
}

/// A tree's keys are text, so the tests of a condition that has a computed key become a list of `{key, value}`.
fn condition_tests(plain: Vec<MapEntry>, computed: Vec<(Node, Node)>) -> Kind {
    let plain =
        plain.into_iter().map(|entry| (Node { kind: Kind::Quoted(entry.key), span: entry.key_span }, entry.value));
    let test = |(key, value): (Node, Node)| {
        let span = key.span;
        let entries =
            [("key", key), ("value", value)].map(|(key, value)| MapEntry { key: key.into(), key_span: span, value });
        Node { kind: Kind::Map(entries.into()), span }
    };
    Kind::List(plain.chain(computed).map(test).collect())
}

/// Whether the tag is `!!str`.
fn is_marked_as_text(tag: Option<&Tag>) -> bool {
    tag.is_some_and(|tag| tag.suffix == "str")
}

fn between(file: usize, start: &Marker, end: &Marker) -> Span {
    let position = |marker: &Marker| Position { line: marker.line(), column: marker.col() };
    Span { file, start: position(start), end: position(end) }
}

fn syntax_error(error: &ScanError, text: &str, file: usize) -> Fatal {
    let line = text.lines().nth(error.marker().line().saturating_sub(1)).unwrap_or_default();
    // The parser often fails a little after the real cause, so some hints look at the earlier lines too.
    let lines_so_far = || text.lines().take(error.marker().line()).map(|line| line.trim_start_matches([' ', '\t']));
    let indentation = &line[..line.len() - line.trim_start().len()];
    let cause = error.info();
    let span = Some(between(file, error.marker(), error.marker()));
    // The parser reads ahead, so it can reach its own limit on nesting before we reach ours.
    if cause.contains("recursion limit") {
        return Fatal::too_deep(span);
    }
    let hint = if indentation.contains('\t') || cause.contains("tab") {
        "YAML is indented with spaces, never tabs"
    } else if text.lines().any(|line| line.starts_with("<<<<<<< ")) {
        "the file holds the markers of a merge conflict"
    } else if line.starts_with("```") {
        "remove the Markdown fence around the spec"
    } else if lines_so_far().any(|line| line.starts_with("//") || line.starts_with("/*")) {
        "a comment starts with #, not with // or /*"
    } else if lines_so_far().any(|line| !line.starts_with('#') && line.contains('\u{a0}')) {
        "there is a no-break space here or above, as in text copied from a web page; type a plain one"
    } else if cause.contains("anchor") || cause.contains("alias") {
        "a bare * starts a YAML alias, which needs an &anchor above it; for a wildcard write \"*\" in quotes"
    } else if cause.contains("mapping values") {
        "check the indentation, and quote text that holds a colon and a space"
    } else {
        "check the indentation, quotes, commas and brackets here and just above"
    };
    Fatal { span, message: format!("this is not valid YAML or JSON: {cause}"), hint }
}
