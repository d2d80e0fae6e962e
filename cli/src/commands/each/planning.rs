//! Checks and plans every target, before any is changed.

use std::{collections::BTreeMap, path::Path};

use futures::{StreamExt, stream};
use serde_json::{Value, json};
use settle_core::api::PlanView;

use super::{
    folding::likeness,
    targets::{self, Row, invalid},
};
use crate::{
    args::{BakeArgs, PlanArgs, PlanFormat, SpecArgs, Strictness, Target},
    check::{CheckedSpec, SpecFiles},
    client::{Call, CallWithArgs, Client, Reply},
    commands::access::refuse_findings,
    failure::{Exit, Failure, Outcome},
    output::Output,
    render::{self, AlikePlans, Tone, count},
};

/// What `plan` and `apply` both take.
pub struct Job<'a> {
    pub spec: &'a SpecArgs,
    pub targets: &'a Path,
    pub parallel: usize,
    pub strictness: Strictness,
    pub bake: BakeArgs,
}

/// One target, with its plan.
pub struct Planned {
    pub name: String,
    pub checked: CheckedSpec,
    pub client: Client,
    pub plan: Result<Reply<PlanView>, Failure>,
}

impl Planned {
    pub fn has_changes(&self) -> bool {
        self.plan.as_ref().is_ok_and(|plan| !plan.view.steps.is_empty())
    }

    /// Its plan, or why there is none.
    pub fn to_json(&self) -> Value {
        self.named(self.plan.as_ref().map_or_else(Failure::to_json, |plan| plan.json.clone()))
    }

    pub fn named(&self, mut item: Value) -> Value {
        item["deployment"] = json!(self.name);
        item
    }
}

pub async fn plan(args: &PlanArgs, targets: &Path, target: &Target, output: &Output) -> Outcome {
    let job = Job {
        spec: &args.spec,
        targets,
        parallel: args.each.parallel.into(),
        strictness: args.strictness,
        bake: args.bake,
    };
    let planned = job.plan_all(job.check_all()?, target, output).await?;
    let groups = fold(&planned);
    match args.format {
        PlanFormat::Text => output.result(&items(&planned), |sheet| render::alike_plans(sheet, &groups))?,
        PlanFormat::Markdown => output.verbatim(&render::markdown_plans(&groups))?,
    }
    let has_changes = args.detailed_exitcode && planned.iter().any(Planned::has_changes);
    Ok(report_failed_plans(&planned, output).unwrap_or(if has_changes { Exit::Changes } else { Exit::Success }))
}

impl Job<'_> {
    /// Offline. Each spec comes with the place of its target.
    pub fn check_all(&self) -> Result<Vec<(String, CheckedSpec)>, Failure> {
        let (files, mut checked) = (SpecFiles::read(self.spec)?, Vec::new());
        for Row { place, vars } in targets::read(self.targets)? {
            let is_set = |name: &String| vars.values.contains_key(name) || vars.assignments.contains_key(name);
            if let Some((name, _)) = self.spec.vars.iter().find(|(name, _)| is_set(name)) {
                return Err(invalid(&place, &format!("{name:?} is set by --var too"), "set it in one place"));
            }
            let spec = files.check(None, &vars).map_err(|failure| failure.about(&place))?;
            checked.push((place, spec));
        }
        require_distinct(checked.iter().map(|(place, checked)| (place, &checked.spec.name)))?;
        Ok(checked)
    }

    pub async fn plan_all(
        &self,
        specs: Vec<(String, CheckedSpec)>,
        target: &Target,
        output: &Output,
    ) -> Result<Vec<Planned>, Failure> {
        let client = Client::connect(target).await?;
        output.message(|sheet| {
            sheet.line(0, [Tone::Faint.of(format!("Planning {}.", count(specs.len(), "deployment")))])
        });
        let (places, specs): (Vec<_>, Vec<_>) = specs.into_iter().unzip();
        // Unordered, so that a slow account holds up no other.
        let plans =
            specs.into_iter().enumerate().map(async |(index, spec)| (index, self.plan_one(&client, spec).await));
        let planned: BTreeMap<_, _> = stream::iter(plans).buffer_unordered(self.parallel).collect().await;
        require_distinct(places.iter().zip(planned.values().map(|planned| &planned.name)))?;
        Ok(planned.into_values().collect())
    }

    async fn plan_one(&self, client: &Client, checked: CheckedSpec) -> Planned {
        let (client, mut name) = (client.for_spec(&checked), checked.spec.name.clone());
        let plan = async {
            name = client.name_of(&checked).await?;
            let call = Call::plan(&name).with_spec(&checked).with_bake(self.bake);
            let plan: Reply<PlanView> = client.read_to_the_end(&call, |_, _| {}).await?;
            refuse_findings(self.strictness, &plan.view.warnings, &checked.source)?;
            Ok(plan)
        };
        let plan = plan.await.map_err(|failure: Failure| failure.with_source(&checked.source));
        Planned { name, checked, client, plan }
    }
}

fn require_distinct<'a>(names: impl Iterator<Item = (&'a String, &'a String)>) -> Result<(), Failure> {
    let mut places = BTreeMap::new();
    for (place, name) in names {
        if let Some(first) = places.insert(name, place) {
            let hint = "build the spec's name from the vars, as in `name: {join: [shop-, {var: accountId}]}`";
            return Err(invalid(place, &format!("its deployment is named {name}, and so is that of {first}"), hint));
        }
    }
    Ok(())
}

/// The plans in groups of those that are alike, in the order of the targets.
pub fn fold(planned: &[Planned]) -> Vec<AlikePlans<'_>> {
    let (mut groups, mut indexes): (Vec<AlikePlans<'_>>, _) = (Vec::new(), BTreeMap::new());
    for Planned { name, checked, plan, .. } in planned {
        let Ok(Reply { view, .. }) = plan else { continue };
        let index = *indexes.entry(likeness(name, &checked.vars, view)).or_insert(groups.len());
        match groups.get_mut(index) {
            Some(group) => group.others.push((name, view)),
            None => groups.push(AlikePlans { name, plan: view, others: Vec::new() }),
        }
    }
    groups
}

pub fn items(planned: &[Planned]) -> Value {
    json!({"items": planned.iter().map(Planned::to_json).collect::<Vec<_>>()})
}

/// Gives the command's exit code if any target has no plan.
pub fn report_failed_plans(planned: &[Planned], output: &Output) -> Option<Exit> {
    let failed: Vec<_> = planned.iter().filter_map(|it| Some((&it.name, it.plan.as_ref().err()?))).collect();
    let exit = failed.iter().map(|(_, failure)| failure.exit).reduce(Exit::worse)?;
    output.message(|sheet| {
        for (name, failure) in &failed {
            render::failure_of(sheet, name, failure);
        }
        sheet.gap();
        let summary = format!("{} of {} could not be planned. Nothing was changed.", failed.len(), planned.len());
        sheet.line(0, [Tone::Bad.of(summary)]);
    });
    Some(exit)
}
