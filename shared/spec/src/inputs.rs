//! What may come with a spec: values for its variables, and the files that it includes.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use crate::{
    path::Path,
    problem::{Problem, Problems},
    sources::Sources,
    text::decode,
    tree::{Budget, Fatal, Kind, Node, json, yaml},
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum VarValue {
    Text(String),
    List(Vec<String>),
}

pub type VarValues = BTreeMap<String, VarValue>;

/// Gives the bytes of the file that `{file: PATH}` names, or says why it cannot.
pub type ReadFile<'a> = &'a dyn Fn(&str) -> Result<Vec<u8>, String>;

#[derive(Clone, Default)]
pub struct Inputs<'a> {
    /// These override the spec's `vars`. [`Context::vars`](crate::Context::vars) override these.
    pub vars: VarValues,
    /// Without it, `{file: PATH}` is refused.
    pub read_file: Option<ReadFile<'a>>,
}

impl VarValue {
    pub(crate) fn texts(&self) -> &[String] {
        match self {
            Self::Text(text) => std::slice::from_ref(text),
            Self::List(items) => items,
        }
    }
}

/// Reads a YAML or JSON file that maps names to values.
pub fn parse_vars(bytes: &[u8]) -> Result<VarValues, Vec<Problem>> {
    let text = decode(bytes).map_err(|problem| vec![problem])?;
    read(&text, &Path::default(), |budget, problems| {
        // A file that is blank by accident would deploy the defaults to every stage.
        let empty = Fatal { span: None, message: "the file of variables is empty".into(), hint: "for none, write {}" };
        Some(yaml::from_text(&text, 0, budget, problems)?).filter(|root| !root.is_null()).ok_or(empty)
    })
}

/// Reads a YAML or JSON file that lists such maps.
pub fn parse_var_maps(bytes: &[u8]) -> Result<Vec<VarValues>, Vec<Problem>> {
    let (text, problems) = (decode(bytes).map_err(|problem| vec![problem])?, Problems::default());
    let mut maps = Vec::new();
    match yaml::from_text(&text, 0, &Budget::default(), &problems) {
        Err(fatal) => fatal.report(&problems),
        Ok(Node { kind: Kind::List(items), .. }) => {
            let paths = (0..).map(|index| Path::default().index(index));
            maps.extend(items.iter().zip(paths).map(|(item, path)| variables_in(item, &path, &problems)));
        }
        Ok(root) => {
            let hint = "write `- {NAME: VALUE}` lines; a spreadsheet's file must end in .csv";
            problems.add(root.span, &Path::default(), "expected a list of maps of variables", hint);
        }
    }
    if problems.count() == 0 { Ok(maps) } else { Err(problems.into_list(&Sources::new(&text))) }
}

/// The same as [`parse_vars`] for a map that a door has parsed already. Null is no variables.
pub fn vars_from_value(value: &Value) -> Result<VarValues, Vec<Problem>> {
    read("", &Path::default().key("vars"), |budget, _| json::from_value(value, budget))
}

/// The items, if `text` is a list such as `[a, b]`.
pub(crate) fn list_in(text: &str) -> Option<Vec<String>> {
    let problems = Problems::default();
    let node = yaml::from_text(text, 0, &Budget::default(), &problems).ok()?;
    if let (Some(VarValue::List(items)), 0) = (value_of(&node), problems.count()) { Some(items) } else { None }
}

fn read(
    text: &str,
    path: &Path,
    build_tree: impl FnOnce(&Budget, &Problems) -> Result<Node, Fatal>,
) -> Result<VarValues, Vec<Problem>> {
    let (problems, mut vars) = (Problems::default(), VarValues::new());
    match build_tree(&Budget::default(), &problems) {
        Err(fatal) => fatal.report(&problems),
        Ok(root) => vars = variables_in(&root, path, &problems),
    }
    if problems.count() == 0 { Ok(vars) } else { Err(problems.into_list(&Sources::new(text))) }
}

fn variables_in(map: &Node, path: &Path, problems: &Problems) -> VarValues {
    if !map.is_null() && !matches!(map.kind, Kind::Map(_)) {
        problems.add(map.span, path, "expected a map of variables", "write `NAME: VALUE` lines");
    }
    let mut vars = VarValues::new();
    for entry in map.entries() {
        let Some(value) = value_of(&entry.value) else {
            let hint = "write `NAME: VALUE` or `NAME: [A, B]` at the top level, and \"\" for empty text";
            let message = "a variable's value is text or a list of texts";
            problems.add(entry.key_span, &path.key(entry.key.clone()), message, hint);
            continue;
        };
        vars.insert(entry.key.to_string(), value);
    }
    vars
}

pub(crate) fn value_of(node: &Node) -> Option<VarValue> {
    let text = |node: &Node| node.scalar().filter(|_| !node.is_null()).map(str::to_owned);
    if let Kind::List(items) = &node.kind {
        return items.iter().map(text).collect::<Option<_>>().map(VarValue::List);
    }
    text(node).map(VarValue::Text)
}
