//! `instances`: groups of like EC2 instances.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Entry, Outline};
use crate::{
    address::Address,
    form::{Choice, Flag, Many, Number, OwnedForm, Text, TextOrFile, alternatives, objects},
    guardrails::review::Review,
    limits::{MAX_INSTANCES, MAX_USER_DATA_BYTES},
    model::{Lifecycle, Reference, Tags},
    read::{
        entity,
        field::Field,
        names::{NameRule, ec2_id, is_ec2_id},
        object::Object,
        references, tags, volume_limits,
    },
    write,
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
    /// `Required` allows IMDSv2 only.
    pub http_tokens: HttpTokens,
    pub hop_limit: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum HttpTokens {
    #[default]
    Required,
    Optional,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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
        /// Plain text, not base64, or {file: PATH}. At most 16 KiB.
        user_data: Option<TextOrFile>,
        /// Changes to the image's root volume.
        root_volume: Option<RootVolumeForm>,
        /// A launch template: its id, its name, or {id or name, version}. Fields here override it.
        launch_template: Option<AnyLaunchTemplate>,
        /// Settings of the instance metadata service.
        metadata_options: Option<MetadataOptionsForm>,
        /// When an instance counts as ready. Default running.
        wait_for: Option<Choice<WaitFor>>,
        #[schemars(flatten)]
        owned: OwnedForm,
    }

    #[schemars(rename = "RootVolume")]
    pub struct RootVolumeForm {
        /// In GiB.
        size: Option<Number>,
        /// The EBS volume type.
        r#type: Option<Choice<VolumeType>>,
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
        http_tokens: Option<Choice<HttpTokens>>,
        /// Network hops that a token may travel, from 1 to 64. Containers need 2.
        hop_limit: Option<Number>,
    }

    enum VolumeType { Gp3, Gp2, Io1, Io2, Standard }
}

alternatives! {
    enum AnyLaunchTemplate { Versioned(LaunchTemplateForm), IdOrName(Text) }
}

/// How the text starts that the API shows in place of user data.
pub const HIDDEN_USER_DATA: &str = "(not shown; sha256:";

const TEMPLATE_NAME: NameRule = NameRule { punctuation: "-_./()", longest: 128 };

impl Entry for Instances {
    fn read(field: &Field) -> Option<Self> {
        let group = field.object::<InstancesForm>()?;
        if group.get("launchTemplate").is_none() {
            group.require("imageId", "give an AMI id or resolve:ssm:PARAMETER, or a `launchTemplate`");
            if let Some(types) = group.require("instanceType", "give a type such as t3.micro, or a `launchTemplate`") {
                types.not_empty();
            }
        }
        let image_id = group.optional("imageId", image);
        let image_is_indirect =
            group.get("imageId").is_none() || image_id.as_ref().is_some_and(|id| !is_ec2_id(id, "ami"));
        // A blank count is refused, because the default would shrink a fleet to one.
        let count = field.child("count").and_then(|field| field.number(0..=MAX_INSTANCES as u32));
        Some(Self {
            count: count.unwrap_or(1),
            instance_profile: group.optional("instanceProfile", references::instance_profile),
            image_id,
            instance_types: group.set("instanceType", instance_type),
            subnet_ids: group.set("subnetIds", |field| ec2_id(field, "subnet")),
            security_group_ids: group.set("securityGroupIds", |field| ec2_id(field, "sg")),
            key_name: printable_ascii(&group, "keyName", 255),
            user_data: group.optional("userData", user_data),
            root_volume: group.optional("rootVolume", |field| root_volume(field, image_is_indirect)),
            launch_template: group.optional("launchTemplate", launch_template),
            metadata_options: group.optional("metadataOptions", metadata_options).unwrap_or_default(),
            wait_for: group.optional("waitFor", Field::choice).unwrap_or_default(),
            tags: tags::read(&group, tags::Service::Ec2),
            lifecycle: entity::lifecycle(&group),
        })
    }

    fn write(&self) -> Value {
        let metadata_options = (self.metadata_options != MetadataOptions::default()).then_some(self.metadata_options);
        let fields = json!({
            "count": self.count,
            "instanceProfile": self.instance_profile.as_ref().map(Reference::as_written),
            "imageId": self.image_id,
            "instanceType": self.instance_types,
            "subnetIds": self.subnet_ids,
            "securityGroupIds": self.security_group_ids,
            "keyName": self.key_name,
            "userData": self.user_data,
            "rootVolume": write::without_empty_fields(json!(self.root_volume)),
            "launchTemplate": write::without_empty_fields(json!(self.launch_template)),
            "metadataOptions": write::without_empty_fields(json!(metadata_options)),
            "waitFor": (self.wait_for != WaitFor::default()).then_some(self.wait_for),
        });
        write::with_tags_and_lifecycle(&self.tags, self.lifecycle, fields)
    }

    fn check_guardrails(&self, at: &Address, review: &mut Review) {
        review.check_references(at, &self.instance_profile);
    }

