//! Access checks in plans and runs, on the policies that the account really has.

use serde_json::{Value, json};
use settle_access::{Context, Decision, Question};
use settle_core::{
    Kind,
    api::{AccessChange, Permission, PlanView, Status},
    desk::{self, Order},
    query,
};
use settle_sim::{
    Actor, Mishap, Sim,
    account::{BOUNDARY, SHARED, allow, aws_policy},
    aws::{Policy, folded},
    sleep,
};
use settle_spec::{PolicyDocument, Principal, Tags};

use crate::support::*;

const THEIRS: &str = "arn:aws:iam::aws:policy/Theirs";
const OLD_ROLE: &str = "old-role-a";

/// Makes the policy, or edits it as AWS may edit one of its own.
fn publish(sim: &Sim, arn: &str, document: Value) {
    let policy = Policy::new(arn.into(), "", &PolicyDocument(document), Tags::new());
    sim.world().aws.policies.set(folded(arn), 0, Some(policy));
}

fn role(fields: Value) -> Value {
    json!({"roles": {"app": with(&json!({"trust": ["ec2.amazonaws.com"]}), fields)}})
}

async fn plan(sim: &Sim, spec: &Value) -> PlanView {
    sim.plan(NAME, &sim.order(NAME, spec)).await.expect("the plan is not refused")
}

/// Each change as one line.
fn lines(plan: &PlanView) -> Vec<String> {
    let of = |it: &AccessChange| -> Vec<String> {
        let listed = |mark, list: &[Permission]| Vec::from_iter(list.iter().map(|it| format!("{mark} {it}")));
        let trusted = it.newly_trusted.iter().map(|it| format!("+ {}", it.principal));
        let distrusted = it.no_longer_trusted.iter().map(|it| format!("- {}", it.principal));
        let lists = [listed('+', &it.gains), listed('-', &it.loses), listed('!', &it.blocked)].concat();
        let all = lists
            .into_iter()
            .chain(trusted)
            .chain(distrusted)
            .chain(it.not_compared.iter().map(|why| format!("? {why}")));
        all.map(|line| format!("{} {line}", it.resource)).collect()
    };
    plan.access.iter().flat_map(of).collect()
}

#[test]
fn a_plan_says_what_a_role_gains_and_loses_through_managed_policies_trust_and_the_boundary() {
    story(async |sim| {
        publish(sim, THEIRS, allow("sns:Publish"));
        let first = role(json!({"inlinePolicies.own": allow("sqs:SendMessage")}));
        assert_eq!(
            lines(&plan(sim, &first).await),
            ["roles.app + sqs:SendMessage on *", "roles.app + ec2.amazonaws.com"]
        );
        apply(sim, &first).await;

        let second = role(
            json!({"trust": "lambda.amazonaws.com", "policies": THEIRS, "inlinePolicies.own": allow("iam:CreateUser")}),
        );
        let expected = [
            "roles.app + sns:Publish on *",
            "roles.app - sqs:SendMessage on *",
            "roles.app ! iam:CreateUser on *",
            "roles.app + lambda.amazonaws.com",
            "roles.app - ec2.amazonaws.com",
        ];
        assert_eq!(lines(&plan(sim, &second).await), expected);
        let destroy = sim.plan(NAME, &Order::Destroy).await.unwrap();
        assert_eq!(lines(&destroy), ["roles.app - sqs:SendMessage on *", "roles.app - ec2.amazonaws.com"]);
    });
}

#[test]
fn moving_a_statement_or_replacing_a_role_by_its_equal_changes_no_access() {
    story(async |sim| {
        let assume =
            json!({"Statement": {"Effect": "Allow", "Action": "sts:AssumeRole", "Resource": {"arnOf": "roles.data"}}});
        let first = with(
            &role(json!({"inlinePolicies.own": assume})),
            json!({
                "roles.data": {"trust": {"arnOf": "roles.app"}, "inlinePolicies": {"own": allow("sqs:SendMessage")}},
                "bucketGrants.logs": {"bucket": SHARED, "role": "data", "actions": "s3:PutObject"},
            }),
        );
        apply(sim, &first).await;
        sleep(20_000).await;
        let second = with(
            &first,
            json!({
                "roles.app.namePrefix": "new-app-", "roles.data.namePrefix": "new-data-", "roles.data.inlinePolicies": null,
                "roles.data.policies": "send", "policies.send.document": allow("sqs:SendMessage"),
            }),
        );
        let plan = plan(sim, &second).await;
        assert!(plan.steps.len() > 6);
        assert_eq!(plan.access, []);
    });
}

