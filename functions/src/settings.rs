//! The environment variables that the template sets.

use std::{collections::BTreeMap, str::FromStr};

use settle_core::{Installation, Reach, limits::MAX_MEMBER_RUNS};
use settle_spec::{Account, Arn, Guardrails};

#[derive(Clone, Debug)]
pub struct Settings {
    pub(crate) installation: Installation,
    pub(crate) reach: Reach,
    /// The account that the services are connected to. In a member it is not the installation's.
    pub(crate) resource_owner: String,
    pub(crate) table: String,
    pub(crate) bus: String,
    pub(crate) state_machine: String,
    pub(crate) log_group: String,
    /// The ARN pattern of the roles of this installation's functions.
    pub(crate) own_roles: String,
    /// Where a reply to CloudFormation may go besides AWS's own bucket. Only the sandbox sets it.
    pub(crate) extra_reply_origins: Vec<String>,
}

impl Settings {
    pub(crate) fn read(environment: &BTreeMap<String, String>) -> Result<Self, String> {
        let variables = Variables(environment);
        let installation = installation(&variables)?;
        Ok(Self {
            resource_owner: installation.account.id.clone(),
            installation,
            reach: reach(&variables)?,
            table: variables.required("SETTLE_TABLE")?,
            bus: variables.required("SETTLE_BUS")?,
            state_machine: variables.required("SETTLE_STATE_MACHINE")?,
            log_group: variables.text("SETTLE_LOG_GROUP").into(),
            own_roles: variables.required("SETTLE_OWN_ROLES")?,
            extra_reply_origins: variables.list("SETTLE_EXTRA_REPLY_ORIGINS"),
        })
    }
}

fn installation(variables: &Variables) -> Result<Installation, String> {
    const NOT_A_STACK: &str = "SETTLE_STACK_ID is not a stack's ARN";
    // arn:PARTITION:cloudformation:REGION:ACCOUNT:stack/NAME/ID
    let stack_id = variables.required("SETTLE_STACK_ID")?;
    let arn = Arn::parse(&stack_id).ok_or(NOT_A_STACK)?;
    let (name, id) = arn.resource.strip_prefix("stack/").and_then(|rest| rest.split_once('/')).ok_or(NOT_A_STACK)?;
    Ok(Installation {
        id: id.into(),
        name: name.into(),
        account: Account { id: arn.account.into(), region: arn.region.into(), partition: arn.partition.into() },
        guardrails: guardrails(variables)?,
        paused: variables.parsed("SETTLE_PAUSED", "true or false")?,
        max_concurrent_runs: variables.parsed("SETTLE_MAX_CONCURRENT_RUNS", "a whole number")?,
    })
}

fn guardrails(variables: &Variables) -> Result<Guardrails, String> {
    let (path, boundary) = (variables.required("SETTLE_IAM_PATH")?, variables.required("SETTLE_BOUNDARY")?);
    Ok(Guardrails::from_lists(path, boundary, |name| variables.list(&settle_catalog::variable_for(name))))
}

fn reach(variables: &Variables) -> Result<Reach, String> {
    const LIMIT: &str = "SETTLE_MEMBER_RUNS";
    Ok(Reach {
        regions: variables.list("SETTLE_REGIONS"),
        membership_role: variables.required("SETTLE_MEMBERSHIP").ok(),
        max_member_runs: if variables.text(LIMIT).is_empty() {
            MAX_MEMBER_RUNS
        } else {
            variables.parsed(LIMIT, "a whole number")?
        },
    })
}

/// A variable that is blank counts as not set.
struct Variables<'a>(&'a BTreeMap<String, String>);

impl Variables<'_> {
    fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or("", |value| value.trim())
    }

    fn required(&self, name: &str) -> Result<String, String> {
        match self.text(name) {
            "" => Err(format!("the environment variable {name} is not set")),
            value => Ok(value.to_owned()),
        }
    }

    fn parsed<T: FromStr>(&self, name: &str, expected: &str) -> Result<T, String> {
        self.required(name)?.parse().map_err(|_| format!("{name} is not {expected}"))
    }

    fn list(&self, name: &str) -> Vec<String> {
        self.text(name).split(',').map(str::trim).filter(|item| !item.is_empty()).map(Into::into).collect()
    }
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
        let mut samples = environment();
        samples.insert("SETTLE_MEMBER_RUNS".into(), "7".into());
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
