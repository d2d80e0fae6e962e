//! Stale reads. Before a write, the proxy makes the reads that it will change; a replica that has not seen the write
//! repeats those answers.

use std::collections::HashMap;
use std::sync::Mutex;

use super::entity::Entity;
use crate::{
    aws_error::AwsError,
    exchange::Exchange,
    faults::Delay,
    lag::{Change, Lag},
    mutex::lock,
    reply::Reply,
    request::Request,
};

#[derive(PartialEq)]
struct Read {
    action: &'static str,
    /// The parameters that say what it reads.
    params: &'static [&'static str],
}

const GET_ROLE: Read = Read { action: "GetRole", params: &["RoleName"] };
const ROLE_TAGS: Read = Read { action: "ListRoleTags", params: &["RoleName"] };
const ROLE_POLICIES: Read = Read { action: "ListAttachedRolePolicies", params: &["RoleName"] };
const USER_POLICIES: Read = Read { action: "ListAttachedUserPolicies", params: &["UserName"] };
const GROUP_POLICIES: Read = Read { action: "ListAttachedGroupPolicies", params: &["GroupName"] };
const INLINE_POLICIES: Read = Read { action: "ListRolePolicies", params: &["RoleName"] };
const GET_INLINE_POLICY: Read = Read { action: "GetRolePolicy", params: &["RoleName", "PolicyName"] };
const ROLE_PROFILES: Read = Read { action: "ListInstanceProfilesForRole", params: &["RoleName"] };
const GET_PROFILE: Read = Read { action: "GetInstanceProfile", params: &["InstanceProfileName"] };
const GET_POLICY: Read = Read { action: "GetPolicy", params: &["PolicyArn"] };
const POLICY_VERSIONS: Read = Read { action: "ListPolicyVersions", params: &["PolicyArn"] };
const POLICY_ENTITIES: Read = Read { action: "ListEntitiesForPolicy", params: &["PolicyArn"] };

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
pub struct OldAnswers(Mutex<HashMap<String, Vec<OldAnswer>>>);

#[derive(Clone)]
pub struct OldAnswer {
    pub reply: Reply,
    pub outdated_by: Change,
}

impl OldAnswers {
    pub fn keep(&self, replies_by_question: HashMap<String, Reply>, write: &Change) {
        let mut all = lock(&self.0);
        for answers in all.values_mut() {
            answers.retain(|answer| !answer.outdated_by.has_reached_all_replicas(Lag::IamReads));
        }
        all.retain(|_, answers| !answers.is_empty());
        for (question, reply) in replies_by_question {
            all.entry(question).or_default().push(OldAnswer { reply, outdated_by: write.clone() });
        }
    }

    /// The answer from before the first write that the call's replica has not seen.
    pub fn for_read(&self, exchange: &Exchange) -> Option<OldAnswer> {
        let request = &exchange.request;
        let mut names: Vec<&str> = request.params.keys().map(String::as_str).collect();
        names.retain(|name| !["Marker", "MaxItems"].contains(name));
        let all = lock(&self.0);
        for answer in all.get(&question(&request.action, &names, request))? {
            if exchange.meets_lag_of(Lag::IamReads, &answer.outdated_by) {
                return Some(answer.clone());
            }
        }
        None
    }
}

/// The present replies to the reads that the write will change, by question.
pub async fn read_before_write(exchange: &Exchange) -> Result<HashMap<String, Reply>, AwsError> {
    let request = &exchange.request;
    let mut replies = HashMap::new();
    if exchange.faults.iam_reads == Delay::NONE {
        return Ok(replies);
    }
    let names_aws_policy = Entity::all_in(request).iter().any(Entity::is_aws_policy);
    for read in reads_changed_by(&request.action) {
        // All scopes share AWS's policies, so lag in their lists of users would leak from one scope into another.
        if names_aws_policy && *read == POLICY_ENTITIES {
            continue;
        }
        let params: Vec<_> = read.params.iter().map(|name| (*name, request.text(name))).collect();
        let reply = exchange.proxy.upstream.iam(read.action, &params).await?;
        replies.insert(question(read.action, read.params, request), reply);
    }
    Ok(replies)
}

/// A read's action and parameters, as one text that is the same for equal reads.
fn question(action: &str, names: &[&str], request: &Request) -> String {
    let mut params: Vec<String> = names.iter().map(|name| format!("{name}={}", request.text(name))).collect();
    params.sort();
    format!("{action} {}", params.join(" ")).to_lowercase()
}