#[test]
fn awss_edit_of_a_managed_policy_leaves_an_approved_plan_good() {
    story(async |sim| {
        let spec = role(json!({"policies": THEIRS}));
        publish(sim, THEIRS, allow("sns:Publish"));
        let approved = plan(sim, &spec).await;
        publish(sim, THEIRS, allow("sns:*"));
        let later = plan(sim, &spec).await;
        assert!(later.access != approved.access && later.digest == approved.digest);
    });
}

#[test]
fn what_was_not_read_is_said_to_be_not_compared() {
    story(async |sim| {
        let attached = json!({"attachments": {"logs": {"user": SHARED, "policies": aws_policy(1)}}});
        let unread = "attachments.logs ? the other policies and the boundary of the user shared were not read";
        assert_eq!(lines(&plan(sim, &attached).await), ["attachments.logs + logs:PutLogEvents on *", unread]);

        let alone = |action| json!({"policies": {"p": {"document": allow(action)}}});
        apply(sim, &alone("sqs:SendMessage")).await;
        let edit = lines(&plan(sim, &alone("sqs:*")).await);
        assert!(
            edit[0].starts_with("policies.p + sqs:*") && edit[1].contains("outside the spec was not read"),
            "{edit:?}"
        );
        destroy(sim).await;

        let spec = role(json!({"policies": aws_policy(1), "inlinePolicies.own": allow("sqs:SendMessage")}));
        always(sim, Mishap::Deny, "iam:GetPolicyVersion");
        let run = apply(sim, &spec).await;
        assert!(run.warnings[0].code.as_deref() == Some("not-checked") && !hits(sim).is_empty());

        sim.world().aws.policies.set(folded(&aws_policy(1)), 0, None);
        let edit = plan(sim, &with(&spec, json!({"roles.app.inlinePolicies.own": allow("sqs:*")}))).await;
        assert_eq!(lines(&edit), ["roles.app ? policy Managed1 could not be read"]);
    });
}

const MISSPELT: &str = "\
vars: {stage: dev}
roles:
  app:
    trust: ec2.amazonaws.com
    inlinePolicies:
      own:
        Statement:
          - {Effect: Allow, Action: s3:GetObjcet, Resource: 'arn:aws:s3:::shop-${stage}/*'}
          - {Effect: Allow, Action: iam:CreateServiceLinkedRole, Resource: '*'}
";

#[test]
fn findings_warn_in_a_plan_and_its_run_with_their_lines_and_refuse_only_under_strict() {
    story(async |sim| {
        let strict = json!(format!("options: {{strict: true}}\n{MISSPELT}"));
        let fault = refused(sim, sim.order(NAME, &strict)).await;
        assert!(fault.kind == Kind::Invalid && fault.refused && fault.problems.len() == 3, "{fault:?}");

        let (plan, run) = (plan(sim, &json!(MISSPELT)).await, apply(sim, &json!(MISSPELT)).await);
        let found: Vec<_> =
            run.warnings.iter().map(|it| (it.code.as_deref().unwrap(), it.place.unwrap().line)).collect();
        assert_eq!(found, [("unknown-action", 8), ("stray-variable", 8), ("outside-boundary", 9)]);
        assert_eq!(plan.warnings, run.warnings);
        sleep(20_000).await;
        let drift = sim.drift(NAME).await.unwrap();
        assert!(drift.warnings.is_empty() && drift.steps.is_empty());
    });
}

#[test]
fn a_finding_follows_the_boundary_that_the_installation_really_has() {
    story(async |sim| {
        let linked = |service| {
            json!({"Statement": {
                "Effect": "Allow", "Action": "iam:CreateServiceLinkedRole", "Resource": "*",
                "Condition": {"StringEquals": {"iam:AWSServiceName": service}},
            }})
        };
        publish(sim, BOUNDARY, linked("ecs.amazonaws.com"));
        let warnings = async |service| plan(sim, &role(json!({"inlinePolicies.own": linked(service)}))).await.warnings;
        assert_eq!(warnings("ecs.amazonaws.com").await, []);
        assert!(warnings("rds.amazonaws.com").await[0].hint.as_ref().unwrap().contains("ServiceLinkedRoles"));
    });
}

