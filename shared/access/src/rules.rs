//! A role's statements, with all that the context decides already decided.

use std::collections::BTreeSet;

use serde_json::Value;
use settle_spec::{shortened, texts, wildcard_match};

use crate::{
    condition::{Test, Truth},
    context::{Context, Filled, Syntax},
    pattern::Pattern,
    permissions::{Layer, Permissions, Policy},
};

pub struct Rules {
    pub statements: Vec<Statement>,
    pub has_boundary: bool,
}

pub struct Statement {
    /// Such as `statement 2 of policies.read`.
    pub name: String,
    pub layer: Layer,
    pub is_deny: bool,
    pub actions: Vec<ActionPattern>,
    pub is_not_action: bool,
    /// It applies to a request if any of these does. There are none if its condition is false.
    pub scopes: Vec<Scope>,
    /// It is one of the default boundary's denials that guard the installation.
    pub guards_installation: bool,
}

pub struct ActionPattern {
    pub written: String,
    pub folded: String,
    /// A name that only this wildcard and wider ones match. `None` for an action that is written out.
    pub stand_in: Option<String>,
}

/// The resources that match `pattern` and none of `except`, in requests for which all `unknowns` hold.
#[derive(PartialEq)]
pub struct Scope {
    pub pattern: Pattern,
    pub except: Vec<Pattern>,
    pub unknowns: Vec<Unknown>,
}

/// Something that is true of some requests and false of others.
#[derive(Clone)]
pub struct Unknown {
    /// The same for two spellings of one test.
    id: String,
    pub text: String,
    /// The keys that would decide it. Empty if it is what an unread policy says.
    pub keys: BTreeSet<String>,
}

impl PartialEq for Unknown {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Rules {
    pub fn of(permissions: &Permissions<'_>) -> Self {
        Self::given(permissions, &Context::default())
    }

    /// With the further keys of one request.
    pub fn given(permissions: &Permissions<'_>, further: &Context) -> Self {
        let context = permissions.context.and(further);
        let mut statements = Vec::new();
        for policy in &permissions.policies {
            let Some(document) = &policy.document else {
                statements.extend([false, true].map(|is_deny| Statement::unread(policy, is_deny)));
                continue;
            };
            let has_variables = document.0["Version"] == "2012-10-17";
            for (index, written) in document.each_statement().enumerate() {
                let sid = written["Sid"].as_str().filter(|sid| !sid.is_empty());
                let name = format!("statement {} of {}", sid.map_or((index + 1).to_string(), Into::into), policy.name);
                statements.push(Statement::read(written, name, policy.layer, has_variables, &context));
            }
        }
        Self { statements, has_boundary: permissions.policies.iter().any(|policy| policy.layer != Layer::Identity) }
    }

    /// Those that allow one pattern of actions on one of resources, and nothing else.
    pub fn allowing(action: &str, pattern: Pattern) -> Self {
        let scope = Scope { pattern, except: Vec::new(), unknowns: Vec::new() };
        Self::of_one(Statement::plain(String::new(), action, scope))
    }

    pub fn of_one(statement: Statement) -> Self {
        Self { statements: vec![statement], has_boundary: false }
    }

    /// A measure of the work that it took to make them.
    pub fn size(&self) -> usize {
        let size =
            |it: &Statement| 4 * it.actions.len() + it.scopes.iter().map(|it| it.pattern.tokens.len()).sum::<usize>();
        self.statements.iter().map(size).sum()
    }
}

impl Statement {
    pub fn read(written: &Value, name: String, layer: Layer, has_variables: bool, context: &Context) -> Self {
        let is_deny = written["Effect"] == "Deny";
        let actions = written.get("NotAction").unwrap_or(&written["Action"]);
        let unknowns = undecided_tests(&written["Condition"], has_variables, context);
        let fill = |text: String| {
            // AWS documents variables only in an ARN's last field. What one does elsewhere is left open.
            let is_documented = text.split_once("${").is_none_or(|(before, _)| before.matches(':').count() >= 5);
            let context = if is_documented { context } else { &Context::default() };
            context.fill(&text, Syntax { has_wildcards: true, has_variables })
        };
        let scopes = match (unknowns, written.get("NotResource")) {
            (None, _) => Vec::new(),
            (Some(unknowns), Some(items)) => vec![Scope::outside(texts(items).map(fill), unknowns)],
            (Some(unknowns), None) => {
                texts(&written["Resource"]).filter_map(|text| Scope::inside(fill(text), unknowns.clone())).collect()
            }
        };
        Self {
            name,
            layer,
            is_deny,
            actions: texts(actions).map(ActionPattern::new).collect(),
            is_not_action: written.get("NotAction").is_some(),
            scopes,
            guards_installation: layer == Layer::DefaultBoundary && is_deny && written.get("Resource").is_some(),
        }
    }

