//! The facts that IAM would use to authorize a write and that are not in the call itself.

use std::collections::BTreeMap;

use roxmltree::Document;
use serde::{Deserialize, Serialize};

use crate::{arn::last_segment, aws_error::AwsError, request::Request, upstream::Upstream, xml};

/// The account just before a write, so that a policy can be evaluated against the call. What is absent did not exist.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Subjects {
    /// The ARN of the role, user or group.
    pub principal: Option<String>,
    /// That principal's permissions boundary.
    pub boundary: Option<String>,
    /// The ARN of the instance profile.
    pub profile: Option<String>,
    /// The ARN of the role in that profile.
    pub profile_role: Option<String>,
    /// The tags of each instance, by its id.
    pub instances: BTreeMap<String, BTreeMap<String, String>>,
}

impl Subjects {
    pub(crate) async fn of(request: &Request, upstream: &Upstream) -> Result<Self, AwsError> {
        let mut subjects = Self::default();
        for (parameter, action) in [("RoleName", "GetRole"), ("UserName", "GetUser"), ("GroupName", "GetGroup")] {
            if let Some(name) = request.param(parameter) {
                let reply = upstream.iam(action, &[(parameter, name)]).await?;
                subjects.principal = reply.field("Arn");
                subjects.boundary = reply.field("PermissionsBoundaryArn");
            }
        }
        let profile = ["InstanceProfileName", "IamInstanceProfile.Name", "IamInstanceProfile.Arn"];
        if let Some(profile) = profile.into_iter().find_map(|name| request.param(name)) {
            let reply = upstream.iam("GetInstanceProfile", &[("InstanceProfileName", last_segment(profile))]).await?;
            let arn_with = |kind| reply.fields("Arn").into_iter().find(|arn| arn.contains(kind));
            subjects.profile = arn_with(":instance-profile/");
            subjects.profile_role = arn_with(":role/");
        }
        for id in instance_ids(request, upstream).await? {
            let reply = upstream.ec2(&request.region, "DescribeInstances", &[("InstanceId.1", &id)]).await?;
            if reply.field("instanceId").is_some() {
                subjects.instances.insert(id, tags(&reply.text()));
            }
        }
        Ok(subjects)
    }
}

async fn instance_ids(request: &Request, upstream: &Upstream) -> Result<Vec<String>, AwsError> {
    if let Some(id) = request.param("AssociationId") {
        let action = "DescribeIamInstanceProfileAssociations";
        return Ok(upstream.ec2(&request.region, action, &[("AssociationId.1", id)]).await?.fields("instanceId"));
    }
    let named = [request.list("InstanceId"), request.list("ResourceId"), Vec::from_iter(request.param("InstanceId"))];
    Ok(named.concat().into_iter().filter(|id| id.starts_with("i-")).map(str::to_owned).collect())
}

fn tags(instance: &str) -> BTreeMap<String, String> {
    let Ok(document) = Document::parse(instance) else { return BTreeMap::new() };
    let items = xml::named(document.root(), "tagSet").flat_map(|set| xml::named(set, "item"));
    items.map(|tag| (xml::text_of(tag, "key").into(), xml::text_of(tag, "value").into())).collect()
}
