//! What an installation's guardrails must list before the spec can be applied.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use settle_spec::{Account, Arn, texts};

use crate::{found::Found, mode::Mode, trust::claims};

/// Lists that need nothing are left out.
pub fn needed(found: &Found, account: &Account, mode: Mode) -> BTreeMap<&'static str, Vec<String>> {
    let mut lists = BTreeMap::<_, BTreeSet<String>>::new();
    let mut add = |list, entry: &str| lists.entry(list).or_default().insert(entry.into());
    if mode == Mode::Adopt {
        for entity in found.entities() {
            add("Adoptable", &entity.arn);
        }
        for role in found.profiles.iter().filter_map(|profile| found.role(&profile.role)) {
            add("PassableRoles", &role.entity.arn);
        }
    }
    for attachment in &found.attachments {
        add("AttachableTargets", &attachment.target);
        add("AttachablePolicies", &attachment.policy);
    }
    for role in &found.roles {
        if let Some(boundary) = &role.boundary {
            add("AllowedBoundaries", boundary);
        }
        for statement in role.trust.each_statement().filter(|statement| statement["Effect"] != "Deny") {
            for principal in outside_principals(statement, account) {
                add("AllowedPrincipals", &principal);
            }
            for subject in subjects(statement) {
                add("AllowedOidcSubjects", &subject);
            }
        }
    }
    lists.into_iter().map(|(list, entries)| (list, entries.into_iter().collect())).collect()
}

fn outside_principals(statement: &Value, account: &Account) -> Vec<String> {
    let Some(kinds) = statement["Principal"].as_object() else { return vec!["*".into()] };
    let is_outside = |(kind, name): &(&String, String)| match kind.as_str() {
        "Service" => false,
        "AWS" => Arn::parse(name).map_or(name.as_str(), |arn| arn.account) != account.id,
        _ => true,
    };
    let named = kinds.iter().flat_map(|(kind, names)| texts(names).map(move |name| (kind, name)));
    named.filter(is_outside).map(|(_, name)| name).collect()
}

fn subjects(statement: &Value) -> Vec<String> {
    let providers =
        texts(&statement["Principal"]["Federated"]).filter(|provider| !provider.contains(":saml-provider/"));
    let of_provider = |provider: String| {
        // Cognito tells its customers apart by identity pool.
        let pinned = claims(statement, if provider == "cognito-identity.amazonaws.com" { "aud" } else { "sub" });
        if pinned.is_empty() { vec!["*".into()] } else { pinned }
    };
    providers.flat_map(of_provider).collect()
}
