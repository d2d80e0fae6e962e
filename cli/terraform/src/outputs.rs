//! A deployment's computed attributes, and which of them a plan can promise.
//!
//! An ARN that is unknown for no reason makes Terraform replace what refers to it, such as a task definition.

use std::collections::BTreeMap;

use settle_core::api::{Change, DeploymentView, Fleet, Named, Outputs, PlanView};

use crate::value::{Value, fields, is_wholly_known, object, unknown, without_type};

pub type Attributes = Vec<(&'static str, Value)>;

/// Each attribute of entities, with its section in the spec, and the fields whose change replaces an entry.
const ENTITIES: [(&str, &str, &[&str]); 3] = [
    ("roles", "roles", &[]),
    ("policies", "policies", &["description"]),
    ("instance_profiles", "instanceProfiles", &["role"]),
];
const NAMING_FIELDS: [&str; 5] = ["name", "namePrefix", "path", "adopt", "movedFrom"];

pub fn current(deployment: &DeploymentView) -> Attributes {
    let mut attributes = attributes(&deployment.outputs, &deployment.outputs, |_| false);
    attributes.push(("generation", deployment.generation.into()));
    attributes.extend([("account", deployment.account.as_str().into()), ("region", deployment.region.as_str().into())]);
    attributes
}

/// `before` is `None` for a deployment that is to be created.
pub fn planned(plan: &PlanView, before: Option<&DeploymentView>) -> Attributes {
    let is_changed = |key: &str| {
        let mut steps = plan.steps.iter().filter(|step| step.resource.strip_prefix("instances.") == Some(key));
        steps.any(|step| matches!(step.action, Change::Create | Change::Replace | Change::Terminate))
    };
    let none = &Outputs::default();
    let mut attributes =
        attributes(plan.outputs.as_ref().unwrap_or(none), before.map_or(none, |it| &it.outputs), is_changed);
    let generation = before.filter(|_| !plan.keeps_replaced).map_or_else(unknown, |it| it.generation.into());
    attributes.push(("generation", generation));
    attributes.extend([("account", plan.account.as_str().into()), ("region", plan.region.as_str().into())]);
    attributes
}

/// What `next` has and `now` has too is known, under whichever key. The rest is unknown.
fn attributes(next: &Outputs, now: &Outputs, is_fleet_changed: impl Fn(&str) -> bool) -> Attributes {
    let entities = |next: &BTreeMap<String, Named>, now: &BTreeMap<String, Named>| {
        object(next.iter().map(|(key, named)| {
            let exists = now.values().any(|other| other == named);
            let known = || object([("name", named.name.as_str().into()), ("arn", named.arn.as_str().into())]);
            (key.as_str(), if exists { known() } else { unknown() })
        }))
    };
    let fleets = next.instances.iter().map(|(key, fleet)| {
        let stays = now.instances.values().any(|other| other == fleet) && !is_fleet_changed(key);
        (key.as_str(), if stays { fleet_value(fleet) } else { unknown() })
    });
    vec![
        ("roles", entities(&next.roles, &now.roles)),
        ("policies", entities(&next.policies, &now.policies)),
        ("instance_profiles", entities(&next.instance_profiles, &now.instance_profiles)),
        ("instances", object(fleets)),
    ]
}

fn fleet_value(fleet: &Fleet) -> Value {
    let list = |texts: &[String]| texts.iter().map(String::as_str).collect();
    object([("ids", list(&fleet.ids)), ("private_ips", list(&fleet.private_ips))])
}

/// For a spec that is not wholly known yet, which the installation therefore cannot plan.
pub fn guessed(prior: &Value, spec: &Value) -> Attributes {
    let (old, new) = (without_type(&prior["spec"]), without_type(spec));
    let is_same = |old: &Value, new: &Value| is_wholly_known(new) && old == new;
    let keeps_identity = |section: &str, key: &str, more_fields: &[&str]| {
        let (old_entry, new_entry) = (&old[section][key], &new[section][key]);
        let mut decisive = NAMING_FIELDS.iter().chain(more_fields);
        // A name may be built from the spec's own variables.
        old_entry.is_map()
            && new_entry.is_map()
            && is_same(&old["vars"], &new["vars"])
            && decisive.all(|field| is_same(&old_entry[*field], &new_entry[*field]))
    };
    let section_value = |section: &str, entry: &dyn Fn(&str) -> Value| {
        // Terraform leaves out an entry that turns out to be null, so an unknown one makes the keys unknown.
        let has_known_keys =
            new.is_map() && !new[section].is_ext() && fields(&new[section]).all(|(_, it)| !it.is_ext());
        let keys = fields(&new[section]).filter(|(_, entry)| !entry.is_nil());
        if has_known_keys { object(keys.map(|(key, _)| (key, entry(key)))) } else { unknown() }
    };
    let entities = ENTITIES.map(|(attribute, section, more_fields)| {
        let entry = |key: &str| {
            // A profile is replaced together with its role.
            let own_role = new[section][key]["role"].as_str().filter(|role| !new["roles"][*role].is_nil());
            let stays = keeps_identity(section, key, more_fields)
                && own_role.is_none_or(|role| keeps_identity("roles", role, &[]));
            Some(&prior[attribute][key]).filter(|known| stays && !known.is_nil()).map_or_else(unknown, Value::clone)
        };
        (attribute, section_value(section, &entry))
    });
    // Neither changes after the first apply.
    let scope =
        ["account", "region"].map(|name| (name, if prior[name].is_nil() { unknown() } else { prior[name].clone() }));
    entities
        .into_iter()
        .chain(scope)
        .chain([("instances", section_value("instances", &|_| unknown())), ("generation", unknown())])
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A role `app` with these fields, and a profile that holds it.
    fn spec(role: &[(&str, Value)]) -> Value {
        let profiles = object([("app", object([("role", "app".into())]))]);
        let spec = object([("roles", object([("app", object(role.to_vec()))])), ("instanceProfiles", profiles)]);
        Value::Array(vec![Value::Binary(Vec::new()), spec])
    }

    fn known_after(role: &[(&str, Value)]) -> [bool; 2] {
        let entry = || object([("app", object([("arn", "arn".into())]))]);
        let prior =
            object([("spec", spec(&[("name", "blue".into())])), ("roles", entry()), ("instance_profiles", entry())]);
        let guess = object(guessed(&prior, &spec(role)));
        ["roles", "instance_profiles"].map(|attribute| guess[attribute] == entry())
    }

    #[test]
    fn an_arn_stays_known_unless_something_that_could_replace_it_is_unknown_or_changed() {
        assert_eq!(known_after(&[("name", "blue".into()), ("description", unknown())]), [true, true]);
        assert_eq!(known_after(&[("name", unknown())]), [false, false]);
        assert_eq!(known_after(&[("name", "green".into()), ("description", unknown())]), [false, false]);
        assert_eq!(known_after(&[("name", "blue".into()), ("path", unknown())]), [false, false]);
    }
}
