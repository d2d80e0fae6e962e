//! `instances`: groups of like EC2 instances.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    form::{Choice, Flag, Many, Number, OwnedForm, Text, alternatives, objects},
    limits::{MAX_INSTANCES, MAX_USER_DATA_BYTES},
    model::{Lifecycle, Reference, Tags},
    problem::quoted,
    read::{
        entity,
        field::Field,
        names::{Name, ec2_id, is_ec2_id},
        object::Object,
        references, tags,
    },
    write::{self, if_set, tidy},
};

/// A group of like instances.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Instances {
    pub count: u32,
    pub instance_profile: Option<Reference>,
    /// Absent only with a launch template.
    pub image_id: Option<String>,
    /// Tried in order. Empty only with a launch template.
    pub instance_types: Vec<String>,
    pub subnet_ids: Vec<String>,
    pub security_group_ids: Vec<String>,
    pub key_name: Option<String>,
    /// Plain text.
    pub user_data: Option<String>,
    pub root_volume: Option<RootVolume>,
    pub launch_template: Option<LaunchTemplate>,
    pub metadata_options: MetadataOptions,
    pub wait_for: WaitFor,
    pub tags: Tags,
    pub lifecycle: Lifecycle,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RootVolume {
    /// GiB.
    pub size: Option<u32>,
    #[serde(rename = "type")]
    pub volume_type: Option<String>,
    pub iops: Option<u32>,
    pub throughput: Option<u32>,
    pub encrypted: Option<bool>,
    pub kms_key_id: Option<String>,
    /// `None` is the image's root device; required when `imageId` is not a plain `ami-` id.
    pub device_name: Option<String>,
}

