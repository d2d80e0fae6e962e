//! Guesses at what was meant.

use super::field::Field;
use crate::{limits::MAX_PROBLEMS, problem::quoted};

/// What CloudFormation, Terraform and the AWS API call our fields, in the spelling of [`fold`].
const OTHER_NAMES: [(&str, &str); 32] = [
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
    ("service", "serviceName"),
    ("name", "serviceName"),
    ("taskrolearn", "taskRole"),
    ("role", "taskRole"),
    ("executionrolearn", "executionRole"),
    ("autoscalinggroupname", "groupName"),
    ("name", "groupName"),
    ("queuename", "queue"),
    ("queueurl", "queue"),
    ("topicarn", "topic"),
    ("keyid", "key"),
    ("granteeprincipal", "role"),
    ("actions", "operations"),
];

/// Reports a field that `form` does not have, and returns the one that was probably meant.
pub(crate) fn report_unknown_field(
    form: &str,
    key: &str,
    field: &Field,
    known: &[&'static str],
) -> Option<&'static str> {
    let unknown = format!("unknown field {}", quoted(key));
    let advise = |message: &str, hint: &str, meant| {
        field.report_key(message, hint);
        meant
    };
    match (form, key) {
        ("InstanceProfile", "roles") => {
            report_several_roles(field);
            Some("role")
        }
        ("Instances" | "Association" | "AutoScalingGroup", "role") => advise(
            "an instance takes an instance profile, not a role",
            "add `instanceProfiles: {KEY: {role: ROLE}}`, and write `instanceProfile: KEY` here",
            Some("instanceProfile"),
        ),
        ("Policy", "Version" | "Statement") => {
            advise(&unknown, "the policy itself goes one level down, under `document`", Some("document"))
        }
        ("Document", "document") => advise(&unknown, "write Version and Statement directly here", Some("Statement")),
        ("Statement", "NotPrincipal") => advise(
            "IAM takes NotPrincipal in neither a trust policy nor a permissions policy",
            "in a trust, name who may assume the role under Principal; outsiders must be in AllowedPrincipals",
            Some("Principal"),
        ),
        ("Spec", "Resources" | "AWSTemplateFormatVersion") => {
            advise(&unknown, "this looks like a CloudFormation template; give only what is under `Spec`", Some("name"))
        }
        _ if key.starts_with("//") || key.starts_with("/*") => advise(&unknown, "a comment starts with #", None),
        _ if key.contains(':') && field.node.is_null() => advise(&unknown, "put a space after the colon", None),
        _ => match our_name_for(key, known).or_else(|| nearest(field, key, known.iter().copied())) {
            Some(meant) => advise(&unknown, &format!("did you mean `{meant}`?"), Some(meant)),
            None => advise(&unknown, &format!("the fields here are {}", known.join(", ")), None),
        },
    }
}

fn our_name_for(key: &str, known: &[&str]) -> Option<&'static str> {
    let folded = fold(key);
    OTHER_NAMES.iter().find(|(theirs, ours)| *theirs == folded && known.contains(ours)).map(|(_, ours)| *ours)
}

pub(crate) fn report_several_roles(roles: &Field) {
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

/// The hint for a field that should hold text and does not.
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
    // Comparing two words takes quadratic time, so these limits keep a large, wrong spec quick to refuse.
    const LONGEST: usize = 64;
    const MOST_CANDIDATES: usize = 500;
    if word.len() > LONGEST || at.reader.problems.count() > MAX_PROBLEMS {
        return None;
    }
    let word = fold(word);
    let most_edits = word.chars().count().div_ceil(3);
    let candidates = known.take(MOST_CANDIDATES).filter(|candidate| candidate.len() <= LONGEST);
    let distances = candidates.map(|candidate| (strsim::osa_distance(&word, &fold(candidate)), candidate));
    distances.filter(|(distance, _)| *distance <= most_edits).min().map(|(_, meant)| meant)
}

/// Gives `instance_type`, `InstanceType` and `instanceType` the same spelling.
fn fold(word: &str) -> String {
    word.to_lowercase().replace(['_', '-', ' '], "")
}
