//! Each mistake gets one problem, at its place, with advice of its own.

use serde_json::json;
use settle_spec::{Context, parse, parse_value};

use crate::{assert_one_problem, assert_refused, fixture, online, problems};

const ROLE: &str = "roles: {app: {trust: ec2.amazonaws.com}}\n";

#[track_caller]
fn each_is_refused(frame: &str, cases: &[(&str, &str)]) {
    for (mistake, words) in cases {
        assert_refused(&frame.replace("HERE", mistake), words);
    }
}

#[test]
fn two_roles_in_one_profile_are_refused_offline_with_the_way_out() {
    let found = parse(fixture("two-roles-one-profile.yaml").as_bytes(), &Context::default()).unwrap_err();
    assert_one_problem(
        &found,
        "line 8, column 9: instanceProfiles.app.roles: an instance profile holds exactly one role",
    );
    assert_one_problem(&found, "write `role: app` and give that one role the policies of logs too");
    assert_refused("instanceProfiles: {a: {role: [b, c]}}", "holds exactly one role");
}

#[test]
fn all_mistakes_come_together_in_the_order_of_the_file() {
    let statement = json!({"Effect": "Deny", "Action": "*", "Resource": format!("arn:aws:s3:::{}", "x".repeat(6200))});
    let text = fixture("many-mistakes.yaml") + &format!("policies:\n  big:\n    document: {{Statement: {statement}}}");
    let found = problems(text);
    let places = found.iter().map(|it| (it.place.unwrap().line, it.place.unwrap().column, it.path.as_str()));
    assert_eq!(
        Vec::from_iter(places),
        [
            (5, 11, "roles.first.name"),
            (6, 5, "roles.first.trust"),
            (7, 16, "roles.first.policies[0]"),
            (10, 5, "roles.second.descripton"),
            (12, 26, "instances.web.instanceProfile"),
            (12, 96, "instances.web.count"),
            (15, 5, "policies.big.document"),
        ]
    );
}

#[test]
fn a_parsed_value_gives_paths_without_places() {
    let found = parse_value(&json!({"roles": {"a": {}, "b": {}}}), &online()).unwrap_err();
    assert_eq!(
        Vec::from_iter(found.iter().map(|it| (it.path.as_str(), it.place))),
        [("roles.a", None), ("roles.b", None)]
    );
}

