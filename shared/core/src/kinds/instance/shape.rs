//! An instance's shape: the fields of its group that it was launched with.
//!
//! A change to any of them but the metadata options takes a new instance. EC2 can change a type or user data only on a
//! stopped instance, and cannot shrink a volume again in a rollback.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use settle_spec::{Instances, MetadataOptions};

use crate::model::{HeldInstance, InstanceDetails, digest};

pub type Shape = BTreeMap<String, Value>;

const METADATA_OPTIONS: &str = "metadataOptions";
const SUBNET: &str = "subnetId";

/// Only the first type and the instance's own subnet count. The others are fallbacks, and may change freely.
pub fn of(spec: &Instances, subnet: Option<&str>) -> Shape {
    let fields = [
        ("imageId", json!(spec.image_id)),
        ("instanceType", json!(spec.instance_types.first())),
        (SUBNET, json!(subnet)),
        ("keyName", json!(spec.key_name)),
        // User data may hold secrets, and a plan is shown widely.
        ("userData", json!(spec.user_data.as_ref().map(|text| format!("sha256:{}", digest(text, 16))))),
        ("rootVolume", without_nulls(json!(spec.root_volume))),
        ("launchTemplate", without_nulls(json!(spec.launch_template))),
        (METADATA_OPTIONS, without_nulls(json!(spec.metadata_options))),
    ];
    fields.into_iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.into(), value)).collect()
}

/// The subnet for each index. They are used in turn, but instances that are spread that way in another order stay.
pub fn subnets<'a>(spec: &'a Instances, live: impl Iterator<Item = &'a HeldInstance>) -> Vec<Option<&'a str>> {
    let in_turn = |index| spec.subnet_ids.iter().cycle().nth(index).map(String::as_str);
    let wanted: Vec<_> = (0..spec.count as usize).map(in_turn).collect();
    let by_index: BTreeMap<_, _> =
        live.map(|held| (held.index, held.shape.get(SUBNET).and_then(Value::as_str))).collect();
    let present: Vec<_> = (0..spec.count).filter_map(|index| by_index.get(&index).copied()).collect();
    let sorted = |mut subnets: Vec<Option<&'a str>>| {
        subnets.sort_unstable();
        subnets
    };
    if sorted(present.clone()) == sorted(wanted.clone()) { present } else { wanted }
}

pub fn subnet(shape: &Shape) -> Option<&str> {
    shape.get(SUBNET)?.as_str()
}

pub fn metadata_options(shape: &Shape) -> MetadataOptions {
    shape.get(METADATA_OPTIONS).and_then(|options| serde_json::from_value(options.clone()).ok()).unwrap_or_default()
}

/// The fields that force a replacement. A value that the instance has anyway forces none.
pub fn differences<'a>(held: &'a Shape, wanted: &'a Shape, details: Option<&InstanceDetails>) -> Vec<&'a str> {
    // The details have the same names as the shape's fields.
    let actual = json!(details);
    let fields: BTreeSet<_> = held.keys().chain(wanted.keys()).map(String::as_str).collect();
    let differs = |field: &&str| {
        *field != METADATA_OPTIONS
            && without_defaults(held.get(*field)) != without_defaults(wanted.get(*field))
            && wanted.get(*field).is_none_or(|value| *value != actual[*field])
    };
    fields.into_iter().filter(differs).collect()
}

/// Leaves out what EC2 assumes: the default version of a template, and encryption where there is a key.
fn without_defaults(value: Option<&Value>) -> Option<Value> {
    let mut value = value?.clone();
    if let Some(fields) = value.as_object_mut() {
        let has_key = fields.contains_key("kmsKeyId");
        let is_assumed =
            |name: &str, field: &Value| (name == "version" && field == "$Default") || (name == "encrypted" && has_key);
        fields.retain(|name, field| !is_assumed(name, field));
    }
    Some(value)
}

/// Leaves out unset fields, so that one which a later release adds does not replace every instance.
fn without_nulls(mut value: Value) -> Value {
    if let Some(fields) = value.as_object_mut() {
        fields.retain(|_, field| !field.is_null());
    }
    value
}
