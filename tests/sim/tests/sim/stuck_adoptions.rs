//! What follows when the rollback of an adoption could not finish.

use serde_json::{Value, json};
use settle_core::{api::Status, desk::Order};
use settle_sim::{
    Mishap, Rule, Sim,
    account::{BOUNDARY, allow, aws_policy, create_outside_role, trust},
    aws::{Span, Subject, iam_arn},
    sleep,
};
use settle_spec::{PolicyDocument, Principal};

use crate::{door_support::let_writes_age, support::*};

fn adoption() -> Value {
    let role = json!({"name": "theirs", "adopt": true, "trust": "ec2.amazonaws.com", "policies": [aws_policy(1)]});
    with(&fleet(), json!({"policies": null, "roles.app": role}))
}

/// Their role has a boundary, and trusts the role `caller`.
fn make_their_role(sim: &Sim) {
    sim.world().aws.truly(|aws| {
        for name in ["caller", "theirs"] {
            create_outside_role(aws, name, "/", &["glue"]).unwrap();
        }
        let principal = json!({"AWS": iam_arn("role", "/", "caller")});
        let statement = json!({"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": principal});
        aws.update_trust("theirs", &PolicyDocument(json!({"Version": "2012-10-17", "Statement": [statement]})))
            .unwrap();
        aws.put_boundary("theirs", BOUNDARY).unwrap();
    });
}

async fn get_stuck_on(sim: &Sim, undo: Rule) {
    make_their_role(sim);
    sim.world().faults.rules.push(undo);
    always(sim, Mishap::Deny, "ec2:RunInstances");
    ends(sim, NAME, sim.order(NAME, &adoption()), Status::Stuck).await;
    assert!(!hits(sim).is_empty());
    sim.world().heal();
}

async fn get_stuck_on_the_trust(sim: &Sim) {
    get_stuck_on(sim, Rule { skip: 1, ..Rule::always(Mishap::Deny, "iam:UpdateAssumeRolePolicy") }).await;
}

fn their_trust(sim: &Sim) -> String {
    facts(sim).into_iter().find(|fact| fact.starts_with("theirs: trust")).unwrap()
}

#[test]
fn an_earlier_trust_is_restored_without_the_principal_that_has_been_deleted_since() {
    story(async |sim| {
        get_stuck_on_the_trust(sim).await;
        sim.world().aws.delete_role("caller").unwrap();
        sleep(20_000).await;
        let run = destroy(sim).await;
        assert!(run.warnings.iter().any(|warning| warning.message.contains("role/caller")), "{:?}", run.warnings);
        assert!(!their_trust(sim).contains("Allow") && !has_fact(sim, "theirs: tag"));
    });
}

#[test]
fn a_trust_that_was_mended_by_hand_stays() {
    story(async |sim| {
        get_stuck_on_the_trust(sim).await;
        sim.world().aws.update_trust("theirs", &trust(&["ssm"])).unwrap();
        sleep(5_000).await;
        destroy(sim).await;
        assert!(their_trust(sim).contains("ssm") && !has_fact(sim, "theirs: tag"));
    });
}

#[test]
fn another_role_of_the_same_name_is_left_alone() {
    story(async |sim| {
        get_stuck_on_the_trust(sim).await;
        sim.world().aws.truly(|aws| {
            aws.delete_role("theirs").unwrap();
            create_outside_role(aws, "theirs", "/", &["ssm"]).unwrap();
        });
        sleep(5_000).await;
        let (_, writes) = writes_of(sim, ends(sim, NAME, Order::Destroy, Status::Succeeded)).await;
        assert_eq!(writes.actions(), [""; 0]);
    });
}

#[test]
fn adopting_it_again_leaves_no_drift() {
    story(async |sim| {
        get_stuck_on(sim, Rule::always(Mishap::Deny, "iam:DetachRolePolicy")).await;
        apply(sim, &adoption()).await;
        assert_eq!(sim.drift(NAME).await.unwrap().steps, []);
    });
}

#[test]
fn a_second_try_does_not_take_a_stale_read_of_the_first_for_its_own_work() {
    story(async |sim| {
        make_their_role(sim);
        always(sim, Mishap::Deny, "ec2:RunInstances");
        fails(sim, &with(&adoption(), json!({"options.settle": "60s"}))).await;
        sim.world().heal();
        sim.world().aws.delays.iam = Span(40_000, 50_000);
        apply(sim, &adoption()).await;
        assert!(their_trust(sim).contains("ec2"));
    });
}

#[test]
fn a_policy_stays_adopted_until_its_document_is_restored() {
    story(async |sim| {
        let before = sim.world().aws.facts_of(&Subject::Policy("old-policy-a".into()));
        always(sim, Mishap::Deny, "ec2:RunInstances");
        always(sim, Mishap::Deny, "iam:SetDefaultPolicyVersion");
        let policy = json!({"name": "old-policy-a", "adopt": true, "document": allow("sns:Publish")});
        ends(sim, NAME, sim.order(NAME, &with(&fleet(), json!({"policies.old": policy}))), Status::Stuck).await;

        sim.world().faults.rules.clear();
        let_writes_age().await;
        ends(sim, NAME, Order::Destroy, Status::Succeeded).await;

        assert_eq!(sim.world().aws.facts_of(&Subject::Policy("old-policy-a".into())), before);
    });
}

#[test]
fn a_rollback_spares_a_policy_that_the_role_had_before_a_stuck_adoption() {
    story(async |sim| {
        create_outside_role(&mut sim.world().aws, "unbounded", "/", &["ec2"]).unwrap();
        let_writes_age().await;
        sim.world().aws.attach_policy(&Principal::role("unbounded"), &aws_policy(1)).unwrap();
        let_writes_age().await;
        let role =
            json!({"name": "unbounded", "adopt": true, "trust": "ec2.amazonaws.com", "policies": [aws_policy(1)]});
        let spec = json!({"roles": {"old": role}});
        always(sim, Mishap::Deny, "iam:AttachRolePolicy");
        ends(sim, NAME, sim.order(NAME, &spec), Status::Stuck).await;
        sim.world().heal();

        always(sim, Mishap::Deny, "ec2:RunInstances");
        fails(sim, &with(&spec, json!({"instances.web": {"imageId": IMAGE, "instanceType": "t3.micro"}}))).await;
    });
}

#[test]
fn adopting_it_for_good_takes_off_the_tags_of_every_stuck_try() {
    story(async |sim| {
        let trust_stays = || Rule { skip: 1, ..Rule::always(Mishap::Deny, "iam:UpdateAssumeRolePolicy") };
        get_stuck_on(sim, trust_stays()).await;
        let_writes_age().await;
        sim.world().faults.rules = vec![trust_stays()];
        always(sim, Mishap::Deny, "ec2:RunInstances");
        let edits = json!({"tags": {"team": "blue"}, "roles.app.trust": ["ec2.amazonaws.com", "ssm.amazonaws.com"]});
        ends(sim, NAME, sim.order(NAME, &with(&adoption(), edits)), Status::Stuck).await;
        sim.world().heal();
        let_writes_age().await;

        apply(sim, &adoption()).await;

        assert!(!has_fact(sim, "team=blue"));
    });
}
