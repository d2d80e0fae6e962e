//! What a sound spec means.

use std::fs;

use serde_json::{Value, json};
use settle_spec::{
    Context, Naming, OnDrift, Options, Principal, Reference, Retire, STARTER, Section, Spec, check_name, parse,
    parse_value,
};

use crate::{assert_one_problem, assert_refused, fixture, online, read, repository};

#[test]
fn every_example_and_the_starter_are_sound_offline_and_in_an_account() {
    let files = fs::read_dir(repository().join("examples")).unwrap().map(|entry| entry.unwrap().path());
    let specs = files.filter(|path| path.extension().is_some_and(|it| it == "yaml"));
    let texts: Vec<_> = specs.map(|path| fs::read_to_string(path).unwrap()).chain([STARTER.into()]).collect();
    assert!(texts.len() >= 15);
    for text in texts {
        assert_eq!(parse(text.as_bytes(), &Context::default()).err(), None, "{text}");
        let spec = read(&text);
        assert_eq!(parse_value(&spec.to_document(), &online()), Ok(spec));
    }
}

#[test]
fn the_first_spec_in_the_reference_is_sound() {
    let page = fs::read_to_string(repository().join("docs/spec.md")).unwrap();
    let example = page.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    assert_eq!(read(example).instances["web"].count, 5);
}

