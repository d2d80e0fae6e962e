//! Keys and their grants.

use serde_json::{Value, json};
use settle_core::ports::{AwsResult, KeyGrantView, KeyView};

use super::{Aws, Millis, Part, refuse};

#[derive(Clone)]
pub struct Key {
    pub view: KeyView,
    pub grants: Vec<Grant>,
}

#[derive(Clone)]
pub struct Grant {
    pub id: String,
    name: String,
    /// As a statement, which names the role by its unique id as a policy does.
    stored: Value,
}

impl Default for Key {
    fn default() -> Self {
        Self { view: KeyView { state: "Enabled".into(), is_aws_managed: false }, grants: Vec::new() }
    }
}

impl Aws {
    pub fn describe_key(&self, key: &str) -> AwsResult<KeyView> {
        Ok(self.key_at(key, self.now)?.view.clone())
    }

    pub fn key_grants(&mut self, key: &str, id: Option<&str>) -> AwsResult<Vec<KeyGrantView>> {
        let moment = self.seen(self.delays.slow_reads);
        let view = |grant: &Grant| {
            let grantee = self.read_principals(&grant.stored).aws_principals().concat();
            KeyGrantView { id: grant.id.clone(), name: grant.name.clone(), grantee }
        };
        Ok(self
            .key_at(key, moment)?
            .grants
            .iter()
            .filter(|grant| id.is_none_or(|id| grant.id == id))
            .map(view)
            .collect())
    }

    pub fn create_key_grant(&mut self, key: &str, name: &str, role: &str, operations: &[String]) -> AwsResult<String> {
        if self.key_at(key, self.now)?.view.state != "Enabled" {
            return refuse(400, "DisabledException", format!("{key} is disabled."));
        }
        let Ok(stored) = self.pin_principals(&json!({"Statement": {"Principal": {"AWS": role}, "Action": operations}}))
        else {
            return refuse(400, "InvalidArnException", format!("ARN does not refer to a valid principal: {role}"));
        };
        if let Some(same) = self.key_at(key, self.now)?.grants.iter().find(|it| it.name == name && it.stored == stored)
        {
            return Ok(same.id.clone());
        }
        let id = format!("{:064x}", self.serial());
        let grant = Grant { id: id.clone(), name: name.into(), stored };
        self.keys.edit(&key.into(), self.now, |key| key.grants.push(grant));
        Ok(id)
    }

    pub fn revoke_key_grant(&mut self, key: &str, id: &str) -> AwsResult<()> {
        if self.key_at(key, self.now)?.grants.iter().all(|grant| grant.id != id) {
            return refuse(400, "NotFoundException", format!("Grant ID {id} not found"));
        }
        self.keys.edit(&key.into(), self.now, |key| key.grants.retain(|grant| grant.id != id));
        Ok(())
    }

    pub(super) fn key_facts(&self, key: &String) -> Vec<(Part, String)> {
        let grants = self.keys.get(key).into_iter().flat_map(|key| &key.grants);
        let statements: Vec<_> = grants
            .map(|grant| grant.stored["Statement"].clone())
            .map(|mut statement| {
                statement["Resource"] = json!("*");
                statement
            })
            .collect();
        self.policy_facts_of_host(key, Some(&json!({"Statement": statements})))
    }

    fn key_at(&self, key: &str, moment: Millis) -> AwsResult<&Key> {
        let missing = || refuse(400, "NotFoundException", format!("Key '{key}' does not exist"));
        self.keys.at(&key.into(), moment).map_or_else(missing, Ok)
    }
}
