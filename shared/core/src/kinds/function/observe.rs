use std::collections::BTreeMap;

use crate::{
    classify::found,
    model::{CoreResult, FunctionFacts, Holding, LATEST, Observed, Question},
    toolkit::{Reader, Scene, outside_arns},
};

pub fn questions(scene: &Scene<'_>, known: &Observed) -> Vec<Question> {
    let listed = || scene.spec.functions.values();
    let held = || scene.to_read(Holding::function);
    let names = (listed().map(|function| &function.function_name))
        .chain(held().map(|held| &held.name))
        .chain(scene.to_read(Holding::role).flat_map(|role| &role.functions));
    // A function's first role and its present one may have to be put back.
    let roles = outside_arns(listed().map(|function| &function.role))
        .chain(held().map(|held| held.first_role.as_str()))
        .chain(known.functions.values().map(|facts| facts.latest.role.as_str()));
    names.cloned().map(Question::Function).chain(roles.map(Question::role)).collect()
}

pub async fn read(reader: &mut Reader<'_>, name: &str) -> CoreResult<()> {
    let (lambda, scene) = (reader.env.lambda_reader(), reader.scene);
    let Some(latest) = found(lambda.get_function(name, LATEST).await)? else { return Ok(()) };
    let (versions, aliases) = futures::try_join!(lambda.versions(name), lambda.aliases(name))?;
    let listed = scene.spec.functions.values().filter(|function| function.function_name == name);
    let held = scene.held(Holding::function).filter(|held| held.name == name);
    let managed: Vec<_> =
        listed.flat_map(|function| &function.aliases).chain(held.flat_map(|held| &held.aliases)).collect();
    let mut fingerprints = BTreeMap::new();
    for alias in aliases.iter().filter(|alias| managed.contains(&&alias.name)) {
        if !fingerprints.contains_key(&alias.version) {
            let version = lambda.get_function(name, &alias.version).await?;
            fingerprints.insert(alias.version.clone(), version.fingerprint);
        }
    }
    reader.answer.functions.insert(name.into(), FunctionFacts { latest, versions, aliases, fingerprints });
    Ok(())
}
