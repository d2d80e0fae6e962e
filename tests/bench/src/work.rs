//! The specs that are timed.

use serde_json::{Value, json};
use settle_e2e::IMAGE;

/// The same as `terraform/fleet.tf`: one role, 8 policies, a profile and 5 instances.
pub fn fleet() -> Value {
    fleets(1, 1, 5, 1)
}

/// `roles` roles with 8 policies each, of `buckets` resources. The first `groups` of them get a profile and `count`
/// instances. Every option has its default.
pub fn fleets(roles: usize, groups: usize, count: usize, buckets: usize) -> Value {
    let mut spec = json!({});
    for role in 0..roles {
        let key = format!("app-{role}");
        let policies: Vec<_> = (0..8).map(|index| format!("read-{role}-{index}")).collect();
        for policy in &policies {
            let resources: Vec<_> = (0..buckets).map(|index| format!("arn:aws:s3:::{policy}-{index}/*")).collect();
            let statement = json!({"Effect": "Allow", "Action": "s3:GetObject", "Resource": resources});
            spec["policies"][policy] = json!({"document": {"Version": "2012-10-17", "Statement": [statement]}});
        }
        spec["roles"][&key] = json!({"trust": ["ec2.amazonaws.com"], "policies": policies});
        if role < groups {
            spec["instanceProfiles"][&key] = json!({"role": key});
            spec["instances"][&key] =
                json!({"count": count, "instanceProfile": key, "imageId": IMAGE, "instanceType": "t3.micro"});
        }
    }
    spec
}

/// The same as `terraform/mixed.tf`: 120 roles, 120 policies, 30 profiles and 30 groups of one instance.
pub fn mixed() -> Value {
    let statement = json!({"Effect": "Allow", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::assets/*"});
    let document = json!({"Version": "2012-10-17", "Statement": [statement]});
    let mut spec = json!({});
    for number in 0..120 {
        let (key, policies) = (format!("app-{number}"), [number, (number + 1) % 120].map(|it| format!("read-{it}")));
        spec["policies"][&policies[0]] = json!({"document": document});
        spec["roles"][&key] =
            json!({"trust": ["ec2.amazonaws.com"], "policies": policies, "inlinePolicies": {"own": document}});
        if number < 30 {
            spec["instanceProfiles"][&key] = json!({"role": key});
            spec["instances"][&key] = json!({"instanceProfile": key, "imageId": IMAGE, "instanceType": "t3.micro"});
        }
    }
    spec
}