    fn unread(policy: &Policy<'_>, is_deny: bool) -> Self {
        let text = format!("{} {} it", policy.name, if is_deny { "denies" } else { "allows" });
        let unknowns = vec![Unknown { id: text.clone(), text, keys: BTreeSet::new() }];
        let scope = Scope { pattern: Pattern::glob("*"), except: Vec::new(), unknowns };
        Self { layer: policy.layer, is_deny, ..Self::plain(policy.name.clone(), "*", scope) }
    }

    fn plain(name: String, action: &str, scope: Scope) -> Self {
        Self {
            name,
            layer: Layer::Identity,
            is_deny: false,
            actions: vec![ActionPattern::new(action.into())],
            is_not_action: false,
            scopes: vec![scope],
            guards_installation: false,
        }
    }

    pub fn covers_action(&self, folded: &str) -> bool {
        self.actions.iter().any(|pattern| wildcard_match(&pattern.folded, folded)) != self.is_not_action
    }

    pub fn is_in_boundary(&self) -> bool {
        self.layer != Layer::Identity
    }

    pub fn is_identity_allow(&self) -> bool {
        !self.is_deny && !self.is_in_boundary()
    }
}

/// The tests of a condition that the context leaves open. `None` if it makes one of them false.
fn undecided_tests(condition: &Value, has_variables: bool, context: &Context) -> Option<Vec<Unknown>> {
    let mut unknowns = Vec::new();
    for (operator, tests) in condition.as_object().into_iter().flatten() {
        for (key, values) in tests.as_object().into_iter().flatten() {
            let values = Vec::from_iter(texts(values).collect::<BTreeSet<_>>());
            match (Test { operator, key, values: &values, has_variables }).evaluate(context) {
                Truth::Yes => {}
                Truth::No => return None,
                Truth::Unknown(keys) => {
                    let is_filled_in = has_variables && values.iter().any(|value| value.contains("${"));
                    unknowns.push(Unknown {
                        id: format!("{operator} {} {values:?} {is_filled_in}", key.to_lowercase()),
                        text: format!("{key} {operator} {}", shortened(&values.join(", "), 200)),
                        keys,
                    });
                }
            }
        }
    }
    Some(unknowns)
}

impl Scope {
    /// An item of `Resource`.
    fn inside(item: Filled, mut unknowns: Vec<Unknown>) -> Option<Self> {
        let pattern = match item {
            Filled::Known(pattern) => pattern,
            Filled::Nothing => return None,
            Filled::Open(pattern, keys) => {
                unknowns.push(Unknown::of_variables("is", &pattern, keys));
                pattern
            }
        };
        Some(Self { pattern: pattern.with_all_arn_fields(), except: Vec::new(), unknowns })
    }

    /// All of `NotResource`.
    fn outside(items: impl Iterator<Item = Filled>, mut unknowns: Vec<Unknown>) -> Self {
        let mut except = Vec::new();
        for item in items {
            match item {
                Filled::Known(pattern) => except.push(pattern.with_all_arn_fields()),
                Filled::Nothing => {}
                Filled::Open(pattern, keys) => unknowns.push(Unknown::of_variables("is not", &pattern, keys)),
            }
        }
        Self { pattern: Pattern::glob("*"), except, unknowns }
    }

    pub fn has_resource(&self, resource: &str) -> bool {
        self.pattern.matches(resource) && !self.except.iter().any(|pattern| pattern.matches(resource))
    }
}

impl Unknown {
    fn of_variables(verb: &str, pattern: &Pattern, keys: Vec<String>) -> Self {
        let text = format!("the resource {verb} {}", pattern.text);
        Self { id: text.clone(), text, keys: keys.into_iter().collect() }
    }
}

impl ActionPattern {
    pub fn new(written: String) -> Self {
        let folded = written.to_ascii_lowercase();
        // No action has a `#`.
        let stand_in = match folded.as_str() {
            "*" => Some("#:#".into()),
            _ => folded.contains(['*', '?']).then(|| folded.replace(['*', '?'], "#")),
        };
        Self { written, folded, stand_in }
    }
}
