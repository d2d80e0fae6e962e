//! Names, ids and ARNs.

use super::field::{Complaint, Field};
use crate::{
    arn::{Arn, is_account_id, name_in_arn},
    limits::{MAX_IAM_NAME_LENGTH, MAX_NAME_LENGTH, MAX_ROLE_NAME_LENGTH},
    problem::quoted,
};

/// ASCII letters and digits, and some punctuation, up to a length.
#[derive(Clone, Copy)]
pub(crate) struct NameRule {
    pub punctuation: &'static str,
    pub longest: usize,
}

pub(crate) const KEY: NameRule = NameRule { punctuation: "-_", longest: MAX_NAME_LENGTH };
pub(crate) const IAM_NAME: NameRule = NameRule { punctuation: "-_+=,.@", longest: MAX_IAM_NAME_LENGTH };
pub(crate) const ROLE_NAME: NameRule = NameRule { longest: MAX_ROLE_NAME_LENGTH, ..IAM_NAME };

impl NameRule {
    pub fn read(self, field: &Field) -> Option<String> {
        self.accept(field, &field.word()?)
    }

    /// Returns `name`, or reports at `field` what is wrong with it.
    pub fn accept(self, field: &Field, name: &str) -> Option<String> {
        field.accept(self.check(name))?;
        Some(name.to_owned())
    }

    pub fn check_key(self, key: &str, field: &Field) {
        if let Err(Complaint { message, hint }) = self.check(key) {
            field.report_key(message, hint);
        }
    }

    pub fn check(self, name: &str) -> Result<(), Complaint> {
        if let Some(arn) = Arn::parse(name) {
            let hint = format!("write only the name: {}", quoted(name_in_arn(arn.resource)));
            return Err(Complaint::new("this is an ARN, where a name belongs", hint));
        }
        let cause = match name.chars().find(|&c| !c.is_ascii_alphanumeric() && !self.punctuation.contains(c)) {
            Some(' ') => "holds a space".into(),
            Some(stray) => format!("holds {stray:?}"),
            None if name.is_empty() => "is empty".into(),
            None if name.len() > self.longest => format!("has {} characters", name.len()),
            None => return Ok(()),
        };
        let hint = if name.contains("${") || name.contains("{{") {
            "there is no templating inside text; write {join: [shop-, {var: stage}]}".into()
        } else {
            format!("use 1 to {} of letters, digits and {}", self.longest, self.punctuation)
        };
        Err(Complaint::new(format!("the name {} {cause}", quoted(name)), hint))
    }
}

/// An EC2 id such as `subnet-0123456789abcdef0`, given the part before the dash.
pub(crate) fn ec2_id(field: &Field, prefix: &str) -> Option<String> {
    let id = field.word()?;
    if is_ec2_id(&id, prefix) {
        return Some(id);
    }
    if Arn::parse(&id).is_some() {
        return field.refuse("this is an ARN, where an id belongs", format!("write only {}", quoted(name_in_arn(&id))));
    }
    field.refuse(format!("{} is not an id such as {prefix}-0123456789abcdef0", quoted(&id)), "")
}

pub(crate) fn is_ec2_id(text: &str, prefix: &str) -> bool {
    let rest = text.strip_prefix(prefix).and_then(|rest| rest.strip_prefix('-')).unwrap_or_default();
    (1..=32).contains(&rest.len()) && rest.bytes().all(|b| b.is_ascii_digit() || b.is_ascii_lowercase())
}

/// A name as it is written, or what follows `prefix` in an ARN of the deployment's own account and region.
pub(crate) fn name_or_arn(field: &Field, noun: &str, service: &str, prefix: &str) -> Option<String> {
    let word = field.word()?;
    let Some(arn) = Arn::parse(&word) else { return Some(word) };
    let Some(name) = arn.resource.strip_prefix(prefix).filter(|_| arn.service == service) else {
        return field.refuse(format!("{} is not a {noun}'s ARN", quoted(&word)), format!("write the {noun}'s name"));
    };
    check_partition(field, arn.partition)?;
    check_account(field, arn.account)?;
    if let Some(ours) = field.reader.known_account().filter(|ours| ours.region != arn.region) {
        let message = format!("the {noun} is in {}, but the deployment is in {}", quoted(arn.region), ours.region);
        return field.refuse(message, format!("give the spec the {noun}'s `region`, or use an installation there"));
    }
    Some(name.to_owned())
}

