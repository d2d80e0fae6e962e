//! Who may newly assume a role. A trust policy is compared like any other, with its principals as the resources.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use settle_spec::{Arn, PolicyDocument, texts};

use crate::{
    budget::{Checked, NotCompared},
    catalogue::Action,
    permissions::Permissions,
    rules::Rules,
    solver::{Query, Solver},
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Trusted {
    /// A service, an ARN, an account's id or `*`.
    pub principal: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
}

const WAYS_TO_ASSUME: [&str; 3] = ["sts:assumerole", "sts:assumerolewithsaml", "sts:assumerolewithwebidentity"];

impl Solver {
    /// Those whom `trust` lets in and `other` does not. `None` is the trust of a role that does not exist.
    pub fn trusted_only_by(
        &self,
        trust: Option<&PolicyDocument>,
        other: Option<&PolicyDocument>,
    ) -> Result<Vec<Trusted>, NotCompared> {
        if trust == other {
            return Ok(Vec::new());
        }
        self.budget.begin_check();
        self.let_in(&rules_of(trust), &rules_of(other))
    }

    fn let_in(&self, trust: &Rules, other: &Rules) -> Checked<Vec<Trusted>> {
        let actions = WAYS_TO_ASSUME.map(|action| Action::unlisted(action, action, false));
        let (allowed_by, denied_by) = (&[trust], &[other]);
        let slices = self.solve(&Query { actions: &actions, allowed_by, denied_by, spares_installation: false })?;
        let found = slices.into_iter().filter(|slice| !slice.actions.is_empty());
        let trusted = found.map(|it| Trusted { principal: it.resource.text.clone(), condition: it.condition });
        Ok(Vec::from_iter(trusted.collect::<BTreeSet<_>>()))
    }
}

fn rules_of(trust: Option<&PolicyDocument>) -> Rules {
    let mut statements = trust.map(PolicyDocument::statements).unwrap_or_default();
    for statement in &mut statements {
        for (principal, resource) in [("Principal", "Resource"), ("NotPrincipal", "NotResource")] {
            if let Some(principals) = statement.get(principal).map(as_resources) {
                statement[resource] = principals;
            }
        }
    }
    let mut permissions = Permissions::default();
    permissions.add_statements("the trust policy", json!(statements));
    Rules::of(&permissions)
}

/// An account does not stand for its roles here: a role that is named needs no policy of its own to come in.
fn as_resources(principals: &Value) -> Value {
    let Some(by_kind) = principals.as_object() else { return principals.clone() };
    let as_resource = |principal: String| match Arn::parse(&principal) {
        Some(Arn { service: "iam", resource: "root", account, .. }) => account.to_owned(),
        _ => principal,
    };
    by_kind.values().flat_map(texts).map(as_resource).collect()
}
