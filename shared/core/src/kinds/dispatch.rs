//! Sends each question, op and holding to the kind that handles it.

use super::{
    association, attachment, function, grant, group, instance, key_grant, policy, profile, role, service, usage,
};
use crate::{
    access,
    classify::found,
    env::Env,
    model::{AwsResult, CoreResult, HeldResource, Holding, Op, Question, TOKEN_TAG},
    toolkit::{Attempt, Draft, Reader, StepResult, attachment_claims, entity_steps},
};

pub async fn answer(reader: &mut Reader<'_>, question: &Question) -> CoreResult<()> {
    match question {
        Question::Quotas => attachment::observe::read_quotas(reader).await,
        Question::Role(name) => role::observe::read(reader, name).await,
        Question::InlinePolicies(name) => role::observe::read_inline_policy_names(reader, name).await,
        Question::InlinePolicy { role, name } => role::observe::read_inline_policy(reader, role, name).await,
        Question::IdentityProvider(arn) => role::trust::read_provider(reader, arn).await,
        Question::Principal(principal) => attachment::observe::read_principal(reader, principal).await,
        Question::Attached(principal) => attachment::observe::read_attached(reader, principal).await,
        Question::PolicyNames => policy::observe::read_names(reader).await,
        Question::PolicyExists(arn) => policy::observe::read(reader, arn).await,
        Question::PolicyWithDocument(arn) => policy::observe::read_with_document(reader, arn).await,
        Question::PolicyText(arn) => access::observe::read(reader, arn).await,
        Question::Profile(name) => profile::observe::read(reader, name).await,
        Question::Instances => instance::observe::read(reader).await,
        Question::InstanceDetails => instance::observe::read_details(reader).await,
        Question::LaunchTemplate(group) => instance::observe::read_template(reader, group).await,
        Question::DefaultSecurityGroup(vpc) => instance::observe::read_default_group(reader, vpc).await,
        Question::Function(name) => function::observe::read(reader, name).await,
        Question::Bucket(name) => grant::observe::read::<grant::Bucket>(reader, name).await,
        Question::Queue(name) => grant::observe::read::<grant::Queue>(reader, name).await,
        Question::Topic(name) => grant::observe::read::<grant::Topic>(reader, name).await,
        Question::Key(id) => key_grant::observe::read(reader, id).await,
        Question::Service(name) => service::observe::read(reader, name).await,
        Question::Revision(arn) => service::observe::read_revision(reader, arn).await,
        Question::Clusters => service::observe::read_clusters(reader).await,
        Question::ListedServices(cluster) => service::observe::read_listed(reader, cluster).await,
        Question::Group(name) => group::observe::read(reader, name).await,
        Question::AllGroups => group::observe::read_all(reader).await,
        Question::ProfileMentions => group::observe::read_mentions(reader).await,
        Question::Claimant(target) => reader.read_claimant(target).await,
        Question::Alarms => reader.read_alarms().await,
        Question::RoleLastUsed(name) => role::observe::read_last_use(reader, name).await,
    }
}

