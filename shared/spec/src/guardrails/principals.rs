//! Who a trust or a grant lets in. No IAM condition key looks inside a document, so this is the only check, and it
//! refuses whatever it does not recognise.

use serde_json::Value;

use super::Guardrails;
use crate::{
    address::Address,
    arn::{Arn, is_account_id, oidc_issuer, service_of, wildcard_covers, wildcard_match},
    canonical::{one_or_many, texts},
    document::Document,
    model::Account,
    problem::Problem,
};

/// Checks the principals that one entry names.
pub(super) struct PrincipalCheck<'a> {
    pub guardrails: &'a Guardrails,
    pub account: &'a Account,
    pub at: &'a Address,
}

impl PrincipalCheck<'_> {
    pub fn trust(&self, trust: &Document) -> Vec<Problem> {
        // Real names are chosen later, but only the account in such an ARN matters here.
        let Account { partition, id, .. } = self.account;
        let trust =
            trust.resolve(&|role| format!("arn:{partition}:iam::{id}:role{}{}", self.guardrails.path, role.key));
        let statements = fields_named(&trust.0, "Statement").flat_map(one_or_many);
        statements.flat_map(|statement| self.statement(statement)).collect()
    }

    fn statement(&self, statement: &Value) -> Vec<Problem> {
        // A Deny lets nobody in, unless a second spelling of `Effect` could turn it into an Allow.
        if statement["Effect"] == "Deny" && fields_named(statement, "Effect").count() == 1 {
            return Vec::new();
        }
        let mut verdicts = Vec::new();
        if fields_named(statement, "NotPrincipal").next().is_some() {
            verdicts.push(self.everyone("an Allow with NotPrincipal"));
        }
        for principal in fields_named(statement, "Principal") {
            let Some(kinds) = principal.as_object() else {
                verdicts.push(self.everyone(&format!("the principal {principal}")));
                continue;
            };
            for (kind, names) in kinds {
                verdicts.extend(texts(names).map(|name| self.principal(kind, &name, statement)));
            }
        }
        verdicts.into_iter().filter_map(Result::err).collect()
    }

    fn principal(&self, kind: &str, name: &str, statement: &Value) -> Result<(), Problem> {
        match kind.to_ascii_lowercase().as_str() {
            "aws" => self.aws(name),
            _ if has_wildcard(name) => self.everyone(&format!("the principal {name}")),
            "service" if service_of(name).is_some() => Ok(()),
            "federated" => self.listed(name, &[]).and_then(|()| self.subjects(name, statement)),
            _ => self.listed(name, &[]),
        }
    }

    pub fn aws(&self, name: &str) -> Result<(), Problem> {
        if has_wildcard(name) {
            return self.everyone(&format!("the principal {name}"));
        }
        let account = match Arn::parse(name) {
            Some(Arn { service: "iam" | "sts", partition, account, .. }) if partition == self.account.partition => {
                account
            }
            _ => name,
        };
        if account == self.account.id {
            return self.guardrails.check_not_own(name, self.at);
        }
        if !is_account_id(account) {
            return self.listed(name, &[]);
        }
        // To list an account, by id or by root, is to list everyone in it.
        self.listed(name, &[account, &format!("arn:{}:iam::{account}:root", self.account.partition)])
    }

    /// Passes if AllowedPrincipals matches `name`, or one of the `wider` names that include it.
    fn listed(&self, name: &str, wider: &[&str]) -> Result<(), Problem> {
        let mut patterns = self.guardrails.allowed_principals.iter();
        if patterns.any(|pattern| wider.iter().chain([&name]).any(|form| wildcard_match(pattern, form))) {
            return Ok(());
        }
        Err(super::not_listed(self.at, &format!("let in the outside principal {name}"), "AllowedPrincipals", "it"))
    }

    fn everyone(&self, what: &str) -> Result<(), Problem> {
        if self.guardrails.allowed_principals.iter().any(|pattern| pattern == "*") {
            return Ok(());
        }
        Err(Problem::at(
            self.at,
            format!("{what} can let in anyone, and AllowedPrincipals does not list *"),
            "name each principal, or have an administrator add * to the template parameter AllowedPrincipals",
        ))
    }

    /// An OIDC provider such as GitHub's signs for all its customers, so the subject is the real principal.
    fn subjects(&self, provider: &str, statement: &Value) -> Result<(), Problem> {
        if Arn::parse(provider).and_then(|arn| arn.iam_kind()) == Some("saml-provider") {
            return Ok(());
        }
        let issuer = oidc_issuer(provider);
        // Cognito tells its customers apart by identity pool.
        let claim = if issuer == "cognito-identity.amazonaws.com" { "aud" } else { "sub" };
        let key = format!("{issuer}:{claim}");
        let covered = |subject: &str| {
            let subject = variables_as_wildcards(subject);
            self.guardrails.allowed_oidc_subjects.iter().any(|pattern| wildcard_covers(pattern, &subject))
        };
        // IfExists, ForAllValues and the negated operators also pass tokens that match no value.
        let operators = ["StringEquals", "StringLike", "ForAnyValue:StringEquals", "ForAnyValue:StringLike"];
        let mut first_uncovered = None;
        for operator in operators {
            let subjects: Vec<_> = fields_named(&statement["Condition"][operator], &key).flat_map(texts).collect();
            match subjects.iter().find(|subject| !covered(subject)) {
                // Every operator must hold, so one that is narrow enough is sufficient.
                None if !subjects.is_empty() => return Ok(()),
                uncovered => first_uncovered = first_uncovered.or(uncovered.cloned()),
            }
        }
        match first_uncovered {
            Some(subject) => Err(super::not_listed(
                self.at,
                &format!("trust the subject {subject} of {issuer}"),
                "AllowedOidcSubjects",
                "a pattern that covers it",
            )),
            None if covered("*") => Ok(()),
            None => Err(Problem::at(
                self.at,
                format!("the trust accepts every subject of {issuer}, and AllowedOidcSubjects does not list *"),
                format!("add a StringEquals or StringLike condition on {key} that AllowedOidcSubjects covers"),
            )),
        }
    }
}

/// Every field of this name in any letter case.
fn fields_named<'a>(object: &'a Value, name: &str) -> impl Iterator<Item = &'a Value> {
    object.as_object().into_iter().flatten().filter(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

fn has_wildcard(name: &str) -> bool {
    name.contains(['*', '?']) || name.contains("${")
}

/// A policy variable can stand for anything, the caller's own subject included. Its default may hold braces, so all
/// from the first variable to the last brace counts as one.
fn variables_as_wildcards(subject: &str) -> String {
    match subject.split_once("${") {
        Some((before, rest)) => format!("{before}*{}", rest.rsplit_once('}').map_or("", |(_, after)| after)),
        None => subject.to_owned(),
    }
}
