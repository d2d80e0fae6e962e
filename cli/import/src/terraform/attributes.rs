//! The attributes of one IAM resource. Nothing that Terraform marks as sensitive gets out.

use serde_json::Value;
use settle_spec::{PolicyDocument, Tags, name_in_arn};

use super::state::Resource;
use crate::found::Entity;

/// Why a resource cannot be imported.
pub type Reason = String;

/// What modules call their main resource. It says nothing in a key.
const PLAIN_NAMES: [&str; 3] = ["this", "main", "default"];

pub struct Attributes<'a> {
    resource: &'a Resource<'a>,
    values: Value,
    sensitive: Value,
}

impl<'a> Attributes<'a> {
    pub fn of(resource: &'a Resource<'a>) -> Self {
        let parse =
            |raw: Option<&serde_json::value::RawValue>| raw.and_then(|raw| raw.get().parse().ok()).unwrap_or_default();
        Self { resource, values: parse(resource.attributes), sensitive: parse(resource.sensitive) }
    }

    pub fn get(&self, name: &str) -> Result<&Value, Reason> {
        // A state file lists paths. `show -json` mirrors the values, with `true` at each sensitive one.
        let is_sensitive = match self.sensitive.as_array() {
            Some(paths) => paths.iter().any(|path| path[0]["value"] == name),
            None => holds_true(&self.sensitive[name]),
        };
        if is_sensitive { Err(format!("Terraform marks its {name} as sensitive")) } else { Ok(&self.values[name]) }
    }

    /// Empty if it is not set.
    pub fn text(&self, name: &str) -> Result<String, Reason> {
        Ok(self.get(name)?.as_str().unwrap_or_default().into())
    }

    pub fn texts(&self, name: &str) -> Result<Vec<String>, Reason> {
        Ok(self.get(name)?.as_array().into_iter().flatten().filter_map(Value::as_str).map(Into::into).collect())
    }

    pub fn document(&self, name: &str) -> Result<PolicyDocument, Reason> {
        document(self.get(name)?).ok_or_else(|| format!("its {name} is not a policy document"))
    }

    /// The name of the role that it belongs to, in lower case. It is only compared, so it may be sensitive.
    pub fn owner(&self, name: &str) -> String {
        name_in_arn(self.values[name].as_str().unwrap_or_default()).to_ascii_lowercase()
    }

    pub fn entity(&self) -> Result<Entity, Reason> {
        // The ARN ends with the name, and is never marked.
        self.get("name")?;
        let arn = self.text("arn")?;
        // An adoption leaves other tags as they are, so sensitive ones can stay out of the spec.
        let tags = self
            .get("tags")
            .and_then(|own| Ok(Some(self.get("tags_all")?).filter(|all| all.is_object()).unwrap_or(own)));
        let tags = tags.ok().and_then(|tags| serde_json::from_value::<Tags>(tags.clone()).ok()).unwrap_or_default();
        let entity = Entity { address: self.resource.address.clone(), key_choices: self.key_choices(&arn), arn, tags };
        entity.obstacle().map_or(Ok(entity), |reason| Err(reason.into()))
    }

    fn key_choices(&self, arn: &str) -> Vec<String> {
        let Resource { module, name, index, .. } = self.resource;
        let (module, is_plain) = (module.replace("module.", ""), PLAIN_NAMES.contains(&name.as_str()));
        let own = format!("{} {}", if is_plain { "" } else { name }, index.as_str().unwrap_or_default());
        let short = if is_plain { format!("{module} {own}") } else { own.clone() };
        let number = index.as_u64().map(|number| number.to_string()).unwrap_or_default();
        let choices = [short.clone(), format!("{module} {own}"), format!("{short} {number}"), name_in_arn(arn).into()];
        choices.into_iter().filter(|choice| choice.contains(|letter: char| letter.is_ascii_alphabetic())).collect()
    }
}

pub fn document(text: &Value) -> Option<PolicyDocument> {
    text.as_str()?.parse().ok().filter(Value::is_object).map(PolicyDocument)
}

fn holds_true(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(holds_true),
        Value::Object(fields) => fields.values().any(holds_true),
        _ => *value == true,
    }
}
