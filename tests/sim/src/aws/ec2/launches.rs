//! Launches, their client tokens and their templates.

use std::sync::Arc;

use rand::Rng;
use settle_core::ports::{AwsResult, InstanceState, InstanceView, LaunchSettings, TemplateView};
use settle_spec::{LaunchTemplate, MetadataOptions, Tags};

use super::{Association, GROUP_TAG, Instance, LaunchRequest, Template, view};
use crate::aws::{Aws, Millis, refuse};

const SHUTDOWN: Millis = 5_000;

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
    pub(in crate::aws) fn launch_member(&mut self, group: &str, profile: Option<&str>) -> String {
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

    pub fn launch_template(&self, template: &LaunchTemplate) -> AwsResult<TemplateView> {
        let Some(found) = self.ec2.template(Some(template)).cloned() else {
            return refuse(400, "InvalidLaunchTemplateName.NotFoundException", "The launch template does not exist.");
        };
        let Template { has_interfaces: has_network_interfaces, security_groups: security_group_ids } = found;
        Ok(TemplateView { has_network_interfaces, security_group_ids, has_security_groups_by_name: false })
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
