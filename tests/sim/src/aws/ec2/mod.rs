//! Instances: what they are, and how they are read, edited and terminated.

mod associations;
mod launches;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

pub use launches::bare_settings;
use settle_core::ports::{AwsResult, InstanceDetails, InstanceFilter, InstanceState, InstanceView, LaunchSettings};
use settle_spec::{LaunchTemplate, MetadataOptions, Tags};

use super::{Aws, Millis, Timelines, refuse};

pub const DEFAULT_GROUP: &str = "sg-0000000d";
const GROUP_TAG: &str = "aws:autoscaling:groupName";
const STATUS_CHECKS: Millis = 20_000;

#[derive(Default)]
pub struct Ec2 {
    pub instances: Timelines<String, Instance>,
    /// Instance types that no subnet has room for.
    pub sold_out: BTreeSet<String>,
    /// The chance that a launch on a profile that EC2 may not see yet succeeds, without the profile.
    pub bare_launches: f64,
    /// The chance that an instance is terminated by EC2 before it runs.
    pub failed_boots: f64,
    pub ignores_tokens: bool,
    /// The error code with which each of these instance types is refused.
    pub refused_types: BTreeMap<String, &'static str>,
    /// How much longer than usual the instances that are launched from now on take to shut down.
    pub slow_shutdown: Millis,
    /// By name.
    pub templates: BTreeMap<String, Template>,
    /// Tokens are zonal, so they are kept by token and subnet. A refusal for capacity binds one too.
    tokens: BTreeMap<(String, Option<String>), TokenUse>,
    /// Every instance that has ever had a tag, so that a filter need not read all the others.
    by_tag: BTreeMap<(String, String), BTreeSet<String>>,
    instance_of_association: BTreeMap<String, String>,
}

#[derive(Clone, Default)]
pub struct Template {
    pub has_interfaces: bool,
    pub security_groups: Vec<String>,
}

/// The first request that came with a client token, and the ids of the instances launched with it.
type TokenUse = (Arc<LaunchRequest>, Vec<String>);

#[derive(Clone, Debug, PartialEq)]
pub struct LaunchRequest {
    pub token: String,
    pub instance_type: Option<String>,
    pub subnet: Option<String>,
    pub tags: Tags,
    pub settings: LaunchSettings,
}

#[derive(Clone)]
pub struct Instance {
    pub launch: Arc<LaunchRequest>,
    pub runs_at: Millis,
    pub stopped: bool,
    pub ends_at: Option<Millis>,
    pub security_groups: Vec<String>,
    pub tags: Tags,
    /// Of its one volume, whose id is the instance's with `vol` for `i`.
    pub volume_tags: Tags,
    pub metadata: MetadataOptions,
    /// Whether it has termination protection.
    pub is_protected: bool,
    /// How long it takes to shut down.
    shutdown: Millis,
    association: Option<Association>,
}

#[derive(Clone)]
struct Association {
    id: String,
    profile: String,
    ready_at: Millis,
}

impl Instance {
    pub fn state(&self, moment: Millis) -> InstanceState {
        match self.ends_at {
            Some(end) if moment >= end + self.shutdown => InstanceState::Terminated,
            Some(end) if moment >= end => InstanceState::ShuttingDown,
            _ if moment < self.runs_at => InstanceState::Pending,
            _ if self.stopped => InstanceState::Stopped,
            _ => InstanceState::Running,
        }
    }

    pub fn profile(&self) -> Option<&str> {
        self.association.as_ref().map(|association| association.profile.as_str())
    }

    pub fn group(&self) -> Option<&String> {
        self.tags.get(GROUP_TAG)
    }

    /// A hop limit that is not given may be any.
    pub fn has_metadata(&self, wanted: MetadataOptions) -> bool {
        self.metadata == MetadataOptions { hop_limit: wanted.hop_limit.or(self.metadata.hop_limit), ..wanted }
    }

    pub fn is_associated(&self, moment: Millis) -> bool {
        self.association.as_ref().is_some_and(|association| association.ready_at <= moment)
    }
}

impl Ec2 {
    /// Every instance that has ever had this tag.
    pub fn tagged(&self, key: &str, value: &str) -> impl Iterator<Item = &String> + use<'_> {
        self.by_tag.get(&(key.to_owned(), value.to_owned())).into_iter().flatten()
    }

    pub fn launched_with(&self, token: &str) -> Vec<String> {
        let bound = self.tokens.range((token.to_owned(), None)..).take_while(|((other, _), _)| other == token);
        bound.flat_map(|(_, (_, ids))| ids.clone()).collect()
    }

    pub fn template(&self, template: Option<&LaunchTemplate>) -> Option<&Template> {
        self.templates.get(template?.name.as_ref()?)
    }

    pub fn groups_at_launch(&self, listed: &[String], template: Option<&LaunchTemplate>) -> Vec<String> {
        let from_template = self.template(template).map_or(&[][..], |template| &template.security_groups);
        [listed, from_template]
            .into_iter()
            .find(|groups| !groups.is_empty())
            .map_or(vec![DEFAULT_GROUP.into()], Vec::from)
    }

    pub fn instance_of_association(&self, association: &str) -> String {
        self.instance_of_association.get(association).cloned().unwrap_or_default()
    }

    fn index(&mut self, id: &str, tags: &Tags) {
        for (key, value) in tags {
            self.by_tag.entry((key.clone(), value.clone())).or_default().insert(id.into());
        }
    }
}

