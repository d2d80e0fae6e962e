//! A deployment adds itself to the claim before it attaches, and removes itself after it detaches. So a crash can leave
//! a claim without its attachment, but never the reverse.

use settle_spec::name_in_arn;

use crate::{
    classify::{Class, found},
    model::{
        Attach, AttachmentClaim, AwsError, AwsResult, Detach, Error, Fault, Op, READ_LAG, Step, Target, WaitReason,
    },
    store::Stored,
    toolkit::{Attempt, Halt, Pause, StepResult, attachment_claims},
};

pub async fn attach(attempt: &mut Attempt<'_>, op: &Attach) -> StepResult {
    let iam = attempt.env.iam();
    let mut claim = attachment_claims::load(attempt.env, &op.principal, &op.policy).await?;
    let before = claim.value.clone();
    if claim.claimants.is_empty() {
        claim.policy.clone_from(&op.policy);
        claim.there_first = match op.there_first {
            _ if claim.was_just_detached(attempt.env.now()) => false,
            Some(known) => known,
            None => iam.attached_policies(&op.principal).await?.iter().any(|it| it.eq_ignore_ascii_case(&op.policy)),
        };
    }
    claim.claimants.insert(op.claimant.clone());
    claim.attached_at = Some(attempt.env.now());
    save_while_unattached(attempt, &mut claim).await?;
    // Attach even if a read shows it attached. That read may be stale, and attaching twice is harmless.
    let Err(error) = attempt.write(iam.attach_policy(&op.principal, &op.policy)).await else { return Ok(()) };
    if !attempt.has_tried() {
        claim.value = before;
        save_while_unattached(attempt, &mut claim).await?;
    }
    if error.is(Class::Quota) { Err(diagnose_quota(attempt, op, error).await?) } else { Err(error.into()) }
}

pub async fn detach(attempt: &mut Attempt<'_>, op: &Detach) -> StepResult {
    let mut claim = attachment_claims::load(attempt.env, &op.principal, &op.policy).await?;
    let was_ours = claim.claimants.remove(&op.claimant);
    if !was_ours && !op.as_owner {
        return Ok(());
    }
    claim.there_first &= !op.as_owner;
    if claim.claimants.is_empty() && !claim.there_first {
        let call = attempt.env.iam().detach_policy(&op.principal, &op.policy);
        if !was_ours && claim.was_just_detached(attempt.env.now()) {
            // An earlier run has detached it, so "not found" is the answer to expect.
            found(attempt.write(call).await)?;
        } else if claim.may_be_unseen(attempt.env.now()) {
            // Another deployment or an earlier run may have attached it, so this run's own writes do not tell.
            match attempt.write(call).await {
                Err(error) if error.is(Class::NotFound) => {
                    return Pause::new(WaitReason::RemovalUnseen).on(&error).halt();
                }
                other => other?,
            }
        } else {
            attempt.remove(&Target::principal(&op.principal), call).await?;
        }
        (claim.attached_at, claim.detached_at) = (None, Some(attempt.env.now()));
    }
    claim.policy.clone_from(&op.policy);
    attempt.entry.wrote = true;
    save(attempt, &mut claim).await
}

/// If the save fails, the claim may have changed, so the step needs its undo. If it works, the answer to the attach
/// decides that.
async fn save_while_unattached(attempt: &mut Attempt<'_>, claim: &mut Stored<AttachmentClaim>) -> StepResult {
    let wrote = std::mem::replace(&mut attempt.entry.wrote, true);
    save(attempt, claim).await?;
    attempt.entry.wrote = wrote;
    Ok(())
}

/// This counts as a write to AWS. If it gets no answer, an undo waits until it can no longer land.
async fn save(attempt: &mut Attempt<'_>, claim: &mut Stored<AttachmentClaim>) -> StepResult {
    if attempt.write(claim.save(attempt.env)).await? { Ok(()) } else { Err(Error::Contended.into()) }
}

/// Names the policies that fill the quota. If this run has just detached one, the step waits for IAM to see that.
async fn diagnose_quota(attempt: &Attempt<'_>, op: &Attach, error: AwsError) -> AwsResult<Halt> {
    let attached = attempt.env.iam().attached_policies(&op.principal).await?;
    let names: Vec<_> = attached.iter().map(|arn| name_in_arn(arn)).collect();
    let mut fault = Fault::from(error.clone());
    fault.message += &format!(". The {} has: {}", op.principal, names.join(", "));
    let makes_room = |step: &Step| matches!(&step.undo, Some(Op::Attach(undo)) if undo.principal == op.principal);
    let made_room = attempt.undoing.is_some() || attempt.plan.steps.iter().any(makes_room);
    let grace = if made_room { READ_LAG } else { 0 };
    Ok(Pause::new(WaitReason::DetachmentUnseen).on(&error).then_fail(grace, fault).into())
}