#[test]
fn an_assertion_that_fails_or_cannot_be_decided_refuses_the_run_before_any_write() {
    story(async |sim| {
        let mut conditional = allow("sns:Publish");
        conditional["Statement"][0]["Condition"] = json!({"StringEquals": {"aws:RequestedRegion": "eu-west-1"}});
        publish(sim, THEIRS, conditional);
        let in_region = json!({"action": "sns:Publish", "context": {"aws:RequestedRegion": "eu-west-1"}});
        for (name, assertion, says) in [
            ("can", json!({"action": "sns:Subscribe"}), "no statement of the role's policies allows it"),
            ("can", json!({"action": "sns:Publish"}), "depends on aws:RequestedRegion"),
            ("cannot", in_region.clone(), "statement 1 of policy Theirs allows it"),
        ] {
            let fault = refused(sim, sim.order(NAME, &role(json!({"policies": THEIRS, name: assertion})))).await;
            assert!(fault.kind == Kind::Invalid && fault.message.contains(says), "{fault:?}");
            assert_eq!(fault.resource.as_deref(), Some("roles.app"));
        }
        apply(sim, &role(json!({"policies": THEIRS, "can": in_region, "cannot": {"action": "s3:*"}}))).await;

        publish(sim, THEIRS, allow("*"));
        sleep(20_000).await;
        let drift = sim.drift(NAME).await.unwrap();
        assert!(drift.steps[0].summary.contains("must not be allowed s3:*"), "{drift:?}");
    });
}

#[test]
fn an_assertion_counts_the_policies_that_another_deployment_has_attached() {
    story(async |sim| {
        let spec = role(json!({"name": "a-app", "cannot": {"action": "logs:*"}}));
        apply(sim, &spec).await;
        let theirs = json!({"attachments": {"logs": {"role": "a-app", "policies": aws_policy(1)}}});
        ends(sim, "b", sim.order("b", &theirs), Status::Succeeded).await;
        assert!(refused(sim, sim.order(NAME, &spec)).await.message.contains("policy Managed1 allows it"));
    });
}

#[test]
fn an_adoption_that_would_lose_access_is_refused_until_the_boundary_is_accepted() {
    story(async |sim| {
        let statement =
            json!({"Effect": "Allow", "Action": ["sts:AssumeRole", "iam:CreateUser", "logs:*"], "Resource": "*"});
        publish(sim, THEIRS, json!({"Statement": statement}));
        sim.world().aws.attach_policy(&Principal::role(OLD_ROLE), THEIRS).unwrap();
        sleep(20_000).await;
        let spec = role(json!({"name": OLD_ROLE, "adopt": true, "policies": THEIRS}));

        let fault = refused(sim, sim.order(NAME, &spec)).await;
        let (message, hint) = (&fault.message, fault.hint.as_deref().unwrap());
        assert!(fault.kind == Kind::Invalid && fault.refused, "{fault:?}");
        assert!(
            message.contains("iam:CreateUser on *")
                && message.contains("sts:AssumeRole on *")
                && !message.contains("logs:")
        );
        assert!(
            ["AssumableRoles", "AllowedBoundaries", "attachments", "acceptBoundary"]
                .iter()
                .all(|way| hint.contains(way))
        );

        // What the spec gives up is lost by its own choice, and what the role never had is not lost.
        let narrower =
            with(&spec, json!({"roles.app.policies": null, "roles.app.inlinePolicies.new": allow("iam:DeleteUser")}));
        plan(sim, &narrower).await;

        let accepted = with(&spec, json!({"roles.app.acceptBoundary": true}));
        assert!(lines(&plan(sim, &accepted).await).contains(&"roles.app - iam:CreateUser on *".into()));
        apply(sim, &accepted).await;
        apply(sim, &spec).await;
    });
}

#[test]
fn an_adoption_whose_losses_cannot_be_known_is_refused_too() {
    story(async |sim| {
        always(sim, Mishap::Deny, "iam:GetPolicyVersion");
        let spec = role(json!({"name": OLD_ROLE, "adopt": true, "policies": aws_policy(1)}));
        assert!(refused(sim, sim.order(NAME, &spec)).await.message.contains("could not be read"));
        assert!(!hits(sim).is_empty());
    });
}

#[test]
fn a_question_is_answered_with_the_real_policies_even_if_the_plan_would_be_refused() {
    story(async |sim| {
        let spec = role(json!({"policies": aws_policy(1), "can": {"action": "s3:GetObject"}}));
        let ask = async |role: &str, action: &str| {
            let question = Question { action: action.into(), resource: None, context: Context::default() };
            let can = async |env| {
                let spec = settle_spec::parse_value(&spec, &desk::context(&env, Some(NAME))).unwrap();
                query::can(&env, NAME, &spec, role, &question).await
            };
            sim.invoke(Actor::outside_runs("http"), can).await.unwrap().map(|answer| answer.decision)
        };
        assert_eq!(ask("app", "logs:PutLogEvents").await, Ok(Decision::Allowed));
        assert_eq!(ask("app", "s3:GetObject").await, Ok(Decision::Denied));
        assert!(ask("web", "s3:GetObject").await.unwrap_err().fault.message.contains("its keys are app"));
    });
}
