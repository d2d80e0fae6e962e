//! `validate` and `can`, and what `--strict` means to every command that takes it.

use serde_json::json;
use settle_access::{Answer, CATALOGUE_RELEASE, Context, Decision, Offline, Quantifier, Question};
use settle_core::{Kind, api::Warning};
use settle_spec::Problem;

use super::reading::read_to_the_end;
use crate::{
    args::{CanArgs, SpecArgs, Strictness, Target},
    check::{CheckedSpec, UNNAMED, check},
    client::{Call, CallWithArgs, Client},
    failure::{Exit, Failure, Outcome},
    output::Output,
    render::{self, Tone, count},
    source::Source,
};

pub fn validate(args: &SpecArgs, strictness: Strictness, output: &Output) -> Outcome {
    let CheckedSpec { source, spec, .. } = check(args, Some(UNNAMED))?;
    let offline = Offline::new(&spec);
    let assertions = offline.assertions();
    if !assertions.failed.is_empty() {
        return Err(Failure::refused(assertions.failed.into()).with_source(&source));
    }
    let mut warnings: Vec<_> = offline.findings().into_iter().map(Warning::from).collect();
    refuse_findings(Strictness { strict: strictness.strict || spec.options.strict }, &warnings, &source)?;
    warnings.extend(assertions.open.into_iter().map(left_to_the_plan));
    output.message(|sheet| render::warnings_in_source(sheet, &warnings, &source));

    let (name, resources) = (Some(spec.name.as_str()).filter(|name| *name != UNNAMED), spec.addresses().count());
    let result = json!({
        "valid": true, "name": name, "resources": resources, "warnings": warnings, "actionCatalogue": CATALOGUE_RELEASE,
    });
    output.result(&result, |sheet| {
        let name = name.unwrap_or("no name (apply needs --name)");
        let mut verdict = format!(" {} is valid: {name}, {}", source.label, count(resources, "resource"));
        if !warnings.is_empty() {
            verdict += &format!(", {}", count(warnings.len(), "warning"));
        }
        sheet.line(0, [Tone::Good.of("✓"), Tone::Plain.of(verdict)]);
    })?;
    Ok(Exit::Success)
}

fn left_to_the_plan(Problem { path, message, hint, place, file }: Problem) -> Warning {
    let role = path.split('.').take(2).collect::<Vec<_>>().join(".");
    let hint = format!(
        "the plan decides this, with the installation's own policies. If it fails there, {}",
        hint.unwrap_or_default()
    );
    Warning { hint: Some(hint), path: Some(path), place, file, ..Warning::new(role, format!("offline, {message}")) }
}

pub fn refuse_findings(strictness: Strictness, warnings: &[Warning], source: &Source) -> Result<(), Failure> {
    let findings: Vec<_> = warnings.iter().filter(|warning| warning.code.is_some()).map(Warning::to_problem).collect();
    if !strictness.strict || findings.is_empty() {
        return Ok(());
    }
    Err(Failure::refused(findings.into()).with_source(source))
}

pub async fn can(args: &CanArgs, target: &Target, output: &Output) -> Outcome {
    let checked = check(&args.spec, args.offline.then_some(UNNAMED))?;
    let context = Context::of_assignments(&args.context).map_err(|why| Failure::refused(Kind::Invalid.fault(why)))?;
    let question = Question { action: args.action.clone(), resource: args.resource.clone(), context };
    question.check(&checked.spec, &args.role).map_err(|Problem { message, hint, .. }| {
        Failure::refused(Kind::Invalid.fault(message).hint(hint.unwrap_or_default()))
    })?;
    let (answer, json) = if args.offline {
        let answer = Offline::new(&checked.spec).ask(&args.role, &question, Quantifier::All);
        (answer.clone(), json!(answer))
    } else {
        let client = Client::connect(target).await?;
        let call = Call::post(&["deployments", &client.name_of(&checked).await?, "can"]).with_spec(&checked);
        let call = (call.with_query("role", Some(&args.role)))
            .with_query("action", Some(&args.action))
            .with_query("resource", args.resource.as_deref());
        let call = args.context.iter().fold(call, |call, entry| call.with_query("context", Some(entry)));
        let reply = read_to_the_end::<Answer>(&client, &call, output).await;
        reply
            .map(|reply| (reply.view, reply.json))
            .map_err(|error| Failure::from(error).with_source(&checked.source))?
    };
    output.result(&json, |sheet| render::answer(sheet, &args.role, &question, &answer))?;
    Ok(if answer.decision == Decision::Allowed { Exit::Success } else { Exit::Changes })
}