/// The name of a queue or a topic, which may end in `.fifo`.
pub(crate) fn with_optional_fifo(field: &Field, name: String, longest: usize) -> Option<String> {
    NameRule { punctuation: "-_", longest }.accept(field, name.strip_suffix(".fifo").unwrap_or(&name))?;
    Some(name)
}

/// Which account an ARN may belong to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Owner {
    ThisAccount,
    Anyone,
}

/// The ARN of one IAM `kind` in the installation's account.
pub(crate) fn iam_arn(field: &Field, kind: &str) -> Option<String> {
    let arn = field.word()?;
    check_iam_arn(field, &arn, kind, Owner::ThisAccount)?;
    Some(arn)
}

/// Checks that `text` is the ARN of one IAM `kind`, such as `role`.
pub(crate) fn check_iam_arn(field: &Field, text: &str, kind: &str, owner: Owner) -> Option<()> {
    let hint = format!("write arn:{}:iam::ACCOUNT:{kind}/NAME", partition(field).unwrap_or("aws"));
    let Some((arn, found)) = Arn::parse(text).and_then(|arn| Some((arn, arn.iam_kind()?))) else {
        return field.refuse(format!("{} is not an IAM ARN", quoted(text)), hint);
    };
    if (kind, found) == ("instance-profile", "role") {
        return field.refuse(
            "this is a role's ARN, and an instance takes an instance profile",
            format!("add a profile with this role under `instanceProfiles`, or {hint}"),
        );
    }
    if found != kind {
        return field.refuse(format!("{} is not the ARN of an IAM {kind}", quoted(text)), hint);
    }
    let is_aws_managed = kind == "policy" && arn.account == "aws";
    if !is_aws_managed && !is_account_id(arn.account) {
        return field.refuse(format!("{} is not an account id of 12 digits", quoted(arn.account)), hint);
    }
    if !arn.region.is_empty() {
        return field.refuse("an IAM ARN has no region", hint);
    }
    let is_plain = arn.resource.bytes().all(|b| b.is_ascii_graphic() && !b"*?{}".contains(&b));
    if !is_plain || !arn.resource.contains('/') || arn.resource.ends_with('/') || text.len() > 2048 {
        return field.refuse(format!("{} does not name one {kind}", quoted(text)), format!("{hint}, with no wildcard"));
    }
    check_partition(field, arn.partition)?;
    if owner == Owner::ThisAccount && !is_aws_managed { check_account(field, arn.account) } else { Some(()) }
}

pub(crate) fn check_partition(field: &Field, written: &str) -> Option<()> {
    match partition(field) {
        Some(ours) if written != ours => field.refuse(
            format!("this ARN is in the partition {}, but the installation is in {ours}", quoted(written)),
            format!("write arn:{ours}:..., or {{join: [\"arn:\", {{var: partition}}, \":...\"]}} to suit any"),
        ),
        None if written != "aws" && !written.starts_with("aws-") => {
            field.refuse(format!("{} is not a partition", quoted(written)), "write aws, aws-cn or aws-us-gov")
        }
        _ => Some(()),
    }
}

pub(crate) fn check_account(field: &Field, written: &str) -> Option<()> {
    match field.reader.known_account() {
        Some(ours) if written != ours.id => field.refuse(
            format!("this ARN is in the account {}, but the deployment is in {}", quoted(written), ours.id),
            "it must be in the deployment's own account; {var: accountId} gives that",
        ),
        _ => Some(()),
    }
}

/// The installation's partition, which is not known offline.
pub(crate) fn partition<'a>(field: &Field<'a>) -> Option<&'a str> {
    field.reader.context.account.as_ref().map(|account| account.partition.as_str())
}
