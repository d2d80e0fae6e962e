//! The calls that EC2 refuses and the emulator would accept.

use crate::arn::last_segment;
use crate::aws_error::AwsError;
use crate::exchange::Exchange;
use crate::lag::Fact;

const DESCRIBE_ASSOCIATIONS: &str = "DescribeIamInstanceProfileAssociations";

pub fn end_dry_run(exchange: &Exchange) -> Result<(), AwsError> {
    match exchange.request.is_dry_run() {
        true => Err(AwsError::new(412, "DryRunOperation", "Request would have succeeded, but DryRun flag is set.")),
        false => Ok(()),
    }
}

/// A profile that EC2 has not heard of yet gets the same words as one that never was.
pub async fn check_profile(exchange: &Exchange) -> Result<(), AwsError> {
    let request = &exchange.request;
    let (given, name, field, label) =
        match (request.param("IamInstanceProfile.Arn"), request.param("IamInstanceProfile.Name")) {
            (Some(arn), _) => (arn, last_segment(arn), "arn", "ARN"),
            (None, Some(name)) => (name, name, "name", "name"),
            (None, None) => return Ok(()),
        };
    let invalid = |message| Err(AwsError::new(400, "InvalidParameterValue", message));
    let key = name.to_lowercase();
    let profile = exchange.proxy.upstream.iam("GetInstanceProfile", &[("InstanceProfileName", name)]).await?;
    let arn = profile.field("Arn").filter(|arn| field == "name" || arn == given);
    let is_new = exchange.is_news(Fact::Exists(format!("instanceprofile/{key}")), |faults| faults.ec2_profile);
    let Some(arn) = arn.filter(|_| !is_new) else {
        return invalid(format!(
            "Value ({given}) for parameter iamInstanceProfile.{field} is invalid. Invalid IAM Instance Profile {label}"
        ));
    };
    if profile.field("RoleName").is_none() || exchange.is_news(Fact::ProfileHasRole(key), |faults| faults.ec2_role) {
        return invalid(format!("IAM Instance Profile \"{arn}\" has no associated IAM Roles"));
    }
    Ok(())
}

pub async fn check_associate(exchange: &Exchange) -> Result<(), AwsError> {
    check_profile(exchange).await?;
    let instance = exchange.request.text("InstanceId");
    let filter = [("Filter.1.Name", "instance-id"), ("Filter.1.Value.1", instance)];
    let associations = exchange.proxy.upstream.ec2(&exchange.request.region, DESCRIBE_ASSOCIATIONS, &filter).await?;
    if associations.fields("state").iter().any(|state| state == "associated") {
        let message = format!("There is an existing association for instance {instance}");
        return Err(AwsError::new(400, "IncorrectState", message));
    }
    match state_of(exchange, instance).await?.as_deref() {
        Some("pending" | "terminated") => {
            let message = format!("The instance '{instance}' is not in the 'running' or 'stopped' states.");
            Err(AwsError::new(400, "IncorrectInstanceState", message))
        }
        _ => Ok(()),
    }
}

pub async fn check_replace(exchange: &Exchange) -> Result<(), AwsError> {
    check_profile(exchange).await?;
    let (region, id) = (&exchange.request.region, exchange.request.text("AssociationId"));
    let association = exchange.proxy.upstream.ec2(region, DESCRIBE_ASSOCIATIONS, &[("AssociationId.1", id)]).await?;
    let Some(instance) = association.field("instanceId") else { return Ok(()) };
    let is_active = association.field("state").is_some_and(|state| state == "associated");
    if !is_active || state_of(exchange, &instance).await?.as_deref() != Some("running") {
        return Err(AwsError::new(
            400,
            "IncorrectState",
            format!("The association {id} is not the active association"),
        ));
    }
    Ok(())
}

pub async fn state_of(exchange: &Exchange, instance: &str) -> Result<Option<String>, AwsError> {
    let params = [("InstanceId.1", instance), ("IncludeAllInstances", "true")];
    let status = exchange.proxy.upstream.ec2(&exchange.request.region, "DescribeInstanceStatus", &params).await?;
    let is_booting = exchange.proxy.ec2.instances.is_booting(instance);
    Ok(status.field("name").map(|state| if is_booting && state == "running" { "pending".into() } else { state }))
}
