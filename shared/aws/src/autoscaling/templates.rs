//! Between EC2's types for launch templates and the core's.

use aws_sdk_ec2::types::{
    LaunchTemplateBlockDeviceMapping, LaunchTemplateBlockDeviceMappingRequest, LaunchTemplateEbsBlockDeviceRequest,
    LaunchTemplateIamInstanceProfileSpecificationRequest, LaunchTemplateVersion,
    MultiAvailabilityZoneVolumeConfiguration, MultiAvailabilityZoneVolumeConfigurationRequest,
    RequestLaunchTemplateData, ResponseLaunchTemplateData, StandbyVolumeAvailabilityZone,
    StandbyVolumeAvailabilityZoneRequest,
};
use settle_core::ports::TemplateVersion;
use sha2::{Digest, Sha256};

pub fn view(version: LaunchTemplateVersion) -> Option<TemplateVersion> {
    let mut data = version.launch_template_data.unwrap_or_else(|| ResponseLaunchTemplateData::builder().build());
    let profile = data
        .iam_instance_profile
        .take()
        .and_then(|it| [it.arn, it.name].into_iter().flatten().find(|it| !it.is_empty()));
    // The SDK's text hides the user data. It may change with the SDK, so no fingerprint is stored in a plan.
    let fingerprint = hex::encode(Sha256::digest(format!("{data:?} {:?}", data.user_data)));
    Some(TemplateVersion {
        template_id: version.launch_template_id?,
        template_name: version.launch_template_name?,
        number: version.version_number?.unsigned_abs(),
        description: version.version_description.unwrap_or_default(),
        profile,
        fingerprint,
    })
}

/// EC2 takes one of the two.
pub fn arn_or_name(profile: &str) -> (Option<String>, Option<String>) {
    if profile.starts_with("arn:") { (Some(profile.into()), None) } else { (None, Some(profile.into())) }
}

/// What a copy of `source` must be sent. It inherits the rest, apart from the snapshots of its volumes.
pub fn changes(source: &ResponseLaunchTemplateData, profile: Option<&str>) -> RequestLaunchTemplateData {
    let profile = profile.map(arn_or_name).map(|(arn, name)| {
        LaunchTemplateIamInstanceProfileSpecificationRequest::builder().set_arn(arn).set_name(name).build()
    });
    let mappings = source.block_device_mappings();
    let has_snapshots = mappings.iter().any(|mapping| mapping.ebs().is_some_and(|ebs| ebs.snapshot_id.is_some()));
    RequestLaunchTemplateData::builder()
        .set_iam_instance_profile(profile)
        // EC2 refuses a version for which nothing is sent.
        .set_image_id(source.image_id.clone())
        .set_block_device_mappings(has_snapshots.then(|| mappings.iter().cloned().map(mapping_request).collect()))
        .build()
}

fn mapping_request(mapping: LaunchTemplateBlockDeviceMapping) -> LaunchTemplateBlockDeviceMappingRequest {
    let ebs = mapping.ebs.map(|ebs| {
        LaunchTemplateEbsBlockDeviceRequest::builder()
            .set_encrypted(ebs.encrypted)
            .set_delete_on_termination(ebs.delete_on_termination)
            .set_iops(ebs.iops)
            .set_kms_key_id(ebs.kms_key_id)
            .set_snapshot_id(ebs.snapshot_id)
            .set_volume_size(ebs.volume_size)
            .set_volume_type(ebs.volume_type)
            .set_throughput(ebs.throughput)
            .set_volume_initialization_rate(ebs.volume_initialization_rate)
            .set_ebs_card_index(ebs.ebs_card_index)
            .set_multi_availability_zone_configuration(ebs.multi_availability_zone_configuration.map(standby_request))
            .build()
    });
    LaunchTemplateBlockDeviceMappingRequest::builder()
        .set_device_name(mapping.device_name)
        .set_virtual_name(mapping.virtual_name)
        .set_no_device(mapping.no_device)
        .set_ebs(ebs)
        .build()
}

fn standby_request(
    volume: MultiAvailabilityZoneVolumeConfiguration,
) -> MultiAvailabilityZoneVolumeConfigurationRequest {
    // A reply may have both a zone's name and its id, and a request may have only one.
    let zone_request = |zone: StandbyVolumeAvailabilityZone| {
        StandbyVolumeAvailabilityZoneRequest::builder()
            .set_availability_zone_id(zone.availability_zone_id.filter(|_| zone.availability_zone.is_none()))
            .set_availability_zone(zone.availability_zone)
            .build()
    };
    let zones = volume.standby_availability_zones.map(|zones| zones.into_iter().map(zone_request).collect());
    MultiAvailabilityZoneVolumeConfigurationRequest::builder()
        .set_configuration_type(volume.configuration_type)
        .set_standby_availability_zones(zones)
        .build()
}
