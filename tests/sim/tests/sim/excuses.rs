//! What a vandal or an earlier run did excuses that one fact, and nothing else that is wrong.
//!
//! A change made straight to `aws` is not on the checks' record, so it stands for a fault of the product.

use serde_json::{Value, json};
use settle_core::{
    api::{RunView, Status},
    limits::RECENT,
};
use settle_sim::{
    Mishap, Rule, Sabotage, Sim,
    account::{allow, trust},
    sleep,
};

use crate::support::*;

/// Takes what the checks have found so far, so that the story can go on and pass.
fn take_findings(sim: &Sim) -> Vec<String> {
    std::mem::take(&mut sim.world().audit.findings)
}

#[track_caller]
fn assert_only_finding(sim: &Sim, promise: &str, detail: &str) {
    let findings = take_findings(sim);
    assert!(matches!(&findings[..], [only] if only.starts_with(promise) && only.contains(detail)), "{findings:#?}");
}

fn role_of(run: &RunView) -> &str {
    &run.outputs.roles["app"].name
}

fn vandalize_trust(sim: &Sim, role: &str) {
    sim.world().as_vandal(NAME, |aws| aws.update_trust(role, &trust(&["ec2", "glue"]))).unwrap();
}

/// Applies the edits together with a launch that is denied, so that the run rolls back.
async fn roll_back(sim: &Sim, edits: Value, status: Status) -> RunView {
    sleep(2_000).await;
    always(sim, Mishap::Deny, "ec2:RunInstances");
    let spec = with(&with(&fleet(), json!({"instances.web.count": 3})), edits);
    let run = ends(sim, NAME, sim.order(NAME, &spec), status).await;
    sim.world().heal();
    run
}

/// The product warns that this edit "was not rolled back", as it does of a repair.
async fn skip_the_undo_of_an_edit(sim: &Sim) {
    sim.world().sabotage(Some(Sabotage::Undo));
    let run = roll_back(sim, json!({"policies.read.document": allow("s3:PutObject")}), Status::Failed).await;
    assert!(run.warnings.iter().any(|warning| warning.message.contains("was not rolled back")), "{:?}", run.warnings);
}

/// Leaves the role with a description that its spec does not have.
async fn get_stuck(sim: &Sim) {
    sim.world().faults.rules.push(Rule { times: usize::MAX, ..Rule::once(Mishap::Deny, "iam:UpdateRole", 1) });
    roll_back(sim, json!({"roles.app.description": "left behind"}), Status::Stuck).await;
    assert!(has_fact(sim, "left behind"));
    sim.world().faults.rules.clear();
}

#[test]
fn a_vandal_excuses_the_repair_that_stays_and_no_other_skipped_undo() {
    story(async |sim| {
        let first = apply(sim, &fleet()).await;
        vandalize_trust(sim, role_of(&first));
        skip_the_undo_of_an_edit(sim).await;
        assert!(!has_fact(sim, "glue"), "the repair did not stay");
        assert_only_finding(sim, "promise 2: the rollback left", "s3:PutObject");
    });
}

#[test]
fn an_earlier_failure_excuses_no_skipped_undo() {
    story(async |sim| {
        apply(sim, &fleet()).await;
        roll_back(sim, json!({"policies.read.document": allow("s3:PutObject")}), Status::Failed).await;
        skip_the_undo_of_an_edit(sim).await;
        assert_only_finding(sim, "promise 2: the rollback left", "s3:PutObject");
    });
}

#[test]
fn a_stuck_run_excuses_the_repair_of_what_it_left_and_no_other_skipped_undo() {
    story(async |sim| {
        apply(sim, &fleet()).await;
        get_stuck(sim).await;
        skip_the_undo_of_an_edit(sim).await;
        assert!(!has_fact(sim, "left behind"), "the repair did not stay");
        assert_only_finding(sim, "promise 2: the rollback left", "s3:PutObject");
    });
}

#[test]
fn a_role_that_a_stuck_run_half_made_may_be_completed_and_not_otherwise_changed() {
    story(async |sim| {
        apply(sim, &fleet()).await;
        let mut role = json!({"trust": ["ec2.amazonaws.com"], "inlinePolicies": {"keys": allow("kms:Decrypt")}});
        always(sim, Mishap::Deny, "iam:PutRolePolicy");
        always(sim, Mishap::Deny, "iam:DeleteRole");
        roll_back(sim, json!({"roles.aux": role}), Status::Stuck).await;
        assert!(!has_fact(sim, "kms:Decrypt"));

        sim.world().sabotage(Some(Sabotage::Undo));
        role["description"] = "never wanted before".into();
        let edits = json!({
            "roles.aux": role,
            "instanceProfiles.aux.role": "aux",
            "instances.web.count": 2,
            "instances.more": {"instanceProfile": "aux", "imageId": IMAGE, "instanceType": "t3.micro"},
        });
        roll_back(sim, edits, Status::Failed).await;
        assert!(has_fact(sim, "kms:Decrypt"), "the repair did not stay");
        assert_only_finding(sim, "promise 2: the rollback left", "never wanted before");
    });
}

