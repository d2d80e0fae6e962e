//! Deployments in member accounts and in other regions.

use futures::{future::join_all, join};
use serde_json::{Value, json};
use settle_core::{
    Kind,
    api::{Door, Status},
    desk::Order,
    drift,
    limits::MAX_MEMBER_RUNS,
};
use settle_sim::{
    Mishap, Rule, Sim, Trouble,
    account::{SHARED, aws_policy},
    aws::{LaunchRequest, Span, bare_settings},
    many_accounts::{Estate, measure},
    sleep,
};

use crate::{door_support::*, support::*};

pub const DEV: &str = "222222222222";
pub const PROD: &str = "333333333333";
pub const IRELAND: &str = "eu-west-1";
pub const VIRGINIA: &str = "us-east-1";

fn every_kind() -> Value {
    let more = json!({
        "roles.app.trust": ["ec2.amazonaws.com", "ecs-tasks.amazonaws.com", "lambda.amazonaws.com"],
        "policies": fleet()["policies"],
        "instances": fleet()["instances"],
        "attachments.ci": {"user": SHARED, "policies": ["read"]},
        "functions.api": {"functionName": "fn-a", "role": "app"},
        "bucketGrants.assets": {"bucket": SHARED, "role": "app", "actions": ["s3:GetObject"]},
        "options.deadline": "20m",
    });
    with(&fleets_and_grants_spec(), more)
}

#[test]
fn every_kind_is_made_replaced_and_removed_in_a_member_and_nothing_happens_at_home() {
    story(async |home| {
        let dev = &home.add_member(DEV, IRELAND);
        let (at_home, before) = (facts(home), facts(dev));
        let run = apply(dev, &every_kind()).await;
        assert_eq!([&run.account, &run.region], [DEV, IRELAND]);
        assert!(run.outputs.roles["app"].arn.contains(DEV));
        assert_eq!(events(home, "Run Finished")[0]["account"], DEV);
        apply(dev, &with(&every_kind(), json!({"roles.app.namePrefix": "green-"}))).await;
        destroy(dev).await;
        assert_eq!(facts(dev), before);
        assert_eq!((facts(home), home.world().audit.changes.len()), (at_home, 0));
        home.come_to_rest().await;
        home.check_nothing_claimed();
    });
}

#[test]
fn namesakes_in_two_accounts_share_no_claim() {
    story(async |home| {
        let (dev, prod) = (home.add_member(DEV, VIRGINIA), home.add_member(PROD, VIRGINIA));
        let spec = json!({
            "roles": {"app": {"name": "app", "trust": ["lambda.amazonaws.com"]}},
            "functions": {"api": {"functionName": "fn-a", "role": "app"}},
            "attachments": {"it": {"role": SHARED, "policies": [aws_policy(1)]}},
        });
        let accounts = [(home, "a"), (&dev, "b"), (&prod, "c")];
        join_all(accounts.map(|(sim, name)| ends(sim, name, sim.order(name, &spec), Status::Succeeded))).await;
        ends(&dev, "b", Order::Destroy, Status::Succeeded).await;
        let has_policy = |(sim, _)| has_fact(sim, &format!("role shared has {}", aws_policy(1)));
        assert_eq!(accounts.map(has_policy), [true, false, true]);
    });
}

#[test]
fn deployments_of_one_account_in_two_regions_take_turns_on_a_role() {
    story(async |home| {
        let dev = &home.add_member(DEV, IRELAND);
        // Slow calls overlap unless a lease keeps them apart, and the check of promise 5 sees that.
        dev.world().faults.latency = Span::exactly(2);
        let attaching = |region, first: usize| {
            let policies: Vec<_> = (first..first + 4).map(aws_policy).collect();
            json!({"region": region, "attachments": {"it": {"role": SHARED, "policies": policies}}})
        };
        let succeed = |name, spec| ends(dev, name, dev.order(name, &spec), Status::Succeeded);
        let (a, b) = join!(succeed("a", attaching(IRELAND, 1)), succeed("b", attaching(VIRGINIA, 5)));
        let mut waits = a.steps.iter().chain(&b.steps).filter_map(|step| step.waiting_for.as_ref());
        assert!(waits.any(|wait| wait.contains("has the lease on role/shared")));
    });
}

