//! Puts a profile on an instance. Each attempt starts from what EC2 shows, so it resumes from any point.

use crate::toolkit::{Attempt, Pause, StepResult, diagnosis};
use crate::{
    Class, Kind, classify,
    limits::SHORT_GRACE,
    ports::{AssociationState::*, InstanceFilter, InstanceState},
    target::Target,
};

/// Disassociate, associate, confirm.
const MOVES: usize = 3;

pub async fn associate(at: &mut Attempt<'_>, instance: &str, wanted: Option<&str>, again: bool) -> StepResult {
    let (ec2, ids) = (at.env.ec2(), [instance.to_owned()]);
    let running = match ec2.instances(InstanceFilter::Ids(&ids)).await?.first().map(|view| view.state) {
        Some(InstanceState::Running) => true,
        Some(InstanceState::Stopped) => false,
        Some(InstanceState::Pending | InstanceState::Stopping) => {
            return Pause::transition("the instance is starting or stopping").halt();
        }
        None if at.is_fresh(&Target::instance(instance)) => {
            return Pause::propagation("EC2 cannot see the instance yet").halt();
        }
        _ if at.undoing.is_some() => return Ok(()),
        _ => {
            let fault = Kind::Conflict.fault(format!("{instance} was terminated during the run"));
            return Err(fault.hint("Apply again, without it if the spec lists its id.").into());
        }
    };
    let unconfirmed = || Pause::transition("EC2 is changing the instance's profile");
    let mut previous = None;
    for _ in 0..MOVES {
        let mut associations = ec2.associations(&ids).await?;
        associations.retain(|association| association.state != Disassociated);
        // A read that has not moved since our write is stale, and so is one that shows what this run ended.
        let was_ended =
            |id: &String| at.undoing.iter().chain([&at.entry.value]).any(|entry| entry.memo.ended.contains(id));
        if previous.as_ref() == Some(&associations)
            || associations.iter().any(|a| a.state != Associated || was_ended(&a.id))
        {
            break;
        }
        let current = associations.first();
        let id = current.map(|association| association.id.clone()).unwrap_or_default();
        let is_renewed = *at.entry.memo.revision.get_or_insert_with(|| id.clone()) != id;
        if current.map(|association| association.profile.as_str()) == wanted && (!again || is_renewed) {
            if !at.has_tried() && at.expects(&Target::instance(instance)) {
                at.wait_then_go_on(
                    Pause::propagation("EC2 may not show the instance's latest profile yet"),
                    SHORT_GRACE,
                )?;
            }
            return Ok(());
        }
        let call = match (current, wanted) {
            (Some(current), Some(profile)) if running => ec2.replace_association(&current.id, profile),
            (Some(current), _) => ec2.disassociate(&current.id),
            (None, Some(profile)) => ec2.associate(instance, profile),
            (None, None) => return Ok(()),
        };
        match at.write(call).await {
            Ok(()) => {
                at.entry.memo.ended.extend(current.map(|association| association.id.clone()));
                previous = Some(associations.clone());
            }
            Err(error) if classify(&error) == Class::AssociationChanged => return unconfirmed().on(&error).halt(),
            Err(error) => return Err(diagnosis::profile(at, wanted, error).await?),
        }
    }
    unconfirmed().halt()
}
