//! `bucketGrants`: statements in an existing bucket's policy.

use serde::{Deserialize, Serialize};

use crate::{
    address::Section,
    form::{Many, Text, objects},
    model::Reference,
    problem::quoted,
    read::{
        field::Field,
        names::{Name, Owner},
        policy,
        references::{self, ROLE_HINT},
    },
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BucketGrant {
    pub bucket: String,
    pub role: Reference,
    pub actions: Vec<String>,
    /// Empty is the whole bucket.
    pub prefixes: Vec<String>,
}

objects! {
    #[schemars(rename = "BucketGrant")]
    pub struct BucketGrantForm {
        /// The name of an existing bucket.
        bucket: Text,
        /// Who is granted: a key under `roles`, or an ARN.
        role: Text,
        /// S3 actions, such as s3:GetObject.
        actions: Many<Text>,
        /// Key prefixes, such as public/. Default: the whole bucket.
        prefixes: Option<Many<Text>>,
    }
}

pub(crate) fn bucket_grant(field: &Field) -> Option<BucketGrant> {
    let grant = field.object::<BucketGrantForm>()?;
    let bucket = grant.require("bucket", "name an existing bucket").and_then(|field| bucket_name(&field));
    let actions = grant.required_set("actions", "list S3 actions, such as s3:GetObject", s3_action);
    let prefixes = grant.set("prefixes", key_prefix);
    // An empty parameter of a template must not widen the grant to the whole bucket.
    if let Some(blank) = field.child("prefixes").filter(|it| it.is_blank() && !it.node.is_null()) {
        key_prefix(&blank);
    }
    let role = references::reference(&grant.require("role", ROLE_HINT)?, Section::Roles, Owner::Anyone)?;
    Some(BucketGrant { bucket: bucket?, role, actions, prefixes })
}

fn bucket_name(field: &Field) -> Option<String> {
    let name = field.word()?;
    if let Some(rest) = name.strip_prefix("s3://") {
        let hint = format!("write only the name: {}", quoted(rest.split('/').next().unwrap_or_default()));
        return field.refuse("this is a URL, where a name belongs", hint);
    }
    // Buckets from before 2018 may have capitals, underscores and long names.
    field.accept(Name { punctuation: "-._", longest: 255 }.check(&name)).map(|()| name)
}

fn s3_action(field: &Field) -> Option<String> {
    let action = policy::action(field)?;
    if action.to_ascii_lowercase().starts_with("s3:") {
        return Some(action);
    }
    field.refuse(format!("{} is not an S3 action", quoted(&action)), "a bucket's policy takes only s3:...")
}

fn key_prefix(field: &Field) -> Option<String> {
    let prefix = field.text()?;
    if prefix.is_empty() {
        return field.refuse("this prefix is empty", "to grant the whole bucket, leave `prefixes` out");
    }
    if prefix.len() > 1024 || prefix.contains(char::is_control) {
        return field.refuse("a prefix takes up to 1024 bytes of printable text", "");
    }
    Some(prefix)
}
