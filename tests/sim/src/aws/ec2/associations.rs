//! Puts profiles on instances, once EC2 sees them.

use settle_core::ports::{AssociationState, AssociationView, AwsResult, InstanceState};

use super::Association;
use crate::aws::{Aws, Millis, folded, refuse};

impl Aws {
    pub fn associations(&mut self, ids: &[String]) -> Vec<AssociationView> {
        let moment = self.seen(self.delays.describe);
        let view = |id: &String| {
            let instance =
                self.ec2.instances.at(id, moment).filter(|it| it.state(moment) != InstanceState::Terminated)?;
            let Association { id: association, profile, ready_at } = instance.association.clone()?;
            let state = if moment < ready_at { AssociationState::Associating } else { AssociationState::Associated };
            Some(AssociationView { id: association, instance_id: id.clone(), profile, state })
        };
        ids.iter().filter_map(view).collect()
    }

    pub fn associate(&mut self, id: &str, profile: &str) -> AwsResult<()> {
        let instance = self.instance_at(id, self.now)?;
        if !matches!(instance.state(self.now), InstanceState::Running | InstanceState::Stopped) {
            let message = format!("The instance '{id}' is not in the 'running' or 'stopped' states.");
            return refuse(400, "IncorrectInstanceState", message);
        }
        if instance.association.is_some() {
            return refuse(400, "IncorrectState", format!("There is an existing association for instance {id}"));
        }
        self.put_profile(id, profile)
    }

    pub fn replace_association(&mut self, association: &str, profile: &str) -> AwsResult<()> {
        let id = self.instance_holding(association)?;
        let instance = self.instance_at(&id, self.now)?;
        if instance.state(self.now) != InstanceState::Running || !instance.is_associated(self.now) {
            return refuse(
                400,
                "IncorrectState",
                format!("The association {association} is not the active association"),
            );
        }
        self.put_profile(&id, profile)
    }

    pub fn disassociate(&mut self, association: &str) -> AwsResult<()> {
        let id = self.instance_holding(association)?;
        self.edit_instance(&id, |instance| instance.association = None)
    }

    fn put_profile(&mut self, id: &str, profile: &str) -> AwsResult<()> {
        self.accept_profile(profile)?;
        let association = self.new_association(id, profile);
        self.edit_instance(id, |instance| instance.association = Some(association))
    }

    pub(super) fn new_association(&mut self, instance: &str, profile: &str) -> Association {
        let id = format!("iip-assoc-{:017x}", self.serial());
        self.ec2.instance_of_association.insert(id.clone(), instance.into());
        Association { id, profile: profile.into(), ready_at: self.now + self.delays.association.draw(&mut self.rng) }
    }

    fn instance_holding(&self, association: &str) -> AwsResult<String> {
        let id = self.ec2.instance_of_association(association);
        match self.ec2.instances.get(&id).and_then(|instance| instance.association.as_ref()) {
            Some(current) if current.id == association => Ok(id),
            _ => refuse(
                400,
                "InvalidAssociationID.NotFound",
                format!("The association ID '{association}' does not exist"),
            ),
        }
    }

    pub(in crate::aws) fn accept_profile(&mut self, arn: &str) -> AwsResult<()> {
        let moment = self.seen(self.delays.iam_to_ec2);
        self.profile_is_usable(arn, moment)
    }

    pub(super) fn profile_is_usable(&self, arn: &str, moment: Millis) -> AwsResult<()> {
        let message = match self.profiles.at(&folded(arn), moment).filter(|profile| profile.arn == arn) {
            Some(profile) if profile.role.is_some() => return Ok(()),
            Some(_) => format!("IAM Instance Profile \"{arn}\" has no associated IAM Roles"),
            None => format!(
                "Value ({arn}) for parameter iamInstanceProfile.arn is invalid. Invalid IAM Instance Profile ARN"
            ),
        };
        refuse(400, "InvalidParameterValue", message)
    }
}
