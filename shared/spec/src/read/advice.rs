//! Guesses at what was meant.

use super::field::Field;
use crate::{limits::MAX_PROBLEMS, problem::quoted};

/// What CloudFormation, Terraform and the AWS API call our fields, folded as [`fold`] does.
const OTHER_NAMES: [(&str, &str); 19] = [
    ("assumerolepolicy", "trustPolicy"),
    ("assumerolepolicydocument", "trustPolicy"),
    ("managedpolicies", "policies"),
    ("managedpolicyarns", "policies"),
    ("policyarns", "policies"),
    ("policydocument", "document"),
    ("policy", "document"),
    ("rolename", "name"),
    ("rolename", "role"),
    ("policyname", "name"),
    ("profiles", "instanceProfiles"),
    ("profile", "instanceProfile"),
    ("iaminstanceprofile", "instanceProfile"),
    ("ami", "imageId"),
    ("type", "instanceType"),
    ("subnets", "subnetIds"),
    ("vpcsecuritygroupids", "securityGroupIds"),
    ("function", "functionName"),
    ("name", "functionName"),
];

/// Reports a field that `form` does not have, and returns the one that was probably meant.
pub(crate) fn unknown_field(form: &str, key: &str, field: &Field, known: &[&'static str]) -> Option<&'static str> {
    let unknown = format!("unknown field {}", quoted(key));
    let (message, hint, meant) = match (form, key) {
        ("InstanceProfile", "roles") => {
            one_role_only(field);
            return Some("role");
        }
        ("Instances" | "Association", "role") => (
            "an instance takes an instance profile, not a role".into(),
            "add `instanceProfiles: {KEY: {role: ROLE}}`, and write `instanceProfile: KEY` here".into(),
            Some("instanceProfile"),
        ),
        ("Policy", "Version" | "Statement") => {
            (unknown, "the policy itself goes one level down, under `document`".into(), Some("document"))
        }
        ("Document", "document") => (unknown, "write Version and Statement directly here".into(), Some("Statement")),
        ("Statement", "NotPrincipal") => (
            "IAM takes NotPrincipal in neither a trust policy nor a permissions policy".into(),
            "in a trust, name who may assume the role under Principal; outsiders must be in AllowedPrincipals".into(),
            Some("Principal"),
        ),
        ("Spec", "Resources" | "AWSTemplateFormatVersion") => {
            (unknown, "this looks like a CloudFormation template; give only what is under `Spec`".into(), Some("name"))
        }
        _ if key.starts_with("//") || key.starts_with("/*") => (unknown, "a comment starts with #".into(), None),
        _ if key.contains(':') && field.node.is_null() => (unknown, "put a space after the colon".into(), None),
        _ => {
            let folded = fold(key);
            let renamed = OTHER_NAMES.iter().find(|(theirs, ours)| *theirs == folded && known.contains(ours));
            let meant = renamed.map(|(_, ours)| *ours).or_else(|| nearest(field, key, known.iter().copied()));
            let all = || format!("the fields here are {}", known.join(", "));
            (unknown, meant.map_or_else(all, |meant| format!("did you mean `{meant}`?")), meant)
        }
    };
    field.report_key(message, hint);
    meant
}

pub(crate) fn one_role_only(roles: &Field) {
    let names: Vec<_> = roles.items().iter().take(5).filter_map(|item| item.node.scalar().map(str::to_owned)).collect();
    let hint = match names.as_slice() {
        [first, others @ ..] if !others.is_empty() => format!(
            "write `role: {first}` and give that one role the policies of {} too, or make a profile for each role",
            others.join(" and ")
        ),
        _ => format!("write `role: {}`", names.first().map_or("KEY", String::as_str)),
    };
    roles.report_key("an instance profile holds exactly one role", hint);
}

/// Why a map or a list may stand where text belongs.
pub(crate) fn for_text(field: &Field) -> &'static str {
    match field.node.entries() {
        [call] if &*call.key == "Ref" || call.key.starts_with("Fn::") => {
            "CloudFormation's functions work only in a template; here write {var: NAME} or {join: [...]}"
        }
        [] if field.node.is_null() => "write \"\" for empty text, and quote a value that starts with # or reads null",
        [] => "give one value",
        _ => {
            "quote text that holds a colon and a space or ends in a colon; otherwise write {var: NAME} or {join: [...]}"
        }
    }
}

pub(crate) fn did_you_mean<'a>(at: &Field, word: &str, known: impl Iterator<Item = &'a str>) -> Option<String> {
    nearest(at, word, known).map(|meant| format!("did you mean `{meant}`?"))
}

fn nearest<'a>(at: &Field, word: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    // Guessing is quadratic, and must not be what makes a bad spec slow.
    const LONGEST: usize = 64;
    if word.len() > LONGEST || at.reader.problems.count() > MAX_PROBLEMS {
        return None;
    }
    let word = fold(word);
    let distances =
        known.take(500).filter(|it| it.len() <= LONGEST).map(|it| (strsim::osa_distance(&word, &fold(it)), it));
    distances.filter(|(distance, _)| *distance <= word.len().div_ceil(3)).min().map(|(_, meant)| meant)
}

/// `instance_type`, `InstanceType` and `instanceType` are one word.
fn fold(word: &str) -> String {
    word.to_lowercase().replace(['_', '-', ' '], "")
}
