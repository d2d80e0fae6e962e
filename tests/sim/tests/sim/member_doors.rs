//! Who may use which account, and where a deployment lives.

use serde_json::json;
use settle_core::{
    Caller, Env, Fault, Kind,
    api::{Door, Rejection, Status},
    desk::{self, Order, Request},
    history::Revision,
    query,
};
use settle_sim::{Sim, aws::ACCOUNT};

use crate::{
    door_support::*,
    members::{DEV, IRELAND, PROD, VIRGINIA},
    support::*,
};

const CI: &str = "arn:aws:iam::123456789012:user/ci";

fn as_caller<T>(sim: &Sim, identity: &str, account: Option<&str>, ask: impl AsyncFnOnce(&Env) -> T) -> T {
    let caller = Caller { door: Door::Api, identity: identity.into(), account: account.map(Into::into) };
    sim.probe(async |env| ask(&env.for_caller(caller)).await)
}

fn denial<T: std::fmt::Debug>(answer: Result<T, Rejection>) -> Fault {
    let fault = answer.unwrap_err().fault;
    assert_eq!(fault.kind, Kind::Denied, "{fault:?}");
    fault
}

#[test]
fn an_account_or_a_region_that_is_not_listed_is_refused_at_the_door() {
    story(async |home| {
        for (field, value, parameter) in [("account", DEV, "Members"), ("region", IRELAND, "Regions")] {
            let order = home.order(NAME, &with(&one_role(), json!({field: value})));
            for fault in [denial(home.plan(NAME, &order).await), denial(home.submit(&home.request(NAME, order)).await)]
            {
                assert!(fault.message.contains(value) && fault.hint.as_ref().unwrap().contains(parameter), "{fault:?}");
            }
        }
        let world = home.world();
        assert_eq!((world.table.items().count(), world.usage.calls_to("sts:")), (0, 0));
    });
}

#[test]
fn naming_the_installations_own_account_and_region_changes_nothing() {
    story(async |home| {
        apply(home, &one_role()).await;
        let run = apply(home, &with(&one_role(), json!({"account": ACCOUNT, "region": VIRGINIA}))).await;
        assert_eq!((run.steps.len(), home.world().usage.calls_to("sts:")), (0, 0));
    });
}

#[test]
fn each_door_has_its_own_list_and_none_is_open_by_default() {
    let doors =
        [(Door::Api, "HttpCallers"), (Door::EventBridge, "EventCallers"), (Door::CloudFormation, "StackCallers")];
    for (open_door, parameter) in doors {
        story(async |home| {
            let (dev, prod) = (home.add_member(DEV, VIRGINIA), home.add_member(PROD, VIRGINIA));
            home.set_membership(json!({"Members": format!("{DEV},{PROD}"), parameter: format!("{DEV}=team-*")}));
            let send = async |sim: &Sim, door, caller: &str| {
                sim.submit(&Request {
                    door,
                    requested_by: caller.into(),
                    ..sim.request(NAME, sim.order(NAME, &one_role()))
                })
                .await
            };
            for (door, list) in doors.into_iter().filter(|(door, _)| *door != open_door) {
                assert!(denial(send(&dev, door, "team-a").await).message.contains(list));
            }
            denial(send(&prod, open_door, "team-a").await);
            denial(send(&dev, open_door, "stranger").await);
            assert_eq!(dev.follow(&send(&dev, open_door, "team-a").await.unwrap()).await.status, Status::Succeeded);
        });
    }
}

#[test]
fn a_caller_who_may_not_use_an_account_can_neither_see_nor_change_what_lives_there() {
    story(async |home| {
        let dev = &home.add_member(DEV, VIRGINIA);
        home.set_membership(json!({"Members": "*", "HttpCallers": format!("*={CI}")}));
        let run = apply(dev, &one_role()).await;
        ends(home, "b", home.order("b", &one_role()), Status::Succeeded).await;
        let own_spec = home.order(NAME, &one_role());

        for (identity, account, listed) in
            [("stranger", None, vec!["b"]), (CI, Some(ACCOUNT), vec!["b"]), (CI, Some(PROD), vec![])]
        {
            as_caller(home, identity, account, async |env| {
                denial(query::deployment(env, NAME).await);
                denial(query::runs(env, NAME, None, 10).await);
                denial(query::run(env, NAME, &run.id).await);
                denial(query::logs(env, NAME, &run.id, None).await);
                denial(query::drift(env, NAME).await);
                denial(desk::cancel(env, NAME, &run.id).await);
                for revision in [Revision::Committed, Revision::Previous, Revision::OfRun(run.id.clone())] {
                    denial(query::spec(env, NAME, &revision).await);
                }
                for order in [own_spec.clone(), Order::Destroy, Order::Retire, Order::Release { force: true }] {
                    denial(query::preview(env, NAME, &order).await);
                    denial(desk::submit(env, Request::new(NAME, order, Door::Api, identity)).await);
                }
                let page = query::deployments(env, None, 10).await.unwrap();
                assert_eq!(Vec::from_iter(page.items.iter().map(|it| it.name.as_str())), listed);
            });
        }
        let shown = as_caller(home, CI, Some(DEV), async |env| query::deployment(env, NAME).await).unwrap();
        assert_eq!([shown.account, shown.region], [DEV, VIRGINIA]);
    });
}

#[test]
fn a_deployment_stays_where_it_is_until_it_is_destroyed() {
    story(async |home| {
        let (dev, prod) = (&home.add_member(DEV, IRELAND), &home.add_member(PROD, VIRGINIA));
        let first = apply(dev, &one_role()).await;
        for moved in [json!({"region": VIRGINIA}), json!({"account": PROD}), json!({"account": ACCOUNT})] {
            let fault = refused(dev, dev.order(NAME, &with(&one_role(), moved))).await;
            assert!(
                fault.kind == Kind::Conflict && fault.message.contains("lives in 222222222222 and eu-west-1"),
                "{fault:?}"
            );
        }
        destroy(dev).await;
        let second = apply(prod, &one_role()).await;

        as_caller(home, CI, Some(PROD), async |env| {
            let runs = query::runs(env, NAME, None, 10).await.unwrap().items;
            assert_eq!(Vec::from_iter(runs.iter().map(|run| &run.id)), [&second.id]);
            denial(query::run(env, NAME, &first.id).await);
            assert!(
                query::spec(env, NAME, &Revision::Previous)
                    .await
                    .unwrap_err()
                    .fault
                    .message
                    .contains("no earlier spec")
            );
        });
    });
}

#[test]
fn a_first_apply_to_the_wrong_account_does_not_use_up_the_name() {
    story(async |home| {
        let dev = &home.add_member(DEV, VIRGINIA);
        let fault = refused(dev, dev.order(NAME, &with(&one_role(), json!({"account": "999999999999"})))).await;
        assert!(fault.refused && fault.kind == Kind::Denied, "{fault:?}");
        apply(dev, &one_role()).await;
    });
}
