//! Files, lists and values from outside, and the one document that they are rendered into.

use serde_json::json;
use settle_spec::{Context, Inputs, Problem, Spec, limits::MAX_SPEC_BYTES, parse_vars, parse_with, render};

use crate::{assert_one_problem, assert_refused, fixture, online, read};

const POLICY: &str = "Statement:\n  - Effect: Allow\n    Action: s3:GetObject\n    Resource: {join: ['arn:aws:s3:::', {var: bucket}, /*]}\n";
const FLEET: &str = "instances: {web: {imageId: ami-0a1b2c3d, instanceType: t3.micro, subnetIds: SUBNETS}}";

/// Also checks that the rendered document reads as the same spec with no inputs.
fn read_with(text: &str, files: &[(&str, &[u8])], vars: &str, assigned: &[(&str, &str)]) -> Result<Spec, Vec<Problem>> {
    let read_file = |path: &str| Ok(files.iter().find(|(name, _)| *name == path).ok_or("no such file")?.1.to_vec());
    let inputs = Inputs {
        vars: parse_vars(if vars.is_empty() { b"{}" } else { vars.as_bytes() })?,
        read_file: Some(&read_file),
    };
    let context = Context {
        vars: assigned.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect(),
        ..online()
    };
    let spec = parse_with(text.as_bytes(), &context, &inputs)?;
    let rendered = render(text.as_bytes(), &Context { account: None, ..context }, &inputs).unwrap().to_string();
    assert_eq!(read(&rendered), spec, "{rendered}");
    Ok(spec)
}

fn subnets(vars: &str, list: &str, from_file: &str, assigned: &[(&str, &str)]) -> Result<Vec<String>, Vec<Problem>> {
    let text = format!("vars: {vars}\n{}", FLEET.replace("SUBNETS", list));
    read_with(&text, &[], from_file, assigned).map(|spec| spec.instances["web"].subnet_ids.clone())
}