#[test]
fn every_field_reaches_the_model() {
    let spec = read(fixture("every-field.yaml"));
    let (drain, retire, on_drift) = (Some(90), Retire::Manual, OnDrift::Ignore);
    let bake = Some(settle_spec::Bake { time: 300, alarms: vec!["checkout-errors".into()] });
    let options = Options {
        deadline: 900,
        settle: 12,
        drain,
        retire,
        allow_gap: true,
        on_drift,
        strict: true,
        bake,
        retire_after: None,
    };
    assert_eq!(spec.options, options);
    let role = &spec.roles["app"];
    assert_eq!(
        json!(role.entity),
        json!({"naming": {"fixed": "shop-app"}, "path": "/web/", "tags": {"tier": "web"}, "adopt": true,
               "lifecycle": {"retain": true, "protect": true}})
    );
    assert_eq!(role.max_session_duration, Some(7200));
    assert_eq!(role.policies[0], Reference::Key("read".into()));
    assert_eq!(spec.roles["helper"].entity.naming, Naming::Prefix("helper-".into()));
    assert_eq!(
        json!(spec.instances["web"]),
        json!({
            "count": 3, "instanceProfile": {"key": "app"}, "imageId": "resolve:ssm:/shop/image",
            "instanceTypes": ["t3.micro", "t3a.micro"], "subnetIds": ["subnet-0a1b2c3d", "subnet-1a2b3c4d"],
            "securityGroupIds": ["sg-0a1b2c3d"], "keyName": "ops key", "userData": "#!/bin/sh\necho \"${HOME}\"\n",
            "rootVolume": {"size": 20, "type": "gp3", "iops": 3000, "throughput": 125, "encrypted": true,
                           "kmsKeyId": "alias/ebs", "deviceName": "/dev/xvda"},
            "launchTemplate": {"id": null, "name": "web", "version": "$Latest"},
            "metadataOptions": {"httpTokens": "optional", "hopLimit": 2}, "waitFor": "statusOk",
            "tags": {"Name": "web, front"}, "lifecycle": {"retain": true, "protect": true},
        })
    );
    assert_eq!(spec.functions["api"].function_name, "orders-api");
    assert_eq!(spec.functions["api"].check.as_deref(), Some(r#"{"ping":true,"tries":2,"zip":"01234"}"#));
    assert_eq!(spec.attachments["to-role"].target, Principal::role("legacy-app"));
    assert_eq!(spec.bucket_grants["assets"].prefixes, ["public/"]);
    assert_eq!(parse_value(&spec.to_document(), &online()).as_ref(), Ok(&spec));
    assert_eq!(serde_json::from_value::<Spec>(json!(spec)).unwrap(), spec);
}

#[test]
fn an_instance_defaults_to_one_with_imdsv2_required() {
    let group = json!(read("instances: {a: {imageId: ami-1, instanceType: t3.micro}}").instances["a"]);
    assert_eq!((&group["count"], &group["metadataOptions"]["httpTokens"]), (&json!(1), &json!("required")));
}

fn trust(items: &str) -> Vec<Value> {
    read(format!("roles: {{a: {{trust: {items}}}}}")).roles["a"].trust.resolve(&|_| unreachable!()).statements()
}

#[test]
fn the_trust_shorthand_groups_services_and_principals() {
    assert_eq!(
        trust("[ec2.amazonaws.com, 012345678901, lambda.amazonaws.com, pods.eks.amazonaws.com]"),
        [
            json!({"Effect": "Allow", "Action": "sts:AssumeRole",
                   "Principal": {"Service": ["ec2.amazonaws.com", "lambda.amazonaws.com"]}}),
            json!({"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"AWS": "012345678901"}}),
            json!({"Effect": "Allow", "Action": ["sts:AssumeRole", "sts:TagSession"],
                   "Principal": {"Service": "pods.eks.amazonaws.com"}}),
        ]
    );
}

#[test]
fn the_oidc_shorthand_pins_audience_and_subject() {
    let provider = "arn:aws:iam::123456789012:oidc-provider/id.example.com/1";
    assert_eq!(
        trust(&format!("{{oidc: '{provider}', subjects: 'repo:a/b:*'}}")),
        [json!({
            "Effect": "Allow", "Action": "sts:AssumeRoleWithWebIdentity", "Principal": {"Federated": provider},
            "Condition": {"StringEquals": {"id.example.com/1:aud": "sts.amazonaws.com"},
                          "StringLike": {"id.example.com/1:sub": "repo:a/b:*"}},
        })]
    );
    assert_eq!(
        trust(&format!("{{oidc: '{provider}', subjects: [x, y], audience: z}}"))[0]["Condition"],
        json!({"StringEquals": {"id.example.com/1:aud": "z", "id.example.com/1:sub": ["x", "y"]}})
    );
}

#[test]
fn arn_of_waits_for_the_plan_and_iam_variables_pass_untouched() {
    let document = &read(fixture("every-field.yaml")).policies["read"].document;
    assert_eq!(Vec::from_iter(document.references()), [Section::Roles.at("app")]);
    let statements = document.resolve(&|address| format!("<{address}>")).statements();
    assert_eq!(statements[0]["Resource"], json!(["arn:aws:s3:::assets-dev", "arn:aws:s3:::home/${aws:username}/*"]));
    assert_eq!(statements[1]["NotResource"], "<roles.app>*");
}

#[test]
fn roles_may_name_one_another_anywhere_but_as_principals() {
    let spec = read(
        "roles:
          a:
            trustPolicy:
              Statement:
                Effect: Allow
                Action: sts:AssumeRole
                Principal: {AWS: {var: accountId}}
                Condition: {ArnEquals: {aws:PrincipalArn: {arnOf: roles.a}}}
            inlinePolicies: {p: {Statement: {Effect: Allow, Action: sts:AssumeRole, Resource: {arnOf: roles.b}}}}
          b: {trust: {arnOf: roles.a}}",
    );
    assert_eq!(spec.roles.len(), 2);
}

fn with_vars(text: &str, vars: &[(&str, &str)]) -> Result<Spec, Vec<settle_spec::Problem>> {
    let vars = vars.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    parse(text.as_bytes(), &Context { vars, ..online() })
}

#[test]
fn variables_nest_and_the_command_line_wins() {
    let text = "
        vars: {label: {join: [{var: stage}, '-', {var: region}, '-', {var: accountId}]}, stage: dev, size: }
        tags: {label: {var: label}}
        instances: {a: {count: {var: size}, imageId: {var: image}, instanceType: t3.micro}}";
    let spec = with_vars(text, &[("stage", "prod"), ("size", "7"), ("image", "ami-1")]).unwrap();
    assert_eq!((spec.tags["label"].as_str(), spec.instances["a"].count), ("prod-eu-west-1-123456789012", 7));
    assert_one_problem(&with_vars(text, &[("image", "ami-1")]).unwrap_err(), "\"size\" has no value");
}

#[test]
fn mistaken_variables_are_refused() {
    assert_one_problem(&with_vars("vars: {stage: a}", &[("stge", "b")]).unwrap_err(), "did you mean `stage`?");
    assert_one_problem(&with_vars("{}", &[("region", "b")]).unwrap_err(), "built in");
    assert_refused("vars: {region: a}", "built in");
    assert_refused("{vars: {stage: a}, tags: {a: {var: stag}}}", "did you mean `stage`?");
    assert_refused("vars: {a: {var: b}, b: {join: [{var: a}]}}", "defined by itself");
    assert_refused("vars: {a: [1, [2]]}", "expected text, found a list");
}

#[test]
fn a_tag_or_a_role_may_be_called_var_or_join() {
    let spec = read("{tags: {var: a}, roles: {join: {trust: ec2.amazonaws.com}}}");
    assert!(spec.tags["var"] == "a" && spec.roles.contains_key("join"));
}

#[test]
fn the_name_comes_from_the_spec_or_the_door_and_they_agree() {
    let door = Context { name: Some("door".into()), ..online() };
    assert_eq!(read("name: own").name, "own");
    assert_eq!(read("{}").name, "shop");
    assert_eq!(parse(b"{}", &door).unwrap().name, "door");
    assert_one_problem(&parse(b"name: own", &door).unwrap_err(), "the request is for \"door\"");
    assert_one_problem(&parse(b"{}", &Context::default()).unwrap_err(), "`name` is missing");
    assert!(check_name(&"a".repeat(40)).is_ok());
    assert!(["", "a b", "a/b", "é", &"a".repeat(41)].iter().all(|name| check_name(name).is_err()));
}

#[test]
fn the_partition_is_checked_only_when_it_is_known() {
    let text = "{name: a, roles: {a: {trust: ec2.amazonaws.com.cn, policies: 'arn:aws-cn:iam::aws:policy/A'}}}";
    let mut china = online();
    china.account.as_mut().unwrap().partition = "aws-cn".into();
    assert!(parse(text.as_bytes(), &Context::default()).is_ok() && parse(text.as_bytes(), &china).is_ok());
    assert_eq!(parse(text.as_bytes(), &online()).unwrap_err().len(), 2);
}