#[test]
fn a_user_in_another_listed_region_keeps_a_role_and_its_profile() {
    type Use = fn(&Sim, &str, &str);
    let uses: [(&str, Use); 3] = [
        ("the instance", |sim, _, profile| {
            let settings = settle_core::ports::LaunchSettings { profile: Some(profile.into()), ..bare_settings() };
            let launch = LaunchRequest {
                token: "t".into(),
                instance_type: None,
                subnet: None,
                tags: Default::default(),
                settings,
            };
            sim.world().aws.truly(|aws| aws.run_instance(launch)).unwrap();
        }),
        ("the service", |sim, role, _| {
            sim.world()
                .aws
                .release_service("svc-b", |revision| revision.roles.values_mut().for_each(|it| *it = role.into()));
        }),
        ("the Auto Scaling group", |sim, _, profile| {
            sim.world().aws.release_group("grp-b", |version| version.profile = Some(profile.into()));
        }),
    ];
    for (user, take_into_use) in uses {
        story(async |home| {
            let dev = &home.add_member(DEV, IRELAND);
            let iam_only = json!({"region": VIRGINIA, "services": null, "autoScalingGroups": null, "queueGrants": null, "topicGrants": null, "keyGrants": null});
            let outputs = apply(dev, &with(&fleets_and_grants_spec(), iam_only)).await.outputs;
            take_into_use(dev, &outputs.roles["app"].arn, &outputs.instance_profiles["app"].arn);
            sleep(60_000).await;
            let run = ends(dev, NAME, Order::Destroy, Status::Stuck).await;
            let message = &error(&run).message;
            assert!(message.contains(user) && message.contains("in eu-west-1"), "{message}");
            assert!(has_fact(dev, &outputs.roles["app"].arn));
        });
    }
}

#[test]
fn a_function_that_another_regions_deployment_has_left_on_a_role_keeps_it() {
    story(async |home| {
        let dev = &home.add_member(DEV, IRELAND);
        let run = apply(dev, &json!({"region": VIRGINIA, "roles": {"app": {"trust": ["lambda.amazonaws.com"]}}})).await;
        let user = json!({"functions": {"api": {"functionName": "fn-b", "role": run.outputs.roles["app"].arn}}});
        ends(dev, "b", dev.order("b", &user), Status::Succeeded).await;
        ends(dev, "b", Order::Release { force: false }, Status::Succeeded).await;
        let run = ends(dev, NAME, Order::Destroy, Status::Stuck).await;
        assert!(
            error(&run).message.contains("the function fn-b, which the deployment b left there in eu-west-1"),
            "{run:?}"
        );
    });
}

#[test]
fn a_member_that_deletes_its_stack_in_mid_run_is_told_why_and_release_still_works() {
    story(async |home| {
        let dev = &home.add_member(DEV, VIRGINIA);
        let run = start(dev, &fleet()).await;
        until(dev, "iam:CreateRole").await;
        dev.world().account.trouble = Some(Trouble::ShutOut);
        let run = dev.follow(&run).await;
        assert_eq!((run.status, error(&run).kind), (Status::Stuck, Kind::Denied));
        assert!(error(&run).hint.as_ref().unwrap().contains("infra/member.yaml"), "{run:?}");

        let fault = refused(dev, Order::Destroy).await;
        assert!(fault.refused && fault.message.contains("sts:AssumeRole"), "{fault:?}");
        let calls = dev.world().account.troubled_calls;
        home.set_membership(json!({"Members": "", "HttpCallers": "*=*"}));
        ends(dev, NAME, Order::Release { force: false }, Status::Succeeded).await;
        assert!(calls > 0 && dev.world().account.troubled_calls == calls);
    });
}

#[test]
fn a_members_own_stack_decides_what_may_happen_there() {
    let attaching = json!({"attachments": {"it": {"role": SHARED, "policies": [aws_policy(1)]}}});
    for (parameters, words) in [
        (json!({"AttachableTargets": ""}), "AttachableTargets does not list it"),
        (json!({"Regions": VIRGINIA}), "does not allow the region eu-west-1"),
        (json!({"Version": "0"}), "has version 0, and this installation needs version"),
    ] {
        story(async |home| {
            let dev = &home.add_member(DEV, IRELAND);
            dev.set_member_stack(parameters);
            let order = dev.order(NAME, &attaching);
            for fault in [dev.plan(NAME, &order).await.unwrap_err().fault, refused(dev, order).await] {
                assert!(fault.message.contains(words), "{fault:?}");
                assert!(fault.hint.as_ref().unwrap().contains("stack/settle-member"), "{fault:?}");
            }
            ends(home, "b", home.order("b", &attaching), Status::Succeeded).await;
        });
    }
}

