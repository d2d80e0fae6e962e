//! Holds a whole spec against the guardrails.

use super::Spec;
use crate::{
    address::Section,
    guardrails::{GuardList, Guardrails},
    limits::MAX_PATH_LENGTH,
    model::{Account, Reference},
    problem::Problem,
};

impl Guardrails {
    /// All that can be judged without a look at AWS: principals, boundaries, functions, instances and buckets.
    pub fn check(&self, spec: &Spec, account: &Account) -> Vec<Problem> {
        let Account { id, region, partition } = account;
        let mut problems = crate::guardrails::principals::check(self, spec, account);
        let mut permit = |list, arn: &str, at| problems.extend(self.permit(list, arn, &at).err());
        for (key, role) in &spec.roles {
            if let Some(boundary) = &role.permissions_boundary {
                permit(GuardList::Boundaries, boundary, Section::Roles.at(key));
            }
        }
        for (key, function) in &spec.functions {
            let arn = format!("arn:{partition}:lambda:{region}:{id}:function:{}", function.function_name);
            permit(GuardList::ManagedFunctions, &arn, Section::Functions.at(key));
        }
        for (key, association) in &spec.associations {
            for instance in &association.instance_ids {
                let arn = format!("arn:{partition}:ec2:{region}:{id}:instance/{instance}");
                permit(GuardList::ManagedInstances, &arn, Section::Associations.at(key));
            }
        }
        for (key, grant) in &spec.bucket_grants {
            let arn = format!("arn:{partition}:s3:::{}", grant.bucket);
            permit(GuardList::ManagedBuckets, &arn, Section::BucketGrants.at(key));
        }
        problems.extend(spec.references().filter_map(|(at, reference)| match reference {
            Reference::Arn(arn) => self.refuse_own(arn, &at).err(),
            Reference::Key(_) => None,
        }));
        problems.extend(self.long_paths(spec));
        problems
    }

    fn long_paths(&self, spec: &Spec) -> impl Iterator<Item = Problem> {
        spec.entities().filter_map(|(at, entity)| {
            let length = self.path.trim_end_matches('/').len() + entity.path.as_ref()?.len();
            let message = format!("below {} the path has {length} characters", self.path);
            let hint = format!("IAM allows {}; shorten `path`", MAX_PATH_LENGTH);
            (length > MAX_PATH_LENGTH).then(|| Problem::at(&at, message, hint))
        })
    }
}
