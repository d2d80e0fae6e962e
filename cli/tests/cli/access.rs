use serde_json::{Value, json};

use crate::{
    fixtures::{new_role, plan, step},
    harness::{World, run},
};

const MISSPELT: &str = "\
name: shop
roles:
  app:
    trust: [ec2.amazonaws.com]
    inlinePolicies:
      own:
        Statement:
          - {Effect: Allow, Action: [s3:GetObjcet, s3:PutObject], Resource: 'arn:aws:s3:::shop/*'}
          - {Effect: Allow, Action: kms:Decrypt, Resource: '*', Condition: {Bool: {aws:SecureTransport: true}}}
";

#[test]
fn validate_shows_a_finding_in_its_line_and_fails_for_it_only_when_strict() {
    let world = World::new();
    world.write("app.yaml", MISSPELT);
    let ended = run(world.command("validate app.yaml").env_clear());
    ended.exits(0).says("[app.yaml:8:38]").says("did you mean s3:GetObject?").prints("1 resource, 1 warning");
    let warning = &world.run("validate app.yaml --json").exits(0).json()["warnings"][0];
    assert_eq!([&warning["resource"], &warning["code"]], ["roles.app", "unknown-action"]);
    world.run("validate app.yaml --strict").exits(2).says("[unknown-action]");
    world.write("app.yaml", format!("options: {{strict: true}}\n{MISSPELT}"));
    assert_eq!(world.run("validate app.yaml --json").exits(2).json()["error"]["kind"], "invalid");
}

#[test]
fn validate_fails_for_an_assertion_that_fails_and_warns_of_one_that_it_cannot_decide() {
    let world = World::new();
    world.write("app.yaml", format!("{MISSPELT}    cannot: {{action: 's3:Put*'}}"));
    world.run("validate app.yaml").exits(2).says("must not be allowed s3:Put*").says("[app.yaml:10:5]");
    world.write("app.yaml", format!("{MISSPELT}    can: {{action: kms:Decrypt}}"));
    world.run("validate app.yaml").exits(0).says("depends on aws:SecureTransport");
}

#[test]
fn can_offline_needs_no_credentials_and_exits_0_only_for_allowed() {
    let world = World::new();
    world.write("app.yaml", MISSPELT);
    for (asked, code, decision) in [
        ("s3:PutObject arn:aws:s3:::shop/a", 0, "allowed"),
        ("s3:PutObject arn:aws:s3:::other/a", 4, "denied"),
        ("kms:Decrypt", 4, "depends"),
        ("kms:Decrypt --context aws:SecureTransport=true", 0, "allowed"),
        ("kms:Decrypt --context aws:SecureTransport", 4, "denied"),
    ] {
        let answer =
            run(world.command(&format!("can app.yaml app {asked} --offline --json")).env_clear()).exits(code).json();
        assert!(answer["decision"] == decision && answer["because"][0].is_string(), "{asked}: {answer}");
    }
    world.run("can app.yaml app kms:Decrypt --offline").prints("depends: kms:Decrypt").prints("aws:SecureTransport");
    for (asked, says) in [
        ("web s3:GetObject", "its keys are app"),
        ("app GetObject", "is not an action"),
        ("app s3:GetObject shop/a", "is not an ARN"),
        ("app s3:GetObject --context region=a", "is not a condition key"),
    ] {
        world.run(&format!("can app.yaml {asked}")).exits(2).says(says);
    }
    assert!(world.seen("").is_empty());
}

#[test]
fn strict_goes_by_the_installations_findings_and_submits_nothing() {
    let (world, mut plan) = (World::new(), plan(&[step("roles.app", "create", Value::Null, new_role())]));
    plan["warnings"] =
        json!([{"resource": "roles.app", "message": "too wide", "code": "broad-grant", "hint": "narrow it"}]);
    world.on("POST /v1/deployments/shop/plan", 200, plan);
    world.run("plan shop.yaml").exits(0).prints("too wide [broad-grant]").prints("hint: narrow it");
    world.run("plan shop.yaml --strict").exits(2).says("too wide");
    world.run("apply shop.yaml --strict --yes").exits(2).says("too wide");
    assert!(world.seen("PUT").is_empty());
}

#[test]
fn a_plan_opens_with_the_access_that_changes_and_keeps_a_long_list_short() {
    let (world, mut plan) = (World::new(), plan(&[step("roles.app", "create", Value::Null, new_role())]));
    let on = |action: String, level| json!({"action": action, "resource": "*", "level": level});
    let reads = (0..40).map(|number| on(format!("service{number}:Get*"), "read"));
    plan["access"] = json!([
        {
            "resource": "roles.app",
            "gains": Vec::from_iter([on("s3:PutObject".into(), "write")].into_iter().chain(reads)),
            "loses": [{"action": "kms:Decrypt", "resource": "*", "level": "write", "condition": "when a:b Bool \u{1b}true"}],
            "blocked": [on("iam:CreateUser".into(), "write")],
            "newlyTrusted": [{"principal": "210987654321"}],
        },
        {"resource": "roles.batch", "gains": [], "loses": [], "notCompared": "policy Theirs could not be read"},
    ]);
    world.on("POST /v1/deployments/shop/plan", 200, plan);
    let expected = "Plan for shop

Access
  roles.app
    + gains s3:PutObject, service0:Get*, service1:Get*, service2:Get*, service3:Get* and 36 more in 36 services (reads only) on *
    + can now be assumed by the account 210987654321
    - may lose kms:Decrypt on * when a:b Bool \\u{1b}true
    ! its boundary stops iam:CreateUser on *
  roles.batch
    ? not compared: policy Theirs could not be read
";
    world.run("plan shop.yaml").exits(0).prints(expected);
}
