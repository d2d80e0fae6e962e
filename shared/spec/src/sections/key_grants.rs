//! `keyGrants`: a grant on an existing KMS key.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Entry, Outline};
use crate::{
    address::Address,
    form::{Many, MovedForm, Text, objects},
    guardrails::{GuardList, review::Review},
    model::{Account, Reference},
    problem::quoted,
    read::{
        advice,
        field::Field,
        names,
        references::{self, ROLE_HINT},
    },
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KeyGrant {
    /// The key's id, even when the user gave an ARN.
    pub key: String,
    pub role: Reference,
    /// Sorted, since another list of operations is another grant.
    pub operations: Vec<String>,
}

objects! {
    #[schemars(rename = "KeyGrant")]
    pub struct KeyGrantForm {
        /// The id or ARN of an existing customer managed key. Not an alias.
        key: Text,
        /// Who is granted: a key under `roles`, or an ARN.
        role: Text,
        /// Grant operations, such as Decrypt and GenerateDataKey.
        operations: Many<Text>,
        #[schemars(flatten)]
        moved: MovedForm,
    }
}

impl KeyGrant {
    /// All that KMS has but `CreateGrant`, with which a role could pass the key on to anybody.
    pub const OPERATIONS: [&str; 18] = [
        "Decapsulate",
        "Decrypt",
        "DeriveSharedSecret",
        "DescribeKey",
        "Encapsulate",
        "Encrypt",
        "GenerateDataKey",
        "GenerateDataKeyPair",
        "GenerateDataKeyPairWithoutPlaintext",
        "GenerateDataKeyWithoutPlaintext",
        "GenerateMac",
        "GetPublicKey",
        "ReEncryptFrom",
        "ReEncryptTo",
        "RetireGrant",
        "Sign",
        "Verify",
        "VerifyMac",
    ];

    pub fn key_arn(key: &str, account: &Account) -> String {
        account.arn("kms", &format!("key/{key}"))
    }

    /// What it allows, as a key's policy would say it.
    pub fn statements(&self, role: &str, account: &Account) -> Vec<Value> {
        let actions: Vec<_> = self.operations.iter().map(|operation| format!("kms:{operation}")).collect();
        let key = Self::key_arn(&self.key, account);
        vec![json!({"Effect": "Allow", "Principal": {"AWS": role}, "Action": actions, "Resource": key})]
    }
}

impl Entry for KeyGrant {
    fn read(field: &Field) -> Option<Self> {
        let grant = field.object::<KeyGrantForm>()?;
        let key = grant.required("key", "give the id or ARN of an existing key", key_id);
        let mut operations = grant.required_set("operations", "list operations, such as Decrypt", operation);
        operations.sort();
        let role = grant.required("role", ROLE_HINT, references::role_in_any_account);
        Some(Self { key: key?, role: role?, operations })
    }

    fn write(&self) -> Value {
        json!({"key": self.key, "role": self.role.as_written(), "operations": self.operations})
    }

    fn check_guardrails(&self, at: &Address, review: &mut Review) {
        review.check_grant(at, GuardList::ManagedKeys, &Self::key_arn(&self.key, review.account), &self.role);
    }

    fn outline(&self) -> Outline<'_> {
        Outline::default()
    }
}

fn key_id(field: &Field) -> Option<String> {
    let word = field.word()?;
    if word.starts_with("alias/") || word.contains(":alias/") {
        let hint = "`aws kms describe-key --key-id ALIAS` shows the key's id";
        return field.refuse("this is an alias, and a grant needs the key itself", hint);
    }
    let id = names::name_or_arn(field, "key", "kms", "key/")?.to_ascii_lowercase();
    let digits = id.strip_prefix("mrk-").unwrap_or(&id).replace('-', "");
    if id.len() == 36 && digits.len() == 32 && digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        return Some(id);
    }
    field.refuse(format!("{} is not a key's id", quoted(&id)), "write one such as 1234abcd-12ab-34cd-56ef-1234567890ab")
}

/// `kms:Decrypt`, as a policy has it, means `Decrypt`.
fn operation(field: &Field) -> Option<String> {
    let word = field.word()?;
    let name = word.strip_prefix("kms:").unwrap_or(&word);
    if let Some(known) = KeyGrant::OPERATIONS.into_iter().find(|known| known.eq_ignore_ascii_case(name)) {
        return Some(known.into());
    }
    if name.eq_ignore_ascii_case("CreateGrant") {
        let message = "with CreateGrant the role could pass the key on, past AllowedPrincipals";
        return field.refuse(message, "the key's owner can allow that in the key's policy");
    }
    let hint = advice::did_you_mean(field, name, KeyGrant::OPERATIONS.into_iter())
        .unwrap_or_else(|| format!("a grant takes no wildcard, and only {}", KeyGrant::OPERATIONS.join(", ")));
    field.refuse(format!("{} is not an operation of a grant", quoted(&word)), hint)
}
