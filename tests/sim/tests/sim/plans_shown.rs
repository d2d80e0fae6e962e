//! What plans, lists and hints say.

use serde_json::json;
use settle_core::{
    Fault,
    api::{Change, Status, StepStatus},
    desk::Order,
    ports::AwsError,
    query,
};
use settle_sim::{Mishap, account::PATH};

use crate::{door_support::*, support::*};

#[test]
fn a_change_of_options_alone_is_a_change_and_no_drift() {
    story(async |sim| {
        apply(sim, &one_role()).await;
        let_writes_age().await;
        let defaults = with(&one_role(), json!({"options": {"onDrift": "report", "drain": "auto", "settle": "8s"}}));
        assert_eq!(sim.plan(NAME, &sim.order(NAME, &defaults)).await.unwrap().steps, []);

        let spec = with(&one_role(), json!({"options": {"onDrift": "repair", "drain": "2m"}}));
        let plan = sim.plan(NAME, &sim.order(NAME, &spec)).await.unwrap();
        let [step] = &plan.steps[..] else { panic!("{plan:?}") };
        assert_eq!((step.resource.as_str(), step.action), ("options", Change::Update));
        assert_eq!(step.before, json!({"onDrift": "report", "drain": "auto"}));
        assert_eq!(step.after, json!({"onDrift": "repair", "drain": "120s"}));

        let run = apply(sim, &spec).await;
        let steps: Vec<_> = run.steps.iter().map(|step| (step.resource.as_str(), step.status)).collect();
        assert_eq!(steps, [("options", StepStatus::Done)]);
        assert_eq!(sim.plan(NAME, &sim.order(NAME, &spec)).await.unwrap().steps, []);
        assert_eq!(sim.drift(NAME).await.unwrap().steps, []);
        assert!(sim.plan(NAME, &Order::Destroy).await.unwrap().steps.iter().all(|step| step.resource != "options"));
    });
}

#[test]
fn a_bake_that_leaves_the_spec_is_shown_as_removed() {
    story(async |sim| {
        apply(sim, &with(&one_role(), json!({"options": {"bake": {"time": "10s"}}}))).await;
        for (options, summary) in [(json!({}), "remove bake"), (json!({"strict": true}), "set strict; remove bake")] {
            let spec = with(&one_role(), json!({"options": options}));
            assert_eq!(sim.plan(NAME, &sim.order(NAME, &spec)).await.unwrap().steps[0].summary, summary);
        }
    });
}

#[test]
fn lists_have_the_outputs_and_what_is_retiring() {
    story(async |sim| {
        let kept = with(&one_role(), json!({"options": {"retire": "manual"}}));
        apply(sim, &kept).await;
        let run = apply(sim, &with(&kept, json!({"roles.app.namePrefix": "green-"}))).await;
        let listed = sim.probe(async |env| query::deployments(&env, None, 50).await).unwrap().items.remove(0);
        assert_eq!((&listed.outputs, listed.retiring.len()), (&run.outputs, 1));
        assert_eq!(listed.latest_run.unwrap().outputs, run.outputs);
        let listed = sim.probe(async |env| query::runs(&env, NAME, None, 50).await).unwrap().items.remove(0);
        assert_eq!((listed.outputs, listed.warnings), (run.outputs, run.warnings));
    });
}

#[test]
fn a_plan_uses_the_words_of_the_spec() {
    story(async |sim| {
        apply(sim, &one_role()).await;
        let edits = json!({"roles.app.protect": true, "roles.app.policies": [settle_sim::account::aws_policy(2)]});
        let plan = sim.plan(NAME, &sim.order(NAME, &with(&one_role(), edits))).await.unwrap();
        let text = json!(plan).to_string();
        assert!(["inventory", "standing", "younger"].iter().all(|word| !text.contains(word)), "{text}");
        assert!(text.contains("set `protect: true`") && text.contains("options.settle"), "{text}");
    });
}

#[test]
fn a_plan_says_that_the_root_path_is_the_installations() {
    story(async |sim| {
        let spec = with(&one_role(), json!({"roles.app.path": "/"}));
        let plan = sim.plan(NAME, &sim.order(NAME, &spec)).await.unwrap();
        assert!(plan.warnings[0].message.contains(PATH), "{:?}", plan.warnings);
    });
}

#[test]
fn the_hint_for_a_name_that_another_deployment_owns_can_be_followed() {
    story(async |sim| {
        let spec = with(&one_role(), json!({"roles.app.name": "taken"}));
        ends(sim, "b", sim.order("b", &spec), Status::Succeeded).await;
        let_writes_age().await;
        let fault = refused(sim, sim.order(NAME, &spec)).await;
        assert!(fault.message.contains("the deployment b"), "{fault:?}");
        assert!(fault.hint.as_ref().unwrap().contains("`settle release b`"), "{fault:?}");

        ends(sim, "b", Order::Release { force: false }, Status::Succeeded).await;
        let hint = refused(sim, sim.order(NAME, &spec)).await.hint.clone().unwrap();
        assert!(hint.contains("`adopt: true`") && !hint.contains("release"), "{hint}");
        apply(sim, &with(&spec, json!({"roles.app.adopt": true}))).await;
    });
}

#[test]
fn a_general_hint_fits_a_plan_and_a_destroy_as_well_as_an_apply() {
    let subnet = AwsError::new("lambda:UpdateFunctionConfiguration", 400, "SubnetOutOfIPAddresses", "");
    let invalid = AwsError::new("iam:DeleteRole", 400, "UnmodifiableEntity", "");
    let general = [Mishap::Throttle, Mishap::Fail, Mishap::ExpireCredentials].map(|mishap| mishap.error("iam:GetRole"));
    for error in general.into_iter().chain([subnet, invalid]) {
        let hint = Fault::from(error).hint.clone().unwrap().to_lowercase();
        assert!(["apply", "spec", "instance types"].iter().all(|word| !hint.contains(word)), "{hint}");
    }
}