#[test]
fn a_spec_with_files_equals_the_spec_with_them_written_in() {
    let spec = |policy: &str, trust: &str, all: &str, script: &str, payload: &str| {
        format!(
            "vars: {{bucket: shop, stage: dev}}
policies: {{read: {{document: {policy}}}}}
roles:
  app: {{trustPolicy: {trust}, inlinePolicies: {{own: {policy}}}}}
  aux: {{trust: ec2.amazonaws.com, inlinePolicies: {all}}}
instances: {{web: {{imageId: ami-0a1b2c3d, instanceType: t3.micro, userData: {script}}}}}
functions: {{api: {{functionName: api, role: app, check: {{payload: {payload}}}}}}}"
        )
    };
    let trust = r#"{"Statement": {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "lambda.amazonaws.com"}}}"#;
    let payload = "{count: 1.50, on: True, stage: {var: stage}}";
    let policy = "{Statement: {Effect: Allow, Action: 's3:GetObject', Resource: 'arn:aws:s3:::shop/*'}}";
    let all = format!("{{one: {policy}}}");
    let utf16: Vec<u8> = format!("\u{feff}{POLICY}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files: [(&str, &[u8]); 5] = [
        ("dev/read.yaml", &utf16),
        ("trust.json", trust.as_bytes()),
        ("all.yaml", all.as_bytes()),
        ("boot.sh", b"#!/bin/sh\r\necho {var: stage}\r\n"),
        ("event.yaml", payload.as_bytes()),
    ];
    let by_stage = "{file: {join: [{var: stage}, /read.yaml]}}";
    let including = spec(by_stage, "{file: trust.json}", "{file: all.yaml}", "{file: boot.sh}", "{file: event.yaml}");
    let written_in = spec(policy, trust, &all, r##""#!/bin/sh\necho {var: stage}\n""##, payload);
    assert_eq!(read_with(&including, &files, "", &[]).unwrap(), read(written_in));
}

#[test]
fn a_mistake_in_a_file_names_the_file_and_its_line() {
    let too_large = vec![b' '; MAX_SPEC_BYTES];
    for (content, words) in [
        (
            POLICY.replace("Allow", "Alow").as_bytes(),
            "p.yaml, line 2, column 13: policies.read.document.Statement[0].Effect",
        ),
        (POLICY.replace("{var: bucket}", "{var: buckt}").as_bytes(), "p.yaml, line 4"),
        (b"{\n  \"Statement\": [\n", "p.yaml, line 3"),
        (b"\n{file: p.yaml}", "p.yaml, line 2, column 8: policies.read.document.file: an included file cannot include"),
        (b"# nothing\n", "the file \"p.yaml\" is empty"),
        (b"Statement:\n caf\xe9", "line 2 of \"p.yaml\" is not UTF-8"),
        (&too_large, "pass the limit"),
    ] {
        let spec = "vars: {bucket: shop}\npolicies: {read: {document: {file: p.yaml}}}";
        assert_one_problem(&read_with(spec, &[("p.yaml", content)], "", &[]).unwrap_err(), words);
    }
    let missing = read_with("policies:\n  read: {document: {file: q.yaml}}", &[], "", &[]);
    assert_one_problem(&missing.unwrap_err(), "line 2, column 27: policies.read.document.file: cannot read \"q.yaml\"");
}

#[test]
fn without_a_reader_of_files_or_in_another_field_a_file_is_refused() {
    assert_refused("policies: {read: {document: {file: /etc/hostname}}}", "`settle render FILE`");
    assert_refused("roles: {app: {trust: ec2.amazonaws.com, description: {file: a.txt}}}", "`file` works only for");
}

#[test]
fn a_tag_or_an_inline_policy_may_still_be_named_var_or_file() {
    let policy = r#"'{"Statement": {"Effect": "Allow", "Action": "s3:*", "Resource": {"var": "what"}}}'"#;
    let text = format!(
        "tags: {{var: what}}\nroles: {{app: {{trust: ec2.amazonaws.com, inlinePolicies: {{file: {policy}}}}}}}"
    );
    let spec = read_with(&text, &[], "what: '*'", &[]).unwrap();
    assert!(spec.tags["var"] == "what" && spec.roles["app"].inline_policies.contains_key("file"));
}

#[test]
fn a_list_is_spliced_and_may_be_overridden_from_a_file_and_then_by_an_assignment() {
    let (a, b, c) = ("subnet-0000000a", "subnet-0000000b", "subnet-0000000c");
    let vars = format!("{{main: [{a}, {{var: more}}], more: [{b}], same: {{var: main}}}}");
    assert_eq!(subnets(&vars, "{var: same}", "", &[]).unwrap(), [a, b]);
    assert_eq!(subnets(&vars, &format!("[{c}, {{var: main}}]"), "more: []", &[]).unwrap(), [c, a]);
    assert_eq!(
        subnets(&vars, "{var: main}", &format!("main: [{b}]"), &[("main", &format!("[{c}, {a}]"))]).unwrap(),
        [c, a]
    );
    assert_eq!(subnets(&vars, "{var: main}", "", &[("main", c)]).unwrap(), [c]);
    let described = "vars: {text: x}\nroles: {app: {trust: ec2.amazonaws.com, description: {var: text}}}";
    let bracketed = read_with(described, &[], "", &[("text", "[a, b]")]).unwrap();
    assert_eq!(bracketed.roles["app"].description.as_deref(), Some("[a, b]"));
}

#[test]
fn a_list_in_the_wrong_place_or_without_an_end_is_refused() {
    let doubling: Vec<_> =
        (0..15).map(|n| format!("l{n}: [{}]", vec![format!("{{var: l{}}}", n + 1); 9].join(", "))).collect();
    for (vars, list, words) in [
        ("{a: [x]}".to_owned(), "{join: [subnet-, {var: a}]}", "is a list, and one value is needed"),
        ("{a: [{var: a}]}".into(), "{var: a}", "holds itself"),
        (format!("{{{}, l15: [subnet-0000000a]}}", doubling.join(", ")), "{var: l0}", "passes the limit"),
    ] {
        let problems = subnets(&vars, list, "", &[]).unwrap_err();
        assert!(problems.iter().any(|problem| problem.message.contains(words)), "{problems:?}");
    }
    let nested = "vars: {a: [[{var: a}]]}\nfunctions: {f: {functionName: f, role: 'arn:aws:iam::123456789012:role/r', check: {payload: {var: a}}}}";
    assert!(crate::problems(nested).iter().any(|problem| problem.message.contains("nested deeper")));
    let grant = "bucketGrants: {g: {bucket: shop, role: 'arn:aws:iam::123456789012:role/r', actions: 's3:GetObject', prefixes: {var: none}}}";
    assert_refused(&format!("vars: {{none: []}}\n{grant}"), "this prefix is empty");
}

#[test]
fn a_file_of_variables_holds_texts_and_lists_that_the_spec_knows() {
    assert_eq!(
        json!(parse_vars(b"id: 012345678901\nzones: [a, no]").unwrap()),
        json!({"id": "012345678901", "zones": ["a", "no"]})
    );
    for (vars, words) in [
        ("stage:\n  name: x", "line 1, column 1: stage: a variable's value is text or a list"),
        ("stage:", "text or a list"),
        ("[a]", "expected a map"),
        ("# to do", "is empty"),
        ("stag: prod", "did you mean `stage`"),
        ("region: eu-west-1", "is built in"),
    ] {
        assert_one_problem(&read_with("vars: {stage: dev}\nroles: {}", &[], vars, &[]).unwrap_err(), words);
    }
}

#[test]
fn a_condition_key_may_be_computed_as_a_yaml_key_or_in_a_list_of_tests() {
    let trusting = |tests: &str| {
        let text = format!(
            "vars: {{issuer: oidc.example.com, sub: {{join: [{{var: issuer}}, ':sub']}}}}
roles:
  app:
    trustPolicy:
      Statement:
        Effect: Allow
        Action: sts:AssumeRoleWithWebIdentity
        Principal: {{Federated: 'arn:aws:iam::123456789012:oidc-provider/oidc.example.com'}}
        Condition: {{StringEquals: {tests}}}"
        );
        read_with(&text, &[], "", &[])
    };
    let plain = trusting("{'oidc.example.com:sub': web, 'oidc.example.com:aud': sts}").unwrap();
    assert_eq!(trusting("{{var: sub}: web, 'oidc.example.com:aud': sts}").unwrap(), plain);
    assert_eq!(
        trusting("[{key: {var: sub}, value: web}, {key: {join: [{var: issuer}, ':aud']}, value: sts}]").unwrap(),
        plain
    );
    assert_one_problem(&trusting("{{var: sub}: web, 'oidc.example.com:sub': db}").unwrap_err(), "is repeated");
    assert_one_problem(&trusting("{{var: issuer}: web}").unwrap_err(), "is not a condition key");
}

#[test]
fn rendering_keeps_every_field_and_leaves_the_built_in_variables_to_the_door() {
    read_with(&fixture("every-field.yaml"), &[], "", &[]).unwrap();
    let text = "x-common: &team {team: {var: team}}\ntags: *team\nvars: {team: {join: [{var: stage}, '-', {var: region}]}, stage: dev}";
    let document =
        render(text.as_bytes(), &Context { name: Some("shop".into()), ..Context::default() }, &Inputs::default())
            .unwrap();
    assert_eq!((&document["name"], &document["x-common"]), (&json!("shop"), &json!(null)));
    assert_eq!(document["tags"]["team"], json!({"join": ["dev", "-", {"var": "region"}]}));
}
