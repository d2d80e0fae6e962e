//! From a CloudTrail record to what its call has changed.

use std::collections::BTreeSet;

use serde_json::Value;
use settle_core::drift::Subject;
use settle_spec::{Arn, name_in_arn, wildcard_match};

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
        Some("ec2") => ec2_subjects(call),
        Some("lambda") => {
            Vec::from_iter(text(request, "functionName").map(|name| Subject::Function(bare_name(&name).into())))
        }
        Some("s3") => Vec::from_iter(text(request, "bucketName").map(Subject::Bucket)),
        Some("sqs") => Vec::from_iter(name(request, "queueUrl").map(Subject::Queue)),
        Some("sns") => Vec::from_iter(
            request["topicArn"].as_str().and_then(Arn::parse).map(|arn| Subject::Topic(arn.resource.into())),
        ),
        // RetireGrant may name only a token, and the key is then among the call's resources.
        Some("kms") => Vec::from_iter(name(request, "keyId").or(name(&call["resources"][0], "ARN")).map(Subject::Key)),
        Some("ecs") => {
            let cluster = name(request, "cluster").unwrap_or_else(|| "default".into());
            Vec::from_iter(name(request, "service").map(|name| Subject::Service { cluster, name }))
        }
        Some("autoscaling") => Vec::from_iter(text(request, "autoScalingGroupName").map(Subject::AutoScalingGroup)),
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

fn ec2_subjects(call: &Value) -> Vec<Subject> {
    let (mut instances, mut templates) = (BTreeSet::new(), BTreeSet::new());
    // A call that takes an association's id or a template's name has the id that we need only in its reply.
    for part in [&call["requestParameters"], &call["responseElements"]] {
        gather_ids(part, &["instanceId", "resourceId"], "i-", &mut instances);
        gather_ids(part, &["launchTemplateId"], "lt-", &mut templates);
    }
    let mut subjects: Vec<_> = instances.iter().cloned().map(Subject::Instance).collect();
    if call["eventName"].as_str().is_some_and(|name| name.contains("IamInstanceProfile")) {
        subjects.extend(instances.into_iter().map(Subject::GroupMember));
    }
    subjects.extend(templates.into_iter().map(Subject::LaunchTemplate));
    subjects
}

fn text(request: &Value, key: &str) -> Option<String> {
    request[key].as_str().map(str::to_owned)
}

/// For a parameter that may be a name, or an ARN or a URL that ends in one.
fn name(request: &Value, key: &str) -> Option<String> {
    request[key].as_str().map(|text| name_in_arn(text).to_owned())
}

/// Each of EC2's calls nests its ids in a way of its own.
fn gather_ids(value: &Value, keys: &[&str], prefix: &str, ids: &mut BTreeSet<String>) {
    match value {
        Value::Array(items) => {
            for item in items {
                gather_ids(item, keys, prefix, ids);
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                let holds_id = keys.iter().any(|known| known.eq_ignore_ascii_case(key));
                ids.extend(field.as_str().filter(|id| holds_id && id.starts_with(prefix)).map(str::to_owned));
                gather_ids(field, keys, prefix, ids);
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
            ("sqs", json!({"queueUrl": "https://sqs.eu-west-1.amazonaws.com/1/jobs"}), "[Queue(jobs)]"),
            ("sns", json!({"topicArn": "arn:aws:sns:eu-west-1:1:news"}), "[Topic(news)]"),
            ("kms", json!({"keyId": "arn:aws:kms:eu-west-1:1:key/12ab", "grantId": "g"}), "[Key(12ab)]"),
            ("ecs", json!({"service": "web"}), "[Service { cluster: default, name: web }]"),
            (
                "ecs",
                json!({"cluster": "arn:aws:ecs:eu-west-1:1:cluster/prod", "service": "arn:aws:ecs:eu-west-1:1:service/prod/web"}),
                "[Service { cluster: prod, name: web }]",
            ),
            ("autoscaling", json!({"autoScalingGroupName": "a/b"}), "[AutoScalingGroup(a/b)]"),
            ("ec2", json!({"ModifyLaunchTemplateRequest": {"LaunchTemplateId": "lt-1"}}), "[LaunchTemplate(lt-1)]"),
        ] {
            assert_eq!(changed(&call(service, request)), expected);
        }
    }

    #[test]
    fn a_disassociated_instance_is_found_in_the_reply() {
        let mut call = call("ec2", json!({"DisassociateIamInstanceProfileRequest": {"AssociationId": "iip-assoc-1"}}));
        call["responseElements"] =
            json!({"DisassociateIamInstanceProfileResponse": {"iamInstanceProfileAssociation": {"instanceId": "i-1"}}});
        call["eventName"] = json!("DisassociateIamInstanceProfile");
        assert_eq!(changed(&call), "[Instance(i-1), GroupMember(i-1)]");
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
