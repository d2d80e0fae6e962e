//! Puts a profile on an instance. Each attempt starts from what EC2 shows, so it can resume from any point.

use crate::{
    classify::Class,
    model::{
        AssociationState::*, AssociationView, InstanceFilter, InstanceState, Kind, SHORT_GRACE, Target, WaitReason,
    },
    toolkit::{Attempt, Pause, StepResult, diagnose_profile},
};

/// The most that it takes is to disassociate, to associate, and to confirm.
const MAX_ROUNDS: usize = 3;

pub async fn associate(attempt: &mut Attempt<'_>, instance: &str, wanted: Option<&str>, again: bool) -> StepResult {
    let (ec2, ids) = (attempt.env.ec2(), [instance.to_owned()]);
    let is_running = match ec2.instances(InstanceFilter::Ids(&ids)).await?.first().map(|view| view.state) {
        Some(InstanceState::Running) => true,
        Some(InstanceState::Stopped) => false,
        Some(InstanceState::Pending | InstanceState::Stopping) => {
            return Pause::new(WaitReason::InstanceStartingOrStopping).halt();
        }
        None if attempt.is_fresh(&Target::instance(instance)) => {
            return Pause::new(WaitReason::InstanceUnseen).halt();
        }
        _ if attempt.undoing.is_some() => return Ok(()),
        _ => {
            let fault = Kind::Conflict.fault(format!("{instance} was terminated during the run"));
            return Err(fault.hint("Apply again, without it if the spec lists its id.").into());
        }
    };
    let changing = || Pause::new(WaitReason::AssociationChanging);
    let mut before_last_write = None;
    for _ in 0..MAX_ROUNDS {
        let mut associations = ec2.associations(&ids).await?;
        associations.retain(|association| association.state != Disassociated);
        // A read is stale if it has not changed since our write, or if it shows an association that this run ended.
        let is_stale = before_last_write.as_ref() == Some(&associations)
            || associations.iter().any(|association| has_ended(attempt, association));
        if is_stale || associations.iter().any(|association| association.state != Associated) {
            break;
        }
        let current = associations.first();
        let current_id = current.map(|association| association.id.clone()).unwrap_or_default();
        let first_seen_id = attempt.entry.memo.revision.get_or_insert_with(|| current_id.clone());
        let must_renew = again && *first_seen_id == current_id;
        if current.map(|association| association.profile.as_str()) == wanted && !must_renew {
            if !attempt.has_tried() && attempt.expects(&Target::instance(instance)) {
                let pause = Pause::new(WaitReason::AssociationMayBeStale);
                attempt.wait_then_continue(pause, SHORT_GRACE)?;
            }
            return Ok(());
        }
        let call = match (current, wanted) {
            // EC2 can replace an association only while the instance runs.
            (Some(current), Some(profile)) if is_running => ec2.replace_association(&current.id, profile),
            (Some(current), _) => ec2.disassociate(&current.id),
            (None, Some(profile)) => ec2.associate(instance, profile),
            (None, None) => return Ok(()),
        };
        match attempt.write(call).await {
            Ok(()) => attempt.entry.memo.ended.extend(current.map(|association| association.id.clone())),
            Err(error) if error.is(Class::AssociationChanged) => return changing().on(&error).halt(),
            Err(error) => return Err(diagnose_profile(attempt, wanted, error).await?),
        }
        before_last_write = Some(associations);
    }
    changing().halt()
}

/// Whether this step, or the one that it undoes, has ended the association.
fn has_ended(attempt: &Attempt<'_>, association: &AssociationView) -> bool {
    attempt.undoing.iter().chain([&attempt.entry.value]).any(|entry| entry.memo.ended.contains(&association.id))
}
