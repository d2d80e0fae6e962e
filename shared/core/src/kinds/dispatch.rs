//! The ops at work. Each makes a few calls and ends done, failed, or waiting for something named; none sleeps.

use super::{
    association::steps as associations, attachment::steps as attachments, function::steps as functions,
    grant::steps as grants, instance::steps as instances, policy::steps as policies, profile::steps as profiles,
    role::steps as roles, usage,
};
use crate::toolkit::{Attempt, StepResult, entities};

use crate::op::Op;

pub async fn perform(at: &mut Attempt<'_>, op: &Op) -> StepResult {
    match op {
        Op::CreateRole { entity, settings } => roles::create(at, entity, settings).await,
        Op::SetTrust { role, trust } => roles::set_trust(at, role, trust).await,
        Op::SetRoleDetails { role, description, max_session } => {
            roles::set_details(at, role, description, *max_session).await
        }
        Op::SetBoundary { role, boundary } => roles::set_boundary(at, role, boundary).await,
        Op::DeleteRole { role, contents } => roles::delete(at, role, contents).await,
        Op::PutInlinePolicy { role, name, document } => roles::put_inline(at, role, name, document).await,
        Op::DeleteInlinePolicy { role, name } => roles::delete_inline(at, role, name).await,
        Op::Retag { entity, tags } => entities::retag(at, entity, tags).await,

        Op::CreatePolicy { entity, arn, description, document } => {
            policies::create(at, entity, arn, description, document).await
        }
        Op::PutPolicyDocument { policy, document, prior_version } => {
            policies::put_document(at, policy, document, prior_version).await
        }
        Op::RestorePolicyVersion { policy, version } => policies::restore_version(at, policy, version).await,
        Op::PrunePolicyVersions { policy } => policies::prune_versions(at, policy).await,
        Op::DeletePolicy { policy, detached_from } => policies::delete(at, policy, detached_from).await,
        Op::Attach(attach) => attachments::attach(at, attach).await,
        Op::Detach(detach) => attachments::detach(at, detach).await,

        Op::CreateProfile { entity } => profiles::create(at, entity).await,
        Op::AddRoleToProfile { profile, role } => profiles::add_role(at, profile, role).await,
        Op::RemoveRoleFromProfile { profile, role } => profiles::remove_role(at, profile, role).await,
        Op::DeleteProfile { profile, role } => profiles::delete(at, profile, role).await,

        Op::Launch(launch) => instances::launch(at, launch).await,
        Op::ConfirmInstances { launches, profile, wait_for } => {
            instances::confirm(at, launches, profile.as_deref(), *wait_for).await
        }
        Op::SetSecurityGroups { instance, groups } => instances::set_security_groups(at, instance, groups).await,
        Op::RetagInstance { instance, tags } => instances::retag(at, instance, tags).await,
        Op::Associate { instance, profile, again } => {
            associations::associate(at, instance, profile.as_deref(), *again).await
        }
        Op::Terminate { ids, tokens } => instances::terminate(at, ids, tokens).await,

        Op::SwitchRole { function, from, to } => functions::switch_role(at, function, from, to).await,
        Op::Publish { function, role, fingerprint } => functions::publish(at, function, role, fingerprint).await,
        Op::Unpublish { function, role } => functions::unpublish(at, function, role).await,
        Op::Check { function, publish, payload } => functions::check(at, function, *publish, payload).await,
        Op::MoveAlias { function, alias, from, publish } => {
            functions::move_alias(at, function, alias, from, *publish).await
        }

        Op::SetGrant { bucket, sid, statements } => grants::set(at, bucket, sid, statements).await,
        Op::ConfirmProfileUnused { profile } => usage::confirm_profile_unused(at, profile).await,
        Op::ConfirmRoleUnused { role, functions, contents } => {
            usage::confirm_role_unused(at, role, functions, contents.as_ref()).await
        }
    }
}
