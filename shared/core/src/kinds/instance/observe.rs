use std::collections::BTreeSet;

use super::{shape, update::has_listed_groups};
use crate::{
    classify::found,
    model::{CoreResult, Holding, InstanceFilter, InstanceView, Observed, Question, of_kind},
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
    for (key, group) in &scene.spec.instances {
        let held = || of_kind(scene.holdings, Holding::instance).filter(|(holding, _)| holding.address.key == *key);
        let resets_groups =
            group.security_group_ids.is_empty() && held().any(|(holding, held)| has_listed_groups(holding, held));
        let has_network = !group.subnet_ids.is_empty() || !group.security_group_ids.is_empty();
        if group.launch_template.is_some() && (has_network || resets_groups) {
            questions.push(Question::LaunchTemplate(key.clone()));
        }
        let subnets = shape::subnets(group, held().filter(|(holding, _)| holding.is_live()).map(|(_, held)| held));
        let may_change = held().any(|(holding, held)| {
            let wanted = subnets.get(held.index as usize).map(|subnet| shape::of(group, *subnet));
            !holding.possible_writes.is_empty() || wanted.is_some_and(|wanted| wanted != held.shape)
        });
        if may_change || resets_groups {
            questions.push(Question::InstanceDetails);
        }
        if resets_groups {
            let vpcs = known.instance_details.values().filter_map(|details| details.vpc_id.clone());
            questions.extend(vpcs.map(Question::DefaultSecurityGroup));
        }
    }
    questions
}

pub async fn read_details(reader: &mut Reader<'_>) -> CoreResult<()> {
    let ids: Vec<_> = reader.scene.held(Holding::instance).filter_map(|held| held.id.clone()).collect();
    let has_all = |details: Option<&Vec<_>>| details.is_some_and(|details| details.len() == ids.len());
    let details = reread(|| reader.env.ec2_reader().instance_details(&ids), has_all).await?;
    reader.answer.instance_details = details.into_iter().flatten().map(|it| (it.id.clone(), it)).collect();
    Ok(())
}

/// If the template does not exist, the launch says so.
pub async fn read_template(reader: &mut Reader<'_>, group: &str) -> CoreResult<()> {
    if let Some(template) = reader.scene.spec.instances.get(group).and_then(|group| group.launch_template.as_ref())
        && let Some(view) = found(reader.env.ec2_reader().launch_template(template).await)?
    {
        reader.answer.launch_templates.insert(group.into(), view);
    }
    Ok(())
}

pub async fn read_default_group(reader: &mut Reader<'_>, vpc: &str) -> CoreResult<()> {
    let group = reader.env.ec2_reader().default_security_group(vpc).await?;
    reader.answer.default_security_groups.extend(group.map(|group| (vpc.into(), group)));
    Ok(())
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
