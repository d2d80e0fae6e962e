//! Imports from states written by hand. The end-to-end tests use states that the real tools wrote.

use serde_json::{Value, json};
use settle_import::{Import, Mode, Refusal, SPEC_FILE, terraform};
use settle_spec::{Account, Context, Guardrails, Inputs, Spec};

const IAM: &str = "arn:aws:iam::123456789012";
const SECRET: &str = "hunter2-do-not-print";

fn document(statement: Value) -> String {
    json!({"Version": "2012-10-17", "Statement": [statement]}).to_string()
}

fn allow(action: &str) -> String {
    document(json!({"Effect": "Allow", "Action": action, "Resource": "*"}))
}

fn trusting(principal: Value) -> String {
    document(json!({"Sid": "", "Effect": "Allow", "Action": "sts:AssumeRole", "Principal": principal}))
}

/// `address` is `TYPE.NAME`, without the prefix `aws_iam_`.
fn block(address: &str, attributes: Value) -> Value {
    let (kind, name) = address.split_once('.').unwrap();
    json!({"mode": "managed", "type": format!("aws_iam_{kind}"), "name": name, "instances": [{"attributes": attributes}]})
}

fn role(name: &str, mut attributes: Value) -> Value {
    (attributes["name"], attributes["arn"]) = (json!(name), json!(format!("{IAM}:role/{name}")));
    if attributes["assume_role_policy"].is_null() {
        attributes["assume_role_policy"] = json!(trusting(json!({"Service": "ec2.amazonaws.com"})));
    }
    block(&format!("role.{name}"), attributes)
}

fn policy(name: &str, action: &str) -> Value {
    block(&format!("policy.{name}"), json!({"arn": format!("{IAM}:policy/{name}"), "policy": allow(action)}))
}

fn attachment(role: &str, policy: &str) -> Value {
    block(
        &format!("role_policy_attachment.{role}"),
        json!({"role": role, "policy_arn": format!("{IAM}:policy/{policy}")}),
    )
}

fn state(resources: &[Value]) -> Vec<u8> {
    json!({"version": 4, "lineage": "0", "resources": resources}).to_string().into()
}

fn import(resources: &[Value], selected: &[&str]) -> (Import, Vec<String>) {
    let selected: Vec<_> = selected.iter().map(|address| address.to_string()).collect();
    terraform::import(&state(resources), &selected, "shop", Mode::Adopt).unwrap()
}

fn refusal(state: &[u8]) -> String {
    let Refusal { message, hint } = terraform::import(state, &[], "shop", Mode::Adopt).err().expect("a refusal");
    format!("{message}. {hint}")
}

fn account() -> Account {
    Account { id: "123456789012".into(), ..Account::placeholder() }
}

fn spec_of(import: &Import) -> Spec {
    let read_file = |path: &str| Ok(import.files[path].clone().into());
    let context = Context { account: Some(account()), ..Context::default() };
    let inputs = Inputs { read_file: Some(&read_file), ..Inputs::default() };
    settle_spec::parse_with(import.files[SPEC_FILE].as_bytes(), &context, &inputs).unwrap()
}

fn reason_for<'a>(import: &'a Import, address: &str) -> &'a str {
    &import.found.skipped.iter().find(|it| it.address == address).expect(address).reason
}

#[test]
fn the_spec_reads_as_a_person_would_write_it() {
    let web =
        role("web", json!({"description": "Serves: the shop", "max_session_duration": 7200, "tags_all": {"on": "1"}}));
    let deploy = role("deploy", json!({"assume_role_policy": trusting(json!({"AWS": format!("{IAM}:role/web")}))}));
    let inline =
        block("role_policy.logs", json!({"role": "web", "name": "Logs", "policy": allow("logs:PutLogEvents")}));
    let profile =
        block("instance_profile.web", json!({"arn": format!("{IAM}:instance-profile/fleet/web"), "role": "web"}));
    let (import, imported) =
        import(&[web, deploy, inline, profile, policy("read", "s3:GetObject"), attachment("web", "read")], &[]);
    let expected = r#"name: shop

policies:
  read:
    name: read
    adopt: true
    retain: true
    document: {file: policies/read.json}

roles:
  deploy:
    name: deploy
    adopt: true
    retain: true
    trust: [{arnOf: roles.web}]
  web:
    name: web
    adopt: true
    retain: true
    tags:
      "on": "1"
    description: "Serves: the shop"
    maxSessionDuration: 2h
    trust: [ec2.amazonaws.com]
    policies: [read]
    inlinePolicies:
      Logs: {file: policies/web-logs.json}

instanceProfiles:
  web:
    name: web
    adopt: true
    retain: true
    role: web
"#;
    assert_eq!(import.files[SPEC_FILE], expected);
    assert_eq!((imported.len(), import.files["removed.tf"].matches("destroy = false").count()), (6, 6));
}

