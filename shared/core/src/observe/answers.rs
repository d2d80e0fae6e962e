//! The reads themselves. One that contradicts a recent write of ours is made again, since replicas disagree.

use std::collections::BTreeMap;

use settle_spec::{PolicyDocument, Principal, Tags, name_in_arn};

use super::{
    Attached, FunctionFacts, Observed,
    questions::{Question, fixed_name},
};
use crate::{
    Env,
    classify::found,
    inventory::{HeldEntity, Holding, statements_with_sid},
    limits::REREADS,
    planner::Scene,
    ports::{AwsError, AwsResult, InstanceFilter, InstanceView, LATEST},
    store::{AttachmentClaim, SoleClaim, Watch},
    target::Target,
};

/// An [`Observed`] with just this answer.
pub async fn answer(env: &Env, scene: &Scene<'_>, question: Question) -> AwsResult<Observed> {
    let mut reader = Reader { env, scene, seen: Observed::default() };
    match &question {
        Question::Quotas => reader.seen.quotas = env.iam_reader().quotas().await?,
        Question::Role(name) => reader.role(name).await?,
        Question::InlinePolicies(role) => reader.inline_policies(role).await?,
        Question::Principal(principal) => {
            let view = found(env.iam_reader().get_principal(principal).await)?;
            reader.seen.principals.extend(view.map(|view| (Target::principal(principal), view)));
        }
        Question::Attached(principal) => reader.attached(principal).await?,
        Question::PolicyNames => {
            let names: Vec<_> = scene.spec.policies.values().filter_map(|policy| fixed_name(&policy.entity)).collect();
            reader.seen.policy_arns = env.iam_reader().customer_policies().await?;
            reader.seen.policy_arns.retain(|arn| names.iter().any(|name| name.eq_ignore_ascii_case(name_in_arn(arn))));
        }
        Question::PolicyExists(arn) => {
            reader.seen.policies.extend(found(env.iam_reader().get_policy(arn).await)?.map(|view| (arn.clone(), view)));
        }
        Question::PolicyWithDocument(arn) => reader.policy(arn).await?,
        Question::Profile(name) => reader.profile(name).await?,
        Question::Instances => reader.instances().await?,
        Question::Function(name) => reader.function(name).await?,
        Question::Bucket(name) => reader.bucket(name).await?,
        Question::Claimant(target) => reader.claimant(target).await?,
    }
    reader.seen.answered.insert(question);
    Ok(reader.seen)
}

struct Reader<'a> {
    env: &'a Env,
    scene: &'a Scene<'a>,
    seen: Observed,
}

/// The first answer that `agrees`, or else the last.
async fn reread<T, F: Future<Output = AwsResult<T>>>(
    read: impl Fn() -> F,
    agrees: impl Fn(Option<&T>) -> bool,
) -> AwsResult<Option<T>> {
    let mut answer = None;
    for _ in 0..REREADS {
        answer = found(read().await)?;
        if agrees(answer.as_ref()) {
            break;
        }
    }
    Ok(answer)
}

fn has_tags(entity: &HeldEntity, tags: &Tags) -> bool {
    entity.tags.iter().all(|(key, value)| tags.get(key) == Some(value))
}

impl<'a> Reader<'a> {
    fn recent<T>(&self, target: &Target, part: impl Fn(&'a Holding) -> Option<&'a T>) -> Vec<&'a T> {
        let recent = self.scene.holdings.iter().filter(|holding| holding.is_recent(self.scene.now));
        recent.filter(|holding| holding.target() == *target).filter_map(part).collect()
    }

    async fn role(&mut self, name: &str) -> AwsResult<()> {
        let target = Target::role(name);
        let held = self.recent(&target, Holding::role);
        let view = reread(
            || self.env.iam_reader().get_role(name),
            |view| {
                held.iter().all(|held| {
                    view.is_some_and(|view| view.settings.same_as(&held.settings) && has_tags(&held.entity, &view.tags))
                })
            },
        );
        let view = view.await?;
        self.seen.roles.extend(view.map(|view| (target, view)));
        Ok(())
    }

    async fn inline_policies(&mut self, role: &str) -> AwsResult<()> {
        let (iam, target) = (self.env.iam_reader(), Target::role(role));
        let held = self.recent(&target, Holding::role).first().map(|held| &held.inline_policies);
        let same_names = |names: &Vec<String>, held: &BTreeMap<String, _>| {
            names.len() == held.len() && names.iter().all(|name| held.contains_key(name))
        };
        let agrees = |names: Option<&Vec<String>>| held.is_none_or(|held| names.is_some_and(|n| same_names(n, held)));
        let mut documents = BTreeMap::new();
        for name in reread(|| iam.inline_policy_names(role), agrees).await?.unwrap_or_default() {
            let written = held.and_then(|held| held.get(&name));
            let agrees =
                |read: Option<&PolicyDocument>| written.is_none_or(|w| read.is_some_and(|r| r.same_meaning(w)));
            let document = reread(|| iam.get_inline_policy(role, &name), agrees).await?;
            documents.extend(document.map(|document| (name, document)));
        }
        self.seen.inline_policies.insert(target, documents);
        Ok(())
    }

    async fn attached(&mut self, principal: &Principal) -> AwsResult<()> {
        let claims = AttachmentClaim::all_on(self.env, principal).await?;
        let agrees = |policies: Option<&Vec<String>>| {
            claims.iter().all(|claim| match policies.is_some_and(|policies| policies.contains(&claim.policy)) {
                true => !claim.claimants.is_empty() || !claim.was_just_detached(self.scene.now),
                false => claim.claimants.is_empty(),
            })
        };
        let policies = reread(|| self.env.iam_reader().attached_policies(principal), agrees).await?.unwrap_or_default();
        self.seen.attached.insert(Target::principal(principal), Attached { policies, claims });
        Ok(())
    }

