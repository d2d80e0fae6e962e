//! Every public path of the first release. The check is that this file compiles, so only ever add to it.

#[expect(unused_imports, reason = "importing them is the check")]
use settle_spec::{
    Account, Address, Arn, Association, Attachment, BucketGrant, Context, Document, Entity, Function, GuardList,
    Guardrails, HttpTokens, InstanceProfile, Instances, LaunchTemplate, Lifecycle, MetadataOptions, Naming, OnDrift,
    Options, Place, Policy, PolicyDocument, Principal, PrincipalKind, Problem, Reference, Retire, Role, RootVolume,
    STARTER, Seconds, Section, Spec, Tags, WaitFor, check_name, decode, is_unprintable,
    limits::{
        MAX_CHECK_BYTES, MAX_DEADLINE, MAX_DEPTH, MAX_DRAIN, MAX_EXPANDED_BYTES, MAX_IAM_NAME_LENGTH, MAX_INLINE_SIZE,
        MAX_INSTANCES, MAX_NAME_LENGTH, MAX_PATH_LENGTH, MAX_POLICY_SIZE, MAX_PROBLEMS, MAX_RESOURCES,
        MAX_ROLE_NAME_LENGTH, MAX_SPEC_BYTES, MAX_TAGS, MAX_TRUST_SIZE, MAX_USER_DATA_BYTES, MAX_VALUES,
        MAX_VARIABLE_DEPTH, all,
    },
    name_in_arn, parse, parse_value, schema, shortened, wildcard_match,
};

const _: () = {
    let _ = Arn::parse;
    let _ = Arn::iam_kind;
    let _ = Document::references;
    let _ = Document::resolve;
    let _ = Guardrails::check;
    let _ = Guardrails::permit;
    let _ = Naming::SUFFIX_LENGTH;
    let _ = PolicyDocument::allows_action;
    let _ = PolicyDocument::aws_principals;
    let _ = PolicyDocument::canonical_statements;
    let _ = PolicyDocument::from_aws;
    let _ = PolicyDocument::same_meaning;
    let _ = PolicyDocument::size;
    let _ = PolicyDocument::statements;
    let _ = PolicyDocument::to_wire;
    let _ = PolicyDocument::trusts_service;
    let _: fn(String) -> Principal = Principal::role;
    let _ = PrincipalKind::as_str;
    let _: fn(&Address, String, String) -> Problem = Problem::at;
    let _ = Problem::tally;
    let _ = Section::ALL;
    let _ = Section::as_str;
    let _: fn(Section, String) -> Address = Section::at;
    let _ = Spec::entities;
    let _ = Spec::to_document;
};
