use aws_sdk_ec2::{
    Client,
    types::{
        BlockDeviceMapping, EbsBlockDevice, Filter, HttpTokensState, IamInstanceProfileAssociation,
        IamInstanceProfileAssociationState, IamInstanceProfileSpecification, Instance, InstanceMetadataOptionsRequest,
        InstanceMetadataOptionsState, InstanceNetworkInterface, InstanceStateName, InstanceStatusSummary,
        LaunchTemplateSpecification, ResourceType, SummaryStatus, Tag, TagSpecification,
    },
};
use base64::{Engine, prelude::BASE64_STANDARD};
use settle_core::ports::{
    AssociationState, AssociationView, AwsError, AwsResult, Ec2, Ec2Reader, InstanceDetails, InstanceFilter,
    InstanceState, InstanceView, Launch, TemplateView,
};
use settle_spec::{HttpTokens, LaunchTemplate, MetadataOptions, RootVolume, Tags};

use crate::{
    connection::{Connection, Patience},
    error::{Raw, required},
    pages::all_pages,
};

const MAX_FILTER_VALUES: usize = 200;
const MAX_STATUS_IDS: usize = 100;

pub struct Ec2Adapter {
    reads: Client,
    writes: Client,
}

impl Ec2Adapter {
    pub fn new(connection: &Connection) -> Self {
        let client = |patience| Client::new(&connection.config("EC2", patience));
        Self { reads: client(Patience::READ), writes: client(Patience::WRITE) }
    }

    async fn describe_instances(&self, filter: &str, values: &[String]) -> AwsResult<Vec<Instance>> {
        let mut found = Vec::new();
        for values in values.chunks(MAX_FILTER_VALUES) {
            let request = self.reads.describe_instances().filters(sdk_filter(filter, values)).max_results(1000);
            let reservations = all_pages!(request, "ec2:DescribeInstances", |page| page.reservations);
            found.extend(reservations.into_iter().flatten().flat_map(|it| it.instances.unwrap_or_default()));
        }
        Ok(found)
    }
}

#[async_trait::async_trait]
impl Ec2Reader for Ec2Adapter {
    async fn instances(&self, filter: InstanceFilter<'_>) -> AwsResult<Vec<InstanceView>> {
        let (name, values) = match filter {
            InstanceFilter::Ids(ids) => ("instance-id".to_owned(), ids),
            InstanceFilter::Tag { key, values } => (format!("tag:{key}"), values),
            InstanceFilter::Profiles(arns) => ("iam-instance-profile.arn".to_owned(), arns),
        };
        // EC2 reads * and ? in a value as wildcards, and an IAM path may hold both.
        let matches = |instance: &InstanceView| {
            let value = match filter {
                InstanceFilter::Ids(_) => Some(&instance.id),
                InstanceFilter::Tag { key, .. } => instance.tags.get(key),
                InstanceFilter::Profiles(_) => instance.profile.as_ref(),
            };
            value.is_some_and(|value| values.contains(value))
        };
        Ok(self
            .describe_instances(&name, values)
            .await?
            .into_iter()
            .filter_map(instance_view)
            .filter(matches)
            .collect())
    }

    async fn instance_details(&self, ids: &[String]) -> AwsResult<Vec<InstanceDetails>> {
        Ok(self.describe_instances("instance-id", ids).await?.into_iter().filter_map(instance_details).collect())
    }

    async fn launch_template(&self, template: &LaunchTemplate) -> AwsResult<TemplateView> {
        const ACTION: &str = "ec2:DescribeLaunchTemplateVersions";
        let request = (self.reads.describe_launch_template_versions())
            .set_launch_template_id(template.id.clone())
            .set_launch_template_name(template.name.clone())
            .versions(template.version.as_deref().unwrap_or("$Default"));
        let versions = request.send().await.raw(ACTION)?.launch_template_versions;
        let data = versions.into_iter().flatten().find_map(|version| version.launch_template_data);
        Ok(data.map_or_else(TemplateView::default, |data| TemplateView {
            has_network_interfaces: !data.network_interfaces().is_empty(),
            security_group_ids: data.security_group_ids().into(),
            has_security_groups_by_name: !data.security_groups().is_empty(),
        }))
    }