/// Makes a few calls, and ends done, failed, or waiting for something that it names. No op sleeps.
pub async fn perform(attempt: &mut Attempt<'_>, op: &Op) -> StepResult {
    match op {
        Op::CreateRole { entity, settings } => role::steps::create(attempt, entity, settings).await,
        Op::SetTrust { role, trust } => role::steps::set_trust(attempt, role, trust).await,
        Op::SetRoleDetails { role, description, max_session } => {
            role::steps::set_details(attempt, role, description, *max_session).await
        }
        Op::SetBoundary { role, boundary } => role::steps::set_boundary(attempt, role, boundary).await,
        Op::DeleteRole { role, contents } => role::steps::delete(attempt, role, contents).await,
        Op::PutInlinePolicy { role, name, document } => role::steps::put_inline(attempt, role, name, document).await,
        Op::DeleteInlinePolicy { role, name } => role::steps::delete_inline(attempt, role, name).await,
        Op::Retag { entity, tags } => entity_steps::retag(attempt, entity, tags).await,

        Op::CreatePolicy { entity, arn, description, document } => {
            policy::steps::create(attempt, entity, arn, description, document).await
        }
        Op::PutPolicyDocument { policy, document, prior_version } => {
            policy::steps::put_document(attempt, policy, document, prior_version).await
        }
        Op::RestorePolicyVersion { policy, version } => policy::steps::restore_version(attempt, policy, version).await,
        Op::PrunePolicyVersions { policy } => policy::steps::prune_versions(attempt, policy).await,
        Op::DeletePolicy { policy, detached_from } => policy::steps::delete(attempt, policy, detached_from).await,
        Op::Attach(attach) => attachment::steps::attach(attempt, attach).await,
        Op::Detach(detach) => attachment::steps::detach(attempt, detach).await,

        Op::CreateProfile { entity } => profile::steps::create(attempt, entity).await,
        Op::AddRoleToProfile { profile, role } => profile::steps::add_role(attempt, profile, role).await,
        Op::RemoveRoleFromProfile { profile, role } => profile::steps::remove_role(attempt, profile, role).await,
        Op::DeleteProfile { profile, role } => profile::steps::delete(attempt, profile, role).await,

        Op::Launch(launch) => instance::steps::launch(attempt, launch).await,
        Op::ConfirmInstances { launches, profile, wait_for } => {
            instance::steps::confirm(attempt, launches, profile.as_deref(), *wait_for).await
        }
        Op::SetSecurityGroups { instance, groups } => instance::edits::set_groups(attempt, instance, groups).await,
        Op::SetMetadataOptions { instance, options } => {
            instance::edits::set_metadata_options(attempt, instance, *options).await
        }
        Op::RetagInstance { instance, tags } => instance::edits::retag(attempt, instance, tags).await,
        Op::Terminate { ids, tokens } => instance::steps::terminate(attempt, ids, tokens).await,
        Op::Associate { instance, profile, again } => {
            association::steps::associate(attempt, instance, profile.as_deref(), *again).await
        }

        Op::SwitchRole { function, from, to } => function::steps::switch_role(attempt, function, from, to).await,
        Op::Publish { function, role, fingerprint } => {
            function::steps::publish(attempt, function, role, fingerprint).await
        }
        Op::Unpublish { function, role } => function::steps::unpublish(attempt, function, role).await,
        Op::Check { function, publish, payload } => function::steps::check(attempt, function, *publish, payload).await,
        Op::MoveAlias { function, alias, from, publish } => {
            function::steps::move_alias(attempt, function, alias, from, *publish).await
        }

        Op::SetGrant { bucket, sid, statements } => {
            grant::steps::set::<grant::Bucket>(attempt, bucket, sid, statements).await
        }

        Op::SetQueueGrant { queue, sid, statements } => {
            grant::steps::set::<grant::Queue>(attempt, queue, sid, statements).await
        }
        Op::SetTopicGrant { topic, sid, statements } => {
            grant::steps::set::<grant::Topic>(attempt, topic, sid, statements).await
        }
        Op::CreateKeyGrant(grant) => key_grant::steps::create(attempt, grant).await,
        Op::RevokeKeyGrant(grant) => key_grant::steps::revoke(attempt, grant).await,

        Op::RegisterRevision(change) => service::revisions::register(attempt, change).await,
        Op::DeregisterRevision(change) => service::revisions::deregister(attempt, change).await,
        Op::RollOut { change, register, outlasts_old_tasks } => {
            service::rollout::roll_out(attempt, change, *register, *outlasts_old_tasks).await
        }
        Op::SwitchTemplate(switch) => group::template::switch(attempt, switch).await,
        Op::MoveMembers(members) => group::members::move_all(attempt, members).await,

        Op::ConfirmProfileUnused { profile } => usage::confirm_profile_unused(attempt, profile).await,
        Op::ConfirmRoleUnused { role, functions, contents } => {
            usage::confirm_role_unused(attempt, role, functions, contents.as_ref()).await
        }
    }
}

