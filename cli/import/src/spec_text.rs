//! Writes the spec as a person would, with its documents in files.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use settle_spec::{Context, PolicyDocument, name_in_arn};

use crate::{
    boundary::Loss,
    found::{Entity, Found, Role},
    keys::{Keys, as_word, unused},
    mode::Mode,
    trust,
};

pub const SPEC_FILE: &str = "settle.yaml";
const DEFAULT_SESSION_SECONDS: u32 = 3600;

struct Writer<'a> {
    found: &'a Found,
    keys: &'a Keys,
    mode: Mode,
    lines: Vec<String>,
    files: BTreeMap<String, String>,
    file_stems: BTreeSet<String>,
}

/// By path, relative to the spec.
pub fn files(found: &Found, keys: &Keys, losses: &[Loss], name: &str, mode: Mode) -> BTreeMap<String, String> {
    let lines = vec![format!("name: {}", scalar(name))];
    let mut writer = Writer { found, keys, mode, lines, files: BTreeMap::new(), file_stems: BTreeSet::new() };
    writer.policies();
    writer.heading("roles", found.roles.len());
    for role in &found.roles {
        writer.role(role, losses.iter().find(|loss| loss.role == role.entity.arn));
    }
    writer.profiles();
    writer.attachments();
    writer.files.insert(SPEC_FILE.into(), writer.lines.join("\n") + "\n");
    writer.files
}

impl<'a> Writer<'a> {
    fn policies(&mut self) {
        self.heading("policies", self.found.policies.len());
        for policy in &self.found.policies {
            let key = self.entity(&policy.entity);
            self.description(&policy.description);
            let file = self.file(key, &policy.document);
            self.field("document", file);
        }
    }

    fn role(&mut self, role: &Role, loss: Option<&Loss>) {
        let key = self.entity(&role.entity);
        self.description(&role.description);
        if let Some(seconds) = role.max_session_duration.filter(|seconds| *seconds != DEFAULT_SESSION_SECONDS) {
            self.field(
                "maxSessionDuration",
                if seconds % 3600 == 0 { format!("{}h", seconds / 3600) } else { format!("{seconds}s") },
            );
        }
        if let Some(boundary) = &role.boundary {
            self.field("permissionsBoundary", scalar(boundary));
        }
        if self.mode == Mode::Adopt && loss.is_some_and(|loss| !loss.loses.is_empty()) {
            self.lines.push(
                "    # The boundary takes access from this role, so an apply is refused until you decide.".into(),
            );
            self.lines.push("    # acceptBoundary: true".into());
        }
        let context = Context { account: self.found.account().ok(), ..Context::default() };
        if let Some(items) = trust::short_form(&role.trust, &context) {
            self.list("trust", items.iter().map(|item| self.trusted(item)).collect());
        } else {
            let file = self.file(&format!("{key}-trust"), &role.trust);
            self.field("trustPolicy", file);
        }
        self.list("policies", role.policies.iter().map(|arn| self.reference(arn)).collect());
        let inline = role
            .inline_policies
            .iter()
            .map(|(name, document)| (scalar(name), self.file(&format!("{key}-{name}"), document)));
        let inline = inline.collect();
        self.map("inlinePolicies", inline);
    }

    /// A role is named by its key only if it trusts no imported role itself, since roles may not do so in a cycle.
    fn trusted(&self, item: &Value) -> String {
        let trusts_no_import =
            |role: &&Role| role.trust.aws_principals().iter().all(|arn| self.keys.get(arn).is_none());
        let role = self.found.roles.iter().find(|role| *item == role.entity.arn).filter(trusts_no_import);
        role.map_or_else(|| flow(item), |role| format!("{{arnOf: roles.{}}}", self.key(&role.entity.arn)))
    }

    fn profiles(&mut self) {
        self.heading("instanceProfiles", self.found.profiles.len());
        for profile in &self.found.profiles {
            self.entity(&profile.entity);
            let role = self.found.role(&profile.role).expect("a profile without its role is skipped");
            self.field("role", self.reference(&role.entity.arn));
        }
    }