    async fn default_security_group(&self, vpc_id: &str) -> AwsResult<Option<String>> {
        let request = (self.reads.describe_security_groups())
            .filters(sdk_filter("vpc-id", &[vpc_id.into()]))
            .filters(sdk_filter("group-name", &["default".into()]));
        let groups = request.send().await.raw("ec2:DescribeSecurityGroups")?.security_groups;
        Ok(groups.into_iter().flatten().find_map(|group| group.group_id))
    }
}

#[async_trait::async_trait]
impl Ec2 for Ec2Adapter {
    async fn run_instance(&self, launch: &Launch<'_>) -> AwsResult<InstanceView> {
        const ACTION: &str = "ec2:RunInstances";
        let settings = launch.settings;
        let tags_on = |kind| TagSpecification::builder().resource_type(kind).set_tags(sdk_tags(launch.tags)).build();
        let root = settings.root_volume.as_ref().map(|volume| root_mapping(volume, launch.root_device_name));
        let request = (self.writes.run_instances().min_count(1).max_count(1))
            .client_token(&launch.client_token)
            .set_image_id(settings.image_id.clone())
            .set_instance_type(launch.instance_type.map(Into::into))
            .set_subnet_id(launch.subnet_id.map(Into::into))
            .set_security_group_ids(Some(settings.security_group_ids.clone()).filter(|groups| !groups.is_empty()))
            .set_iam_instance_profile(settings.profile.as_deref().map(sdk_profile))
            .set_key_name(settings.key_name.clone())
            .set_user_data(settings.user_data.as_ref().map(|text| BASE64_STANDARD.encode(text)))
            .set_block_device_mappings(root.map(|mapping| vec![mapping]))
            .set_launch_template(settings.launch_template.clone().map(sdk_template))
            // Whatever the template says: a rollback must be able to terminate it.
            .set_disable_api_termination(settings.launch_template.as_ref().map(|_| false))
            .metadata_options(sdk_metadata_options(settings.metadata_options))
            .tag_specifications(tags_on(ResourceType::Instance))
            .tag_specifications(tags_on(ResourceType::Volume));
        let reply = request.send().await.raw(ACTION)?;
        required(reply.instances.into_iter().flatten().find_map(instance_view), ACTION, "instance")
    }

    async fn instances_with_status_ok(&self, ids: &[String]) -> AwsResult<Vec<String>> {
        let passes =
            |check: Option<&InstanceStatusSummary>| check.and_then(|it| it.status()) == Some(&SummaryStatus::Ok);
        let mut found = Vec::new();
        for ids in ids.chunks(MAX_STATUS_IDS) {
            let request = self.reads.describe_instance_status().set_instance_ids(Some(ids.to_vec()));
            let pages = all_pages!(request, "ec2:DescribeInstanceStatus", |page| page.instance_statuses);
            let ok =
                pages.into_iter().flatten().filter(|it| passes(it.instance_status()) && passes(it.system_status()));
            found.extend(ok.filter_map(|status| status.instance_id));
        }
        Ok(found)
    }

    async fn terminate(&self, ids: &[String]) -> AwsResult<()> {
        let request = self.writes.terminate_instances().set_instance_ids(Some(ids.to_vec()));
        request.send().await.raw("ec2:TerminateInstances").map(drop)
    }

    async fn root_device_name(&self, image_id: &str) -> AwsResult<String> {
        const ACTION: &str = "ec2:DescribeImages";
        let reply = self.reads.describe_images().image_ids(image_id).send().await.raw(ACTION)?;
        // For an image that was deregistered or is not shared, EC2 sends an empty list in place of this error.
        let missing = || AwsError::without_code(ACTION, 400, format!("there is no image {image_id}"));
        let image = reply.images.into_iter().flatten().next().ok_or_else(missing)?;
        required(image.root_device_name, ACTION, "root device")
    }

    async fn set_security_groups(&self, id: &str, groups: &[String]) -> AwsResult<()> {
        let instances = self.describe_instances("instance-id", &[id.into()]).await?;
        // EC2 takes groups for the instance itself only while that has a single interface.
        if let Some(interface) = instances.first().and_then(first_of_several_interfaces) {
            let request = (self.writes.modify_network_interface_attribute())
                .set_network_interface_id(interface.network_interface_id.clone())
                .set_groups(Some(groups.to_vec()));
            return request.send().await.raw("ec2:ModifyNetworkInterfaceAttribute").map(drop);
        }
        let request = self.writes.modify_instance_attribute().instance_id(id).set_groups(Some(groups.to_vec()));
        request.send().await.raw("ec2:ModifyInstanceAttribute").map(drop)
    }

