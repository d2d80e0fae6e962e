//! Up to each limit a spec is read; past it, the refusal names the limit.

use serde_json::json;
use settle_spec::{Guardrails, limits::*, parse_value};

use crate::{account, assert_one_problem, assert_refused, online, problems, read};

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
}

/// The lines of a chain of variables, outermost first. `refer` writes the value that refers to the next.
fn chain(levels: usize, refer: impl Fn(String) -> String) -> Vec<String> {
    let value = |level| if level == levels { "end".into() } else { refer(format!("{{var: v{}}}", level + 1)) };
    (1..=levels).map(|level| format!("  v{level}: {}\n", value(level))).collect()
}

#[test]
fn the_levels_of_variables_are_limited_in_any_order() {
    let orders: [fn(&mut [String]); 4] =
        [|_| {}, |lines| lines.reverse(), |lines| lines.rotate_left(8), |lines| lines.sort()];
    for reorder in orders {
        let text = |levels| {
            let mut lines = chain(levels, |next| next);
            reorder(&mut lines);
            format!("vars:\n{}", lines.concat())
        };
        assert_limit(MAX_VARIABLE_DEPTH, "16 levels", text);
        assert_refused(&text(5000), "16 levels");
    }
}

#[test]
fn a_variable_has_the_levels_of_its_deepest_part() {
    assert_limit(MAX_VARIABLE_DEPTH, "16 levels", |levels| {
        let mut lines = chain(levels, |next| format!("{{join: [{{var: flat}}, {next}, {{var: flat}}]}}"));
        lines.reverse();
        format!("vars:\n  flat: a\n{}", lines.concat())
    });
}

#[test]
fn a_long_chain_or_cycle_of_nested_variables_needs_little_stack() {
    let lines = chain(1000, |next| format!("{}{next}{}", "{join: ".repeat(29), "}".repeat(29))).concat();
    let check = move || {
        assert_refused(&format!("vars:\n{lines}"), "16 levels");
        assert_refused(&format!("vars:\n{}", lines.replace("end", "{var: v1}")), "16 levels");
    };
    // What a thread gets by default.
    std::thread::Builder::new().stack_size(2 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn a_flood_of_problems_is_cut_short() {
    let found = problems(repeated(5000, |i| format!("{}{i}: 1\n", "k".repeat(300))));
    assert_eq!((found.len(), found[MAX_PROBLEMS].message.as_str()), (MAX_PROBLEMS + 1, "and 4900 more"));
    assert!(found.iter().all(|problem| problem.to_string().len() < 600));
}

#[test]
fn the_problems_that_are_kept_are_the_first_in_the_file() {
    // Repeated keys are found first, and unknown fields later.
    let found = problems(format!("{}x-a:\n{}", repeated(60, |i| format!("u{i}: 1\n")), "  a: 1\n".repeat(201)));
    let lines: Vec<_> = found.iter().filter_map(|problem| Some(problem.place?.line)).collect();
    assert_eq!(lines, (1..=60).chain(63..=102).collect::<Vec<_>>());
    assert_eq!(found[MAX_PROBLEMS].message, "and 160 more");
}

#[test]
fn a_flood_of_refusals_is_cut_short() {
    let outsiders = repeated(50, |i| format!("'2109876543{i:02}',"));
    let spec = read(format!("roles:\n{}", repeated(MAX_RESOURCES, |i| format!("  r{i}: {{trust: [{outsiders}]}}\n"))));
    let found = Guardrails::default().check(&spec, &account());
    assert_eq!((found.len(), found[MAX_PROBLEMS].message.as_str()), (MAX_PROBLEMS + 1, "and 14900 more"));
}