    fn attachments(&mut self) {
        let targets = self.found.attachments_by_target();
        self.heading("attachments", targets.len());
        for (arn, (kind, policies)) in targets {
            self.lines.push(format!("  {}:", scalar(self.key(arn))));
            self.field(kind.as_str(), scalar(name_in_arn(arn)));
            self.list("policies", policies.into_iter().map(|policy| self.reference(policy)).collect());
        }
    }

    /// Begins an entry, and returns its key. An adopted entity keeps its path without the spec's saying it.
    fn entity(&mut self, entity: &Entity) -> &'a str {
        let key = self.key(&entity.arn);
        self.lines.push(format!("  {}:", scalar(key)));
        if self.mode == Mode::Adopt {
            self.field("name", scalar(entity.name()));
            self.field("adopt", "true".into());
            self.field("retain", "true".into());
        }
        let settable = entity.tags.iter().filter(|(key, _)| !key.starts_with("aws:"));
        self.map("tags", settable.map(|(key, value)| (scalar(key), scalar(value))).collect());
        key
    }

    fn key(&self, arn: &str) -> &'a str {
        self.keys.get(arn).expect("every entry has a key")
    }

    fn reference(&self, arn: &str) -> String {
        scalar(self.keys.get(arn).unwrap_or(arn))
    }

    /// Adds the document's file, and returns how the spec includes it.
    fn file(&mut self, stem: &str, document: &PolicyDocument) -> String {
        let path = format!("policies/{}.json", unused(&as_word(stem), &mut self.file_stems));
        // IAM takes a document without a version as one of 2008, in which `${...}` is plain text. A spec would not.
        let version = document.0.get("Version").cloned().unwrap_or(json!("2008-10-17"));
        let rest = document.0.as_object().into_iter().flatten().filter(|(name, _)| *name != "Version");
        let fields = rest.map(|(name, value)| format!(",\n{}: {value:#}", json!(name))).collect::<String>();
        self.files.insert(path.clone(), format!("{{\n  \"Version\": {version}{}\n}}\n", fields.replace('\n', "\n  ")));
        format!("{{file: {path}}}")
    }

    fn heading(&mut self, section: &str, entries: usize) {
        self.lines.extend((entries > 0).then(|| format!("\n{section}:")));
    }

    fn description(&mut self, text: &str) {
        if !text.is_empty() {
            self.field("description", scalar(text));
        }
    }

    fn field(&mut self, name: &str, value: String) {
        self.lines.push(format!("    {name}: {value}"));
    }

    fn list(&mut self, name: &str, items: Vec<String>) {
        match &items[..] {
            [] => {}
            [only] => self.field(name, format!("[{only}]")),
            _ => self.block(name, items.iter().map(|item| format!("- {item}"))),
        }
    }

    fn map(&mut self, name: &str, entries: Vec<(String, String)>) {
        if !entries.is_empty() {
            self.block(name, entries.iter().map(|(key, value)| format!("{key}: {value}")));
        }
    }

    fn block(&mut self, name: &str, lines: impl Iterator<Item = String>) {
        self.lines.push(format!("    {name}:"));
        self.lines.extend(lines.map(|line| format!("      {line}")));
    }
}

/// On one line.
fn flow(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let fields: Vec<_> = fields.iter().map(|(name, value)| format!("{name}: {}", flow(value))).collect();
            format!("{{{}}}", fields.join(", "))
        }
        _ => scalar(value.as_str().unwrap_or_default()),
    }
}

/// Bare if no YAML reader could take it for anything but this text. JSON's quoting is valid YAML.
fn scalar(text: &str) -> String {
    let is_word = text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_./".contains(letter));
    let is_keyword =
        ["true", "false", "null", "yes", "no", "on", "off", "y", "n"].contains(&&*text.to_ascii_lowercase());
    if is_word && !is_keyword { text.into() } else { settle_spec::escape_unprintable_in_json(&json!(text).to_string()) }
}
