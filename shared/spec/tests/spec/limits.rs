//! Up to each limit a spec is read; past it, the refusal names the limit.

use serde_json::json;
use settle_spec::{limits::*, parse_value};

use crate::{assert_one_problem, assert_refused, online, problems, read};

fn repeated(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(line).collect()
}

/// `text` writes a spec of a given size.
#[track_caller]
fn assert_limit(limit: usize, words: &str, text: impl Fn(usize) -> String) {
    read(text(limit));
    assert_refused(&text(limit + 1), words);
}

#[test]
fn resources_instances_tags_and_bytes_are_limited() {
    assert_limit(MAX_RESOURCES, "301 resources", |count| {
        format!("roles:\n{}", repeated(count, |i| format!("  r{i}: {{trust: ec2.amazonaws.com}}\n")))
    });
    assert_limit(MAX_INSTANCES, "301 instances", |count| {
        format!(
            "instances: {{a: {{launchTemplate: t, count: {}}}}}
associations: {{a: {{instanceIds: [i-1, i-2], instanceProfile: 'arn:aws:iam::123456789012:instance-profile/a'}}}}",
            count - 2
        )
    });
    assert_limit(MAX_TAGS, "47 tags", |count| {
        let shared = repeated(count - 1, |i| format!("t{i}: a,"));
        format!("tags: {{{shared}}}\nroles: {{a: {{trust: ec2.amazonaws.com, tags: {{t0: b, own: c}}}}}}")
    });
    assert_limit(MAX_SPEC_BYTES, "2 MiB", |size| format!("{{}} #{}", "x".repeat(size - 4)));
    assert_limit(MAX_USER_DATA_BYTES, "EC2 allows", |size| {
        format!("instances: {{a: {{launchTemplate: t, userData: {}}}}}", "x".repeat(size))
    });
    assert_limit(MAX_DEADLINE as usize, "to 1h", |seconds| format!("options: {{deadline: {seconds}}}"));
    assert_limit(MAX_DRAIN as usize, "to 1h", |seconds| format!("options: {{drain: {seconds}}}"));
}

fn document(size: usize, fields: &str) -> String {
    let frame =
        format!(r#"{{"Version":"2012-10-17","Id":"?","Statement":[{{"Effect":"Deny","Action":"*",{fields}}}]}}"#);
    frame.replace('?', &"x".repeat(size + 1 - frame.len()))
}

#[test]
fn documents_are_limited_to_the_character() {
    let permissions = |size| document(size, r#""Resource":"*""#);
    assert_limit(MAX_POLICY_SIZE, "6145 characters", |size| {
        format!("policies: {{a: {{document: {}}}}}", permissions(size))
    });
    assert_limit(MAX_INLINE_SIZE, "10241 characters", |size| {
        let (a, b) = (permissions(7000), permissions(size - 7000));
        format!("roles: {{a: {{trust: ec2.amazonaws.com, inlinePolicies: {{a: {a}, b: {b}}}}}}}")
    });
    assert_limit(MAX_TRUST_SIZE, "8193 characters", |size| {
        format!("roles: {{a: {{trustPolicy: {}}}}}", document(size, r#""Principal":{"AWS":"*"}"#))
    });
}

#[test]
fn the_most_resources_may_each_hold_a_full_policy() {
    let actions = repeated(300, |i| format!("s3:GetObject{i:03},"));
    let policy = format!("{{document: {{Statement: {{Effect: Allow, Resource: '*', Action: [{actions}]}}}}}}");
    let spec = read(format!("policies:\n{}", repeated(MAX_RESOURCES, |i| format!("  p{i}: {policy}\n"))));
    assert_eq!(spec.policies.len(), MAX_RESOURCES);
}

#[test]
fn nesting_is_limited_however_it_is_reached() {
    assert_limit(MAX_DEPTH, "32 levels", |depth| format!("x-a: {}{}", "[".repeat(depth), "]".repeat(depth)));
    assert_refused(&"- ".repeat(200_000), "32 levels");
    assert_refused(&"[".repeat(200_000), "32 levels");
    assert_refused(&format!("x-0: &a0 a\n{}", repeated(40, |i| format!("x-{0}: &a{0} [*a{i}]\n", i + 1))), "32 levels");
    let deep = (0..100).fold(json!(1), |inner, _| json!({"x-a": inner}));
    assert_one_problem(&parse_value(&deep, &online()).unwrap_err(), "32 levels");
}

#[test]
fn aliases_cannot_blow_a_spec_up() {
    let doubling = repeated(25, |i| format!("x-{0}: &a{0} [*a{i}, *a{i}]\n", i + 1));
    assert_refused(&format!("x-0: &a0 a\n{doubling}"), "250000 values");
    assert_refused(&format!("x-0: &a0 {}\n{doubling}", "x".repeat(10_000)), "4194304 bytes");
    let within_strings = repeated(200, |i| format!("  p{i}: {{document: *bomb}}\n"));
    let bomb = json!(format!("x-0: &a0 a\n{doubling}"));
    assert_refused(&format!("x-bomb: &bomb {bomb}\npolicies:\n{within_strings}"), "250000 values");
}

#[test]
fn variables_cannot_blow_a_spec_up() {
    let growing = repeated(12, |i| format!("  v{}: {{join: [{}]}}\n", i + 1, format!("{{var: v{i}}},").repeat(10)));
    assert_refused(&format!("vars:\n  v0: xxxxxxxxxx\n{growing}"), "4194304 bytes");
    assert_limit(MAX_VARIABLE_DEPTH, "16 levels", |depth| {
        let chain = repeated(depth - 1, |i| format!("  v{i}: {{var: v{}}}\n", i + 1));
        format!("vars:\n{chain}  v{}: end", depth - 1)
    });
}

#[test]
fn a_flood_of_problems_is_cut_short() {
    let found = problems(repeated(5000, |i| format!("{}{i}: 1\n", "k".repeat(300))));
    assert_eq!((found.len(), found[MAX_PROBLEMS].message.as_str()), (MAX_PROBLEMS + 1, "and 4900 more"));
    assert!(found.iter().all(|problem| problem.to_string().len() < 500));
}
