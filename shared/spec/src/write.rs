//! A [`Spec`] in the public format again.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use crate::{Entity, Instances, MetadataOptions, Naming, Reference, Role, Spec, WaitFor};

impl Spec {
    /// The spec with its variables filled in and its shorthands written out. Reading it gives an equal spec.
    pub fn to_document(&self) -> Value {
        let mut options = json!(self.options);
        options["drain"] = self.options.drain.map_or(json!("auto"), Value::from);
        tidy(json!({
            "version": 1,
            "name": self.name,
            "tags": self.tags,
            "options": options,
            "policies": section(&self.policies, |policy| {
                entity(&policy.entity, json!({"description": policy.description, "document": policy.document}))
            }),
            "roles": section(&self.roles, role),
            "instanceProfiles": section(&self.instance_profiles, |profile| {
                entity(&profile.entity, json!({"role": reference(&profile.role)}))
            }),
            "instances": section(&self.instances, instances),
            "functions": section(&self.functions, |function| json!({
                "functionName": function.function_name,
                "role": reference(&function.role),
                "aliases": function.aliases,
                "check": function.check.as_ref().map(|payload| json!({"payload": payload})),
            })),
            "attachments": section(&self.attachments, |attachment| json!({
                attachment.target.kind.as_str(): attachment.target.name,
                "policies": references(&attachment.policies),
            })),
            "associations": section(&self.associations, |association| json!({
                "instanceIds": association.instance_ids,
                "instanceProfile": reference(&association.instance_profile),
            })),
            "bucketGrants": section(&self.bucket_grants, |grant| json!({
                "bucket": grant.bucket,
                "role": reference(&grant.role),
                "actions": grant.actions,
                "prefixes": grant.prefixes,
            })),
        }))
    }
}

fn section<T>(entries: &BTreeMap<String, T>, write: impl Fn(&T) -> Value) -> Map<String, Value> {
    entries.iter().map(|(key, entry)| (key.clone(), tidy(write(entry)))).collect()
}

fn entity(entity: &Entity, mut fields: Value) -> Value {
    match &entity.naming {
        Naming::Generated => {}
        Naming::Prefix(prefix) => fields["namePrefix"] = json!(prefix),
        Naming::Fixed(name) => fields["name"] = json!(name),
    }
    fields["path"] = json!(entity.path);
    fields["tags"] = json!(entity.tags);
    fields["retain"] = if_set(entity.lifecycle.retain);
    fields["protect"] = if_set(entity.lifecycle.protect);
    fields["adopt"] = if_set(entity.adopt);
    fields
}

fn role(role: &Role) -> Value {
    let fields = json!({
        "trustPolicy": role.trust,
        "policies": references(&role.policies),
        "inlinePolicies": role.inline_policies,
        "description": role.description,
        "maxSessionDuration": role.max_session_duration,
        "permissionsBoundary": role.permissions_boundary,
    });
    entity(&role.entity, fields)
}

fn instances(group: &Instances) -> Value {
    let metadata_options = Some(group.metadata_options).filter(|options| *options != MetadataOptions::default());
    json!({
        "count": group.count,
        "instanceProfile": group.instance_profile.as_ref().map(reference),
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

fn reference(reference: &Reference) -> &str {
    let (Reference::Key(text) | Reference::Arn(text)) = reference;
    text
}

fn references(list: &[Reference]) -> Vec<&str> {
    list.iter().map(reference).collect()
}

fn if_set(flag: bool) -> Value {
    flag.then_some(true).into()
}

/// Drops the fields that hold nothing.
fn tidy(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null() && *value != json!([]) && *value != json!({}));
    }
    object
}