    fn outline(&self) -> Outline<'_> {
        Outline { tags: Some(&self.tags), instances: self.count as usize, ..Outline::default() }
    }
}

fn image(field: &Field) -> Option<String> {
    let is_parameter = |name: &str| (1..=2048).contains(&name.len()) && name.bytes().all(|b| b.is_ascii_graphic());
    field.valid_word("an image", "write ami-0123456789abcdef0, or resolve:ssm:PARAMETER", |word| {
        is_ec2_id(word, "ami") || word.strip_prefix("resolve:ssm:").is_some_and(is_parameter)
    })
}

fn instance_type(field: &Field) -> Option<String> {
    let is_plain = |part: &str| {
        (1..=32).contains(&part.len())
            && part.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-')
    };
    field.valid_word("an instance type", "write one such as t3.micro, or a list of them", |word| {
        word.split_once('.').is_some_and(|(family, size)| is_plain(family) && is_plain(size))
    })
}

/// Only AWS can tell whether such a value names anything.
fn printable_ascii(owner: &Object, name: &str, longest: usize) -> Option<String> {
    let field = owner.get(name)?;
    let word = field.word().filter(|word| !word.is_empty())?;
    if word.len() > longest || !word.bytes().all(|b| b.is_ascii_graphic() || b == b' ') {
        return field.refuse(format!("`{name}` takes up to {longest} printable ASCII characters"), "");
    }
    Some(word)
}

fn user_data(field: &Field) -> Option<String> {
    let text = field.text_or_file().filter(|text| !text.is_empty())?;
    if text.len() > MAX_USER_DATA_BYTES {
        let message = format!("the user data is {} bytes; EC2 allows {MAX_USER_DATA_BYTES}", text.len());
        return field.refuse(message, "have a short script fetch the rest");
    }
    if text.contains(HIDDEN_USER_DATA) {
        let message =
            "this is what the API shows in place of user data, and instances would boot with it as their script";
        return field.refuse(message, "put the original text back; settle never shows it, since it may hold secrets");
    }
    // "#!/" and "#cloud-config" in base64. Encoded twice, they would boot an instance that runs nothing.
    if text.starts_with("IyEv") || text.starts_with("I2Nsb3VkLWNvbmZp") {
        return field.refuse("the user data is already base64", "give the plain text; settle encodes it");
    }
    Some(text)
}

fn root_volume(field: &Field, image_is_indirect: bool) -> Option<RootVolume> {
    let volume = field.object::<RootVolumeForm>()?;
    if field.node.entries().is_empty() {
        return None;
    }
    if image_is_indirect {
        volume.require("deviceName", "without a plain AMI id, name the root device, such as /dev/xvda or /dev/sda1");
    }
    let volume_type = volume.optional("type", |field| field.one_of(&volume_limits::TYPES));
    let (size, iops, throughput) = volume_limits::read(&volume, volume_type);
    let settings = RootVolume {
        size,
        volume_type: volume_type.map(str::to_owned),
        iops,
        throughput,
        encrypted: volume.optional("encrypted", Field::boolean),
        kms_key_id: printable_ascii(&volume, "kmsKeyId", 2048),
        device_name: printable_ascii(&volume, "deviceName", 64),
    };
    if settings.kms_key_id.is_some() && settings.encrypted == Some(false) {
        return field.refuse("`kmsKeyId` contradicts `encrypted: false`", "remove one");
    }
    (settings != RootVolume::default()).then_some(settings)
}

fn launch_template(field: &Field) -> Option<LaunchTemplate> {
    if !field.is_map() || field.is_computed() {
        let word = TEMPLATE_NAME.read(field)?;
        return Some(if is_ec2_id(&word, "lt") {
            LaunchTemplate { id: Some(word), name: None, version: None }
        } else {
            LaunchTemplate { id: None, name: Some(word), version: None }
        });
    }
    let template = field.object::<LaunchTemplateForm>()?;
    let version = template.optional("version", template_version);
    Some(match template.exactly_one(&["id", "name"], "give the template's `id` or `name`")? {
        ("id", field) => LaunchTemplate { id: Some(ec2_id(&field, "lt")?), name: None, version },
        (_, field) => LaunchTemplate { id: None, name: Some(TEMPLATE_NAME.read(&field)?), version },
    })
}

fn template_version(field: &Field) -> Option<String> {
    field.valid_word("a template's version", "write a number, $Latest or $Default", |word| {
        matches!(word, "$Latest" | "$Default") || word.parse::<u32>().is_ok_and(|number| number > 0)
    })
}

fn metadata_options(field: &Field) -> Option<MetadataOptions> {
    let options = field.object::<MetadataOptionsForm>()?;
    Some(MetadataOptions {
        http_tokens: options.optional("httpTokens", Field::choice).unwrap_or_default(),
        hop_limit: options.optional("hopLimit", |field| field.number(1..=64)),
    })
}
