//! Judges one request. It is allowed if nothing denies it, a policy allows it, and so does the boundary.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{
    context::Context,
    permissions::Permissions,
    rules::{Rules, Statement},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Decision {
    Allowed,
    Denied,
    Depends,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    pub decision: Decision,
    /// The statements that decide it, or the keys that would.
    pub because: Vec<String>,
}

/// Whether any of some statements applies to a request.
enum Applies {
    Yes(String),
    No,
    Maybe(Vec<String>),
}

impl Permissions<'_> {
    /// `resource` is one ARN, or `*` for an action that takes none. Neither it nor `action` is a pattern.
    pub fn evaluate(&self, action: &str, resource: &str, context: &Context) -> Answer {
        Rules::given(self, context).evaluate(&action.to_ascii_lowercase(), resource)
    }
}

impl Rules {
    pub fn evaluate(&self, folded_action: &str, resource: &str) -> Answer {
        let any = |is_meant: fn(&Statement) -> bool| {
            let meant = self.statements.iter().filter(|it| is_meant(it) && it.covers_action(folded_action));
            any_applies(meant, resource)
        };
        let denied = |because: String| Answer { decision: Decision::Denied, because: vec![because] };
        let (mut allowing, mut open) = (Vec::new(), Vec::new());
        match any(|statement| statement.is_deny) {
            Applies::Yes(because) => return denied(because),
            Applies::No => {}
            Applies::Maybe(because) => open.extend(because),
        }
        let in_policies = (any(Statement::is_identity_allow), "no statement of the role's policies allows it");
        let in_boundary = || (any(|it| !it.is_deny && it.is_in_boundary()), "the role's boundary does not allow it");
        for (applies, otherwise) in [in_policies].into_iter().chain(self.has_boundary.then(in_boundary)) {
            match applies {
                Applies::Yes(because) => allowing.push(because),
                Applies::No => return denied(otherwise.into()),
                Applies::Maybe(because) => open.extend(because),
            }
        }
        if open.is_empty() {
            return Answer { decision: Decision::Allowed, because: allowing };
        }
        open.sort();
        open.dedup();
        Answer { decision: Decision::Depends, because: open }
    }
}

fn any_applies<'a>(statements: impl Iterator<Item = &'a Statement>, resource: &str) -> Applies {
    let mut open = Vec::new();
    for statement in statements {
        let (name, verb) = (&statement.name, if statement.is_deny { "denies" } else { "allows" });
        for scope in statement.scopes.iter().filter(|scope| scope.has_resource(resource)) {
            if scope.unknowns.is_empty() {
                return Applies::Yes(format!("{name} {verb} it"));
            }
            let keys: BTreeSet<_> = scope.unknowns.iter().flat_map(|it| &it.keys).map(String::as_str).collect();
            open.push(match Vec::from_iter(keys).join(" and ") {
                keys if keys.is_empty() => format!("{name} was not read, and may allow or deny it"),
                keys => format!("whether {name} {verb} it depends on {keys}"),
            });
        }
    }
    if open.is_empty() { Applies::No } else { Applies::Maybe(open) }
}
