//! Reads a whole spec.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Spec, coherence, schema::SpecForm};
use crate::{
    address::{Address, Section},
    limits::MAX_RESOURCES,
    options,
    problem::{Problem, Problems, quoted},
    read::{
        Context, Reader, Vars, advice,
        field::Field,
        names,
        object::Object,
        tags,
        vars::{self, BUILT_IN},
    },
    sections::{attachments, instances, roles},
    text::decode,
    tree::{Budget, Fatal, Node, json, yaml},
};

/// Reads a YAML or JSON file. Problems come all at once, in the file's order.
pub fn parse(bytes: &[u8], context: &Context) -> Result<Spec, Vec<Problem>> {
    let text = decode(bytes).map_err(|problem| vec![problem])?;
    read(&text, context, |budget, problems| yaml::from_text(&text, "", budget, problems))
}

/// Reads an object, whose leaves may all be strings as CloudFormation sends them, or a string that holds YAML or JSON.
pub fn parse_value(value: &Value, context: &Context) -> Result<Spec, Vec<Problem>> {
    match value {
        Value::String(text) => parse(text.as_bytes(), context),
        _ => read("", context, |budget, _| json::from_value(value, budget)),
    }
}

/// Checks a deployment's name.
pub fn check_name(name: &str) -> Result<(), Problem> {
    names::KEY.check(name).map_err(|(message, hint)| Problem { path: "name".into(), ..Problem::whole(message, hint) })
}

fn read(
    text: &str,
    context: &Context,
    build: impl FnOnce(&Budget, &Problems) -> Result<Node, Fatal>,
) -> Result<Spec, Vec<Problem>> {
    let (budget, problems) = (Budget::default(), Problems::default());
    let mut spec = None;
    match build(&budget, &problems) {
        Ok(root) => {
            let (vars, declared) = (Vars::declared_in(&root), declared_in(&root));
            let reader = Reader { context, problems: &problems, budget: &budget, vars, declared };
            spec = whole_spec(&Field::root(&reader, root));
        }
        Err(fatal) => problems.add(fatal.span, "", &fatal.message, fatal.hint),
    }
    spec.filter(|_| problems.count() == 0).ok_or_else(|| problems.into_list(text))
}

fn declared_in(root: &Node) -> BTreeSet<Address> {
    let keys = |section: Section| root.entries_of(section.as_str()).iter().map(move |entry| section.at(&*entry.key));
    Section::ALL.into_iter().flat_map(keys).collect()
}

fn whole_spec(root: &Field) -> Option<Spec> {
    // An empty spec removes everything, which a file that was never written must not do.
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
    check_declared(&top);
    let spec = Spec {
        name: deployment_name(&top).unwrap_or_default(),
        tags: tags::read(&top, tags::Service::Iam),
        options: top.get("options").and_then(|field| options::read(&field)).unwrap_or_default(),
        policies: section(&top, Section::Policies, crate::sections::policies::policy),
        roles: section(&top, Section::Roles, roles::role),
        instance_profiles: section(
            &top,
            Section::InstanceProfiles,
            crate::sections::instance_profiles::instance_profile,
        ),
        instances: section(&top, Section::Instances, instances::group),
        functions: section(&top, Section::Functions, crate::sections::functions::function),
        attachments: section(&top, Section::Attachments, attachments::attachment),
        associations: section(&top, Section::Associations, crate::sections::associations::association),
        bucket_grants: section(&top, Section::BucketGrants, crate::sections::bucket_grants::bucket_grant),
    };
    check_given(root);
    coherence::check(&spec, root);
    Some(spec)
}

fn section<T>(top: &Object, section: Section, read: fn(&Field) -> Option<T>) -> BTreeMap<String, T> {
    let entries = top.get(section.as_str()).map(|field| field.entries()).unwrap_or_default();
    let entry = |(key, field): (String, Field)| {
        names::KEY.check_key(&key, &field);
        Some((key, read(&field)?))
    };
    entries.into_iter().filter_map(entry).collect()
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
    top.field.accept(names::KEY.check(name)).map(|()| name.clone())
}

/// Checks every declaration, used or not.
pub(crate) fn check_declared(top: &Object) {
    for (name, field) in top.get("vars").map(|vars| vars.entries()).unwrap_or_default() {
        names::KEY.check_key(&name, &field);
        if BUILT_IN.contains(&name.as_str()) {
            field.report_key(format!("`{name}` is built in, and comes from the installation"), "choose another name");
        } else if !field.node.is_null() {
            vars::declared_value(&name, &field);
        }
    }
}

/// A misspelt `--var` would otherwise deploy the default in silence.
pub(crate) fn check_given(root: &Field) {
    let reader = root.reader;
    let Vars { declared, used, .. } = &reader.vars;
    let is_whole = reader.problems.count() == 0;
    for name in reader.context.vars.keys() {
        if BUILT_IN.contains(&name.as_str()) {
            reader.problems.add(None, "vars", &format!("`{name}` is built in, so --var cannot set it"), "");
        } else if is_whole && !declared.contains_key(name) && !used.borrow().contains(name) {
            let hint = advice::did_you_mean(root, name, declared.keys().map(String::as_str)).unwrap_or_default();
            let message = format!("--var sets {}, which the spec neither declares nor uses", quoted(name));
            reader.problems.add(None, "vars", &message, &hint);
        }
    }
}
