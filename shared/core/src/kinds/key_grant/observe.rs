use settle_spec::{GuardList, KeyGrant};

use crate::{
    classify::found,
    model::{AwsResult, CoreResult, HeldKeyGrant, Holding, KeyFacts, KeyGrantView, Question, Target, of_kind},
    ports::KmsReader,
    toolkit::{Reader, Scene, outside_arns, reread},
};

pub fn questions(scene: &Scene<'_>) -> Vec<Question> {
    let listed = || scene.spec.key_grants.values();
    let keys = scene.to_read(Holding::key_grant).map(|held| &held.key).chain(listed().map(|grant| &grant.key));
    let roles = outside_arns(listed().map(|grant| &grant.role)).filter(|arn| scene.is_local(arn));
    keys.filter(|key| is_listed(scene, key)).cloned().map(Question::Key).chain(roles.map(Question::role)).collect()
}

pub fn is_listed(scene: &Scene<'_>, key: &str) -> bool {
    scene.guardrails.lists(GuardList::ManagedKeys, &KeyGrant::key_arn(key, scene.account))
}

pub async fn read(reader: &mut Reader<'_>, key: &str) -> CoreResult<()> {
    let facts = read_facts(reader, key).await;
    if let Some(facts) = reader.unless_denied(Target::key(key), facts)? {
        reader.answer.keys.insert(key.into(), facts);
    }
    Ok(())
}

async fn read_facts(reader: &Reader<'_>, key: &str) -> AwsResult<Option<KeyFacts>> {
    let (kms, scene) = (reader.env.kms_reader(), reader.scene);
    let Some(view) = found(kms.describe_key(key).await)? else { return Ok(None) };
    let mut grants = Vec::new();
    for (holding, held) in of_kind(scene.holdings, Holding::key_grant).filter(|(_, held)| held.key == key) {
        let is_believable =
            |listed: Option<&Vec<_>>| !holding.is_recent(scene.now) || listed.is_some_and(|it| !it.is_empty());
        grants.extend(reread(|| find(kms, held), is_believable).await?.into_iter().flatten());
    }
    Ok(Some(KeyFacts { view, grants }))
}

/// A key can have 50,000 grants, so all are listed only if the id finds none. One that was made again has a new id.
async fn find(kms: &dyn KmsReader, held: &HeldKeyGrant) -> AwsResult<Vec<KeyGrantView>> {
    if let Some(id) = &held.id
        && let Some(grants) = found(kms.key_grants(&held.key, Some(id)).await)?.filter(|grants| !grants.is_empty())
    {
        return Ok(grants);
    }
    named(kms, held).await
}

/// KMS may show a grantee as an id, so only the name tells which grants are this one.
pub async fn named(kms: &dyn KmsReader, held: &HeldKeyGrant) -> AwsResult<Vec<KeyGrantView>> {
    Ok(kms.key_grants(&held.key, None).await?.into_iter().filter(|grant| grant.name == held.name).collect())
}
