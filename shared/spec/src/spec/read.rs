//! Reads a whole spec.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    Spec, coherence,
    schema::{self, SpecForm},
};
use crate::{
    address::{Address, Section},
    limits::MAX_RESOURCES,
    options,
    path::Path,
    problem::{Problem, Problems, quoted},
    read::{
        Context, Reader, Vars, advice,
        field::{Complaint, Field},
        names,
        object::Object,
        tags,
        vars::{self, BUILT_IN},
    },
    sections::Entry,
    text::decode,
    tree::{Budget, Fatal, Node, json, yaml},
};

/// Reads a YAML or JSON file. Problems come all at once, in the file's order.
pub fn parse(bytes: &[u8], context: &Context) -> Result<Spec, Vec<Problem>> {
    let text = decode(bytes).map_err(|problem| vec![problem])?;
    read(&text, context, |budget, problems| yaml::from_text(&text, budget, problems))
}

/// Reads an object, whose leaves may all be strings as CloudFormation sends them, or a string that holds YAML or JSON.
pub fn parse_value(value: &Value, context: &Context) -> Result<Spec, Vec<Problem>> {
    match value.as_str() {
        Some(text) => parse(text.as_bytes(), context),
        None => read("", context, |budget, _| json::from_value(value, budget)),
    }
}

/// Checks a deployment's name.
pub fn check_name(name: &str) -> Result<(), Problem> {
    let Err(Complaint { message, hint }) = names::KEY.check(name) else { return Ok(()) };
    Err(Problem { path: "name".into(), ..Problem::whole(message, hint) })
}

/// `text` is what the lines and columns of problems refer to.
fn read(
    text: &str,
    context: &Context,
    build_tree: impl FnOnce(&Budget, &Problems) -> Result<Node, Fatal>,
) -> Result<Spec, Vec<Problem>> {
    let budget = Budget::default();
    let problems = Problems::default();
    match build_tree(&budget, &problems) {
        Ok(root) => {
            let vars = Vars::declared_in(&root);
            let declared = declared_in(&root);
            let (schema, notes) = (&*schema::SCHEMA, Default::default());
            let reader = Reader { context, problems: &problems, budget: &budget, schema, vars, declared, notes };
            if let Some(spec) = whole_spec(&Field::root(&reader, root))
                && problems.count() == 0
            {
                let is_used = |name| reader.vars.used.borrow().contains(name);
                let has_placeholders = context.account.is_none() && (is_used("accountId") || is_used("region"));
                return Ok(Spec { source: reader.notes.take().into_notes(text, has_placeholders), ..spec });
            }
        }
        Err(fatal) => fatal.report(&problems),
    }
    Err(problems.into_list(text))
}

fn declared_in(root: &Node) -> BTreeSet<Address> {
    let keys = |section: Section| root.entries_of(section.as_str()).iter().map(move |entry| section.at(&*entry.key));
    Section::ALL.into_iter().flat_map(keys).collect()
}

fn whole_spec(root: &Field) -> Option<Spec> {
    // An empty spec removes everything, so a file that is blank by accident must not count as one.
    if root.is_blank() {
        return root.refuse("the spec is empty", "`settle init` writes one to start from");
    }
    let resources = root.reader.declared.len();
    if resources > MAX_RESOURCES {
        let message = format!("the spec has {resources} resources; the limit is {MAX_RESOURCES}");
        return root.refuse(message, "split it into several deployments");
    }
    let top = root.object::<SpecForm>()?;
    if let Some(version) = top.get("version")
        && version.word().is_some_and(|word| !matches!(word.as_str(), "1" | "1.0"))
    {
        version.report("the only version of the spec format is 1", "write `version: 1`, or leave it out");
    }
    check_declared_vars(&top);
    let spec = Spec {
        name: deployment_name(&top).unwrap_or_default(),
        tags: tags::read(&top, tags::Service::Iam),
        options: top.optional("options", options::read).unwrap_or_default(),
        policies: section(&top, Section::Policies),
        roles: section(&top, Section::Roles),
        instance_profiles: section(&top, Section::InstanceProfiles),
        instances: section(&top, Section::Instances),
        functions: section(&top, Section::Functions),
        attachments: section(&top, Section::Attachments),
        associations: section(&top, Section::Associations),
        bucket_grants: section(&top, Section::BucketGrants),
        source: Default::default(),
    };
    check_given_vars(root);
    coherence::check(&spec, root);
    Some(spec)
}

fn section<T: Entry>(top: &Object, section: Section) -> BTreeMap<String, T> {
    let mut entries = BTreeMap::new();
    for (key, field) in top.entries(section.as_str()) {
        names::KEY.check_key(&key, &field);
        if let Some(entry) = T::read(&field) {
            entries.insert(key, entry);
        }
    }
    entries
}

fn deployment_name(top: &Object) -> Option<String> {
    let context = top.field.reader.context;
    if let Some(field) = top.get("name") {
        let name = names::KEY.read(&field)?;
        return match &context.name {
            Some(asked) if *asked != name => field.refuse(
                format!("the spec is named {}, but the request is for {}", quoted(&name), quoted(asked)),
                "make the two agree, or leave `name` out of the spec",
            ),
            _ => Some(name),
        };
    }
    let Some(name) = context.name.as_ref().or(context.default_name.as_ref()) else {
        return top.missing("name", "name the deployment, as in `name: shop`");
    };
    names::KEY.accept(&top.field, name)
}

/// Checks every declaration, used or not.
fn check_declared_vars(top: &Object) {
    for (name, field) in top.entries("vars") {
        names::KEY.check_key(&name, &field);
        if BUILT_IN.contains(&name.as_str()) {
            field.report_key(format!("`{name}` is built in, and comes from the installation"), "choose another name");
        } else if !field.node.is_null() {
            vars::declared_value(&name, &field);
        }
    }
}

/// Without this check, a misspelt `--var` would silently deploy the default.
fn check_given_vars(root: &Field) {
    let reader = root.reader;
    let Vars { declared, used, .. } = &reader.vars;
    // After a mistake, parts of the spec were not read, so a variable may only seem unused.
    let is_fully_read = reader.problems.count() == 0;
    for name in reader.context.vars.keys() {
        if BUILT_IN.contains(&name.as_str()) {
            reader.problems.add(
                None,
                &Path::default().key("vars"),
                &format!("`{name}` is built in, so --var cannot set it"),
                "",
            );
        } else if is_fully_read && !declared.contains_key(name) && !used.borrow().contains(name) {
            let hint = advice::did_you_mean(root, name, declared.keys().map(String::as_str)).unwrap_or_default();
            let message = format!("--var sets {}, which the spec neither declares nor uses", quoted(name));
            reader.problems.add(None, &Path::default().key("vars"), &message, &hint);
        }
    }
}
