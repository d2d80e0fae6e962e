//! The documents and statements that a spec writes out, which are all that findings are about.

use serde_json::Value;
use settle_spec::{Address, Finding, FindingCode, PolicyDocument, Reference, Section, SourceNotes, shortened};

use crate::{context::Context, permissions::Layer, review::Review, rules::Statement};

pub struct Document<'a> {
    pub resource: Address,
    path: String,
    pub text: PolicyDocument,
    /// The keys of the roles that have it.
    pub roles: Vec<&'a str>,
}

pub struct Written<'a> {
    pub document: &'a Document<'a>,
    index: usize,
    pub json: &'a Value,
    /// With its variables and conditions left open.
    pub parsed: Statement,
}

/// A finding, before it is known where its document stands.
pub struct Remark {
    pub code: FindingCode,
    /// Below the document.
    path: String,
    message: String,
    hint: String,
}

pub fn documents<'a>(review: &Review<'a>) -> Vec<Document<'a>> {
    let (spec, mut documents) = (review.spec, Vec::new());
    for (key, policy) in &spec.policies {
        let (resource, reference) = (Section::Policies.at(key), Reference::Key(key.clone()));
        let roles = spec.roles.iter().filter(|(_, role)| role.policies.contains(&reference)).map(|(key, _)| &**key);
        let (path, text) = (format!("{resource}.document"), review.resolve(&policy.document));
        documents.push(Document { resource, path, text, roles: roles.collect() });
    }
    for (key, role) in &spec.roles {
        for (name, document) in &role.inline_policies {
            let resource = Section::Roles.at(key);
            let path = format!("{resource}.inlinePolicies.{}", shortened(name, 64));
            documents.push(Document { resource, path, text: review.resolve(document), roles: vec![key] });
        }
    }
    documents
}

impl Document<'_> {
    pub fn statements(&self) -> impl Iterator<Item = Written<'_>> {
        self.text.each_statement().enumerate().map(|(index, json)| Written {
            document: self,
            index,
            json,
            parsed: self.parse(json, &Context::default()),
        })
    }

    pub fn parse(&self, statement: &Value, context: &Context) -> Statement {
        Statement::read(statement, String::new(), Layer::Identity, self.text.0["Version"] == "2012-10-17", context)
    }
}

impl Written<'_> {
    /// Whether it is for `Resource: "*"`, with no condition.
    pub fn is_unlimited(&self) -> bool {
        self.parsed.scopes.iter().any(|it| it.pattern.is_everything() && it.except.is_empty() && it.unknowns.is_empty())
    }
    pub fn remark(&self, code: FindingCode, message: impl Into<String>, hint: impl Into<String>) -> Remark {
        Remark { code, path: format!("Statement[{}]", self.index), message: message.into(), hint: hint.into() }
    }

    /// A remark on the item of `Action` or `NotAction` with this index.
    pub fn remark_at(&self, action: usize, code: FindingCode, message: String, hint: impl Into<String>) -> Remark {
        let remark = self.remark(code, message, hint);
        let name = if self.parsed.is_not_action { "NotAction" } else { "Action" };
        Remark { path: format!("{}.{name}[{action}]", remark.path), ..remark }
    }
}

impl Remark {
    pub fn into_finding(self, document: &Document<'_>, source: &SourceNotes) -> Finding {
        let path = format!("{}.{}", document.path, self.path);
        Finding {
            resource: document.resource.clone(),
            code: self.code,
            place: source.places.get(&path).copied(),
            file: source.files.get(&path).cloned(),
            path,
            // A run keeps its findings in one item of the table.
            message: shortened(&self.message, 400),
            hint: shortened(&self.hint, 400),
        }
    }
}