#[test]
fn drift_in_a_member_is_found_by_its_own_event_and_repaired_there() {
    story(async |home| {
        let dev = &home.add_member(DEV, IRELAND);
        apply(dev, &with(&one_role(), json!({"options.onDrift": "repair"}))).await;
        let_writes_age().await;
        let role = drift::Subject::Role(detach_by_hand(dev, "app"));
        sleep(5_000).await;
        home.report_change(role.clone()).await;
        assert_eq!(events(home, "Drift Detected"), [Value::Null; 0]);

        dev.report_change(role).await;
        assert_eq!(events(home, "Drift Detected")[0]["account"], DEV);
        let repair = dev.follow(&latest_run(dev)).await;
        assert_eq!((repair.door, repair.status, repair.account.as_str()), (Door::Drift, Status::Succeeded, DEV));
    });
}

#[test]
fn a_slow_member_holds_up_no_other_accounts_drift_check() {
    story(async |home| {
        let (dev, prod) = (home.add_member(DEV, VIRGINIA), home.add_member(PROD, VIRGINIA));
        for (sim, name) in [(&dev, "a"), (&dev, "b"), (&dev, "c"), (&dev, "d"), (&prod, "z")] {
            ends(sim, name, sim.order(name, &one_role()), Status::Succeeded).await;
        }
        dev.world().account.trouble = Some(Trouble::Slow);
        check_on_schedule(home).await;
        let is_checked = |name| home.probe(async |env| drift::last_check(&env, name).await).unwrap().is_some();
        assert!(dev.world().account.troubled_calls > 0);
        assert_eq!([is_checked("d"), is_checked("z")], [false, true]);
    });
}

#[test]
fn the_reaper_sweeps_a_late_create_in_a_member_once_it_is_let_in_again() {
    story(async |home| {
        let dev = &home.add_member(DEV, VIRGINIA);
        let before = facts(dev);
        dev.world().faults.rules.push(Rule::once(Mishap::LandVeryLate, "iam:CreateRole", 0));
        let run = start(dev, &one_role()).await;
        while hits(dev).is_empty() {
            sleep(100).await;
        }
        dev.cancel(&run).await;
        dev.follow(&run).await;
        dev.world().account.trouble = Some(Trouble::ShutOut);
        sleep(3_600_000).await;
        assert!(dev.world().account.troubled_calls > 0 && facts(dev) != before);
        dev.world().account.trouble = None;
        home.come_to_rest().await;
        assert_eq!(facts(dev), before);
    });
}

#[test]
fn an_account_with_a_long_line_delays_no_other() {
    story(async |home| {
        let (dev, prod) = (home.add_member(DEV, VIRGINIA), home.add_member(PROD, VIRGINIA));
        home.world().reach.max_member_runs = 4;
        dev.world().account.trouble = Some(Trouble::Throttled);
        let mut waiting = Vec::new();
        for name in (0..10).map(|number| format!("dev-{number}")) {
            waiting.push(dev.submit(&dev.request(&name, dev.order(&name, &one_role()))).await.unwrap());
        }
        for (sim, name) in [(&prod, "b"), (home, "c")] {
            let run = ends(sim, name, sim.order(name, &one_role()), Status::Succeeded).await;
            assert!(run.started_at.unwrap().since(run.requested_at).as_secs() < 1, "{run:?}");
        }
        let has_started = |run: &&settle_core::api::RunView| {
            dev.look_up(&(run.deployment.clone(), run.id.clone())).unwrap().started_at.is_some()
        };
        assert_eq!(waiting.iter().filter(has_started).count(), 4);
        dev.world().account.trouble = None;
        assert!(
            join_all(waiting.iter().map(|run| dev.follow(run))).await.iter().all(|run| run.status == Status::Succeeded)
        );
    });
}

#[test]
fn accounts_in_trouble_slow_down_no_other() {
    let estate = Estate { accounts: 40, deployments_each: 3, some_fail: false, max_member_runs: MAX_MEMBER_RUNS / 25 };
    let [calm, troubled] = [false, true].map(|some_fail| measure(Estate { some_fail, ..estate }).unwrap());
    assert_eq!((calm.healthy, troubled.healthy, troubled.troubled.0), ((120, 120), (108, 108), 12), "{troubled}");
    assert!(troubled.troubled.1 >= 9 && troubled.seconds < calm.seconds * 1.15, "{calm}\n{troubled}");
}