impl Aws {
    pub fn instances(&mut self, filter: InstanceFilter<'_>) -> Vec<InstanceView> {
        let moment = self.seen(self.delays.describe);
        let candidates: BTreeSet<&String> = match filter {
            InstanceFilter::Ids(ids) => ids.iter().collect(),
            InstanceFilter::Tag { key, values } => {
                values.iter().flat_map(|value| self.ec2.tagged(key, value)).collect()
            }
            InstanceFilter::Profiles(_) => self.ec2.instances.all().map(|(id, _)| id).collect(),
        };
        let views = candidates.into_iter().filter_map(|id| Some(view(id, self.ec2.instances.at(id, moment)?, moment)));
        let matches = |view: &InstanceView| match filter {
            InstanceFilter::Ids(_) => true,
            InstanceFilter::Tag { key, values } => view.tags.get(key).is_some_and(|value| values.contains(value)),
            InstanceFilter::Profiles(arns) => view.profile.as_ref().is_some_and(|arn| arns.contains(arn)),
        };
        views.filter(matches).collect()
    }

    pub fn instance_details(&mut self, ids: &[String]) -> Vec<InstanceDetails> {
        let moment = self.seen(self.delays.describe);
        let details = |id: &String| {
            let Instance { launch, metadata, .. } = self.ec2.instances.at(id, moment)?;
            Some(InstanceDetails {
                id: id.clone(),
                image_id: launch.settings.image_id.clone(),
                instance_type: launch.instance_type.clone(),
                subnet_id: launch.subnet.clone(),
                key_name: launch.settings.key_name.clone(),
                vpc_id: Some("vpc-0000000a".into()),
                metadata_options: *metadata,
                are_metadata_options_pending: false,
            })
        };
        ids.iter().filter_map(details).collect()
    }

    pub fn instances_with_status_ok(&mut self, ids: &[String]) -> Vec<String> {
        let moment = self.seen(self.delays.describe);
        let passes = |it: &Instance| it.state(moment) == InstanceState::Running && moment >= it.runs_at + STATUS_CHECKS;
        ids.iter().filter(|id| self.ec2.instances.at(id, moment).is_some_and(passes)).cloned().collect()
    }

    pub fn terminate(&mut self, ids: &[String]) -> AwsResult<()> {
        let (now, moment) = (self.now, self.seen(self.delays.describe));
        for id in ids {
            // A right that depends on tags is refused for an instance whose tags cannot be found.
            if self.instance_at(id, moment).is_err() && now % 2 == 0 {
                return refuse(403, "UnauthorizedOperation", "You are not authorized to perform this operation.");
            }
            if self.instance_at(id, moment)?.is_protected {
                let message = format!(
                    "The instance '{id}' may not be terminated. Modify its 'disableApiTermination' instance attribute \
                     and try again."
                );
                return refuse(400, "OperationNotPermitted", message);
            }
        }
        for id in ids {
            self.ec2.instances.edit(id, now, |it| it.ends_at = Some(it.ends_at.map_or(now, |end| end.min(now))));
        }
        Ok(())
    }

    pub fn edit_instance(&mut self, id: &str, change: impl FnOnce(&mut Instance)) -> AwsResult<()> {
        let moment = self.seen(self.delays.describe);
        self.instance_at(id, moment)?;
        self.ec2.instances.edit(&id.to_owned(), self.now, change);
        let tags = self.instance_at(id, self.now)?.tags.clone();
        self.ec2.index(id, &tags);
        Ok(())
    }

    /// `id` is an instance's or a volume's.
    pub fn edit_ec2_tags(&mut self, id: &str, change: impl FnOnce(&mut Tags)) -> AwsResult<()> {
        match id.strip_prefix("vol-") {
            Some(serial) => self.edit_instance(&format!("i-{serial}"), |instance| change(&mut instance.volume_tags)),
            None => self.edit_instance(id, |instance| change(&mut instance.tags)),
        }
    }

    fn instance_at(&self, id: &str, moment: Millis) -> AwsResult<&Instance> {
        let missing = || refuse(400, "InvalidInstanceID.NotFound", format!("The instance ID '{id}' does not exist"));
        self.ec2.instances.at(&id.to_owned(), moment).map_or_else(missing, Ok)
    }
}

fn view(id: &str, instance: &Instance, moment: Millis) -> InstanceView {
    let state = instance.state(moment);
    let state_reason = match instance.ends_at {
        Some(end) if state.is_ending() && end == instance.runs_at => "Server.InternalError: Internal error on launch",
        Some(_) if state.is_ending() => "Client.UserInitiatedShutdown: User initiated shutdown",
        _ => "",
    };
    let serial = u32::from_str_radix(&id[id.len() - 4..], 16).unwrap_or_default();
    InstanceView {
        id: id.into(),
        state,
        state_reason: state_reason.into(),
        private_ip: Some(format!("10.0.{}.{}", serial / 256, serial % 256)),
        profile: instance.profile().filter(|_| state != InstanceState::Terminated).map(str::to_owned),
        security_group_ids: instance.security_groups.clone(),
        tags: instance.tags.clone(),
    }
}
