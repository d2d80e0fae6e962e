//! Earlier specs: showing them, and applying them again.

use serde_json::json;
use settle_core::{
    Kind,
    api::{Rejection, RunView, SpecView, Status},
    desk::{ApplyOptions, Order, Request},
    history::{self, Revision},
    ports::Write,
    query,
};
use settle_sim::{Mishap, Sim};

use crate::{door_support::*, support::*};

fn show(sim: &Sim, revision: Revision) -> Result<SpecView, Rejection> {
    sim.probe(async |env| query::spec(&env, NAME, &revision).await)
}

fn request_for(sim: &Sim, revision: &Revision) -> Result<Request, Rejection> {
    let spec = sim.probe(async |env| history::spec_to_apply(&env, NAME, revision).await)?;
    Ok(sim.request(NAME, Order::Apply(Box::new(spec))))
}

async fn submit(sim: &Sim, request: &Request, revision: Revision) -> Result<RunView, Rejection> {
    sim.submit_with(request, &ApplyOptions { skip_bake: false, stored: Some(revision), hold: None }).await
}

#[test]
fn a_rollback_skips_repeats_and_failures_and_brings_back_user_data_that_is_never_shown() {
    story(async |sim| {
        let with_script = |script| with(&fleet(), json!({"instances.web.userData": script}));
        let first = apply(sim, &with_script("#!/bin/sh\necho secret-one")).await;
        assert!(show(sim, Revision::Previous).unwrap_err().fault.message.contains("no earlier spec"));
        for _ in 0..2 {
            apply(sim, &with_script("#!/bin/sh\necho secret-two")).await;
        }
        always(sim, Mishap::Deny, "ec2:RunInstances");
        let failed = fails(sim, &with_script("#!/bin/sh\necho secret-three")).await;
        sim.world().faults.heal();

        assert_eq!(show(sim, Revision::Previous).unwrap().run, Some(first.id));
        for revision in [Revision::Committed, Revision::Previous, Revision::OfRun(failed.id.clone())] {
            let shown = show(sim, revision).unwrap().spec.to_string();
            assert!(shown.contains("not shown") && !shown.contains("secret"), "{shown}");
        }
        assert!(request_for(sim, &Revision::OfRun(failed.id)).unwrap_err().fault.message.contains("has not committed"));

        let request = request_for(sim, &Revision::Previous).unwrap();
        let run = sim.follow(&submit(sim, &request, Revision::Previous).await.unwrap()).await;
        let id = &run.outputs.instances["web"].ids[0];
        let script = sim.world().aws.ec2.instances.get(id).unwrap().launch.settings.user_data.clone();
        assert_eq!(script.as_deref(), Some("#!/bin/sh\necho secret-one"));

        // By now "previous" is another spec, and a repeat must not go back again.
        let repeat =
            Request { idempotency_key: request.idempotency_key, ..request_for(sim, &Revision::Previous).unwrap() };
        assert_eq!(submit(sim, &repeat, Revision::Previous).await.unwrap().id, run.id);
    });
}

#[test]
fn a_run_without_a_spec_says_why_it_has_none() {
    story(async |sim| {
        let applied = apply(sim, &one_role()).await;
        let destroyed = destroy(sim).await;
        let why = |revision| show(sim, revision).unwrap_err().fault.message.clone();
        assert!(
            why(Revision::OfRun(destroyed.id)).contains("is not an apply")
                && why(Revision::Committed).contains("destroyed")
        );
        assert_eq!(show(sim, Revision::Previous).unwrap().run.as_ref(), Some(&applied.id));

        sim.with(|world| {
            let blobs = world.table.items().filter(|item| item.key.sort.starts_with(&format!("blob#{}", applied.id)));
            let deletes: Vec<_> =
                blobs.map(|item| Write::Delete(item.key.clone(), settle_core::ports::Expect::Anything)).collect();
            world.table.write(&deletes).unwrap();
            world.warm = None;
        });
        assert_eq!(why(Revision::Previous), format!("the spec of run {} is no longer kept", applied.id));
    });
}

#[test]
fn a_repair_ignores_a_firing_alarm_and_never_brings_back_a_replaced_spec() {
    story(async |sim| {
        let baked = with(&one_role(), json!({"options.bake": {"time": "1m", "alarms": ["a-errors"]}}));
        apply(sim, &baked).await;
        let_writes_age().await;
        let before = facts(sim);
        detach_by_hand(sim, "app");
        sleep_past_iam().await;
        sim.with(|world| (world.aws.set_alarm("a-errors", true), world.audit.skips_bakes = true));
        let repair = submit(sim, &request_for(sim, &Revision::Committed).unwrap(), Revision::Committed).await.unwrap();
        assert_eq!((sim.follow(&repair).await.status, facts(sim)), (Status::Succeeded, before));

        let late = request_for(sim, &Revision::Committed).unwrap();
        let newer = start(sim, &with(&one_role(), json!({"tags.team": "red"}))).await;
        assert_eq!(submit(sim, &late, Revision::Committed).await.unwrap_err().fault.kind, Kind::Conflict);
        sim.follow(&newer).await;
        assert_eq!(submit(sim, &late, Revision::Committed).await.unwrap_err().fault.kind, Kind::Conflict);
    });
}

async fn sleep_past_iam() {
    settle_sim::sleep(2_000).await;
}
