//! Attachments are counted across deployments. The claim is written before the call and dropped after it.

use settle_spec::name_in_arn;

use crate::toolkit::{Attempt, Halt, Pause, StepResult};
use crate::{
    Class, Fault, classify,
    limits::LONG_GRACE,
    op::{Attach, Detach, Op},
    ports::AwsError,
    store::{self, AttachmentClaim, Stored},
    target::Target,
};

pub async fn attach(at: &mut Attempt<'_>, op: &Attach) -> StepResult {
    let iam = at.env.iam();
    let mut claim = AttachmentClaim::load(at.env, &op.principal, &op.policy).await?;
    let before = claim.value.clone();
    if claim.claimants.is_empty() {
        claim.policy.clone_from(&op.policy);
        claim.there_first = match op.there_first {
            _ if claim.was_just_detached(at.env.now()) => false,
            Some(known) => known,
            None => iam.attached_policies(&op.principal).await?.contains(&op.policy),
        };
    }
    if claim.claimants.insert(op.claimant.clone()) {
        // Until the call is refused and the claim taken back, there is something to undo.
        let wrote = std::mem::replace(&mut at.entry.wrote, true);
        save(at, &mut claim).await?;
        at.entry.wrote = wrote;
    }
    // Made even when a read shows it attached: that read may be stale, and attaching twice is harmless.
    let Err(error) = at.write(iam.attach_policy(&op.principal, &op.policy)).await else { return Ok(()) };
    if !at.has_tried() && claim.value != before {
        claim.value = before;
        at.entry.wrote = true;
        save(at, &mut claim).await?;
        at.entry.wrote = false;
    }
    if classify(&error) == Class::Quota { Err(full(at, op, error).await?) } else { Err(error.into()) }
}

pub async fn detach(at: &mut Attempt<'_>, op: &Detach) -> StepResult {
    let mut claim = AttachmentClaim::load(at.env, &op.principal, &op.policy).await?;
    let was_ours = claim.claimants.remove(&op.claimant);
    if !was_ours && !op.as_owner {
        return Ok(());
    }
    claim.there_first &= !op.as_owner;
    if claim.claimants.is_empty() && !claim.there_first {
        let call = at.env.iam().detach_policy(&op.principal, &op.policy);
        at.remove(&Target::principal(&op.principal), call).await?;
        claim.detached_at = Some(at.env.now());
    }
    claim.policy.clone_from(&op.policy);
    at.entry.wrote = true;
    save(at, &mut claim).await
}

/// Unanswered, it is in doubt like any other write: an undo must not look for the claim before it can have landed.
async fn save(at: &mut Attempt<'_>, claim: &mut Stored<AttachmentClaim>) -> StepResult {
    if at.write(claim.save(at.env)).await? { Ok(()) } else { Err(store::contended().into()) }
}

/// Says what fills the quota, and waits if this run has just made room.
async fn full(at: &Attempt<'_>, op: &Attach, error: AwsError) -> Result<Halt, Halt> {
    let attached = at.env.iam().attached_policies(&op.principal).await?;
    let names: Vec<_> = attached.iter().map(|arn| name_in_arn(arn)).collect();
    let mut fault = Fault::from(error.clone());
    fault.message += &format!(". The {} has: {}", op.principal, names.join(", "));
    let made_room = at.undoing.is_some()
        || at
            .plan
            .steps
            .iter()
            .any(|step| matches!(&step.undo, Some(Op::Attach(undo)) if undo.principal == op.principal));
    let grace = if made_room { LONG_GRACE } else { 0 };
    Ok(Pause::propagation("IAM still counts a policy that was detached").on(&error).then_fail(grace, fault).into())
}