    async fn policy(&mut self, arn: &str) -> AwsResult<()> {
        let iam = self.env.iam_reader();
        let held = self.recent(&Target::policy(arn), Holding::policy);
        let view = reread(
            || iam.get_policy(arn),
            |view| {
                held.iter()
                    .all(|h| view.is_some_and(|v| v.default_version == h.version && has_tags(&h.entity, &v.tags)))
            },
        );
        let Some(view) = view.await? else { return Ok(()) };
        let document = reread(|| iam.get_policy_version(arn, &view.default_version), |document| document.is_some());
        let document = document.await?.or_else(|| held.first().map(|held| held.document.clone()));
        let lagging =
            || AwsError::new("iam:GetPolicyVersion", 409, "ConcurrentModification", format!("{arn} is changing"));
        self.seen.documents.insert(arn.into(), document.ok_or_else(lagging)?);
        self.seen.policies.insert(arn.into(), view);
        Ok(())
    }

    async fn profile(&mut self, name: &str) -> AwsResult<()> {
        let target = Target::profile(name);
        let held = self.recent(&target, Holding::profile);
        let view = reread(
            || self.env.iam_reader().get_profile(name),
            |view| {
                held.iter()
                    .all(|h| view.is_some_and(|v| v.role.as_ref() == Some(&h.role) && has_tags(&h.entity, &v.tags)))
            },
        );
        let view = view.await?;
        self.seen.profiles.extend(view.map(|view| (target, view)));
        Ok(())
    }

    async fn instances(&mut self) -> AwsResult<()> {
        let holdings = self.scene.holdings.iter();
        let held = holdings.filter_map(|h| h.instance()?.id.as_ref());
        let associated = self.scene.holdings.iter().filter_map(|holding| Some(&holding.association()?.instance_id));
        let listed = self.scene.spec.associations.values().flat_map(|association| &association.instance_ids);
        let mut ids: Vec<_> = held.chain(associated).chain(listed).cloned().collect();
        ids.sort();
        ids.dedup();
        if ids.is_empty() {
            return Ok(());
        }
        let agrees = |views: Option<&Vec<InstanceView>>| {
            self.scene.holdings.iter().filter(|holding| holding.is_recent(self.scene.now)).all(|holding| {
                let (id, profile) = match (holding.instance(), holding.association()) {
                    (Some(held), _) if held.id.is_some() => (held.id.as_ref(), held.profile.as_ref()),
                    (_, Some(held)) => (Some(&held.instance_id), Some(&held.profile)),
                    _ => return true,
                };
                let view = views.into_iter().flatten().find(|view| Some(&view.id) == id);
                view.is_some_and(|view| view.state.is_ending() || profile.is_none() || view.profile.as_ref() == profile)
            })
        };
        let views =
            reread(|| self.env.ec2_reader().instances(InstanceFilter::Ids(&ids)), agrees).await?.unwrap_or_default();
        self.seen.instances = views.into_iter().map(|view| (view.id.clone(), view)).collect();
        Ok(())
    }

    async fn function(&mut self, name: &str) -> AwsResult<()> {
        let lambda = self.env.lambda_reader();
        let Some(latest) = found(lambda.get_function(name, LATEST).await)? else { return Ok(()) };
        let (versions, aliases) = futures::try_join!(lambda.versions(name), lambda.aliases(name))?;
        let listed = self.scene.spec.functions.values().filter(|f| f.function_name == name).flat_map(|f| &f.aliases);
        let held = self.scene.holdings.iter().filter_map(Holding::function).filter(|held| held.name == name);
        let managed: Vec<_> = listed.chain(held.flat_map(|held| &held.aliases)).collect();
        let mut fingerprints = BTreeMap::new();
        for alias in &aliases {
            if managed.contains(&&alias.name) && !fingerprints.contains_key(&alias.version) {
                fingerprints
                    .insert(alias.version.clone(), lambda.get_function(name, &alias.version).await?.fingerprint);
            }
        }
        self.seen.functions.insert(name.into(), FunctionFacts { latest, versions, aliases, fingerprints });
        Ok(())
    }

    async fn bucket(&mut self, name: &str) -> AwsResult<()> {
        let held = self.recent(&Target::bucket(name), Holding::grant);
        let read = || async {
            match self.env.s3_reader().get_bucket_policy(name).await {
                Err(error) if error.code == "NoSuchBucketPolicy" => Ok(None),
                text => Ok(serde_json::from_str(&text?).ok().map(PolicyDocument)),
            }
        };
        let agrees = |policy: Option<&Option<PolicyDocument>>| {
            let policy = policy.and_then(Option::as_ref);
            held.iter()
                .all(|held| policy.is_some_and(|p| statements_with_sid(p, &held.sid).same_meaning(&held.document())))
        };
        let policy = reread(read, agrees).await?;
        self.seen.buckets.extend(policy.map(|policy| (name.into(), policy)));
        Ok(())
    }

    async fn claimant(&mut self, target: &Target) -> AwsResult<()> {
        let mut claimant = SoleClaim::holder(self.env, target).await?;
        if claimant.is_none() {
            let watches = Watch::all_on(self.env, target).await?.into_iter();
            claimant = watches.filter(|w| w.owns && w.deployment != self.scene.deployment).map(|w| w.deployment).next();
        }
        self.seen.claimants.extend(claimant.map(|claimant| (target.clone(), claimant)));
        Ok(())
    }
}
