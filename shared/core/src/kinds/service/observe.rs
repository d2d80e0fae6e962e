use settle_spec::{Account, ECS_TASKS, GuardList, Guardrails, Service, name_in_arn};

use crate::{
    classify::found,
    env::Env,
    model::{
        AwsResult, CoreResult, HeldService, Holding, Observed, Question, RevisionFacts, SHORT_GRACE, ServiceName,
        ServiceView, Target, TaskDefinition, of_kind,
    },
    toolkit::{Reader, Scene, outside_arns, reread},
};

pub fn name_of(service: &Service) -> ServiceName {
    ServiceName { cluster: service.cluster.clone(), name: service.service_name.clone() }
}

pub fn arn(service: &ServiceName, account: &Account) -> String {
    account.arn("ecs", &format!("service/{service}"))
}

pub fn is_listed(guardrails: &Guardrails, account: &Account, service: &ServiceName) -> bool {
    guardrails.lists(GuardList::ManagedServices, &arn(service, account))
}

pub fn questions(scene: &Scene<'_>, known: &Observed) -> Vec<Question> {
    let (listed, held) = (|| scene.spec.services.values(), || scene.to_read(Holding::service));
    let names = listed().map(name_of).chain(held().map(|held| held.service.clone()));
    let readable = names.filter(|name| is_listed(scene.guardrails, scene.account, name));
    let mut questions: Vec<_> = readable.map(Question::Service).collect();

    // A service's first roles and its present ones may have to be put back.
    let running = known.services.values().filter_map(|view| known.revisions.get(&view.task_definition));
    let roles = outside_arns(listed().flat_map(Service::roles))
        .chain(held().flat_map(|held| held.roles.values()).filter_map(|given| given.first_role.as_deref()))
        .chain(running.flat_map(|revision| revision.roles.values()).map(String::as_str));
    questions.extend(roles.map(Question::role));

    if may_remove_a_role_of_tasks(scene, known) {
        questions.push(Question::Clusters);
        questions.extend(known.clusters.iter().cloned().map(Question::ListedServices));
    }
    let revisions = known.services.values().chain(&known.listed_services).flat_map(ServiceView::revisions);
    questions.extend(revisions.cloned().map(Question::Revision));
    questions
}

/// No task can run as a role that does not trust ECS.
fn may_remove_a_role_of_tasks(scene: &Scene<'_>, known: &Observed) -> bool {
    let is_for_tasks = of_kind(scene.holdings, Holding::role).any(|(holding, held)| {
        let mut settings = known.role(&held.entity.arn).map(|view| &view.settings).into_iter().chain([&held.settings]);
        scene.may_remove(holding) && settings.any(|settings| settings.trust.trusts_service(ECS_TASKS))
    });
    is_for_tasks && !scene.guardrails.managed_services.is_empty()
}

/// `None` if the service or its cluster is gone.
pub async fn describe(env: &Env, service: &ServiceName) -> AwsResult<Option<ServiceView>> {
    let views = env.ecs_reader().services(&service.cluster, std::slice::from_ref(&service.name)).await;
    Ok(found(views)?.and_then(|mut views| views.pop()))
}

pub async fn read(reader: &mut Reader<'_>, service: &ServiceName) -> CoreResult<()> {
    let (env, scene) = (reader.env, reader.scene);
    let just_written = of_kind(scene.holdings, Holding::service).find(|(holding, held)| {
        held.service == *service && holding.written_at.is_some_and(|at| scene.now < at.plus(SHORT_GRACE))
    });
    let view = match just_written {
        Some((_, held)) => read_until_shown(env, held).await,
        None => describe(env, service).await,
    };
    if let Some(view) = reader.unless_denied(Target::service(service), view)? {
        reader.answer.services.insert(Target::service(service), view);
    }
    Ok(())
}

async fn read_until_shown(env: &Env, held: &HeldService) -> AwsResult<Option<ServiceView>> {
    let read = || async {
        let Some(view) = describe(env, &held.service).await? else { return Ok((None, true)) };
        let roles = env.ecs_reader().task_definition(&view.task_definition).await?.roles;
        Ok((Some(view), held.roles.iter().all(|(field, given)| roles.get(field) == Some(&given.role))))
    };
    Ok(reread(read, |answer| answer.is_some_and(|(_, is_shown)| *is_shown)).await?.and_then(|(view, _)| view))
}

pub async fn read_revision(reader: &mut Reader<'_>, arn: &str) -> CoreResult<()> {
    if let Some(revision) = found(reader.env.ecs_reader().task_definition(arn).await)? {
        let floating_images = floating_images(&revision);
        let facts = RevisionFacts { is_active: revision.is_active, roles: revision.roles, floating_images };
        reader.answer.revisions.insert(arn.into(), facts);
    }
    Ok(())
}

fn floating_images(revision: &TaskDefinition) -> Vec<String> {
    let containers = revision.settings["containerDefinitions"].as_array().into_iter().flatten();
    let images = containers.filter_map(|container| container["image"].as_str());
    images.filter(|image| image.ends_with(":latest") || !name_in_arn(image).contains(':')).map(Into::into).collect()
}

pub async fn read_clusters(reader: &mut Reader<'_>) -> CoreResult<()> {
    reader.answer.clusters = reader.env.ecs_reader().clusters().await?;
    Ok(())
}

pub async fn read_listed(reader: &mut Reader<'_>, cluster: &str) -> CoreResult<()> {
    reader.answer.listed_services = listed_in(reader.env, cluster).await?;
    Ok(())
}

/// The cluster's services that `ManagedServices` lists, whether or not a spec names them.
pub async fn listed_in(env: &Env, cluster: &str) -> AwsResult<Vec<ServiceView>> {
    let mut names = found(env.ecs_reader().service_names(cluster).await)?.unwrap_or_default();
    names.retain(|name| {
        let service = ServiceName { cluster: cluster.into(), name: name.clone() };
        is_listed(env.guardrails(), env.account(), &service)
    });
    if names.is_empty() {
        return Ok(Vec::new());
    }
    Ok(found(env.ecs_reader().services(cluster, &names).await)?.unwrap_or_default())
}
