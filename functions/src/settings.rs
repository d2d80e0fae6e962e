//! The environment variables that the template sets.

use std::collections::BTreeMap;

use settle_core::Installation;
use settle_spec::{Account, Arn, Guardrails};

#[derive(Debug)]
pub struct Settings {
    pub(crate) installation: Installation,
    pub(crate) table: String,
    pub(crate) bus: String,
    pub(crate) state_machine: String,
    /// The ARN pattern of the roles of this installation's functions.
    pub(crate) own_roles: String,
    /// Where else a CloudFormation reply may go. The template has no way to set it; the sandbox does.
    pub(crate) extra_reply_origins: Vec<String>,
}

impl Settings {
    pub(crate) fn read(environment: &BTreeMap<String, String>) -> Result<Self, String> {
        let optional = |name: &str| environment.get(name).map_or("", |value| value.trim());
        let required = |name| match optional(name) {
            "" => Err(format!("the environment variable {name} is not set")),
            value => Ok(value.to_owned()),
        };
        let list =
            |name| optional(name).split(',').map(str::trim).filter(|it| !it.is_empty()).map(Into::into).collect();
        let (name, id, account) = stack(&required("SETTLE_STACK_ID")?).ok_or("SETTLE_STACK_ID is not a stack's ARN")?;
        let guardrails = Guardrails {
            path: required("SETTLE_IAM_PATH")?,
            boundary: required("SETTLE_BOUNDARY")?,
            own_resources: list("SETTLE_OWN_RESOURCES"),
            allowed_boundaries: list("SETTLE_ALLOWED_BOUNDARIES"),
            allowed_principals: list("SETTLE_ALLOWED_PRINCIPALS"),
            allowed_oidc_subjects: list("SETTLE_ALLOWED_OIDC_SUBJECTS"),
            attachable_targets: list("SETTLE_ATTACHABLE_TARGETS"),
            attachable_policies: list("SETTLE_ATTACHABLE_POLICIES"),
            passable_roles: list("SETTLE_PASSABLE_ROLES"),
            managed_functions: list("SETTLE_MANAGED_FUNCTIONS"),
            managed_instances: list("SETTLE_MANAGED_INSTANCES"),
            managed_buckets: list("SETTLE_MANAGED_BUCKETS"),
            adoptable: list("SETTLE_ADOPTABLE"),
        };
        let paused = required("SETTLE_PAUSED")?.parse().map_err(|_| "SETTLE_PAUSED is neither true nor false")?;
        let max_concurrent_runs = (required("SETTLE_MAX_CONCURRENT_RUNS")?.parse())
            .map_err(|_| "SETTLE_MAX_CONCURRENT_RUNS is not a whole number")?;
        Ok(Self {
            installation: Installation { id, name, account, guardrails, paused, max_concurrent_runs },
            table: required("SETTLE_TABLE")?,
            bus: required("SETTLE_BUS")?,
            state_machine: required("SETTLE_STATE_MACHINE")?,
            own_roles: required("SETTLE_OWN_ROLES")?,
            extra_reply_origins: list("SETTLE_EXTRA_REPLY_ORIGINS"),
        })
    }
}

/// The name, unique id and home in `arn:PARTITION:cloudformation:REGION:ACCOUNT:stack/NAME/ID`.
fn stack(arn: &str) -> Option<(String, String, Account)> {
    let arn = Arn::parse(arn)?;
    let (name, id) = arn.resource.strip_prefix("stack/")?.split_once('/')?;
    let account = Account { id: arn.account.into(), region: arn.region.into(), partition: arn.partition.into() };
    Some((name.into(), id.into(), account))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fakes::environment;

    #[test]
    fn the_installation_comes_from_the_stack_id_and_an_empty_list_holds_nothing() {
        let mut environment = environment();
        environment.insert("SETTLE_ADOPTABLE".into(), String::new());
        environment.insert("SETTLE_ALLOWED_PRINCIPALS".into(), "111122223333, 444455556666,".into());
        let Installation { id, name, account, guardrails, .. } = Settings::read(&environment).unwrap().installation;
        assert_eq!([id, name, account.region], ["0f3c", "settle", "eu-west-1"]);
        assert_eq!(guardrails.allowed_principals, ["111122223333", "444455556666"]);
        assert!(guardrails.adoptable.is_empty());
    }

    #[test]
    fn the_template_sets_each_variable_that_is_read_and_no_other() {
        let template = settle_xtask::yaml::parse(include_str!("../../infra/template.yaml")).unwrap();
        let variables = template["Globals"]["Function"]["Environment"]["Variables"].as_object().unwrap();
        let samples = environment();
        let sample = |name: &String| samples.get(name).map_or("one,two", String::as_str).to_owned();
        let deployed: BTreeMap<String, String> = variables.keys().map(|name| (name.clone(), sample(name))).collect();

        let settings = Settings::read(&deployed).unwrap();
        let guardrails = format!("{:?}", settings.installation.guardrails);
        assert!(!guardrails.contains("[]"), "the template does not set a list: {guardrails}");
        assert!(settings.extra_reply_origins.is_empty());

        for name in deployed.keys() {
            let mut others = deployed.clone();
            others.remove(name);
            let is_ignored = Settings::read(&others).is_ok_and(|read| format!("{read:?}") == format!("{settings:?}"));
            assert!(!is_ignored, "nothing reads {name}");
        }
    }

    #[test]
    fn a_missing_variable_is_named() {
        let mut environment = environment();
        environment.remove("SETTLE_BOUNDARY");
        assert!(Settings::read(&environment).err().unwrap().contains("SETTLE_BOUNDARY"));
    }
}
