use std::collections::BTreeMap;

use settle_spec::{Account, GuardList, Guardrails};

use crate::{
    classify::found,
    model::{AwsResult, CoreResult, FunctionFacts, Holding, LATEST, Observed, Question, Target},
    toolkit::{Reader, Scene, outside_arns, past_one_throttle},
};

pub fn arn(account: &Account, name: &str) -> String {
    account.arn("lambda", &format!("function:{name}"))
}

/// The right to read a function goes when it is taken off the guardrail.
pub fn is_listed(guardrails: &Guardrails, account: &Account, name: &str) -> bool {
    guardrails.lists(GuardList::ManagedFunctions, &arn(account, name))
}

pub fn questions(scene: &Scene<'_>, known: &Observed) -> Vec<Question> {
    let listed = || scene.spec.functions.values();
    let held = || scene.to_read(Holding::function);
    let names = (listed().map(|function| &function.function_name))
        .chain(held().map(|held| &held.name))
        .chain(scene.to_read(Holding::role).flat_map(|role| &role.functions))
        .filter(|name| is_listed(scene.guardrails, scene.account, name));
    // A function's first role and its present one may have to be put back.
    let roles = outside_arns(listed().map(|function| &function.role))
        .chain(held().map(|held| held.first_role.as_str()))
        .chain(known.functions.values().map(|facts| facts.latest.role.as_str()));
    names.cloned().map(Question::Function).chain(roles.map(Question::role)).collect()
}

pub async fn read(reader: &mut Reader<'_>, name: &str) -> CoreResult<()> {
    let facts = read_facts(reader, name).await;
    if let Some(facts) = reader.unless_denied(Target::function(name), facts)? {
        reader.answer.functions.insert(name.into(), facts);
    }
    Ok(())
}

async fn read_facts(reader: &Reader<'_>, name: &str) -> AwsResult<Option<FunctionFacts>> {
    let (lambda, scene) = (reader.env.lambda_reader(), reader.scene);
    let Some(latest) = found(lambda.get_function(name, LATEST).await)? else { return Ok(None) };
    let (versions, aliases) =
        futures::try_join!(past_one_throttle(|| lambda.versions(name)), past_one_throttle(|| lambda.aliases(name)))?;

    let listed = scene.spec.functions.values().filter(|function| function.function_name == name);
    let held = scene.held(Holding::function).filter(|held| held.name == name);
    let managed: Vec<_> =
        listed.flat_map(|function| &function.aliases).chain(held.flat_map(|held| &held.aliases)).collect();
    let mut fingerprints = BTreeMap::new();
    for alias in aliases.iter().filter(|alias| managed.contains(&&alias.name)) {
        if !fingerprints.contains_key(&alias.version) {
            let version = past_one_throttle(|| lambda.get_function(name, &alias.version)).await?;
            fingerprints.insert(alias.version.clone(), version.fingerprint);
        }
    }
    Ok(Some(FunctionFacts { latest, versions, aliases, fingerprints }))
}