    async fn set_metadata_options(&self, id: &str, options: MetadataOptions) -> AwsResult<()> {
        let options = sdk_metadata_options(options);
        let request = (self.writes.modify_instance_metadata_options().instance_id(id))
            .set_http_tokens(options.http_tokens)
            .set_http_put_response_hop_limit(options.http_put_response_hop_limit);
        request.send().await.raw("ec2:ModifyInstanceMetadataOptions").map(drop)
    }

    async fn volumes_tagged(&self, key: &str, value: &str) -> AwsResult<Vec<String>> {
        let request = self.reads.describe_volumes().filters(sdk_filter(&format!("tag:{key}"), &[value.into()]));
        let volumes = all_pages!(request, "ec2:DescribeVolumes", |page| page.volumes);
        Ok(volumes.into_iter().flatten().filter_map(|volume| volume.volume_id).collect())
    }

    async fn create_tags(&self, id: &str, tags: &Tags) -> AwsResult<()> {
        self.writes.create_tags().resources(id).set_tags(sdk_tags(tags)).send().await.raw("ec2:CreateTags").map(drop)
    }

    async fn delete_tags(&self, id: &str, keys: &[String]) -> AwsResult<()> {
        // With no keys, EC2 would delete every tag.
        if keys.is_empty() {
            return Ok(());
        }
        let tags = keys.iter().map(|key| Tag::builder().key(key).build()).collect();
        self.writes.delete_tags().resources(id).set_tags(Some(tags)).send().await.raw("ec2:DeleteTags").map(drop)
    }

    async fn associations(&self, instance_ids: &[String]) -> AwsResult<Vec<AssociationView>> {
        let mut found = Vec::new();
        for ids in instance_ids.chunks(MAX_FILTER_VALUES) {
            let request =
                self.reads.describe_iam_instance_profile_associations().filters(sdk_filter("instance-id", ids));
            let action = "ec2:DescribeIamInstanceProfileAssociations";
            let pages = all_pages!(request, action, |page| page.iam_instance_profile_associations);
            found.extend(pages.into_iter().flatten().filter_map(association_view));
        }
        Ok(found)
    }

    async fn associate(&self, instance_id: &str, profile: &str) -> AwsResult<()> {
        let request = self.writes.associate_iam_instance_profile().instance_id(instance_id);
        request.iam_instance_profile(sdk_profile(profile)).send().await.raw("ec2:AssociateIamInstanceProfile").map(drop)
    }

    async fn replace_association(&self, association_id: &str, profile: &str) -> AwsResult<()> {
        let request = (self.writes.replace_iam_instance_profile_association())
            .association_id(association_id)
            .iam_instance_profile(sdk_profile(profile));
        request.send().await.raw("ec2:ReplaceIamInstanceProfileAssociation").map(drop)
    }

    async fn disassociate(&self, association_id: &str) -> AwsResult<()> {
        let request = self.writes.disassociate_iam_instance_profile().association_id(association_id);
        request.send().await.raw("ec2:DisassociateIamInstanceProfile").map(drop)
    }
}

fn first_of_several_interfaces(instance: &Instance) -> Option<&InstanceNetworkInterface> {
    let is_first = |interface: &&InstanceNetworkInterface| {
        interface.attachment().is_some_and(|it| it.device_index == Some(0) && it.network_card_index.unwrap_or(0) == 0)
    };
    instance.network_interfaces().iter().find(is_first).filter(|_| instance.network_interfaces().len() > 1)
}

fn instance_details(instance: Instance) -> Option<InstanceDetails> {
    let options = instance.metadata_options.as_ref();
    let is_optional = options.and_then(|it| it.http_tokens()) == Some(&HttpTokensState::Optional);
    Some(InstanceDetails {
        metadata_options: MetadataOptions {
            http_tokens: if is_optional { HttpTokens::Optional } else { HttpTokens::Required },
            hop_limit: options.and_then(|it| it.http_put_response_hop_limit).map(i32::unsigned_abs),
        },
        are_metadata_options_pending: options.and_then(|it| it.state()) == Some(&InstanceMetadataOptionsState::Pending),
        id: instance.instance_id?,
        image_id: instance.image_id,
        instance_type: instance.instance_type.map(|kind| kind.as_str().into()),
        subnet_id: instance.subnet_id,
        key_name: instance.key_name,
        vpc_id: instance.vpc_id,
    })
}