#[test]
fn a_half_made_profile_may_be_completed_with_a_role_that_an_earlier_stuck_run_left() {
    story(async |sim| {
        apply(sim, &fleet()).await;
        let mut edits = json!({"roles.aux.trust": ["ec2.amazonaws.com"]});
        always(sim, Mishap::Deny, "iam:DeleteRole");
        roll_back(sim, edits.clone(), Status::Stuck).await;

        edits["instanceProfiles.aux.role"] = "aux".into();
        always(sim, Mishap::Deny, "iam:DeleteInstanceProfile");
        roll_back(sim, edits.clone(), Status::Stuck).await;
        assert!(has_fact(sim, "holds None"));

        edits["instances.web.count"] = 2.into();
        edits["instances.more"] = json!({"instanceProfile": "aux", "imageId": IMAGE, "instanceType": "t3.micro"});
        roll_back(sim, edits, Status::Failed).await;
        assert!(!has_fact(sim, "holds None"), "the repair did not stay");
    });
}

#[test]
fn a_damaged_field_may_be_left_as_it_was_before_the_damage_and_with_no_other_value() {
    story(async |sim| {
        let first = apply(sim, &fleet()).await;
        vandalize_trust(sim, role_of(&first));
        sim.world().sabotage(Some(Sabotage::Undo));
        roll_back(sim, json!({"roles.app.trust": ["ec2.amazonaws.com", "ssm.amazonaws.com"]}), Status::Failed).await;
        assert_only_finding(sim, "promise 2: the rollback left", "ssm.amazonaws.com");
    });
}

#[test]
fn a_repair_may_stay_only_within_five_minutes_of_the_last_run() {
    story(async |sim| {
        let first = apply(sim, &fleet()).await;
        sleep(u64::from(RECENT + 5) * 1000).await;
        vandalize_trust(sim, role_of(&first));
        sim.world().sabotage(Some(Sabotage::Undo));
        roll_back(sim, json!({}), Status::Failed).await;
        assert_only_finding(sim, "promise 2: the rollback left", "glue");
    });
}

#[test]
fn a_stuck_run_must_list_all_that_it_leaves() {
    story(async |sim| {
        apply(sim, &fleet()).await;
        sim.world().sabotage(Some(Sabotage::Undo));
        always(sim, Mishap::Deny, "iam:DeleteRole");
        let edits = json!({"policies.read.document": allow("s3:PutObject"), "roles.aux.trust": ["ec2.amazonaws.com"]});
        roll_back(sim, edits, Status::Stuck).await;
        assert_only_finding(sim, "promise 2: the stuck run does not list", "s3:PutObject");
    });
}

#[test]
fn at_rest_only_what_a_vandal_changed_may_differ_and_only_until_the_next_apply() {
    story(async |sim| {
        let first = apply(sim, &fleet()).await;
        vandalize_trust(sim, role_of(&first));
        sim.world().aws.update_role(role_of(&first), "unexplained", 3600).unwrap();
        sim.check_accounted_for(NAME);
        assert_only_finding(sim, "promise 2: at rest", "description");

        sleep(2_000).await;
        apply(sim, &fleet()).await;
        sim.world().aws.update_trust(role_of(&first), &trust(&["ec2", "glue"])).unwrap();
        sim.check_accounted_for(NAME);
        assert_only_finding(sim, "promise 2: at rest", "trust");
    });
}

#[test]
fn at_rest_only_what_a_stuck_run_left_may_differ_and_only_until_the_next_apply() {
    story(async |sim| {
        let first = apply(sim, &fleet()).await;
        get_stuck(sim).await;
        sim.world().aws.update_trust(role_of(&first), &trust(&["ec2", "glue"])).unwrap();
        sim.check_accounted_for(NAME);
        assert_only_finding(sim, "promise 2: at rest", "trust");

        apply(sim, &fleet()).await;
        sim.world().aws.update_role(role_of(&first), "left behind", 3600).unwrap();
        sim.check_accounted_for(NAME);
        assert_only_finding(sim, "promise 2: at rest", "description");
    });
}

#[test]
fn a_run_that_a_vandal_meets_must_still_deliver_the_rest_of_its_spec() {
    story(async |sim| {
        let first = apply(sim, &fleet()).await;
        let run = start(sim, &with(&fleet(), json!({"instances.web.count": 3}))).await;
        until(sim, "ec2:RunInstances").await;
        vandalize_trust(sim, role_of(&first));
        sim.world().aws.update_role(role_of(&first), "unexplained", 3600).unwrap();
        assert_eq!(sim.follow(&run).await.status, Status::Succeeded);
        assert_only_finding(sim, "promise 1: succeeded, but", "description");
    });
}

#[test]
fn a_fleet_may_dip_only_by_the_instances_that_a_vandal_terminated() {
    for is_vandal in [true, false] {
        story(async |sim| {
            let first = apply(sim, &fleet()).await;
            vandalize_trust(sim, role_of(&first));
            sleep(2_000).await;
            always(sim, Mishap::Throttle, "ec2:TerminateInstances");
            let run = start(sim, &with(&fleet(), json!({"instances.web.keyName": "ops"}))).await;
            while hits(sim).is_empty() {
                assert!(sim.now() < 600_000, "the old instances are never terminated");
                sleep(20).await;
            }
            sim.with(|world| {
                let newest = [world.aws.ec2.tagged("settle:deployment", NAME).last().unwrap().clone()];
                match is_vandal {
                    true => world.as_vandal(NAME, |aws| aws.terminate(&newest)).unwrap(),
                    false => world.aws.terminate(&newest).unwrap(),
                }
                world.heal();
            });
            sim.follow(&run).await;
            let findings = take_findings(sim);
            let has_dipped = findings.iter().any(|finding| finding.starts_with("promise 3: only 1 of 2"));
            assert!(if is_vandal { findings.is_empty() } else { has_dipped }, "{findings:#?}");
        });
    }
}