#[test]
fn a_trust_is_shortened_only_where_that_is_exact_and_keeps_the_version_that_iam_assumes() {
    let github = format!("{IAM}:oidc-provider/token.example");
    let federated = |condition: Value| {
        document(
            json!({"Effect": "Allow", "Action": "sts:AssumeRoleWithWebIdentity", "Principal": {"Federated": github}, "Condition": condition}),
        )
    };
    let pinned = json!({"StringEquals": {"token.example:aud": "sts.amazonaws.com"}, "StringLike": {"token.example:sub": "repo:a/*"}});
    let trusts = [
        (federated(pinned), "trust: [{oidc:"),
        (federated(json!({"StringLike": {"token.example:sub": "repo:a/*"}})), "trustPolicy:"),
        (trusting(json!({"Service": "pods.eks.amazonaws.com"})), "trustPolicy:"),
        (trusting(json!({"AWS": "210987654321"})).replace(r#""Sid":"""#, r#""Sid":"Partner""#), "trustPolicy:"),
        (trusting(json!({"Service": "ec2.amazonaws.com"})).replace(r#","Version":"2012-10-17""#, ""), "trustPolicy:"),
    ];
    for (trust, form) in trusts {
        let (import, _) = import(&[role("app", json!({"assume_role_policy": trust}))], &[]);
        assert!(import.files[SPEC_FILE].contains(form), "{}", import.files[SPEC_FILE]);
        let (spec, original) = (spec_of(&import), settle_spec::PolicyDocument(trust.parse().unwrap()));
        assert!(spec.roles["app"].trust.resolve(&|_| String::new()).same_meaning(&original), "{trust}");

        let listed = |parameter| import.parameters.get(parameter).cloned().unwrap_or_default();
        let (allowed_principals, allowed_oidc_subjects) = (listed("AllowedPrincipals"), listed("AllowedOidcSubjects"));
        let guardrails = Guardrails {
            allowed_principals,
            allowed_oidc_subjects,
            adoptable: listed("Adoptable"),
            ..Guardrails::default()
        };
        assert_eq!(guardrails.check(&spec, &account()), [], "{trust}");
    }
}

#[test]
fn what_the_boundary_takes_is_named_and_not_accepted_on_the_users_behalf() {
    let managed = "arn:aws:iam::aws:policy/ReadOnlyAccess";
    let resources = [
        role("ops", json!({"managed_policy_arns": [managed]})),
        policy("users", "iam:CreateUser"),
        attachment("ops", "users"),
    ];
    let (import, _) = import(&resources, &[]);
    assert!(import.losses[0].loses[0].contains("iam:CreateUser"), "{:?}", import.losses);
    assert_eq!(import.losses[0].not_checked, [managed]);
    assert!(
        import.files[SPEC_FILE].contains("# acceptBoundary: true") && !spec_of(&import).roles["ops"].accept_boundary
    );
}

#[test]
fn every_address_is_imported_or_skipped_with_its_reason() {
    let (mut tainted, mut data) = (role("tainted", json!({})), role("looked-up", json!({})));
    (tainted["instances"][0]["status"], data["mode"]) = (json!("tainted"), json!("data"));
    let everybody_else =
        document(json!({"Effect": "Deny", "Action": "sts:AssumeRole", "NotPrincipal": {"AWS": "123456789012"}}));
    let resources = [
        role("app", json!({"permissions_boundary": format!("{IAM}:policy/limit")})),
        policy("limit", "s3:*"),
        tainted,
        attachment("tainted", "limit"),
        data,
        role("odd", json!({"assume_role_policy": everybody_else})),
        block("instance_profile.odd", json!({"arn": format!("{IAM}:instance-profile/odd"), "role": "odd"})),
        block("role_policy.stray", json!({"role": "elsewhere", "name": "x", "policy": allow("s3:*")})),
        block("access_key.ci", json!({"secret": SECRET})),
        role("two\nlines", json!({})),
    ];
    let (import, imported) = import(&resources, &[]);
    assert_eq!((imported, import.found.skipped.len()), (vec!["aws_iam_role.app".into()], resources.len() - 1));
    for (address, words) in [
        ("aws_iam_policy.limit", "permissions boundary"),
        ("aws_iam_role.tainted", "tainted"),
        ("aws_iam_role.two\nlines", "not one that Terraform writes"),
        ("aws_iam_role_policy_attachment.tainted", "a role that is not imported"),
        ("data.aws_iam_role.looked-up", "data source"),
        ("aws_iam_role.odd", "NotPrincipal"),
        ("aws_iam_instance_profile.odd", "no role that is imported"),
        ("aws_iam_role_policy.stray", "not in this state"),
    ] {
        assert!(reason_for(&import, address).contains(words), "{address}: {}", reason_for(&import, address));
    }
    assert_eq!(import.parameters["AllowedBoundaries"], [format!("{IAM}:policy/limit")]);
}

#[test]
fn nothing_that_is_marked_sensitive_gets_out() {
    let marked = |mut block: Value, attribute: &str| {
        block["instances"][0]["sensitive_attributes"] = json!([[{"type": "get_attr", "value": attribute}]]);
        block
    };
    let secret_policy =
        document(json!({"Effect": "Allow", "Action": "s3:GetObject", "Resource": format!("arn:aws:s3:::{SECRET}")}));
    let resources = [
        marked(role("tagged", json!({"tags": {"key": SECRET}, "tags_all": {"key": SECRET}})), "tags"),
        marked(role("described", json!({"description": SECRET})), "description"),
        role("mirror", json!({"inline_policy": [{"name": "own", "policy": secret_policy}]})),
        marked(block("role_policy.own", json!({"role": "mirror", "name": "own", "policy": secret_policy})), "policy"),
    ];
    let (import, imported) = import(&resources, &[]);
    assert_eq!(imported, ["aws_iam_role.tagged"]);
    assert!(!format!("{:?} {:?} {:?}", import.files, import.found, import.losses).contains(SECRET));
}

#[test]
fn a_selection_takes_what_it_depends_on_and_one_instance_of_a_block_is_moved_before_it_is_removed() {
    let in_module = |key: &str| {
        let mut block = role(&format!("team-{key}"), json!({}));
        (block["name"], block["module"]) = (json!("this"), json!(format!("module.team[\"{key}\"]")));
        block
    };
    let resources = [
        in_module("a.b"),
        in_module("c"),
        policy("read", "s3:GetObject"),
        policy("other", "s3:*"),
        attachment("team-a.b", "read"),
    ];
    let (import, imported) = import(&resources, &[r#"module.team["a.b"]"#]);
    assert_eq!(imported.len(), 3, "{imported:?}");
    assert_eq!(Vec::from_iter(spec_of(&import).roles.into_keys()), ["team-a-b"]);
    assert_eq!(reason_for(&import, "aws_iam_policy.other"), "it is not selected");
    let removed = &import.files["removed.tf"];
    assert!(
        removed.contains("from = module.team[\"a.b\"].aws_iam_role.this\n  to   = aws_iam_role.settle-this\n"),
        "{removed}"
    );
    assert!(!removed.contains("from = module.team.aws_iam_role.this"), "{removed}");
}

#[test]
fn keys_that_would_collide_or_be_too_long_are_kept_apart() {
    let long = "x".repeat(50);
    let names = ["a_b".to_owned(), "a-b".into(), format!("{long}1"), format!("{long}2")];
    let (import, _) = import(&names.map(|name| role(&name, json!({}))), &[]);
    assert_eq!(spec_of(&import).roles.len(), 4);
}

#[test]
fn a_copy_has_no_names_and_leaves_terraform_as_it_is() {
    let (import, _) = terraform::import(&state(&[role("app", json!({}))]), &[], "shop", Mode::Copy).unwrap();
    assert_eq!(import.files[SPEC_FILE], "name: shop\n\nroles:\n  app:\n    trust: [ec2.amazonaws.com]\n");
    assert!(import.files.len() == 1 && import.parameters.is_empty());
}

#[test]
fn a_file_saved_on_windows_gives_the_same_spec() {
    let plain = state(&[role("app", json!({"description": "Café"}))]);
    let text = format!("\u{feff}{}\r\n", String::from_utf8_lossy(&plain));
    let files = |bytes: &[u8]| terraform::import(bytes, &[], "shop", Mode::Adopt).unwrap().0.files;
    assert_eq!(files(text.as_bytes()), files(&plain));
    assert_eq!(files(&text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()), files(&plain));
}

#[test]
fn what_is_not_usable_state_is_refused_without_being_quoted() {
    let mut elsewhere = role("partner", json!({}));
    elsewhere["instances"][0]["attributes"]["arn"] = json!("arn:aws:iam::210987654321:role/partner");
    let many: Vec<_> = (0..301).map(|number| role(&format!("role{number}"), json!({}))).collect();
    let cases: [(Vec<u8>, &str); 10] = [
        (json!({"version": 3, "modules": [SECRET]}).to_string().into(), "has version 3"),
        (json!({"encrypted_data": SECRET, "lineage": "0"}).to_string().into(), "encrypted"),
        (json!({"version": 4, "resources": SECRET}).to_string().into(), "another shape, at line 1"),
        (json!({"password": SECRET}).to_string().into(), "not Terraform state"),
        (format!("password = \"{SECRET}\"").into(), "it is not JSON"),
        (format!("{{\"version\": 4, \"x\": \"{SECRET}").into(), "ends too early"),
        (b"PK\x03\x04".to_vec(), "a saved plan"),
        (state(&[]), "nothing to import"),
        (state(&[role("app", json!({})), elsewhere]), "123456789012 and 210987654321"),
        (state(&many), "a deployment holds 300"),
    ];
    for (bytes, words) in cases {
        let said = refusal(&bytes);
        assert!(said.contains(words) && !said.contains(SECRET), "{said}");
    }
}
