//! From a CloudTrail record to what its call has changed.

use std::collections::BTreeSet;

use serde_json::Value;
use settle_core::drift::Subject;
use settle_spec::wildcard_match;

/// Empty for a read, a failed call, or a call by a role that matches `own_roles`.
pub(super) fn subjects(call: &Value, own_roles: &str) -> Vec<Subject> {
    // Unlike the session's ARN, the issuer's holds the role's path.
    let role = call["userIdentity"]["sessionContext"]["sessionIssuer"]["arn"].as_str();
    let is_own = role.is_some_and(|role| wildcard_match(own_roles, role));
    let has_failed = !call["errorCode"].is_null();
    if is_own || has_failed || call["readOnly"] == true {
        return Vec::new();
    }
    let request = &call["requestParameters"];
    match call["eventSource"].as_str().and_then(|source| source.split('.').next()) {
        Some("iam") => iam_subjects(request),
        Some("ec2") => {
            let mut ids = BTreeSet::new();
            gather_instances(request, &mut ids);
            // A call that takes an association's id names the instance only in its reply.
            gather_instances(&call["responseElements"], &mut ids);
            ids.into_iter().map(|id| Subject::Instance(id.into())).collect()
        }
        Some("lambda") => {
            Vec::from_iter(text(request, "functionName").map(|name| Subject::Function(bare_name(&name).into())))
        }
        Some("s3") => Vec::from_iter(text(request, "bucketName").map(Subject::Bucket)),
        _ => Vec::new(),
    }
}

fn iam_subjects(request: &Value) -> Vec<Subject> {
    let mut subjects = Vec::new();
    subjects.extend(text(request, "roleName").map(Subject::Role));
    subjects.extend(text(request, "userName").map(Subject::User));
    subjects.extend(text(request, "groupName").map(Subject::Group));
    subjects.extend(text(request, "instanceProfileName").map(Subject::Profile));
    // Attaching a policy changes only its holder, so a policy counts only where the call names no holder.
    if subjects.is_empty() {
        subjects.extend(text(request, "policyArn").or(text(request, "policyName")).map(Subject::Policy));
    }
    subjects
}

fn text(request: &Value, key: &str) -> Option<String> {
    request[key].as_str().map(str::to_owned)
}

/// Each of EC2's calls nests its ids in a way of its own.
fn gather_instances<'a>(value: &'a Value, ids: &mut BTreeSet<&'a str>) {
    match value {
        Value::Array(items) => {
            for item in items {
                gather_instances(item, ids);
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                let holds_id = matches!(key.as_str(), "instanceId" | "InstanceId" | "resourceId");
                ids.extend(field.as_str().filter(|id| holds_id && id.starts_with("i-")));
                gather_instances(field, ids);
            }
        }
        _ => {}
    }
}

/// Lambda takes a name, an ARN or `ACCOUNT:function:NAME`, each with or without a qualifier.
fn bare_name(function: &str) -> &str {
    let qualified = function.split_once(":function:").map_or(function, |(_, rest)| rest);
    qualified.split_once(':').map_or(qualified, |(name, _)| name)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const OWN_ROLES: &str = "arn:aws:iam::123456789012:role/settle-system/settle/eu-west-1/*";

    fn call(service: &str, request: Value) -> Value {
        json!({"eventSource": format!("{service}.amazonaws.com"), "requestParameters": request, "responseElements": null})
    }

    fn changed(call: &Value) -> String {
        format!("{:?}", subjects(call, OWN_ROLES)).replace('"', "")
    }

    #[test]
    fn each_services_call_names_what_it_changed() {
        let tagged = json!({"items": [{"resourceId": "vol-1"}, {"resourceId": "i-1"}]});
        for (service, request, expected) in [
            ("iam", json!({"roleName": "app", "policyArn": "arn:aws:iam::aws:policy/Read"}), "[Role(app)]"),
            ("iam", json!({"groupName": "ops", "policyName": "inline"}), "[Group(ops)]"),
            ("iam", json!({"roleName": "app", "instanceProfileName": "web"}), "[Role(app), Profile(web)]"),
            (
                "iam",
                json!({"policyArn": "arn:aws:iam::1:policy/p", "versionId": "v2"}),
                "[Policy(arn:aws:iam::1:policy/p)]",
            ),
            ("iam", Value::Null, "[]"),
            (
                "ec2",
                json!({"instancesSet": {"items": [{"instanceId": "i-2"}, {"instanceId": "i-1"}]}}),
                "[Instance(i-1), Instance(i-2)]",
            ),
            (
                "ec2",
                json!({"resourcesSet": tagged, "tagSet": {"items": [{"key": "twin", "value": "i-9"}]}}),
                "[Instance(i-1)]",
            ),
            ("lambda", json!({"functionName": "arn:aws:lambda:eu-west-1:1:function:api:live"}), "[Function(api)]"),
            ("lambda", json!({"functionName": "api"}), "[Function(api)]"),
            ("s3", json!({"bucketName": "assets"}), "[Bucket(assets)]"),
            ("sqs", json!({"roleName": "app"}), "[]"),
        ] {
            assert_eq!(changed(&call(service, request)), expected);
        }
    }

    #[test]
    fn a_disassociated_instance_is_found_in_the_reply() {
        let mut call = call("ec2", json!({"DisassociateIamInstanceProfileRequest": {"AssociationId": "iip-assoc-1"}}));
        call["responseElements"] =
            json!({"DisassociateIamInstanceProfileResponse": {"iamInstanceProfileAssociation": {"instanceId": "i-1"}}});
        assert_eq!(changed(&call), "[Instance(i-1)]");
    }

    #[test]
    fn our_own_calls_failed_calls_and_reads_change_nothing_but_another_installations_do() {
        let by = |path| json!({"sessionContext": {"sessionIssuer": {"arn": format!("arn:aws:iam::123456789012:role/{path}/r")}}});
        for (key, value, expected) in [
            ("userIdentity", by("settle-system/settle/eu-west-1"), "[]"),
            ("userIdentity", by("settle-system/other/eu-west-1"), "[Role(app)]"),
            ("errorCode", json!("AccessDenied"), "[]"),
            ("readOnly", json!(true), "[]"),
        ] {
            let mut call = call("iam", json!({"roleName": "app"}));
            call[key] = value;
            assert_eq!(changed(&call), expected, "{call}");
        }
    }
}
