//! Gathers what the guardrails refuse in one spec. Each entry says what it needs, in `Entry::check_guardrails`.

use super::{GuardList, Guardrails, principals::PrincipalCheck};
use crate::{
    address::Address,
    document::Document,
    limits::{MAX_PATH_LENGTH, MAX_PROBLEMS},
    model::{Account, Entity, Reference},
    problem::Problem,
};

pub(crate) struct Review<'a> {
    guardrails: &'a Guardrails,
    pub account: &'a Account,
    refusals: Refusals,
}

/// Refusals are reported by cause, in the order of these fields.
#[derive(Default)]
struct Refusals {
    principals: Vec<Problem>,
    unlisted: Vec<Problem>,
    references: Vec<Problem>,
    paths: Vec<Problem>,
}

impl<'a> Review<'a> {
    pub fn new(guardrails: &'a Guardrails, account: &'a Account) -> Self {
        Self { guardrails, account, refusals: Refusals::default() }
    }

    /// Everyone whom a trust policy lets in must be allowed.
    pub fn check_trust(&mut self, at: &Address, trust: &Document) {
        let check = PrincipalCheck { guardrails: self.guardrails, account: self.account, at };
        self.refusals.principals.extend(check.trust(trust));
    }

    /// The host must be in its list, and a role of another account in AllowedPrincipals.
    pub fn check_grant(&mut self, at: &Address, list: GuardList, host: &str, role: &Reference) {
        if let Reference::Arn(arn) = role {
            let check = PrincipalCheck { guardrails: self.guardrails, account: self.account, at };
            self.refusals.principals.extend(check.aws(arn).err());
        }
        self.check_listed(at, list, host);
        self.check_references(at, [role]);
    }

    pub fn check_listed(&mut self, at: &Address, list: GuardList, arn: &str) {
        self.refusals.unlisted.extend(self.guardrails.permit(list, arn, at).err());
    }

    /// No reference may name a part of the installation itself.
    pub fn check_references<'r>(&mut self, at: &Address, references: impl IntoIterator<Item = &'r Reference>) {
        for reference in references {
            if let Reference::Arn(arn) = reference {
                self.refusals.references.extend(self.guardrails.check_not_own(arn, at).err());
            }
        }
    }

    /// The entity's path must still fit IAM's limit when it is put below the installation's.
    pub fn check_path(&mut self, at: &Address, entity: &Entity) {
        let Some(path) = &entity.path else { return };
        let length = self.guardrails.path.trim_end_matches('/').len() + path.len();
        if length > MAX_PATH_LENGTH {
            let message = format!("below {} the path has {length} characters", self.guardrails.path);
            let hint = format!("IAM allows {MAX_PATH_LENGTH}; shorten `path`");
            self.refusals.paths.push(Problem::at(at, message, hint));
        }
    }

    pub fn into_problems(self) -> Vec<Problem> {
        let Refusals { mut principals, unlisted, references, paths } = self.refusals;
        principals.dedup();
        let mut problems = [principals, unlisted, references, paths].concat();
        let more = problems.len().saturating_sub(MAX_PROBLEMS);
        problems.truncate(MAX_PROBLEMS);
        problems.extend((more > 0).then(|| Problem::and_more(more)));
        problems
    }
}
