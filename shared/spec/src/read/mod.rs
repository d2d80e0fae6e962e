//! What the sections' readers are made of.
//!
//! A reader reports each mistake and goes on, so that the user sees them all at once. It returns `None` or a
//! placeholder for what was wrong, and a spec with any problem is thrown away.

pub(crate) mod advice;
pub(crate) mod entity;
pub(crate) mod field;
mod files;
mod lists;
pub(crate) mod moves;
pub(crate) mod names;
pub(crate) mod object;
pub(crate) mod policy;
pub(crate) mod policy_values;
pub(crate) mod principals;
pub(crate) mod references;
pub(crate) mod scalars;
pub(crate) mod scope;
pub(crate) mod stray_variables;
pub(crate) mod substitutions;
pub(crate) mod tags;
pub(crate) mod trust;
pub(crate) mod vars;
pub(crate) mod volume_limits;

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
};

use schemars::JsonSchema;
use serde_json::Value;

use self::substitutions::Substitutions;
use crate::{
    address::{Address, Section},
    inputs::{ReadFile, VarValue, VarValues, list_in},
    model::Account,
    problem::Problems,
    source_notes::PendingNotes,
    sources::Sources,
    tree::{Budget, Kind, Node},
};

/// The variables that every spec has.
pub(crate) const BUILT_IN: [&str; 3] = ["accountId", "region", "partition"];

/// What a door knows that the spec does not say.
#[derive(Clone, Debug, Default)]
pub struct Context {
    /// The installation's. `None` offline: built-in variables get placeholders, and checks that need the real account
    /// are skipped.
    pub account: Option<Account>,
    /// The name that the door supplies. The spec's must agree.
    pub name: Option<String>,
    /// Used only when neither the door nor the spec has a name.
    pub default_name: Option<String>,
    /// Overrides `vars`.
    pub vars: BTreeMap<String, String>,
}

/// What every part of one reading shares.
pub(crate) struct Reader<'a> {
    pub context: &'a Context,
    /// Where the deployment lives. Offline, what the spec does not say is a placeholder.
    pub account: RefCell<Account>,
    pub problems: &'a Problems,
    pub budget: &'a Budget,
    /// The JSON Schema, which says what fields and words are accepted.
    pub schema: &'static Value,
    pub vars: Vars,
    /// Every entry of every section, valid or not.
    pub declared: BTreeSet<Address>,
    pub notes: RefCell<PendingNotes>,
    pub sources: &'a Sources<'a>,
    pub read_file: Option<ReadFile<'a>>,
    pub substitutions: RefCell<Substitutions>,
}

impl Reader<'_> {
    /// Where the deployment lives, which is not known offline.
    pub fn known_account(&self) -> Option<Account> {
        self.context.account.as_ref().map(|_| self.account.borrow().clone())
    }

    pub fn declares(&self, section: Section, key: &str) -> bool {
        self.declared.contains(&section.at(key))
    }

    /// The part of the schema that describes `Form`. The form of the whole spec is the root, not a definition.
    pub fn schema_of<Form: JsonSchema>(&self) -> &'static Value {
        self.schema["definitions"].get(&*Form::schema_name()).unwrap_or(self.schema)
    }

    pub fn fields_of<Form: JsonSchema>(&self) -> Vec<&'static str> {
        let properties = self.schema_of::<Form>()["properties"].as_object();
        properties.into_iter().flatten().map(|(name, _)| name.as_str()).collect()
    }
}

#[derive(Default)]
pub(crate) struct Vars {
    pub declared: BTreeMap<String, Node>,
    /// The values from outside the spec, which override those.
    pub given: BTreeMap<String, Node>,
    /// The path of each use of a list that has been counted, and how deep in other lists it is.
    pub spliced_at: RefCell<BTreeSet<(String, usize)>>,
    /// The values worked out so far. `None` is a variable whose mistake has been reported.
    pub resolved: RefCell<BTreeMap<String, Option<Resolved>>>,
    /// The variables being worked out, outermost first, each with the levels found below it so far.
    pub pending: RefCell<Vec<(String, usize)>>,
    /// The limit of levels is reported once, since every variable of a long chain would meet it.
    pub is_too_deep: Cell<bool>,
    pub used: RefCell<BTreeSet<String>>,
    /// The built-in variables that the spec takes its `account` or `region` from.
    pub settable_built_ins: RefCell<Vec<&'static str>>,
}

#[derive(Clone)]
pub(crate) struct Resolved {
    pub text: String,
    /// One, and those of the deepest variable that it refers to.
    pub levels: usize,
}

impl Vars {
    /// `assigned` are the `KEY=VALUE` pairs of a command line or a query, which override `values`.
    pub fn new(root: &Node, values: &VarValues, assigned: &BTreeMap<String, String>) -> Self {
        let declared = root.entries_of("vars").iter().map(|entry| (entry.key.to_string(), entry.value.clone()));
        let given = values.iter().map(|(name, value)| (name.clone(), node_of(value)));
        let mut vars = Self { declared: declared.collect(), given: given.collect(), ..Self::default() };
        for (name, text) in assigned {
            // Elsewhere, text that starts with a bracket is just text.
            let is_list = vars.definition(name).is_some_and(|node| matches!(node.kind, Kind::List(_)));
            let items = is_list.then(|| list_in(text)).flatten();
            vars.given
                .insert(name.clone(), node_of(&items.map_or_else(|| VarValue::Text(text.clone()), VarValue::List)));
        }
        vars
    }

    /// Whether the name is that of a built-in variable that nobody may set.
    pub fn is_reserved(&self, name: &str) -> bool {
        BUILT_IN.contains(&name) && !self.settable_built_ins.borrow().contains(&name)
    }

    pub fn definition(&self, name: &str) -> Option<Node> {
        self.given.get(name).or(self.declared.get(name)).cloned()
    }
}

fn node_of(value: &VarValue) -> Node {
    let of_text = |text: &String| Node { kind: Kind::Quoted(text.as_str().into()), span: None };
    match value {
        VarValue::Text(text) => of_text(text),
        VarValue::List(items) => Node { kind: Kind::List(items.iter().map(of_text).collect()), span: None },
    }
}
