//! `settle_deployment`. It applies with `hold`, so that nothing goes before Terraform's own resources have moved.

use serde_json::Value as Json;
use settle_client::{Call, Method};
use settle_core::api::{DeploymentView, PlanView};

use crate::{
    api::Api,
    diagnostics::{self, error},
    outputs,
    protocol::Diagnostic,
    value::{Value, dynamic_to_json, fulfils, is_wholly_known, object, unknown, with},
};

pub const REPLACING_ARGUMENTS: [&str; 1] = ["name"];

/// Refreshes the outputs. The spec stays as it was written, and the plan finds what differs from it.
pub async fn read(api: Api<'_>, state: &Value) -> Result<Value, Diagnostic> {
    let deployment = api.deployment_at_rest(name_of(state)).await?.filter(is_committed);
    Ok(deployment.map_or(Value::Nil, |deployment| with(state, outputs::current(&deployment))))
}

pub async fn import(api: Api<'_>, name: &str) -> Result<Value, Diagnostic> {
    let Some(deployment) = api.deployment_at_rest(name).await?.filter(is_committed) else {
        return Err(error(
            &format!("There is no deployment {name}"),
            ["Import by name. `settle list` shows them all."],
        ));
    };
    if let Some(stack) = &deployment.stack_id {
        let hint = format!(
            "It belongs to the stack {stack}. `settle release {name} --force` lets go of its resources, and a spec with `adopt: true` takes them over."
        );
        return Err(error(&format!("The deployment {name} cannot be imported"), [hint]));
    }
    Ok(with(
        &object([("name", name.into()), ("spec", Value::Nil), ("run_id", Value::Nil)]),
        outputs::current(&deployment),
    ))
}

/// `api` is `None` while the provider's own arguments are unknown.
pub async fn plan(
    api: Option<Api<'_>>,
    prior: &Value,
    proposed: &Value,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Value, Diagnostic> {
    // After a change of name, Terraform asks again, as for a new resource.
    let is_renamed = !prior.is_nil() && prior["name"] != proposed["name"];
    let is_known = is_wholly_known(&proposed["name"]) && is_wholly_known(&proposed["spec"]);
    let Some(api) = api.filter(|_| is_known && !is_renamed) else {
        let guess = outputs::guessed(if is_renamed { &Value::Nil } else { prior }, &proposed["spec"]);
        return Ok(with(proposed, guess.into_iter().chain([("run_id", unknown())])));
    };
    let (name, (plan, before)) = (name_of(proposed), preview(api, prior, proposed).await?);
    warnings.extend(plan.warnings.iter().map(|warning| diagnostics::of_warning(name, warning)));
    warnings.extend(plan.access.iter().map(|change| diagnostics::of_access(name, change)));
    let is_same_spec = dynamic_to_json(&prior["spec"]) == dynamic_to_json(&proposed["spec"]);
    if is_same_spec && !plan.steps.is_empty() {
        warnings.push(diagnostics::of_drift(name, &plan.steps));
    }
    let is_done = is_same_spec && plan.steps.is_empty() && before.as_ref().is_some_and(|it| it.hold);
    let run_id = if is_done { prior["run_id"].clone() } else { unknown() };
    Ok(with(proposed, outputs::planned(&plan, before.as_ref()).into_iter().chain([("run_id", run_id)])))
}

pub async fn apply(
    api: Api<'_>,
    prior: &Value,
    planned: &Value,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Value, Diagnostic> {
    // The spec is only written differently.
    if is_wholly_known(&planned["run_id"]) {
        return Ok(planned.clone());
    }
    let (name, (plan, before)) = (name_of(planned), preview(api, prior, planned).await?);
    if !fulfils(&with(planned, outputs::planned(&plan, before.as_ref())), planned) {
        let why = "It would now replace something that Terraform's plan keeps. Nothing was changed. Plan again.";
        return Err(error(&format!("{name} has changed since the plan"), [why]));
    }
    let request = with_spec(Call::new(Method::PUT, &["deployments", name]), planned);
    let run = api.run(request.with_query("expect", Some(&plan.digest)), warnings).await?;
    let gone = || error(&format!("{name} was destroyed right after its run"), [format!("See `settle runs {name}`.")]);
    let deployment = api.deployment(name).await?.ok_or_else(gone)?;
    Ok(with(planned, outputs::current(&deployment).into_iter().chain([("run_id", run.id.into())])))
}

pub async fn destroy(api: Api<'_>, state: &Value, warnings: &mut Vec<Diagnostic>) -> Result<(), Diagnostic> {
    if api.deployment(name_of(state)).await?.is_some() {
        api.run(Call::new(Method::DELETE, &["deployments", name_of(state)]), warnings).await?;
    }
    Ok(())
}

/// The installation's plan, and the deployment before it.
async fn preview(
    api: Api<'_>,
    prior: &Value,
    wanted: &Value,
) -> Result<(PlanView, Option<DeploymentView>), Diagnostic> {
    let name = name_of(wanted);
    let before = api.deployment(name).await?;
    // This also stops `-replace`, whose second half would destroy what the first has just taken over.
    if prior.is_nil() && before.as_ref().is_some_and(is_committed) {
        let hint = format!(
            "Import it with the id {name:?}, or choose another name. To replace one of its roles, change that role in the spec."
        );
        return Err(error(&format!("A deployment named {name} exists already"), [hint]));
    }
    let plan: PlanView = api.client.read_to_the_end(&with_spec(Call::plan(name), wanted), |_, _| {}).await?.view;
    Ok((plan, before))
}

fn with_spec(call: Call, state: &Value) -> Call {
    let call = call.with_query("hold", Some("true"));
    match dynamic_to_json(&state["spec"]) {
        Json::String(text) => call.with_text(text),
        spec => call.with_json(&spec),
    }
}

fn name_of(state: &Value) -> &str {
    state["name"].as_str().unwrap_or_default()
}

/// A deployment whose first run was rolled back exists, and has no spec.
fn is_committed(deployment: &DeploymentView) -> bool {
    !deployment.spec.is_null()
}
