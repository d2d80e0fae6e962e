//! Builds the tree from the YAML parser's events: anchors, merges, repeated keys and limits.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use saphyr_parser::{Event, Marker, Parser, ScalarStyle, ScanError, StrInput, Tag};

use super::{Budget, Entry, Fatal, Kind, Node, json};
use crate::{
    place::Span,
    problem::{Problems, path_to, quoted},
};

/// Reads the one document in `text`, which lies at `path` in the spec. A text without one gives null.
pub(crate) fn from_text(text: &str, path: &str, budget: &Budget, problems: &Problems) -> Result<Node, Fatal> {
    let text = json::as_yaml(text);
    let mut builder =
        Builder { parser: Parser::new_from_str(&text), text: &text, anchors: BTreeMap::new(), budget, problems };
    let mut root = Node { kind: Kind::Bare("".into()), span: None };
    loop {
        match builder.next()? {
            (Event::StreamEnd, _) => return Ok(root),
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
            (event, span) => match builder.node(event, span, path, 0)? {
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
    anchors: BTreeMap<usize, Node>,
    budget: &'a Budget,
    problems: &'a Problems,
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Span), Fatal> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, between(&span.start, &span.end))),
            Some(Err(error)) => Err(syntax_error(&error, self.text)),
            None => Ok((Event::StreamEnd, Span { start: (1, 0), end: (1, 0) })),
        }
    }

    fn node(&mut self, event: Event<'a>, span: Span, path: &str, depth: usize) -> Result<Node, Fatal> {
        let span = Some(span);
        let length = if let Event::Scalar(text, ..) = &event { text.len() } else { 0 };
        self.budget.spend(depth, length, span)?;
        let (kind, anchor, tag) = match event {
            Event::Scalar(text, ScalarStyle::Plain, anchor, tag) if tag.as_ref().is_none_or(|t| t.suffix != "str") => {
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
            _ => return Err(Fatal { span, message: "the spec ends early".into(), hint: "" }),
        };
        let node = Node { kind: if self.accepts(tag.as_deref(), span, path) { kind } else { Kind::Broken }, span };
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn accepts(&self, tag: Option<&Tag>, span: Option<Span>, path: &str) -> bool {
        let Some(tag) = tag.filter(|tag| !tag.is_yaml_core_schema() || tag.suffix == "binary") else { return true };
        let hint = "!Ref and !Sub work only in a CloudFormation template; here write {var: NAME}, {join: [...]} or \
                    {arnOf: roles.KEY}, and quote text that starts with !";
        self.problems.add(span, path, &format!("the YAML tag {} has no meaning here", quoted(&tag.to_string())), hint);
        false
    }

    fn list(&mut self, path: &str, depth: usize) -> Result<Kind, Fatal> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(Kind::List(items.into())),
                (event, span) => items.push(self.node(event, span, &format!("{path}[{}]", items.len()), depth)?),
            }
        }
    }

    fn map(&mut self, path: &str, depth: usize) -> Result<Kind, Fatal> {
        let (mut entries, mut merged) = (Vec::new(), Vec::new());
        let mut first_lines = BTreeMap::new();
        loop {
            let (key, key_span) = match self.next()? {
                (Event::MappingEnd, _) => break,
                (event, span) => (self.node(event, span, path, depth)?, span),
            };
            let inner = path_to(path, key.scalar().unwrap_or("?"));
            let (event, span) = self.next()?;
            let value = self.node(event, span, &inner, depth)?;
            match key.kind {
                Kind::Bare(key) if &*key == "<<" => merged.extend(self.merged(&value, key_span, path)),
                Kind::Bare(key) | Kind::Quoted(key) => match first_lines.get(&key) {
                    Some(line) => {
                        let message = format!("the key {} is repeated; it is first on line {line}", quoted(&key));
                        self.problems.add(Some(key_span), &inner, &message, "merge the two, or rename one");
                    }
                    None => {
                        first_lines.insert(key.clone(), key_span.start.0);
                        entries.push(Entry { key, key_span: Some(key_span), value });
                    }
                },
                Kind::Broken => {}
                _ => {
                    let hint = "there is no {{ }} templating; write {var: NAME} in place of a whole value";
                    self.problems.add(Some(key_span), path, "a key must be text, not a map or a list", hint);
                }
            }
        }
        // A map's own keys win over merged ones, and earlier merges over later ones.
        let mut taken: BTreeSet<Rc<str>> = first_lines.into_keys().collect();
        entries.extend(merged.into_iter().filter(|entry| taken.insert(entry.key.clone())));
        Ok(Kind::Map(entries.into()))
    }

    fn merged(&self, value: &Node, span: Span, path: &str) -> Vec<Entry> {
        let sources = if let Kind::List(items) = &value.kind { items } else { std::slice::from_ref(value) };
        let mut entries = Vec::new();
        for source in sources {
            match &source.kind {
                Kind::Map(more) => entries.extend_from_slice(more),
                _ => self.problems.add(Some(span), path, "<< merges only maps", "write <<: *anchor"),
            }
        }
        entries
    }
}

fn between(start: &Marker, end: &Marker) -> Span {
    Span { start: (start.line(), start.col()), end: (end.line(), end.col()) }
}

fn syntax_error(error: &ScanError, text: &str) -> Fatal {
    let line = text.lines().nth(error.marker().line().saturating_sub(1)).unwrap_or_default();
    // The parser often stumbles a little after the real cause.
    let so_far = || text.lines().take(error.marker().line()).map(|line| line.trim_start_matches([' ', '\t']));
    let indentation = &line[..line.len() - line.trim_start().len()];
    let cause = error.info();
    let span = Some(between(error.marker(), error.marker()));
    // The parser looks far enough ahead to meet its own limit on brackets before we meet ours.
    if cause.contains("recursion limit") {
        return Fatal::too_deep(span);
    }
    let hint = if indentation.contains('\t') || cause.contains("tab") {
        "YAML is indented with spaces, never tabs"
    } else if text.lines().any(|line| line.starts_with("<<<<<<< ")) {
        "the file holds the markers of a merge conflict"
    } else if line.starts_with("```") {
        "remove the Markdown fence around the spec"
    } else if so_far().any(|line| line.starts_with("//") || line.starts_with("/*")) {
        "a comment starts with #, not with // or /*"
    } else if so_far().any(|line| !line.starts_with('#') && line.contains('\u{a0}')) {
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
