//! Groups of instances.

use super::{
    field::{Field, Object},
    iam,
    names::{self, Name, Owner, ec2_id, is_ec2_id},
    tags,
};
use crate::{
    HttpTokens, Instances, LaunchTemplate, MetadataOptions, Reference, RootVolume, Section, WaitFor, form,
    limits::{MAX_INSTANCES, MAX_USER_DATA_BYTES},
    problem::quoted,
};

const FROM_PARAMETER: &str = "resolve:ssm:";
const TEMPLATE_NAME: Name = Name { punctuation: "-_./()", longest: 128 };

pub(super) fn group(field: &Field) -> Option<Instances> {
    let group = field.object::<form::Instances>()?;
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
        instance_profile: group.get("instanceProfile").and_then(|field| profile_reference(&field)),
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
        lifecycle: iam::lifecycle(&group),
    })
}

pub(super) fn profile_reference(field: &Field) -> Option<Reference> {
    names::reference(field, Section::InstanceProfiles, Owner::ThisAccount)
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
    let volume = field.object::<form::RootVolume>().filter(|_| !field.node.entries().is_empty())?;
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
    let template = field.object::<form::LaunchTemplate>()?;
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
    let options = field.object::<form::MetadataOptions>()?;
    let tokens = [("required", HttpTokens::Required), ("optional", HttpTokens::Optional)];
    Some(MetadataOptions {
        http_tokens: options.choice("httpTokens", &tokens).unwrap_or_default(),
        hop_limit: options.get("hopLimit").and_then(|field| field.number(1..=64)),
    })
}
