//! The calls that EC2 refuses and the emulator would accept.

use super::instances::Instances;
use crate::{
    arn::last_segment,
    aws_error::AwsError,
    exchange::Exchange,
    lag::{Fact, Lag},
    xml,
};

const DESCRIBE_ASSOCIATIONS: &str = "DescribeIamInstanceProfileAssociations";
const NO_PROFILE: &str = "Invalid IAM Instance Profile";

/// EC2 reports a dry run's success as an error.
pub fn end_dry_run(exchange: &Exchange) -> Result<(), AwsError> {
    if exchange.request.is_dry_run() {
        return Err(AwsError::new(412, "DryRunOperation", "Request would have succeeded, but DryRun flag is set."));
    }
    Ok(())
}

/// Refuses a call that names an instance which its replica has not seen yet.
pub fn check_instances_known(exchange: &Exchange) -> Result<(), AwsError> {
    for id in exchange.request.list("InstanceId").into_iter().chain(exchange.request.param("InstanceId")) {
        if exchange.meets_lag(Lag::Ec2Reads, &Fact::Exists(id.to_owned())) {
            let message = format!("The instance ID '{id}' does not exist");
            return Err(AwsError::new(400, "InvalidInstanceID.NotFound", message));
        }
    }
    Ok(())
}

/// Checks the profile that the call names, or else that of its launch template.
pub async fn check_profile(exchange: &Exchange) -> Result<(), AwsError> {
    let request = &exchange.request;
    match request.param("IamInstanceProfile.Arn").or(request.param("IamInstanceProfile.Name")) {
        Some(profile) => check_profile_is_usable(exchange, profile).await,
        None => check_profile_of_template(exchange, "LaunchTemplate").await,
    }
}

/// Checks the profile of the template version that the parameters below `prefix` name, if they name one.
pub async fn check_profile_of_template(exchange: &Exchange, prefix: &str) -> Result<(), AwsError> {
    let request = &exchange.request;
    let given = |field| Some((field, request.param(&format!("{prefix}.{field}"))?));
    let Some(template) = given("LaunchTemplateId").or(given("LaunchTemplateName")) else { return Ok(()) };
    let version = ("LaunchTemplateVersion.1", given("Version").map_or("$Default", |(_, version)| version));
    let found =
        exchange.proxy.upstream.ec2(&request.region, "DescribeLaunchTemplateVersions", &[template, version]).await?;
    let text = found.text();
    let Ok(document) = roxmltree::Document::parse(&text) else { return Ok(()) };
    let profile = xml::named(document.root(), "iamInstanceProfile")
        .flat_map(|it| ["arn", "name"].map(|field| xml::text_of(it, field)))
        .find(|it| !it.is_empty())
        .map(str::to_owned);
    match profile {
        Some(profile) => check_profile_is_usable(exchange, &profile).await,
        None => Ok(()),
    }
}

/// A profile that EC2 has not seen yet gets the same error as one that does not exist.
async fn check_profile_is_usable(exchange: &Exchange, name_or_arn: &str) -> Result<(), AwsError> {
    let given_arn = name_or_arn.starts_with("arn:").then_some(name_or_arn);
    let name = last_segment(name_or_arn);
    let invalid = |message| Err(AwsError::new(400, "InvalidParameterValue", message));
    let key = name.to_lowercase();
    let profile = exchange.proxy.upstream.iam("GetInstanceProfile", &[("InstanceProfileName", name)]).await?;
    let arn = profile.field("Arn").unwrap_or_default();
    let exists = !arn.is_empty() && given_arn.is_none_or(|given| given == arn);
    if !exists || exchange.meets_lag(Lag::Ec2Profile, &Fact::Exists(format!("instanceprofile/{key}"))) {
        return invalid(match given_arn {
            Some(arn) => format!("Value ({arn}) for parameter iamInstanceProfile.arn is invalid. {NO_PROFILE} ARN"),
            None => format!("Value ({name}) for parameter iamInstanceProfile.name is invalid. {NO_PROFILE} name"),
        });
    }
    if profile.field("RoleName").is_none() || exchange.meets_lag(Lag::Ec2Role, &Fact::ProfileHasRole(key)) {
        return invalid(format!("IAM Instance Profile \"{arn}\" has no associated IAM Roles"));
    }
    Ok(())
}

pub async fn check_associate(exchange: &Exchange, instances: &Instances) -> Result<(), AwsError> {
    check_profile(exchange).await?;
    let instance = exchange.request.text("InstanceId");
    let filter = [("Filter.1.Name", "instance-id"), ("Filter.1.Value.1", instance)];
    let associations = exchange.proxy.upstream.ec2(&exchange.request.region, DESCRIBE_ASSOCIATIONS, &filter).await?;
    if associations.fields("state").iter().any(|state| state == "associated") {
        let message = format!("There is an existing association for instance {instance}");
        return Err(AwsError::new(400, "IncorrectState", message));
    }
    match instances.state_of(exchange, instance).await?.as_deref() {
        Some("pending" | "terminated") => {
            let message = format!("The instance '{instance}' is not in the 'running' or 'stopped' states.");
            Err(AwsError::new(400, "IncorrectInstanceState", message))
        }
        _ => Ok(()),
    }
}

pub async fn check_replace(exchange: &Exchange, instances: &Instances) -> Result<(), AwsError> {
    check_profile(exchange).await?;
    let region = &exchange.request.region;
    let id = exchange.request.text("AssociationId");
    let association = exchange.proxy.upstream.ec2(region, DESCRIBE_ASSOCIATIONS, &[("AssociationId.1", id)]).await?;
    let Some(instance) = association.field("instanceId") else { return Ok(()) };
    let is_active = association.field("state").is_some_and(|state| state == "associated");
    if !is_active || instances.state_of(exchange, &instance).await?.as_deref() != Some("running") {
        let message = format!("The association {id} is not the active association");
        return Err(AwsError::new(400, "IncorrectState", message));
    }
    Ok(())
}
