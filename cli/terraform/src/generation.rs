//! `settle_generation`. It exists only to be destroyed, which Terraform does after all that depends on it has moved.

use settle_client::Call;

use crate::{api::Api, protocol::Diagnostic, value::Value};

pub const REPLACING_ARGUMENTS: [&str; 2] = ["deployment", "generation"];

pub async fn destroy(api: Api<'_>, state: &Value, warnings: &mut Vec<Diagnostic>) -> Result<(), Diagnostic> {
    let name = state["deployment"].as_str().unwrap_or_default();
    let last = state["generation"].as_u64().unwrap_or_default();
    let kept = api.deployment_at_rest(name).await?.map(|deployment| deployment.kept).unwrap_or_default();
    if kept.iter().filter_map(|it| it.generation).any(|generation| u64::from(generation) <= last) {
        let request = Call::post(&["deployments", name, "retire"]).with_query("through", Some(&last.to_string()));
        api.run(request, warnings).await?;
    }
    Ok(())
}
