//! Reads a [`Spec`] out of the tree. A mistake is noted and reading goes on, so that all are reported together; what
//! is built meanwhile has stand-ins for the broken parts and is thrown away.

mod advice;
mod coherence;
mod existing;
mod field;
mod iam;
mod instances;
mod names;
mod policy;
mod scalars;
mod tags;
mod trust;
mod vars;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use self::{
    field::{Field, Object},
    vars::Vars,
};
use crate::{
    Account, Address, OnDrift, Options, Problem, Retire, Section, Spec, decode, form,
    limits::{MAX_DEADLINE, MAX_DRAIN, MAX_RESOURCES},
    problem::{Problems, quoted},
    tree::{self, Budget, Fatal, Node},
};

/// What a door knows that the spec does not say.
#[derive(Clone, Debug, Default)]
pub struct Context {
    /// `None` offline: built-in variables get placeholders, and checks that need the real account are skipped.
    pub account: Option<Account>,
    /// The name that the door supplies. The spec's must agree.
    pub name: Option<String>,
    /// Used only when neither the door nor the spec has a name.
    pub default_name: Option<String>,
    /// Overrides `vars`.
    pub vars: BTreeMap<String, String>,
}

/// Reads a YAML or JSON file. Problems come all at once, in the file's order.
pub fn parse(bytes: &[u8], context: &Context) -> Result<Spec, Vec<Problem>> {
    let text = decode(bytes).map_err(|problem| vec![problem])?;
    read(&text, context, |budget, problems| tree::from_text(&text, "", budget, problems))
}

/// Reads an object, whose leaves may all be strings as CloudFormation sends them, or a string that holds YAML or JSON.
pub fn parse_value(value: &Value, context: &Context) -> Result<Spec, Vec<Problem>> {
    match value {
        Value::String(text) => parse(text.as_bytes(), context),
        _ => read("", context, |budget, _| tree::from_value(value, budget)),
    }
}

/// Checks a deployment's name.
pub fn check_name(name: &str) -> Result<(), Problem> {
    names::KEY.check(name).map_err(|(message, hint)| Problem { path: "name".into(), ..Problem::whole(message, hint) })
}

/// What every part of one reading shares.
struct Reader<'a> {
    context: &'a Context,
    problems: &'a Problems,
    budget: &'a Budget,
    vars: Vars,
    /// Every entry of every section, sound or not.
    declared: BTreeSet<Address>,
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
    let top = root.object::<form::Spec>()?;
    if let Some(version) = top.get("version")
        && version.word().is_some_and(|word| !matches!(word.as_str(), "1" | "1.0"))
    {
        version.report("the only version of the spec format is 1", "write `version: 1`, or leave it out");
    }
    vars::check_declared(&top);
    let spec = Spec {
        name: deployment_name(&top).unwrap_or_default(),
        tags: tags::read(&top, tags::Service::Iam),
        options: top.get("options").and_then(|field| options(&field)).unwrap_or_default(),
        policies: section(&top, Section::Policies, iam::policy),
        roles: section(&top, Section::Roles, iam::role),
        instance_profiles: section(&top, Section::InstanceProfiles, iam::instance_profile),
        instances: section(&top, Section::Instances, instances::group),
        functions: section(&top, Section::Functions, existing::function),
        attachments: section(&top, Section::Attachments, existing::attachment),
        associations: section(&top, Section::Associations, existing::association),
        bucket_grants: section(&top, Section::BucketGrants, existing::bucket_grant),
    };
    vars::check_given(root);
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

fn options(field: &Field) -> Option<Options> {
    let options = field.object::<form::Options>()?;
    let default = Options::default();
    let time = |name, range, default| options.get(name).map_or(Some(default), |field| field.duration(range));
    let deadline = time("deadline", 1..=MAX_DEADLINE, default.deadline);
    let settle = time("settle", 0..=MAX_DEADLINE, default.settle);
    if let (Some(deadline), Some(settle)) = (deadline, settle)
        && settle >= deadline
    {
        options.get("settle").or_else(|| options.get("deadline"))?.report(
            format!("settle ({settle}s) must be less than deadline ({deadline}s), or no run could succeed"),
            "raise `deadline` or lower `settle`",
        );
    }
    let drain = options.get("drain").filter(|field| field.word().is_some_and(|word| word != "auto"));
    let on_drift = [("report", OnDrift::Report), ("repair", OnDrift::Repair), ("ignore", OnDrift::Ignore)];
    Some(Options {
        deadline: deadline.unwrap_or_default(),
        settle: settle.unwrap_or_default(),
        drain: drain.and_then(|field| field.duration(0..=MAX_DRAIN)),
        retire: options.choice("retire", &[("auto", Retire::Auto), ("manual", Retire::Manual)]).unwrap_or_default(),
        allow_gap: options.flag("allowGap"),
        on_drift: options.choice("onDrift", &on_drift).unwrap_or_default(),
    })
}
