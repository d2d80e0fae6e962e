//! The steps that change an instance in place.

use settle_spec::MetadataOptions;

use crate::{
    model::{Holding, TOKEN_TAG, TagEdit, WaitReason, of_kind},
    toolkit::{Attempt, Pause, StepResult},
};

pub async fn set_groups(attempt: &mut Attempt<'_>, instance: &str, groups: &[String]) -> StepResult {
    Ok(attempt.write(attempt.env.ec2().set_security_groups(instance, groups)).await?)
}

pub async fn set_metadata_options(attempt: &mut Attempt<'_>, instance: &str, wanted: MetadataOptions) -> StepResult {
    let ec2 = attempt.env.ec2();
    if !attempt.entry.wrote {
        attempt.write(ec2.set_metadata_options(instance, wanted)).await?;
    }
    let is_applied = ec2.instance_details(&[instance.into()]).await?.first().is_some_and(|details| {
        let shown = details.metadata_options;
        !details.are_metadata_options_pending
            && shown == MetadataOptions { hop_limit: wanted.hop_limit.or(shown.hop_limit), ..wanted }
    });
    if is_applied { Ok(()) } else { Pause::new(WaitReason::MetadataOptionsPending).halt() }
}

/// EC2 does not pass an instance's tags on to its volumes. Those that were launched with it carry its token.
pub async fn retag(attempt: &mut Attempt<'_>, instance: &str, edit: &TagEdit) -> StepResult {
    let (ec2, mut ids) = (attempt.env.ec2(), vec![instance.to_owned()]);
    let mut instances = of_kind(&attempt.plan.holdings, Holding::instance);
    let token = instances.find(|(_, held)| held.id.as_deref() == Some(instance)).map(|(holding, _)| &holding.token);
    if let Some(token) = token {
        ids.extend(ec2.volumes_tagged(TOKEN_TAG, token).await?);
    }
    for id in &ids {
        if !edit.remove.is_empty() {
            attempt.write(ec2.delete_tags(id, &edit.remove)).await?;
        }
        if !edit.set.is_empty() {
            attempt.write(ec2.create_tags(id, &edit.set)).await?;
        }
    }
    Ok(())
}