/// Has exactly one of `id` and `name`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LaunchTemplate {
    pub id: Option<String>,
    pub name: Option<String>,
    pub version: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct MetadataOptions {
    pub http_tokens: HttpTokens,
    pub hop_limit: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum HttpTokens {
    /// IMDSv2 only.
    #[default]
    Required,
    Optional,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum WaitFor {
    #[default]
    Running,
    StatusOk,
}

objects! {
    #[schemars(rename = "Instances")]
    pub struct InstancesForm {
        /// How many. Default 1.
        count: Option<Number>,
        /// A key under `instanceProfiles`, or an ARN.
        instance_profile: Option<Text>,
        /// An AMI id, or resolve:ssm:PARAMETER. Required without a launch template.
        image_id: Option<Text>,
        /// A type, or a list to try in order when capacity is short. Required without a launch template.
        instance_type: Option<Many<Text>>,
        /// Subnets, used in turn. Default: the default VPC.
        subnet_ids: Option<Many<Text>>,
        /// Security group ids. Default: the VPC's default group.
        security_group_ids: Option<Many<Text>>,
        /// The name of an EC2 key pair.
        key_name: Option<Text>,
        /// Plain text, not base64. At most 16 KiB.
        user_data: Option<Text>,
        /// Changes to the image's root volume.
        root_volume: Option<RootVolumeForm>,
        /// A launch template: its id, its name, or {id or name, version}. Fields here override it.
        launch_template: Option<AnyLaunchTemplate>,
        /// Settings of the instance metadata service.
        metadata_options: Option<MetadataOptionsForm>,
        /// When an instance counts as ready. Default running.
        wait_for: Option<Choice<WaitForForm>>,
        #[schemars(flatten)]
        owned: OwnedForm,
    }

    #[schemars(rename = "RootVolume")]
    pub struct RootVolumeForm {
        /// In GiB.
        size: Option<Number>,
        /// The EBS volume type.
        r#type: Option<Choice<VolumeTypeForm>>,
        /// Provisioned IOPS, for gp3, io1 and io2.
        iops: Option<Number>,
        /// In MiB/s, for gp3.
        throughput: Option<Number>,
        /// Whether to encrypt the volume.
        encrypted: Option<Flag>,
        /// The KMS key to encrypt it with.
        kms_key_id: Option<Text>,
        /// Such as /dev/xvda. Required unless imageId is a plain AMI id.
        device_name: Option<Text>,
    }

    #[schemars(rename = "LaunchTemplate")]
    pub struct LaunchTemplateForm {
        /// Such as lt-0123456789abcdef0.
        id: Option<Text>,
        /// The template's name, in place of `id`.
        name: Option<Text>,
        /// A number, $Latest or $Default.
        version: Option<Text>,
    }

    #[schemars(rename = "MetadataOptions")]
    pub struct MetadataOptionsForm {
        /// required (default) allows IMDSv2 only.
        http_tokens: Option<Choice<HttpTokensForm>>,
        /// Network hops that a token may travel, from 1 to 64. Containers need 2.
        hop_limit: Option<Number>,
    }

    #[schemars(rename = "WaitFor")]
    enum WaitForForm { Running, StatusOk }

    #[schemars(rename = "HttpTokens")]
    enum HttpTokensForm { Required, Optional }

    #[schemars(rename = "VolumeType")]
    enum VolumeTypeForm { Gp3, Gp2, Io1, Io2, Standard }
}

alternatives! {
    enum AnyLaunchTemplate { Versioned(LaunchTemplateForm), IdOrName(Text) }
}

const FROM_PARAMETER: &str = "resolve:ssm:";
const TEMPLATE_NAME: Name = Name { punctuation: "-_./()", longest: 128 };

pub(crate) fn group(field: &Field) -> Option<Instances> {
    let group = field.object::<InstancesForm>()?;
    if group.get("launchTemplate").is_none() {
        group.require("imageId", "give an AMI id or resolve:ssm:PARAMETER, or a `launchTemplate`");
        group.require("instanceType", "give a type such as t3.micro, or a `launchTemplate`").and_then(Field::not_empty);
    }
    let image_id = group.get("imageId").and_then(|field| image(&field));
    let image_is_indirect = group.get("imageId").is_none() || image_id.as_ref().is_some_and(|id| !is_ec2_id(id, "ami"));
    // A blank is refused: read as the default, it would shrink a fleet to one.
    let count = field.child("count").and_then(|field| field.number(0..=MAX_INSTANCES as u32));
    let wait_for = [("running", WaitFor::Running), ("statusOk", WaitFor::StatusOk)];
    Some(Instances {
        count: count.unwrap_or(1),
        instance_profile: group.get("instanceProfile").and_then(|field| references::profile_reference(&field)),
        image_id,
        instance_types: group.set("instanceType", instance_type),
        subnet_ids: group.set("subnetIds", |field| ec2_id(field, "subnet")),
        security_group_ids: group.set("securityGroupIds", |field| ec2_id(field, "sg")),
        key_name: label(&group, "keyName", 255),
        user_data: group.get("userData").and_then(|field| user_data(&field)),
        root_volume: group.get("rootVolume").and_then(|field| root_volume(&field, image_is_indirect)),
        launch_template: group.get("launchTemplate").and_then(|field| launch_template(&field)),
        metadata_options: group.get("metadataOptions").and_then(|field| metadata_options(&field)).unwrap_or_default(),
        wait_for: group.choice("waitFor", &wait_for).unwrap_or_default(),
        tags: tags::read(&group, tags::Service::Ec2),
        lifecycle: entity::lifecycle(&group),
    })
}

fn image(field: &Field) -> Option<String> {
    let id = field.word()?;
    let is_parameter = |name: &str| (1..=2048).contains(&name.len()) && name.bytes().all(|b| b.is_ascii_graphic());
    if is_ec2_id(&id, "ami") || id.strip_prefix(FROM_PARAMETER).is_some_and(is_parameter) {
        return Some(id);
    }
    field.refuse(format!("{} is not an image", quoted(&id)), "write ami-0123456789abcdef0, or resolve:ssm:PARAMETER")
}

fn instance_type(field: &Field) -> Option<String> {
    let name = field.word()?;
    let is_plain = |part: &str| {
        (1..=32).contains(&part.len())
            && part.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-')
    };
    if name.split_once('.').is_some_and(|(family, size)| is_plain(family) && is_plain(size)) {
        return Some(name);
    }
    field.refuse(format!("{} is not an instance type", quoted(&name)), "write one such as t3.micro, or a list of them")
}

/// Printable ASCII that only AWS can judge further.
fn label(owner: &Object, name: &str, longest: usize) -> Option<String> {
    let field = owner.get(name)?;
    let word = field.word().filter(|word| !word.is_empty())?;
    if word.len() > longest || !word.bytes().all(|b| b.is_ascii_graphic() || b == b' ') {
        return field.refuse(format!("`{name}` takes up to {longest} printable ASCII characters"), "");
    }
    Some(word)
}

fn user_data(field: &Field) -> Option<String> {
    let text = field.text().filter(|text| !text.is_empty())?;
    if text.len() > MAX_USER_DATA_BYTES {
        let message = format!("the user data is {} bytes; EC2 allows {MAX_USER_DATA_BYTES}", text.len());
        return field.refuse(message, "have a short script fetch the rest");
    }
    // "#!/" and "#cloud-config" in base64. Encoded twice, they would boot an instance that runs nothing.
    if text.starts_with("IyEv") || text.starts_with("I2Nsb3VkLWNvbmZp") {
        return field.refuse("the user data is already base64", "give the plain text; settle encodes it");
    }
    Some(text)
}

fn root_volume(field: &Field, image_is_indirect: bool) -> Option<RootVolume> {
    let volume = field.object::<RootVolumeForm>().filter(|_| !field.node.entries().is_empty())?;
    if image_is_indirect {
        volume.require("deviceName", "without a plain AMI id, name the root device, such as /dev/xvda or /dev/sda1");
    }
    let number = |name, range| volume.get(name).and_then(|field| field.number(range));
    let types = ["gp3", "gp2", "io1", "io2", "standard"].map(|name| (name, name));
    let read = RootVolume {
        size: number("size", 1..=65_536),
        volume_type: volume.choice("type", &types).map(str::to_owned),
        iops: number("iops", 100..=256_000),
        throughput: number("throughput", 125..=4000),
        encrypted: volume.get("encrypted").and_then(|field| field.boolean()),
        kms_key_id: label(&volume, "kmsKeyId", 2048),
        device_name: label(&volume, "deviceName", 64),
    };
    if read.kms_key_id.is_some() && read.encrypted == Some(false) {
        return field.refuse("`kmsKeyId` contradicts `encrypted: false`", "remove one");
    }
    (read != RootVolume::default()).then_some(read)
}

fn launch_template(field: &Field) -> Option<LaunchTemplate> {
    if !field.is_map() || field.call("var").or_else(|| field.call("join")).is_some() {
        let word = TEMPLATE_NAME.read(field)?;
        let (id, name) = if is_ec2_id(&word, "lt") { (Some(word), None) } else { (None, Some(word)) };
        return Some(LaunchTemplate { id, name, version: None });
    }
    let template = field.object::<LaunchTemplateForm>()?;
    let version = template.get("version").and_then(|field| {
        let word = field.word()?;
        if matches!(word.as_str(), "$Latest" | "$Default") || word.parse::<u32>().is_ok_and(|number| number > 0) {
            return Some(word);
        }
        field.refuse(format!("{} is not a template's version", quoted(&word)), "write a number, $Latest or $Default")
    });
    Some(match template.exactly_one(&["id", "name"], "give the template's `id` or `name`")? {
        ("id", field) => LaunchTemplate { id: Some(ec2_id(&field, "lt")?), name: None, version },
        (_, field) => LaunchTemplate { id: None, name: Some(TEMPLATE_NAME.read(&field)?), version },
    })
}

fn metadata_options(field: &Field) -> Option<MetadataOptions> {
    let options = field.object::<MetadataOptionsForm>()?;
    let tokens = [("required", HttpTokens::Required), ("optional", HttpTokens::Optional)];
    Some(MetadataOptions {
        http_tokens: options.choice("httpTokens", &tokens).unwrap_or_default(),
        hop_limit: options.get("hopLimit").and_then(|field| field.number(1..=64)),
    })
}

pub(crate) fn write(group: &Instances) -> Value {
    let metadata_options = Some(group.metadata_options).filter(|options| *options != MetadataOptions::default());
    json!({
        "count": group.count,
        "instanceProfile": group.instance_profile.as_ref().map(write::reference),
        "imageId": group.image_id,
        "instanceType": group.instance_types,
        "subnetIds": group.subnet_ids,
        "securityGroupIds": group.security_group_ids,
        "keyName": group.key_name,
        "userData": group.user_data,
        "rootVolume": tidy(json!(group.root_volume)),
        "launchTemplate": tidy(json!(group.launch_template)),
        "metadataOptions": tidy(json!(metadata_options)),
        "waitFor": (group.wait_for != WaitFor::default()).then_some(group.wait_for),
        "tags": group.tags,
        "retain": if_set(group.lifecycle.retain),
        "protect": if_set(group.lifecycle.protect),
    })
}
