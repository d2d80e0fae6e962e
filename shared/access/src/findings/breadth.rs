//! `broad-grant` and `unguarded-for-all-values`: an Allow that is wider than it may look.

use serde_json::Value;
use settle_spec::{FindingCode, texts};

use super::{
    boundary::Limits,
    written::{Remark, Written},
};

pub fn check(statement: &Written<'_>, limits: &[Limits]) -> Vec<Remark> {
    if statement.parsed.is_deny {
        return Vec::new();
    }
    broad_grant(statement, limits).into_iter().chain(unguarded_for_all_values(statement)).collect()
}

fn broad_grant(statement: &Written<'_>, limits: &[Limits]) -> Option<Remark> {
    let parsed = &statement.parsed;
    if !statement.is_unlimited() {
        return None;
    }
    let is_under_default = !limits.is_empty() && limits.iter().all(|limit| limit.is_default);
    let (granted, left_by_boundary, hint) = if parsed.is_not_action || parsed.actions.iter().any(|it| it.folded == "*")
    {
        let granted = if parsed.is_not_action { "every action but those listed" } else { "every action" };
        (granted, "nearly all but writes to IAM", "list the actions and resources that are needed")
    } else if parsed.covers_action("iam:passrole") {
        let hint = "name the roles under `Resource`, or add a condition on iam:PassedToService";
        ("iam:PassRole", "every role below the installation's path", hint)
    } else {
        return None;
    };
    let left =
        if is_under_default { format!("; the default boundary leaves {left_by_boundary}") } else { String::new() };
    let message = format!("this allows {granted} on every resource, with no condition{left}");
    Some(statement.remark(FindingCode::BroadGrant, message, hint))
}

/// `ForAllValues` is true of a request that lacks the key. For `aws:TagKeys` that is usually what is meant.
fn unguarded_for_all_values(statement: &Written<'_>) -> Option<Remark> {
    let operators = statement.json["Condition"].as_object()?;
    fn tests_of(tests: &Value) -> impl Iterator<Item = (&String, &Value)> {
        tests.as_object().into_iter().flatten()
    }
    let must_be_present = |key: &str| {
        operators.iter().any(|(operator, tests)| {
            let mut on_key = tests_of(tests).filter(|(other, _)| other.eq_ignore_ascii_case(key));
            match operator.as_str() {
                "Null" => on_key.any(|(_, values)| texts(values).all(|value| value == "false")),
                _ => operator.starts_with("ForAnyValue:") && on_key.next().is_some(),
            }
        })
    };
    // With a negated operator it means "none of these", which rightly holds for an absent key.
    let sets =
        operators.iter().filter(|(operator, _)| operator.starts_with("ForAllValues:") && !operator.contains("Not"));
    let mut keys = sets.flat_map(|(_, tests)| tests_of(tests)).map(|(key, _)| key);
    let key = keys.find(|key| !key.eq_ignore_ascii_case("aws:TagKeys") && !must_be_present(key))?;
    let message = format!("ForAllValues is also true of a request without {key}, so this allows such requests");
    let hint = format!("add `\"Null\": {{{key:?}: \"false\"}}` to the condition");
    Some(statement.remark(FindingCode::UnguardedForAllValues, message, hint))
}
