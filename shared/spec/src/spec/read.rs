//! Reads a whole spec.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    Spec, coherence, render,
    schema::{self, SpecForm},
};
use crate::{
    address::{Address, Section},
    inputs::{Inputs, value_of},
    limits::{MAX_RESOURCES, MAX_SPEC_BYTES},
    model::Account,
    options,
    path::Path,
    problem::{Problem, Problems, quoted},
    read::{
        BUILT_IN, Context, Reader, Vars, advice,
        field::{Complaint, Field},
        moves, names,
        object::Object,
        policy_values::text_or_arn,
        scope, tags, vars,
    },
    sections::Entry,
    sources::Sources,
    text::decode,
    tree::{Budget, Fatal, Node, json, yaml},
};

/// Reads a YAML or JSON file. Problems come all at once, in the file's order.
pub fn parse(bytes: &[u8], context: &Context) -> Result<Spec, Vec<Problem>> {
    parse_with(bytes, context, &Inputs::default())
}

pub fn parse_with(bytes: &[u8], context: &Context, inputs: &Inputs) -> Result<Spec, Vec<Problem>> {
    read_text(bytes, context, inputs, |spec, _| spec)
}

/// Reads an object, whose leaves may all be strings as CloudFormation sends them, or a string that holds YAML or JSON.
pub fn parse_value(value: &Value, context: &Context) -> Result<Spec, Vec<Problem>> {
    parse_value_with(value, context, &Inputs::default())
}

pub fn parse_value_with(value: &Value, context: &Context, inputs: &Inputs) -> Result<Spec, Vec<Problem>> {
    match value.as_str() {
        Some(text) => parse_with(text.as_bytes(), context, inputs),
        None => read("", context, inputs, |budget, _| json::from_value(value, budget), |spec, _| spec),
    }
}

/// One document that needs no inputs and gives the same spec. Only the built-in variables are left to fill in.
pub fn render(bytes: &[u8], context: &Context, inputs: &Inputs) -> Result<Value, Vec<Problem>> {
    read_text(bytes, context, inputs, |_, root| {
        let reader = root.reader;
        render::render(&root.node, context.name.as_deref(), &reader.vars, &reader.substitutions.borrow())
    })
}

/// Checks a deployment's name.
pub fn check_name(name: &str) -> Result<(), Problem> {
    let Err(Complaint { message, hint }) = names::KEY.check(name) else { return Ok(()) };
    Err(Problem { path: "name".into(), ..Problem::whole(message, hint) })
}

fn read_text<T>(
    bytes: &[u8],
    context: &Context,
    inputs: &Inputs,
    result: impl FnOnce(Spec, &Field) -> T,
) -> Result<T, Vec<Problem>> {
    let text = decode(bytes).map_err(|problem| vec![problem])?;
    read(&text, context, inputs, |budget, problems| yaml::from_text(&text, 0, budget, problems), result)
}

/// `text` is what the lines and columns of problems refer to. `result` gets a valid spec and the root of its tree.
fn read<T>(
    text: &str,
    context: &Context,
    inputs: &Inputs,
    build_tree: impl FnOnce(&Budget, &Problems) -> Result<Node, Fatal>,
    result: impl FnOnce(Spec, &Field) -> T,
) -> Result<T, Vec<Problem>> {
    let given = inputs.vars.values().flat_map(|value| value.texts()).chain(context.vars.values());
    if given.map(String::len).sum::<usize>() > MAX_SPEC_BYTES {
        let message = format!("the variables are larger than the limit of {MAX_SPEC_BYTES} bytes (2 MiB)");
        return Err(vec![Problem::whole(message, "split the spec into several deployments")]);
    }
    let (budget, problems, sources) = (Budget::default(), Problems::default(), Sources::new(text));
    match build_tree(&budget, &problems) {
        Ok(root) => {
            let reader = Reader {
                context,
                account: context.account.clone().unwrap_or_else(Account::placeholder).into(),
                problems: &problems,
                budget: &budget,
                schema: &schema::SCHEMA,
                vars: Vars::new(&root, &inputs.vars, &context.vars),
                declared: declared_in(&root),
                notes: Default::default(),
                sources: &sources,
                read_file: inputs.read_file,
                substitutions: Default::default(),
            };
            let root = Field::root(&reader, root);
            if let Some(spec) = whole_spec(&root)
                && problems.count() == 0
            {
                let is_used = |name| reader.vars.used.borrow().contains(name);
                let has_placeholders = context.account.is_none()
                    && (is_used("accountId") && spec.account.is_none() || is_used("region") && spec.region.is_none());
                let given = reader.vars.given.iter().filter_map(|(name, node)| Some((name.clone(), value_of(node)?)));
                let source = reader.notes.take().into_notes(&sources, has_placeholders, given.collect());
                return Ok(result(Spec { source, ..spec }, &root));
            }
        }
        Err(fatal) => fatal.report(&problems),
    }
    Err(problems.into_list(&sources))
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
    let (account, region) = scope::read(&top);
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
        queue_grants: section(&top, Section::QueueGrants),
        topic_grants: section(&top, Section::TopicGrants),
        key_grants: section(&top, Section::KeyGrants),
        services: section(&top, Section::Services),
        auto_scaling_groups: section(&top, Section::AutoScalingGroups),
        moved: moves::read(root),
        account,
        region,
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
        if field.reader.vars.is_reserved(&name) {
            field.report_key(format!("`{name}` is built in, and comes from the installation"), "choose another name");
        } else if field.is_list() || field.list_variable().is_some() {
            field.each(text_or_arn);
        } else if !field.node.is_null() {
            vars::declared_value(&name, &field);
        }
    }
}

/// Without this check, a misspelt variable would silently deploy the default.
///
/// The messages name no flag, since a value may also come from a file, a column of `--each` or a request.
fn check_given_vars(root: &Field) {
    let reader = root.reader;
    let Vars { declared, used, .. } = &reader.vars;
    // After a mistake, parts of the spec were not read, so a variable may only seem unused.
    let is_fully_read = reader.problems.count() == 0;
    for name in reader.vars.given.keys() {
        if reader.vars.is_reserved(name) {
            let hint = match name.as_str() {
                "accountId" => "to choose the deployment's account with it, write `account: {var: accountId}`",
                "region" => "to choose the deployment's region with it, write `region: {var: region}`",
                _ => "",
            };
            let message = format!("`{name}` is built in, so it cannot be given a value");
            reader.problems.add(None, &Path::default().key("vars"), &message, hint);
        } else if is_fully_read
            && !BUILT_IN.contains(&name.as_str())
            && !declared.contains_key(name)
            && !used.borrow().contains(name)
        {
            let hint = advice::did_you_mean(root, name, declared.keys().map(String::as_str)).unwrap_or_default();
            let message =
                format!("the variable {} is given a value, but the spec neither declares nor uses it", quoted(name));
            reader.problems.add(None, &Path::default().key("vars"), &message, &hint);
        }
    }
}
