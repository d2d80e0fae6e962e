//! Stale reads. Before a write, the proxy asks the reads that it will change; a replica that has not seen the write
//! repeats those answers.

use std::collections::HashMap;
use std::sync::Mutex;

use super::entity::Entity;
use crate::aws_error::AwsError;
use crate::exchange::Exchange;
use crate::faults::Delay;
use crate::lag::Change;
use crate::mutex::lock;
use crate::reply::Reply;
use crate::request::Request;

/// A read, and the parameters that say what it reads.
type Read = (&'static str, &'static [&'static str]);

const GET_ROLE: Read = ("GetRole", &["RoleName"]);
const ROLE_TAGS: Read = ("ListRoleTags", &["RoleName"]);
const ROLE_POLICIES: Read = ("ListAttachedRolePolicies", &["RoleName"]);
const USER_POLICIES: Read = ("ListAttachedUserPolicies", &["UserName"]);
const GROUP_POLICIES: Read = ("ListAttachedGroupPolicies", &["GroupName"]);
const INLINE_POLICIES: Read = ("ListRolePolicies", &["RoleName"]);
const GET_INLINE_POLICY: Read = ("GetRolePolicy", &["RoleName", "PolicyName"]);
const ROLE_PROFILES: Read = ("ListInstanceProfilesForRole", &["RoleName"]);
const GET_PROFILE: Read = ("GetInstanceProfile", &["InstanceProfileName"]);
const GET_POLICY: Read = ("GetPolicy", &["PolicyArn"]);
const POLICY_VERSIONS: Read = ("ListPolicyVersions", &["PolicyArn"]);
const POLICY_ENTITIES: Read = ("ListEntitiesForPolicy", &["PolicyArn"]);

fn reads_changed_by(write: &str) -> &'static [Read] {
    match write {
        "DeleteRole" | "UpdateRole" | "UpdateRoleDescription" | "UpdateAssumeRolePolicy" => &[GET_ROLE],
        "PutRolePermissionsBoundary" | "DeleteRolePermissionsBoundary" => &[GET_ROLE],
        "TagRole" | "UntagRole" => &[GET_ROLE, ROLE_TAGS],
        "AttachRolePolicy" | "DetachRolePolicy" => &[ROLE_POLICIES, POLICY_ENTITIES],
        "AttachUserPolicy" | "DetachUserPolicy" => &[USER_POLICIES, POLICY_ENTITIES],
        "AttachGroupPolicy" | "DetachGroupPolicy" => &[GROUP_POLICIES, POLICY_ENTITIES],
        "PutRolePolicy" | "DeleteRolePolicy" => &[INLINE_POLICIES, GET_INLINE_POLICY],
        "AddRoleToInstanceProfile" | "RemoveRoleFromInstanceProfile" => &[GET_PROFILE, ROLE_PROFILES],
        "DeleteInstanceProfile" | "TagInstanceProfile" | "UntagInstanceProfile" => &[GET_PROFILE],
        "CreatePolicyVersion" | "SetDefaultPolicyVersion" | "DeletePolicyVersion" => &[GET_POLICY, POLICY_VERSIONS],
        "DeletePolicy" | "TagPolicy" | "UntagPolicy" => &[GET_POLICY],
        _ => &[],
    }
}

/// For each question, the answers from before each write that some replica has not seen, oldest first.
#[derive(Default)]
pub struct OldAnswers(Mutex<HashMap<String, Vec<(Change, Reply)>>>);

impl OldAnswers {
    pub fn keep(&self, answers: Vec<(String, Reply)>, change: &Change) {
        let mut all = lock(&self.0);
        all.retain(|_, answers| {
            answers.retain(|(change, _)| !change.is_everywhere(|faults| faults.iam_reads));
            !answers.is_empty()
        });
        for (question, reply) in answers {
            all.entry(question).or_default().push((change.clone(), reply));
        }
    }

    pub fn for_read(&self, exchange: &Exchange) -> Option<Reply> {
        let request = &exchange.request;
        let mut names: Vec<&str> = request.params.keys().map(String::as_str).collect();
        names.retain(|name| !["Marker", "MaxItems"].contains(name));
        let all = lock(&self.0);
        let mut answers = all.get(&question(&request.action, &names, request))?.iter();
        let unseen = answers.find(|(change, _)| !exchange.replica.has_seen(change, |faults| faults.iam_reads));
        unseen.map(|(_, reply)| reply.clone())
    }
}

pub async fn ask_before_write(exchange: &Exchange) -> Result<Vec<(String, Reply)>, AwsError> {
    let request = &exchange.request;
    let mut answers = Vec::new();
    if exchange.faults.iam_reads == Delay::NONE {
        return Ok(answers);
    }
    // Everybody shares AWS's policies, so lag in their lists of users would leak from one scope into another.
    let is_aws_policy = Entity::all_in(request).iter().any(Entity::is_aws_policy);
    for read @ (action, names) in reads_changed_by(&request.action) {
        if !(is_aws_policy && *read == POLICY_ENTITIES) {
            let params: Vec<_> = names.iter().map(|name| (*name, request.text(name))).collect();
            answers.push((question(action, names, request), exchange.proxy.upstream.iam(action, &params).await?));
        }
    }
    Ok(answers)
}

fn question(action: &str, names: &[&str], request: &Request) -> String {
    let mut params: Vec<String> = names.iter().map(|name| format!("{name}={}", request.text(name))).collect();
    params.sort();
    format!("{action} {}", params.join(" ")).to_lowercase()
}
