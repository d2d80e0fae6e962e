//! Reads the policies that the access checks need. A run needs few: only a preview compares every role.

use settle_spec::Role;

use crate::{
    classify::Class,
    model::{CoreResult, Holding, Observed, Question, Target, of_kind},
    toolkit::{Purpose, Reader, Scene, identity::fixed_name, outside_arns, past_one_throttle},
};

pub fn questions(scene: &Scene<'_>, known: &Observed) -> Vec<Question> {
    if !scene.goal.converges() {
        return Vec::new();
    }
    let reads_all = matches!(scene.purpose, Purpose::Preview | Purpose::Question);
    let (mut policies, mut present_roles) = (Vec::new(), Vec::new());
    for (key, role) in &scene.spec.roles {
        let is_judged_whole = reads_all || role.has_assertions() || may_lose_by_adoption(scene, known, role);
        if is_judged_whole || (scene.needs_findings() && role.has_own_documents()) {
            policies.push(role.permissions_boundary.as_deref().unwrap_or(&scene.guardrails.boundary));
        }
        if is_judged_whole {
            policies.extend(outside_arns(role.policies.iter()));
            let held = of_kind(scene.holdings, Holding::role).filter(|(holding, _)| holding.address.key == *key);
            present_roles.extend(held.map(|(_, held)| held.entity.name()).chain(fixed_name(&role.entity)));
        }
    }
    if scene.purpose == Purpose::Preview {
        present_roles.extend(scene.held(Holding::role).map(|held| held.entity.name()));
        policies.extend(outside_arns(scene.spec.attachments.values().flat_map(|attachment| &attachment.policies)));
        policies.extend(scene.held(Holding::attachment).map(|held| held.policy.as_str()));
    }
    for name in present_roles {
        policies.extend(known.role(name).and_then(|view| view.settings.permissions_boundary.as_deref()));
        policies
            .extend(known.attached.get(&Target::role(name)).into_iter().flat_map(|it| &it.policies).map(|it| &**it));
    }
    // The plan has read the deployment's own policies already.
    policies.retain(|arn| scene.held(Holding::policy).all(|held| held.entity.arn != *arn));
    policies.into_iter().map(|arn| Question::PolicyText(arn.into())).collect()
}

fn may_lose_by_adoption(scene: &Scene<'_>, known: &Observed, role: &Role) -> bool {
    let Some(name) = fixed_name(&role.entity).filter(|_| role.entity.adopt && !role.accept_boundary) else {
        return false;
    };
    let is_in_use = |holding: &Holding| holding.is_live() && holding.target() == Target::role(name);
    known.role(name).is_some() && !scene.holdings.iter().any(is_in_use)
}

/// A policy that is absent or closed to us stays unread, and each check says what that means for it.
pub async fn read(reader: &mut Reader<'_>, arn: &str) -> CoreResult<()> {
    let iam = reader.env.iam_reader();
    let document = async {
        let version = iam.get_policy(arn).await?.default_version;
        past_one_throttle(|| iam.get_policy_version(arn, &version)).await
    };
    match document.await {
        Ok(document) => drop(reader.answer.policy_texts.insert(arn.into(), document)),
        Err(error) if error.is(Class::NotFound) || error.is(Class::Denied) => {}
        Err(error) => return Err(error.into()),
    }
    Ok(())
}
