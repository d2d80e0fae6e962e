//! `bucketGrants`: statements in an existing bucket's policy.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Entry, Outline};
use crate::{
    address::Address,
    form::{Many, MovedForm, Text, objects},
    guardrails::{GuardList, review::Review},
    model::Reference,
    problem::quoted,
    read::{
        field::Field,
        names::NameRule,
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
        #[schemars(flatten)]
        moved: MovedForm,
    }
}

impl Entry for BucketGrant {
    fn read(field: &Field) -> Option<Self> {
        let grant = field.object::<BucketGrantForm>()?;
        let bucket = grant.required("bucket", "name an existing bucket", bucket_name);
        let actions = grant.required_set("actions", "list S3 actions, such as s3:GetObject", s3_action);
        let prefixes = grant.set("prefixes", key_prefix);
        // `set` takes "" for no prefixes, so an empty parameter of a template would grant the whole bucket.
        // So would a variable that is an empty list.
        let is_emptied = |list: &Field| list.items().is_empty() && !list.items_as_written().is_empty();
        if let Some(empty) = field.child("prefixes").filter(|list| list.is_empty_text() || is_emptied(list)) {
            report_empty_prefix(&empty);
        }
        let role = grant.required("role", ROLE_HINT, references::role_in_any_account);
        Some(Self { bucket: bucket?, role: role?, actions, prefixes })
    }

    fn write(&self) -> Value {
        json!({
            "bucket": self.bucket,
            "role": self.role.as_written(),
            "actions": self.actions,
            "prefixes": self.prefixes,
        })
    }

    fn check_guardrails(&self, at: &Address, review: &mut Review) {
        let arn = format!("arn:{}:s3:::{}", review.account.partition, self.bucket);
        review.check_grant(at, GuardList::ManagedBuckets, &arn, &self.role);
    }

    fn outline(&self) -> Outline<'_> {
        Outline::default()
    }
}

fn bucket_name(field: &Field) -> Option<String> {
    let name = field.word()?;
    if let Some(rest) = name.strip_prefix("s3://") {
        let hint = format!("write only the name: {}", quoted(rest.split('/').next().unwrap_or_default()));
        return field.refuse("this is a URL, where a name belongs", hint);
    }
    // Buckets from before 2018 may have capitals, underscores and long names.
    NameRule { punctuation: "-._", longest: 255 }.accept(field, &name)
}

fn s3_action(field: &Field) -> Option<String> {
    let action = policy::action(field)?;
    if action.to_ascii_lowercase().starts_with("s3:") {
        return Some(action);
    }
    field.refuse(format!("{} is not an S3 action", quoted(&action)), "a bucket's policy takes only s3:...")
}

fn key_prefix(field: &Field) -> Option<String> {
    let prefix = field.free_text()?;
    if prefix.is_empty() {
        report_empty_prefix(field);
        return None;
    }
    if prefix.len() > 1024 || prefix.contains(char::is_control) {
        return field.refuse("a prefix takes up to 1024 bytes of printable text", "");
    }
    Some(prefix)
}

fn report_empty_prefix(field: &Field) {
    field.report("this prefix is empty", "to grant the whole bucket, leave `prefixes` out");
}
