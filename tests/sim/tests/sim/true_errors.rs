//! An error says whose it is, and a grace period ends however its errors are mixed with others.

use serde_json::json;
use settle_core::{
    Kind,
    api::{Reason, Status},
    desk::Order,
    ports::{Expect, Item, Key, Write},
    query,
};
use settle_sim::{Mishap, account::aws_policy};
use settle_spec::Principal;

use crate::support::*;

#[test]
fn an_item_that_cannot_be_read_is_an_internal_error_with_no_aws_code() {
    for (format, body, hint) in [(99, "{}", "Upgrade"), (1, "not JSON", "point-in-time")] {
        story(async |sim| {
            let key = Key { partition: "deployments".into(), sort: NAME.into() };
            let item = Item { key, format, revision: "1".into(), body: body.into(), expires_at: None };
            sim.world().table.write(&[Write::Put(item, Expect::Absent)]).unwrap();

            let asked = sim.probe(async |env| query::deployment(&env, NAME).await).unwrap_err();
            let applied = sim.carry_out(NAME, sim.order(NAME, &fleet())).await.unwrap_err();

            for rejection in [asked, applied] {
                let fault = &rejection.fault;
                assert_eq!((rejection.reason, fault.kind, &fault.aws_code), (Reason::Refused, Kind::Internal, &None));
                assert!(fault.hint.as_ref().unwrap().contains(hint), "{fault:?}");
            }
        });
    }
}

#[test]
fn a_call_that_aws_never_answered_has_no_aws_code() {
    story(async |sim| {
        always(sim, Mishap::LoseRequest, "iam:CreateRole");
        let run = fails(sim, &json!({"roles": {"app": {"trust": ["ec2.amazonaws.com"]}}})).await;
        assert!(!hits(sim).is_empty());
        assert_eq!((error(&run).kind, &error(&run).aws_code), (Kind::Internal, &None));
    });
}

#[test]
fn throttles_between_the_tries_do_not_restart_a_grace_period() {
    story(async |sim| {
        let run = apply(sim, &json!({"roles": {"app": {"trust": ["ec2.amazonaws.com"]}}})).await;
        let role = Principal::role(&run.outputs.roles["app"].name);
        sim.world().as_vandal(NAME, |aws| aws.attach_policy(&role, &aws_policy(9))).unwrap();
        sim.world().faults.on_services = vec![(Mishap::Throttle, 0.15)];

        let run = ends(sim, NAME, Order::Destroy, Status::Stuck).await;

        assert!(sim.world().faults.fired[&Mishap::Throttle] >= 2);
        assert_eq!(error(&run).kind, Kind::Conflict, "{:?}", run.error);
        let took = run.ended_at.unwrap().since(run.started_at.unwrap());
        assert!(took.as_secs() < 40, "{took:?}");
    });
}
