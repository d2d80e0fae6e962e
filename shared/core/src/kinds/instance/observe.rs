use std::collections::BTreeSet;

use crate::{
    model::{CoreResult, Holding, InstanceFilter, InstanceView, Observed, Question},
    toolkit::{Reader, Scene, outside_arns, reread},
};

pub fn questions(scene: &Scene<'_>, known: &Observed) -> Vec<Question> {
    let listed = outside_arns(scene.spec.instances.values().filter_map(|group| group.instance_profile.as_ref()));
    // A rollback may have to put back the profile that any instance has now.
    let present = known.instances.values().filter_map(|view| view.profile.as_deref());
    let mut questions: Vec<_> = listed.chain(present).map(Question::profile).collect();
    if scene.to_read(Holding::instance).next().is_some() {
        questions.push(Question::Instances);
    }
    questions
}

/// Reads our own instances and those of `associations` in one call.
pub async fn read(reader: &mut Reader<'_>) -> CoreResult<()> {
    let (env, scene) = (reader.env, reader.scene);
    let held = scene.holdings.iter().filter_map(recorded_instance).map(|(id, _)| id);
    let listed = scene.spec.associations.values().flat_map(|association| &association.instance_ids);
    let ids = Vec::from_iter(held.chain(listed).cloned().collect::<BTreeSet<_>>());
    if ids.is_empty() {
        return Ok(());
    }
    let shows_recent_writes = |views: Option<&Vec<InstanceView>>| {
        let recent = scene.holdings.iter().filter(|holding| holding.is_recent(scene.now));
        recent.filter_map(recorded_instance).all(|(id, profile)| {
            let view = views.into_iter().flatten().find(|view| view.id == *id);
            view.is_some_and(|view| view.state.is_ending() || profile.is_none() || view.profile.as_ref() == profile)
        })
    };
    let views = reread(|| env.ec2_reader().instances(InstanceFilter::Ids(&ids)), shows_recent_writes).await?;
    reader.answer.instances = views.into_iter().flatten().map(|view| (view.id.clone(), view)).collect();
    Ok(())
}

/// The id of the instance that a holding is about, and the profile that we gave it.
fn recorded_instance(holding: &Holding) -> Option<(&String, Option<&String>)> {
    match holding.association() {
        Some(held) => Some((&held.instance_id, Some(&held.profile))),
        None => holding.instance().and_then(|held| Some((held.id.as_ref()?, held.profile.as_ref()))),
    }
}
