use crate::{
    model::{CoreResult, EntityType, Holding, Observed, Question, Target},
    toolkit::{
        Reader, Scene,
        identity::{fixed_name, owner_questions},
        outside_arns, reread_until_shown,
    },
};

pub fn questions(scene: &Scene<'_>, known: &Observed) -> Vec<Question> {
    let listed = || scene.spec.instance_profiles.values();
    let held = scene.to_read(Holding::profile).map(|held| held.entity.name());
    let profiles = held.chain(listed().filter_map(|profile| fixed_name(&profile.entity)));
    // The role in any profile that we read may have to be passed to EC2, or put back.
    let present_roles = known.profiles.values().filter_map(|view| view.role.as_deref());
    let roles = outside_arns(listed().map(|profile| &profile.role)).chain(present_roles);
    let owners = owner_questions(scene, known, EntityType::Profile, listed().map(|profile| &profile.entity));
    profiles.map(Question::profile).chain(roles.map(Question::role)).chain(owners).collect()
}

pub async fn read(reader: &mut Reader<'_>, name: &str) -> CoreResult<()> {
    let target = Target::profile(name);
    let recent = reader.recent(&target, Holding::profile);
    let view = reread_until_shown(
        || reader.env.iam_reader().get_profile(name),
        &recent,
        |view, held| view.role.as_ref() == Some(&held.role) && held.entity.is_tagged_in(&view.tags),
    );
    if let Some(view) = view.await?
        && !reader.was_just_deleted(&target, Some(&view.tags)).await?
    {
        reader.answer.profiles.insert(target, view);
    }
    Ok(())
}