#[test]
fn broken_yaml_is_refused_at_its_line() {
    each_is_refused(
        "name: a\nHERE",
        &[
            ("name: b", "line 2, column 1: name: the key \"name\" is repeated; it is first on line 1"),
            ("roles:\n\ta: {}", "never tabs"),
            ("tags:\n  a: *\n", "for a wildcard write \"*\""),
            ("```", "Markdown fence"),
            ("// soon\n  tags: {}", "a comment starts with #"),
            ("tags:\u{a0}{}\nroles: {}", "no-break space"),
            ("tags: {a: 'b}", "not valid YAML"),
            ("tags: {a: !Ref B}", "work only in a CloudFormation template"),
            ("tags: {a: {Fn::Sub: b}}", "work only in a template"),
            ("tags: &a {b: *a}", "inside its own anchor"),
            ("tags: {<<: a}", "merges only maps"),
            ("roles: [app]", "expected a map, found a list"),
            ("version: 2", "the only version"),
            ("x-a: &a {trust: nope}\nroles: {a: *a, b: *a}", "line 2, column 17"),
        ],
    );
    assert_refused(r#"{"name": "a", "name": "b"}"#, "is repeated");
    assert_refused("- name: a", "expected a map");
}

#[test]
fn a_mistaken_role_is_explained() {
    each_is_refused(
        "policies: {logs: {document: {Statement: {Effect: Deny, Action: '*', Resource: '*'}}}}
roles: {app: {trust: ec2.amazonaws.com, HERE}}",
        &[
            ("inline_policies: {}", "did you mean `inlinePolicies`?"),
            ("ManagedPolicyArns: []", "did you mean `policies`?"),
            ("colour: red", "the fields here are acceptBoundary, adopt"),
            ("policies: [log]", "did you mean `logs`?"),
            ("policies: [policies.logs]", "write the key alone"),
            ("policies: [{arnOf: policies.logs}]", "write its key alone"),
            ("policies: [ReadOnlyAccess]", "arn:aws:iam::aws:policy/NAME"),
            ("policies: ['arn:aws-cn:iam::aws:policy/A']", "the installation is in aws"),
            ("policies: ['arn:aws:iam::210987654321:policy/A']", "the deployment is in 123456789012"),
            ("policies: ['arn:aws:iam::123456789012:role/A']", "not the ARN of an IAM policy"),
            ("policies: ['arn:aws:iam::aws:policy/*']", "no wildcard"),
            ("name: 'arn:aws:iam::123456789012:role/x/web'", "where a name belongs (write only the name: \"web\")"),
            ("name: 'web-${stage}'", "no templating"),
            (&format!("name: {}", "a".repeat(65)), "has 65 characters"),
            (&format!("namePrefix: {}", "a".repeat(57)), "use 1 to 56"),
            ("name: a, namePrefix: b", "cannot both be given"),
            ("trustPolicy: {}", "cannot both be given"),
            ("adopt: true", "`adopt` needs the name"),
            ("path: web", "write \"/web/\""),
            ("path: '/a*/'", "not an IAM path"),
            ("description: a — b", "does not take '—'"),
            ("maxSessionDuration: 30m", "outside the range 1h to 12h"),
            ("retain: maybe", "expected true or false"),
            ("tags: {Settle:run: a}", "settle: are reserved"),
            ("tags: {aws:a: b}", "aws: are reserved"),
            ("tags: {a: 'b,c'}", "cannot hold ','"),
            ("tags: {a: b, A: c}", "only in case"),
            ("tags: [{Key: a, Value: b}]", "tags are a map"),
        ],
    );
}

#[test]
fn a_mistaken_trust_is_explained() {
    let provider = "'arn:aws:iam::123456789012:oidc-provider/a.example.com'";
    let document =
        |fields: &str| format!("trustPolicy: {{Statement: {{Effect: Allow, Action: sts:AssumeRole, {fields}}}}}");
    each_is_refused(
        "roles: {web: {trust: ec2.amazonaws.com}, app: {HERE}}\ninstanceProfiles: {p: {role: web}}",
        &[
            ("", "`trust` is missing"),
            ("trusts: a", "did you mean `trust`?"),
            ("trust: []", "at least one"),
            ("trust: [ec2]", "did you mean `ec2.amazonaws.com`?"),
            ("trust: [EC2.amazonaws.com]", "did you mean `ec2.amazonaws.com`?"),
            ("trust: [web]", "write {arnOf: roles.web}"),
            ("trust: [{arnOf: web}]", "did you mean `roles.web`?"),
            ("trust: [{arnOf: roles.wb}]", "did you mean `web`?"),
            ("trust: [{arnOf: roles.app}]", "trusts itself"),
            ("trust: [{arnOf: instanceProfiles.p}]", "cannot be a principal"),
            ("trust: ['arn:aws:iam::123456789012:role/*']", "no wildcard inside a principal"),
            ("trust: ['arn:aws:iam::123456789012:group/a']", "cannot be a principal"),
            ("trust: {Statement: []}", "under `trustPolicy`"),
            (&format!("trust: {provider}"), "write {oidc: ARN"),
            (&format!("trust: {{oidc: {provider}}}"), "`subjects` is missing"),
            (&document("NotPrincipal: {AWS: '123456789012'}"), "NotPrincipal"),
            (&document("principal: '*'"), "did you mean `Principal`?"),
            (&document("Principal: {aws: '*'}"), "did you mean `AWS`?"),
            (&document("Principal: {}"), "names nobody"),
            (&document("Principal: {AWS: ec2.amazonaws.com}"), "goes under Service"),
            (&document("Principal: '*', Resource: '*'"), "takes no Resource"),
        ],
    );
}

#[test]
fn a_mistaken_statement_is_explained() {
    each_is_refused(
        "policies: {p: {document: {Statement: [{Sid: A, Effect: Deny, Action: '*', Resource: '*'}, {HERE}]}}}",
        &[
            ("Effect: allow, Action: s3:*, Resource: '*'", "did you mean `Allow`?"),
            ("Effect: Allow, Actions: s3:*, Resource: '*'", "did you mean `Action`?"),
            ("Effect: Allow, Action: GetObject, Resource: '*'", "is not an action"),
            ("Effect: Allow, Action: [], Resource: '*'", "at least one"),
            ("Effect: Allow, Action: s3:*", "`Resource` is missing"),
            ("Effect: Allow, Action: s3:*, Resource: assets", "is not an ARN"),
            ("Effect: Allow, Action: s3:*, Resource: 'arn:aws-us-gov:s3:::a'", "partition \"aws-us-gov\""),
            ("Effect: Allow, Action: s3:*, Resource: 'arn:${AWS::Partition}:s3:::a'", "only CloudFormation"),
            ("Effect: Allow, Action: s3:*, Resource: '*', Principal: '*'", "takes no Principal"),
            ("Effect: Allow, Action: s3:*, Resource: '*', Sid: A", "another statement has the Sid"),
            ("Effect: Allow, Action: s3:*, Resource: '*', Sid: a-b", "only letters and digits"),
            ("Effect: Deny, Action: s3:*, Resource: '*', Condition: {StringEqual: {a:b: c}}", "`StringEquals`?"),
            ("Effect: Deny, Action: s3:*, Resource: '*', Condition: {Bool: {a:b: c}}", "true or false"),
            ("Effect: Deny, Action: s3:*, Resource: '*', Condition: {Bool: }", "tests nothing"),
        ],
    );
    each_is_refused(
        "policies:\n  p: HERE",
        &[
            ("{document: policy.json}", "or {file: PATH}"),
            ("{document: '{\"Statement\": [}'}", "line 2, column 17: policies.p.document: at line 1, column 16 of"),
            (
                "{document: '{\"Statement\": [5]}'}",
                "line 2, column 17: policies.p.document.Statement[0]: expected a map",
            ),
            ("{Statement: []}", "under `document`"),
        ],
    );
}

#[test]
fn a_mistaken_instance_is_explained() {
    each_is_refused(
        &format!("{ROLE}instances: {{web: {{launchTemplate: web, HERE}}}}"),
        &[
            ("instanceProfile: app", "is a role, and an instance takes an instance profile"),
            ("instanceProfile: 'arn:aws:iam::123456789012:role/app'", "a role's ARN"),
            ("role: app", "not a role"),
            ("count: -1", "from 0 to 300"),
            ("count: 2.5", "whole number"),
            ("count:5", "put a space after the colon"),
            ("imageId: ubuntu", "is not an image"),
            ("instanceType: 't3.micro, t3.small'", "not an instance type"),
            ("securityGroupIds: [default]", "such as sg-"),
            ("subnetIds: 'arn:aws:ec2:eu-west-1:123456789012:subnet/subnet-1'", "write only \"subnet-1\""),
            ("userData: IyEvYmluL3NoCg==", "already base64"),
            ("rootVolume: {size: 20}", "`deviceName` is missing"),
            ("waitFor: status_ok", "did you mean `statusOk`?"),
        ],
    );
    assert_refused("instances: {web: {ami: ami-1, instanceType: t3.micro}}", "did you mean `imageId`?");
}

#[test]
fn a_mistake_about_something_that_exists_is_explained() {
    let function = |fields: &str| format!("functions: {{f: {{role: app, {fields}}}}}");
    let grant = |fields: &str| format!("bucketGrants: {{g: {{role: app, {fields}}}}}");
    each_is_refused(
        "roles: {app: {name: App, trust: lambda.amazonaws.com}}\nHERE",
        &[
            (&function("functionName: 'api:live'"), "list `aliases`"),
            (&function("functionName: 'arn:aws:lambda:us-east-1:123456789012:function:a'"), "is in eu-west-1"),
            (&function("functionName: a, aliases: [$LATEST]"), "a version, not an alias"),
            (&function("functionName: a, check: {payload: '{a'}"), "not valid JSON"),
            (&grant("bucket: 'arn:aws:s3:::assets', actions: s3:*"), "write only the name: \"assets\""),
            (&grant("bucket: 's3://assets/a', actions: s3:*"), "write only the name: \"assets\""),
            (&grant("bucket: a, actions: '*'"), "not an S3 action"),
            (&grant("bucket: a, actions: s3:*, prefixes: ''"), "this prefix is empty"),
            ("attachments: {a: {role: a, user: b, policies: 'arn:aws:iam::aws:policy/A'}}", "cannot both be given"),
            ("attachments: {a: {role: app, policies: 'arn:aws:iam::aws:policy/A'}}", "which the spec manages"),
            ("attachments: {a: {user: b}}", "`policies` is missing"),
        ],
    );
}

#[test]
fn a_mistake_about_a_service_a_group_or_a_grant_is_explained() {
    let entry = |section: &str, fields: &str| format!("{section}: {{it: {{{fields}}}}}");
    let key = |operations: &str| {
        entry("keyGrants", &format!("role: app, key: 1234abcd-12ab-34cd-56ef-1234567890ab, operations: {operations}"))
    };
    let in_prod = "serviceName: 'arn:aws:ecs:eu-west-1:123456789012:service/prod/web', taskRole: app";
    each_is_refused(
        "roles: {app: {trust: ecs-tasks.amazonaws.com}, host: {trust: ec2.amazonaws.com}}\nHERE",
        &[
            (&entry("services", "serviceName: web"), "give `taskRole`, `executionRole` or both"),
            (&entry("services", "serviceName: web, executionRole: host"), "ecs-tasks.amazonaws.com"),
            (&entry("services", &format!("{in_prod}, cluster: test")), "this service is in the cluster \"prod\""),
            (&entry("services", &in_prod.replace("eu-west-1", "us-east-1")), "is in eu-west-1"),
            (&entry("autoScalingGroups", "groupName: workers"), "`instanceProfile` is missing"),
            (
                &entry("queueGrants", "role: app, queue: 'https://sqs.example/1/jobs', actions: sqs:*"),
                "only the name: \"jobs\"",
            ),
            (
                &entry("queueGrants", "role: app, queue: jobs, actions: sqs:SendMessageBatch"),
                "allows the batch call too",
            ),
            (&entry("topicGrants", "role: app, topic: news, actions: sns:Publsh"), "did you mean `sns:Publish`?"),
            (&entry("keyGrants", "role: app, key: alias/data, operations: Decrypt"), "this is an alias"),
            (&key("CreateGrant"), "could pass the key on"),
            (&key("'ReEncrypt*'"), "is not an operation of a grant"),
        ],
    );
}

#[test]
fn a_role_must_trust_the_service_that_uses_it() {
    assert_refused(
        &format!("{ROLE}functions: {{api: {{functionName: a, role: app}}}}"),
        "line 1, column 15: roles.app.trust: functions.api uses this role, but its trust does not let lambda",
    );
    assert_refused(
        "roles: {app: {trust: lambda.amazonaws.com}}\ninstanceProfiles: {p: {role: app}}",
        "add ec2.amazonaws.com to `trust`",
    );
}

#[test]
fn entries_that_clash_are_refused() {
    each_is_refused(
        "x-role: &role {trust: [ec2.amazonaws.com, lambda.amazonaws.com]}\nHERE",
        &[
            ("roles: {a: {<<: *role, name: Web}, b: {<<: *role, name: web}}", "roles.a names \"web\" too"),
            (
                "roles: {r: *role}\nfunctions: {a: {role: r, functionName: f},
                  b: {role: r, functionName: 'arn:aws:lambda:eu-west-1:123456789012:function:f'}}",
                "functions.a names \"f\" too",
            ),
            (
                "roles: {r: *role}\ninstanceProfiles: {p: {role: r}}
associations: {a: {instanceIds: [i-1, i-2], instanceProfile: p}, b: {instanceIds: i-2, instanceProfile: p}}",
                "associations.a names \"i-2\" too",
            ),
            (
                "roles: {a: {trust: {arnOf: roles.b}}, b: {trust: {arnOf: roles.c}}, c: {trust: {arnOf: roles.b}}}",
                "b -> c -> b",
            ),
            ("tags: {Team: a}\nroles: {a: {<<: *role, tags: {team: b}}}", "only in case"),
            ("options: {deadline: 30s, settle: 30s}", "must be less than deadline"),
            ("roles: {a.b: *role}", "holds '.'"),
        ],
    );
}

#[test]
fn a_problem_never_carries_an_escape_sequence() {
    let found = problems(r#"roles: {"\e[2J\u202e": {trust: "\e]0;a\a", "\n": 1}}"#);
    assert_eq!(found.len(), 3);
    for problem in found {
        let all = format!("{problem}{}{}{}", problem.path, problem.message, problem.hint.as_deref().unwrap_or(""));
        assert!(all.bytes().all(|b| b.is_ascii_graphic() || b == b' ') && all.contains("\\u{1b}"), "{all:?}");
    }
}

#[test]
fn a_word_in_another_script_gets_no_far_fetched_guess() {
    let found = problems("options: {onDrift: ｒｅｐａｉｒ}");
    assert_one_problem(&found, "expected one of report, repair, ignore");
    assert_eq!(found[0].hint, None);
}