fn instance_view(instance: Instance) -> Option<InstanceView> {
    let groups = first_of_several_interfaces(&instance).map_or(instance.security_groups(), |first| first.groups());
    let security_group_ids = groups.iter().filter_map(|group| group.group_id.clone()).collect();
    let state = match instance.state.and_then(|state| state.name) {
        Some(InstanceStateName::Running) => InstanceState::Running,
        Some(InstanceStateName::Stopping) => InstanceState::Stopping,
        Some(InstanceStateName::Stopped) => InstanceState::Stopped,
        Some(InstanceStateName::ShuttingDown) => InstanceState::ShuttingDown,
        Some(InstanceStateName::Terminated) => InstanceState::Terminated,
        // An unknown state counts as neither ready nor gone.
        _ => InstanceState::Pending,
    };
    Some(InstanceView {
        id: instance.instance_id?,
        state,
        state_reason: instance.state_reason.and_then(|reason| reason.message).unwrap_or_default(),
        private_ip: instance.private_ip_address,
        profile: instance.iam_instance_profile.and_then(|profile| profile.arn),
        security_group_ids,
        tags: (instance.tags.into_iter().flatten())
            .filter_map(|tag| Some((tag.key?, tag.value.unwrap_or_default())))
            .collect(),
    })
}

fn association_view(association: IamInstanceProfileAssociation) -> Option<AssociationView> {
    let state = match association.state {
        Some(IamInstanceProfileAssociationState::Associated) => AssociationState::Associated,
        Some(IamInstanceProfileAssociationState::Disassociating) => AssociationState::Disassociating,
        Some(IamInstanceProfileAssociationState::Disassociated) => AssociationState::Disassociated,
        _ => AssociationState::Associating,
    };
    Some(AssociationView {
        id: association.association_id?,
        instance_id: association.instance_id?,
        profile: association.iam_instance_profile?.arn?,
        state,
    })
}

fn root_mapping(volume: &RootVolume, device_name: Option<&str>) -> BlockDeviceMapping {
    let ebs = EbsBlockDevice::builder()
        .set_volume_size(volume.size.map(u32::cast_signed))
        .set_volume_type(volume.volume_type.as_deref().map(Into::into))
        .set_iops(volume.iops.map(u32::cast_signed))
        .set_throughput(volume.throughput.map(u32::cast_signed))
        // EC2 refuses a key without this.
        .set_encrypted(volume.encrypted.or(volume.kms_key_id.as_ref().map(|_| true)))
        .set_kms_key_id(volume.kms_key_id.clone())
        // Whatever the image says: a rollback must leave no volume behind.
        .delete_on_termination(true);
    BlockDeviceMapping::builder().set_device_name(device_name.map(Into::into)).ebs(ebs.build()).build()
}

fn sdk_template(template: LaunchTemplate) -> LaunchTemplateSpecification {
    LaunchTemplateSpecification::builder()
        .set_launch_template_id(template.id)
        .set_launch_template_name(template.name)
        .set_version(template.version)
        .build()
}

fn sdk_metadata_options(options: MetadataOptions) -> InstanceMetadataOptionsRequest {
    InstanceMetadataOptionsRequest::builder()
        .http_tokens(match options.http_tokens {
            HttpTokens::Required => HttpTokensState::Required,
            HttpTokens::Optional => HttpTokensState::Optional,
        })
        .set_http_put_response_hop_limit(options.hop_limit.map(u32::cast_signed))
        .build()
}

fn sdk_profile(arn: &str) -> IamInstanceProfileSpecification {
    IamInstanceProfileSpecification::builder().arn(arn).build()
}

fn sdk_filter(name: &str, values: &[String]) -> Filter {
    Filter::builder().name(name).set_values(Some(values.to_vec())).build()
}

fn sdk_tags(tags: &Tags) -> Option<Vec<Tag>> {
    Some(tags.iter().map(|(key, value)| Tag::builder().key(key).value(value).build()).collect())
}
