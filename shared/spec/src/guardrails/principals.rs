//! Who a trust or a grant lets in. No IAM condition key looks inside a document, so only this code stands guard,
//! and it refuses whatever it does not recognise.

use serde_json::Value;

use super::{Guardrails, refusal};
use crate::{
    address::{Address, Section},
    arn::{Arn, is_account_id, oidc_issuer, service_of, wildcard_covers, wildcard_match},
    canonical::{one_or_many, texts},
    model::{Account, Reference},
    problem::Problem,
    spec::Spec,
};

pub(crate) fn check(guardrails: &Guardrails, spec: &Spec, account: &Account) -> Vec<Problem> {
    let mut problems = Vec::new();
    // Real names are chosen later. Only the account in a made ARN matters here.
    let arn_of =
        |of: &Address| format!("arn:{}:iam::{}:role{}{}", account.partition, account.id, guardrails.path, of.key);
    for (key, role) in &spec.roles {
        let judge = Judge { guardrails, account, at: Section::Roles.at(key) };
        let trust = role.trust.resolve(&arn_of);
        for statement in field(&trust.0, "Statement").flat_map(one_or_many) {
            problems.extend(judge.statement(statement));
        }
    }
    for (key, grant) in &spec.bucket_grants {
        if let Reference::Arn(arn) = &grant.role {
            problems.extend(Judge { guardrails, account, at: Section::BucketGrants.at(key) }.aws(arn).err());
        }
    }
    problems.dedup();
    problems
}

struct Judge<'a> {
    guardrails: &'a Guardrails,
    account: &'a Account,
    at: Address,
}

impl Judge<'_> {
    fn statement(&self, statement: &Value) -> Vec<Problem> {
        if statement["Effect"] == "Deny" && field(statement, "Effect").count() == 1 {
            return Vec::new();
        }
        let mut verdicts = Vec::new();
        if field(statement, "NotPrincipal").next().is_some() {
            verdicts.push(self.everyone("an Allow with NotPrincipal"));
        }
        for principal in field(statement, "Principal") {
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

    fn aws(&self, name: &str) -> Result<(), Problem> {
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
            return self.guardrails.refuse_own(name, &self.at);
        }
        if !is_account_id(account) {
            return self.listed(name, &[]);
        }
        // To list an account, by id or by root, is to list everyone in it.
        self.listed(name, &[account, &format!("arn:{}:iam::{account}:root", self.account.partition)])
    }

    fn listed(&self, name: &str, wider: &[&str]) -> Result<(), Problem> {
        let mut patterns = self.guardrails.allowed_principals.iter();
        if patterns.any(|pattern| wider.iter().chain([&name]).any(|form| wildcard_match(pattern, form))) {
            return Ok(());
        }
        Err(refusal(&self.at, &format!("let in the outside principal {name}"), "AllowedPrincipals", "it"))
    }

    fn everyone(&self, what: &str) -> Result<(), Problem> {
        if self.guardrails.allowed_principals.iter().any(|pattern| pattern == "*") {
            return Ok(());
        }
        Err(Problem::at(
            &self.at,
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
        let mut first_outsider = None;
        for operator in operators {
            let subjects: Vec<_> = field(&statement["Condition"][operator], &key).flat_map(texts).collect();
            match subjects.iter().find(|subject| !covered(subject)) {
                // Every operator must hold, so one that is narrow enough settles it.
                None if !subjects.is_empty() => return Ok(()),
                outsider => first_outsider = first_outsider.or(outsider.cloned()),
            }
        }
        match first_outsider {
            Some(subject) => Err(refusal(
                &self.at,
                &format!("trust the subject {subject} of {issuer}"),
                "AllowedOidcSubjects",
                "a pattern that covers it",
            )),
            None if covered("*") => Ok(()),
            None => Err(Problem::at(
                &self.at,
                format!("the trust accepts every subject of {issuer}, and AllowedOidcSubjects does not list *"),
                format!("add a StringEquals or StringLike condition on {key} that AllowedOidcSubjects covers"),
            )),
        }
    }
}

/// Every field of this name in any letter case.
fn field<'a>(object: &'a Value, name: &str) -> impl Iterator<Item = &'a Value> {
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
