//! Stacks that the emulator's CloudFormation drives.

use std::collections::BTreeMap;

use aws_sdk_cloudformation::types::{Capability, Parameter};
use settle_e2e::{Sandbox, eventually};

pub struct Stack {
    pub id: String,
    sandbox: Sandbox,
}

impl Stack {
    pub async fn create(sandbox: &Sandbox, name: &str, template: &str, parameters: &[(&str, &str)]) -> Self {
        let create = sandbox.direct.cloudformation.create_stack().stack_name(name).set_parameters(list(parameters));
        let create = match template.starts_with("http://") {
            true => create.template_url(template),
            false => create.template_body(template),
        };
        let create = create.capabilities(Capability::CapabilityNamedIam).capabilities(Capability::CapabilityAutoExpand);
        Self { id: create.send().await.expect("a stack").stack_id.expect("an id"), sandbox: sandbox.clone() }
    }

    pub async fn update(&self, template: &str, parameters: &[(&str, &str)]) -> &Self {
        let update = self.sandbox.direct.cloudformation.update_stack().stack_name(&self.id).template_body(template);
        update.set_parameters(list(parameters)).send().await.expect("an update");
        self
    }

    pub async fn delete(&self) {
        self.sandbox.direct.cloudformation.delete_stack().stack_name(&self.id).send().await.expect("a deletion");
        self.reaches("DELETE_COMPLETE").await;
    }

    /// Waits until the stack is at rest, asserts its status, and gives its outputs.
    pub async fn reaches(&self, wanted: &str) -> BTreeMap<String, String> {
        let stack = eventually("the stack is at rest", async || {
            let found = self.sandbox.direct.cloudformation.describe_stacks().stack_name(&self.id).send().await;
            let stack = found.expect("the stack").stacks?.pop()?;
            (!stack.stack_status()?.as_str().ends_with("IN_PROGRESS")).then_some(stack)
        })
        .await;
        assert_eq!(stack.stack_status().map(|status| status.as_str()), Some(wanted), "{}", self.reasons().await);
        stack.outputs().iter().filter_map(|output| output.output_key.clone().zip(output.output_value.clone())).collect()
    }

    /// Those of all its events, a line each.
    pub async fn reasons(&self) -> String {
        let events = self.sandbox.direct.cloudformation.describe_stack_events().stack_name(&self.id).send().await;
        let events = events.expect("the stack's events").stack_events.unwrap_or_default();
        events.iter().filter_map(|event| event.resource_status_reason()).collect::<Vec<_>>().join("\n")
    }

    /// A second installation in the sandbox's account, with the template's defaults where `parameters` are silent.
    pub async fn install(sandbox: &Sandbox, name: &str, parameters: &[(&str, &str)]) -> Sandbox {
        let template = format!("{}/settle-sandbox-artifacts/template.json", sandbox.state.emulator);
        let mut installed = sandbox.clone();
        installed.state.outputs =
            Self::create(sandbox, name, &template, parameters).await.reaches("CREATE_COMPLETE").await;
        installed
    }
}

fn list(parameters: &[(&str, &str)]) -> Option<Vec<Parameter>> {
    let parameter =
        |&(key, value): &(&str, &str)| Parameter::builder().parameter_key(key).parameter_value(value).build();
    Some(parameters.iter().map(parameter).collect())
}
