//! Instances, client tokens and profile associations.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use rand::Rng;
use settle_core::ports::{
    AssociationState, AssociationView, AwsResult, InstanceDetails, InstanceFilter, InstanceState, InstanceView,
    LaunchSettings, TemplateView,
};
use settle_spec::{LaunchTemplate, MetadataOptions, Tags};

use super::{Aws, Millis, Timelines, folded, refuse};

pub const DEFAULT_GROUP: &str = "sg-0000000d";
const GROUP_TAG: &str = "aws:autoscaling:groupName";
const SHUTDOWN: Millis = 5_000;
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
    tokens: BTreeMap<(String, Option<String>), Bound>,
    /// Every instance that has ever had a tag, so that a filter need not read all the others.
    by_tag: BTreeMap<(String, String), BTreeSet<String>>,
    instance_of_association: BTreeMap<String, String>,
}

#[derive(Clone, Default)]
pub struct Template {
    pub has_interfaces: bool,
    pub security_groups: Vec<String>,
}

type Bound = (Arc<LaunchRequest>, Vec<String>);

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
    /// Against termination.
    pub is_protected: bool,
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
    pub fn run_instance(&mut self, request: LaunchRequest) -> AwsResult<InstanceView> {
        if request.token.len() > 64 {
            return refuse(400, "InvalidParameterValue", "Client token must be at most 64 characters long");
        }
        let zonal_token = (request.token.clone(), request.subnet.clone());
        if let Some(view) = self.replay_launch(&zonal_token, &request)? {
            return Ok(view);
        }
        self.check_launch(&request)?;
        let mut profile = request.settings.profile.clone();
        if let Some(arn) = &profile {
            self.accept_profile(arn)?;
            let oldest_view = self.now.saturating_sub(self.delays.iam_to_ec2.1);
            if self.profile_is_usable(arn, oldest_view).is_err() && self.rng.random_bool(self.ec2.bare_launches) {
                profile = None;
            }
        }
        let launch = Arc::new(request);
        self.ec2.tokens.entry(zonal_token.clone()).or_insert_with(|| (launch.clone(), Vec::new()));
        if let Some(kind) = launch.instance_type.as_ref().filter(|kind| self.ec2.sold_out.contains(*kind)) {
            let message = format!(
                "We currently do not have sufficient {kind} capacity in the Availability Zone you requested (us-east-1a)."
            );
            return refuse(500, "InsufficientInstanceCapacity", message);
        }
        let id = format!("i-{:017x}", self.serial());
        let runs_at = self.now + self.delays.boot.draw(&mut self.rng);
        let (settings, metadata) = (&launch.settings, launch.settings.metadata_options);
        let instance = Instance {
            runs_at,
            stopped: false,
            ends_at: self.rng.random_bool(self.ec2.failed_boots).then_some(runs_at),
            security_groups: self.ec2.groups_at_launch(&settings.security_group_ids, settings.launch_template.as_ref()),
            volume_tags: launch.tags.clone(),
            metadata: MetadataOptions { hop_limit: metadata.hop_limit.or(Some(1)), ..metadata },
            is_protected: false,
            shutdown: SHUTDOWN + self.ec2.slow_shutdown,
            tags: launch.tags.clone(),
            association: profile.map(|profile| self.new_association(&id, &profile)),
            launch,
        };
        self.ec2.index(&id, &instance.tags);
        self.ec2.tokens.entry(zonal_token).and_modify(|(_, ids)| ids.push(id.clone()));
        let view = view(&id, &instance, self.now);
        self.ec2.instances.set(id, self.now, Some(instance));
        Ok(view)
    }

    /// An instance that Auto Scaling launches. Its id is from a range of its own.
    pub(super) fn launch_member(&mut self, group: &str, profile: Option<&str>) -> String {
        let serial = self.ec2.instances.all().filter(|(_, instance)| instance.group().is_some()).count();
        let id = format!("i-a{serial:016x}");
        let tags = Tags::from([(GROUP_TAG.into(), group.into())]);
        let settings = LaunchSettings { profile: profile.map(Into::into), ..bare_settings() };
        let runs_at = self.now + self.delays.boot.draw(&mut self.rng);
        let association = profile.map(|profile| Association {
            id: format!("iip-assoc-{id}"),
            profile: profile.into(),
            ready_at: runs_at,
        });
        self.ec2.instance_of_association.insert(format!("iip-assoc-{id}"), id.clone());
        let instance = Instance {
            launch: Arc::new(LaunchRequest {
                token: id.clone(),
                instance_type: None,
                subnet: None,
                tags: tags.clone(),
                settings,
            }),
            runs_at,
            stopped: false,
            ends_at: None,
            security_groups: Vec::new(),
            tags,
            volume_tags: Tags::new(),
            metadata: MetadataOptions::default(),
            is_protected: false,
            shutdown: SHUTDOWN,
            association,
        };
        self.ec2.instances.set(id.clone(), self.now, Some(instance));
        id
    }

    fn check_launch(&self, request: &LaunchRequest) -> AwsResult<()> {
        if let Some(code) = request.instance_type.as_ref().and_then(|kind| self.ec2.refused_types.get(kind)) {
            return refuse(400, code, "This instance type cannot be launched.");
        }
        let has_interfaces =
            self.ec2.template(request.settings.launch_template.as_ref()).is_some_and(|it| it.has_interfaces);
        if has_interfaces && (request.subnet.is_some() || !request.settings.security_group_ids.is_empty()) {
            let message = "Network interfaces and an instance-level subnet ID may not be specified on the same request";
            return refuse(400, "InvalidParameterCombination", message);
        }
        Ok(())
    }

    fn replay_launch(
        &self,
        key: &(String, Option<String>),
        request: &LaunchRequest,
    ) -> AwsResult<Option<InstanceView>> {
        let Some((first, ids)) = self.ec2.tokens.get(key).filter(|_| !self.ec2.ignores_tokens) else { return Ok(None) };
        if **first != *request {
            let message =
                "Arguments on this idempotent request are inconsistent with arguments used in previous request(s).";
            return refuse(400, "IdempotentParameterMismatch", message);
        }
        let Some(id) = ids.first() else { return Ok(None) };
        let view = view(id, self.instance_at(id, self.now)?, self.now);
        if view.state == InstanceState::Terminated {
            let message = "The client token you have provided is associated with a terminated instance. Please use a \
                           different client token.";
            return refuse(400, "IdempotentInstanceTerminated", message);
        }
        Ok(Some(view))
    }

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

    pub fn launch_template(&self, template: &LaunchTemplate) -> AwsResult<TemplateView> {
        let Some(found) = self.ec2.template(Some(template)).cloned() else {
            return refuse(400, "InvalidLaunchTemplateName.NotFoundException", "The launch template does not exist.");
        };
        let Template { has_interfaces: has_network_interfaces, security_groups: security_group_ids } = found;
        Ok(TemplateView { has_network_interfaces, security_group_ids, has_security_groups_by_name: false })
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

    pub fn associations(&mut self, ids: &[String]) -> Vec<AssociationView> {
        let moment = self.seen(self.delays.describe);
        let view = |id: &String| {
            let instance =
                self.ec2.instances.at(id, moment).filter(|it| it.state(moment) != InstanceState::Terminated)?;
            let Association { id: association, profile, ready_at } = instance.association.clone()?;
            let state = if moment < ready_at { AssociationState::Associating } else { AssociationState::Associated };
            Some(AssociationView { id: association, instance_id: id.clone(), profile, state })
        };
        ids.iter().filter_map(view).collect()
    }

    pub fn associate(&mut self, id: &str, profile: &str) -> AwsResult<()> {
        let instance = self.instance_at(id, self.now)?;
        if !matches!(instance.state(self.now), InstanceState::Running | InstanceState::Stopped) {
            let message = format!("The instance '{id}' is not in the 'running' or 'stopped' states.");
            return refuse(400, "IncorrectInstanceState", message);
        }
        if instance.association.is_some() {
            return refuse(400, "IncorrectState", format!("There is an existing association for instance {id}"));
        }
        self.put_profile(id, profile)
    }

    pub fn replace_association(&mut self, association: &str, profile: &str) -> AwsResult<()> {
        let id = self.holder_of(association)?;
        let instance = self.instance_at(&id, self.now)?;
        if instance.state(self.now) != InstanceState::Running || !instance.is_associated(self.now) {
            return refuse(
                400,
                "IncorrectState",
                format!("The association {association} is not the active association"),
            );
        }
        self.put_profile(&id, profile)
    }

    pub fn disassociate(&mut self, association: &str) -> AwsResult<()> {
        let id = self.holder_of(association)?;
        self.edit_instance(&id, |instance| instance.association = None)
    }

    fn put_profile(&mut self, id: &str, profile: &str) -> AwsResult<()> {
        self.accept_profile(profile)?;
        let association = self.new_association(id, profile);
        self.edit_instance(id, |instance| instance.association = Some(association))
    }

    fn new_association(&mut self, instance: &str, profile: &str) -> Association {
        let id = format!("iip-assoc-{:017x}", self.serial());
        self.ec2.instance_of_association.insert(id.clone(), instance.into());
        Association { id, profile: profile.into(), ready_at: self.now + self.delays.association.draw(&mut self.rng) }
    }

    fn holder_of(&self, association: &str) -> AwsResult<String> {
        let id = self.ec2.instance_of_association(association);
        match self.ec2.instances.get(&id).and_then(|instance| instance.association.as_ref()) {
            Some(current) if current.id == association => Ok(id),
            _ => refuse(
                400,
                "InvalidAssociationID.NotFound",
                format!("The association ID '{association}' does not exist"),
            ),
        }
    }

    pub(super) fn accept_profile(&mut self, arn: &str) -> AwsResult<()> {
        let moment = self.seen(self.delays.iam_to_ec2);
        self.profile_is_usable(arn, moment)
    }

    fn profile_is_usable(&self, arn: &str, moment: Millis) -> AwsResult<()> {
        let message = match self.profiles.at(&folded(arn), moment).filter(|profile| profile.arn == arn) {
            Some(profile) if profile.role.is_some() => return Ok(()),
            Some(_) => format!("IAM Instance Profile \"{arn}\" has no associated IAM Roles"),
            None => format!(
                "Value ({arn}) for parameter iamInstanceProfile.arn is invalid. Invalid IAM Instance Profile ARN"
            ),
        };
        refuse(400, "InvalidParameterValue", message)
    }

    fn instance_at(&self, id: &str, moment: Millis) -> AwsResult<&Instance> {
        let missing = || refuse(400, "InvalidInstanceID.NotFound", format!("The instance ID '{id}' does not exist"));
        self.ec2.instances.at(&id.to_owned(), moment).map_or_else(missing, Ok)
    }
}

pub fn bare_settings() -> LaunchSettings {
    LaunchSettings {
        image_id: Some("ami-00000000000000000".into()),
        profile: None,
        security_group_ids: Vec::new(),
        key_name: None,
        user_data: None,
        root_volume: None,
        launch_template: None,
        metadata_options: MetadataOptions::default(),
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