/// What is to be done now for an undo that a stuck rollback has left. `None` if it would undo somebody else's change.
pub fn revise_undo(draft: &mut Draft<'_>, holding: &Holding, undo: &Op) -> Option<Op> {
    let Op::SetTrust { role, trust } = undo else { return Some(undo.clone()) };
    Some(Op::SetTrust { role: role.clone(), trust: role::trust::to_restore(draft, holding, trust)? })
}

/// Whether a read shows the entity that the op creates, with its token. If so, the memo gets what the reply would have
/// said.
pub async fn find_created(attempt: &mut Attempt<'_>, op: &Op) -> AwsResult<bool> {
    let iam = attempt.env.iam();
    let (tags, made) = if let Op::CreateRole { entity, .. } = op {
        iam.get_role(&entity.name).await.map(|view| (view.tags, Some(view.id)))?
    } else if let Op::CreatePolicy { arn, .. } = op {
        iam.get_policy(arn).await.map(|view| (view.tags, Some(view.default_version)))?
    } else if let Op::CreateProfile { entity } = op {
        iam.get_profile(&entity.name).await.map(|view| (view.tags, None))?
    } else {
        return Ok(false);
    };
    let is_ours = op.tags_set().is_some_and(|ours| ours.get(TOKEN_TAG) == tags.get(TOKEN_TAG));
    attempt.entry.memo.made = made.filter(|_| is_ours);
    Ok(is_ours)
}

/// Whether a resource exists whose create got no answer.
pub async fn has_appeared(env: &Env, holding: &Holding) -> CoreResult<bool> {
    let iam = env.iam_reader();
    let tags = match &holding.held {
        HeldResource::Role(held) => found(iam.get_role(held.entity.name()).await)?.map(|view| view.tags),
        HeldResource::Policy(held) => found(iam.get_policy(&held.entity.arn).await)?.map(|view| view.tags),
        HeldResource::Profile(held) => found(iam.get_profile(held.entity.name()).await)?.map(|view| view.tags),
        HeldResource::Instance(_) => {
            instance::steps::find_by_token(env.ec2_reader(), &holding.token).await?.map(|view| view.tags)
        }
        // Only the creates of those are taken to land after their time of doubt.
        HeldResource::Function(_)
        | HeldResource::Attachment(_)
        | HeldResource::Association(_)
        | HeldResource::Grant(_)
        | HeldResource::QueueGrant(_)
        | HeldResource::TopicGrant(_)
        | HeldResource::KeyGrant(_)
        | HeldResource::Service(_)
        | HeldResource::Group(_) => None,
    };
    Ok(tags.is_some_and(|tags| tags.get(TOKEN_TAG) == Some(&holding.token)))
}

/// Gives up the claims that a holding's steps have made, when it is forgotten and left in place.
pub async fn abandon_claims(env: &Env, deployment: &str, holding: &Holding) -> CoreResult<()> {
    match &holding.held {
        HeldResource::Role(held) => role::steps::abandon_policies(env, deployment, held).await,
        HeldResource::Attachment(held) => {
            attachment_claims::abandon(env, &held.principal, &held.policy, deployment).await
        }
        HeldResource::Policy(_)
        | HeldResource::Profile(_)
        | HeldResource::Instance(_)
        | HeldResource::Function(_)
        | HeldResource::Association(_)
        | HeldResource::Grant(_)
        | HeldResource::QueueGrant(_)
        | HeldResource::TopicGrant(_)
        | HeldResource::KeyGrant(_)
        | HeldResource::Service(_)
        | HeldResource::Group(_) => Ok(()),
    }
}
