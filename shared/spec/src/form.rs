//! The spec as people write it. These types are never built: they give the JSON Schema, and through it the fields
//! that the reader accepts. Their doc comments are what an editor shows.
#![allow(dead_code)]

use std::{collections::BTreeMap, sync::LazyLock};

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Value, json};

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let mut schema = SchemaSettings::draft07().into_generator().into_root_schema_for::<Spec>().to_value();
    schema["patternProperties"] = json!({"^x-": {"description": "Ignored: a place for YAML anchors."}});
    schema
});

/// The JSON Schema (draft 7) of a spec, for editors.
pub fn schema() -> Value {
    SCHEMA.clone()
}

pub(crate) fn fields_of<T: JsonSchema>() -> Vec<&'static str> {
    let form = SCHEMA["definitions"].get(&*T::schema_name()).unwrap_or(&SCHEMA);
    form["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str()).collect()
}

/// Maps with fixed fields.
macro_rules! objects {
    ($($item:item)*) => {$(
        #[derive(JsonSchema)]
        #[schemars(rename_all = "camelCase", deny_unknown_fields)]
        $item
    )*};
}

/// IAM's own maps.
macro_rules! iam_objects {
    ($($item:item)*) => {$(
        #[derive(JsonSchema)]
        #[schemars(rename_all = "PascalCase", deny_unknown_fields)]
        $item
    )*};
}

/// Values with several spellings.
macro_rules! alternatives {
    ($($item:item)*) => {$(
        #[derive(JsonSchema)]
        #[schemars(untagged)]
        $item
    )*};
}

type Keyed<T> = Option<BTreeMap<String, T>>;
type Tags = Keyed<Option<Text>>;

objects! {
    /// A deployment: a named set of IAM resources and the workloads that use them.
    #[schemars(title = "settle spec")]
    pub struct Spec {
        /// Where an editor finds this schema. Ignored.
        #[schemars(rename = "$schema")]
        schema: Option<String>,
        /// The version of the spec format: 1, which is also the default.
        version: Option<Number>,
        /// The deployment's name: up to 40 letters, digits, - and _. Optional where the request names it.
        name: Option<Text>,
        /// Tags for everything that is created.
        tags: Tags,
        /// Values for {var: NAME}; --var overrides them. Built in: accountId, region and partition.
        vars: Keyed<Option<Text>>,
        /// How a run waits, retires and treats drift.
        options: Option<Options>,
        /// Customer managed policies, by key.
        policies: Keyed<Policy>,
        /// IAM roles, by key.
        roles: Keyed<Role>,
        /// Instance profiles, by key.
        instance_profiles: Keyed<InstanceProfile>,
        /// Groups of like EC2 instances, by key.
        instances: Keyed<Instances>,
        /// Existing Lambda functions whose execution role is managed, by key.
        functions: Keyed<Function>,
        /// Policies on an existing role, user or group, by key.
        attachments: Keyed<Attachment>,
        /// A profile on existing instances, by key.
        associations: Keyed<Association>,
        /// Statements in an existing bucket's policy, by key.
        bucket_grants: Keyed<BucketGrant>,
    }

    pub struct Options {
        /// A run that has not committed by then rolls back. Default 10m, at most 1h.
        deadline: Option<Duration>,
        /// The least age of a permission change before anything relies on it. Default 8s.
        settle: Option<Duration>,
        /// The wait before a function's old role goes. Default auto: the function's timeout.
        drain: Option<Duration>,
        /// auto (default) deletes what was replaced; manual keeps it until `settle retire`.
        retire: Option<Choice<Retire>>,
        /// Allow a change that cannot make before it breaks. Default false.
        allow_gap: Option<Flag>,
        /// What to do when AWS no longer matches the spec. Default report.
        on_drift: Option<Choice<OnDrift>>,
    }

    pub struct Policy {
        #[schemars(flatten)]
        entity: Entity,
        /// The policy: an object, or JSON in a string. At most 6,144 characters.
        document: AnyDocument,
        /// Up to 1,000 characters. IAM cannot edit it, so a change replaces the policy.
        description: Option<Text>,
    }

    pub struct Role {
        #[schemars(flatten)]
        entity: Entity,
        /// Who may assume the role: services, account ids, ARNs, {arnOf: roles.KEY} and {oidc, subjects}.
        trust: Option<Many<Trusted>>,
        /// A whole trust policy, in place of `trust`.
        trust_policy: Option<AnyDocument>,
        /// Managed policies: keys under `policies`, or ARNs.
        policies: Option<Many<Text>>,
        /// Documents by policy name. At most 10,240 characters together.
        inline_policies: Keyed<AnyDocument>,
        /// Up to 1,000 Latin-1 characters.
        description: Option<Text>,
        /// The longest session, from 1h (default) to 12h.
        max_session_duration: Option<Duration>,
        /// The ARN of a boundary in AllowedBoundaries. Default: the installation's own.
        permissions_boundary: Option<Text>,
    }

    pub struct Oidc {
        /// The ARN of an existing OIDC provider.
        oidc: Text,
        /// The `sub` claims to accept; * and ? are wildcards.
        subjects: Many<Text>,
        /// The `aud` claims to accept. Default sts.amazonaws.com.
        audience: Option<Many<Text>>,
    }

    pub struct InstanceProfile {
        #[schemars(flatten)]
        entity: Entity,
        /// Its one role: a key under `roles`, or an ARN.
        role: Text,
    }

    pub struct Instances {
        /// How many. Default 1.
        count: Option<Number>,
        /// A key under `instanceProfiles`, or an ARN.
        instance_profile: Option<Text>,
        /// An AMI id, or resolve:ssm:PARAMETER. Required without a launch template.
        image_id: Option<Text>,
        /// A type, or a list to try in order when capacity is short. Required without a launch template.
        instance_type: Option<Many<Text>>,
        /// Subnets, used in turn. Default: the default VPC.
        subnet_ids: Option<Many<Text>>,
        /// Security group ids. Default: the VPC's default group.
        security_group_ids: Option<Many<Text>>,
        /// The name of an EC2 key pair.
        key_name: Option<Text>,
        /// Plain text, not base64. At most 16 KiB.
        user_data: Option<Text>,
        /// Changes to the image's root volume.
        root_volume: Option<RootVolume>,
        /// A launch template: its id, its name, or {id or name, version}. Fields here override it.
        launch_template: Option<AnyLaunchTemplate>,
        /// Settings of the instance metadata service.
        metadata_options: Option<MetadataOptions>,
        /// When an instance counts as ready. Default running.
        wait_for: Option<Choice<WaitFor>>,
        #[schemars(flatten)]
        owned: Owned,
    }

    pub struct RootVolume {
        /// In GiB.
        size: Option<Number>,
        /// The EBS volume type.
        r#type: Option<Choice<VolumeType>>,
        /// Provisioned IOPS, for gp3, io1 and io2.
        iops: Option<Number>,
        /// In MiB/s, for gp3.
        throughput: Option<Number>,
        /// Whether to encrypt the volume.
        encrypted: Option<Flag>,
        /// The KMS key to encrypt it with.
        kms_key_id: Option<Text>,
        /// Such as /dev/xvda. Required unless imageId is a plain AMI id.
        device_name: Option<Text>,
    }

    pub struct LaunchTemplate {
        /// Such as lt-0123456789abcdef0.
        id: Option<Text>,
        /// The template's name, in place of `id`.
        name: Option<Text>,
        /// A number, $Latest or $Default.
        version: Option<Text>,
    }

    pub struct MetadataOptions {
        /// required (default) allows IMDSv2 only.
        http_tokens: Option<Choice<HttpTokens>>,
        /// Network hops that a token may travel, from 1 to 64. Containers need 2.
        hop_limit: Option<Number>,
    }

    pub struct Function {
        /// The name or unqualified ARN of an existing function.
        function_name: Text,
        /// Its execution role: a key under `roles`, or an ARN.
        role: Text,
        /// Aliases to move to a version published with the new role.
        aliases: Option<Many<Text>>,
        /// An invocation before the aliases move. An error rolls the run back.
        check: Option<Check>,
    }

    pub struct Check {
        /// The event: any value, or JSON in a string. Default {}.
        payload: Option<Value>,
    }

    pub struct Attachment {
        /// The name or ARN of an existing role.
        role: Option<Text>,
        /// The name or ARN of an existing user, in place of `role`.
        user: Option<Text>,
        /// The name or ARN of an existing group, in place of `role`.
        group: Option<Text>,
        /// Keys under `policies`, or ARNs.
        policies: Many<Text>,
    }

    pub struct Association {
        /// Existing instances.
        instance_ids: Many<Text>,
        /// A key under `instanceProfiles`, or an ARN.
        instance_profile: Text,
    }

    pub struct BucketGrant {
        /// The name of an existing bucket.
        bucket: Text,
        /// Who is granted: a key under `roles`, or an ARN.
        role: Text,
        /// S3 actions, such as s3:GetObject.
        actions: Many<Text>,
        /// Key prefixes, such as public/. Default: the whole bucket.
        prefixes: Option<Many<Text>>,
    }

    struct Var {
        /// A name under `vars`, or accountId, region or partition.
        var: String,
    }

    #[schemars(rename = "Join{T}")]
    struct Join<T> {
        /// Parts to put together with nothing between them.
        join: Box<Many<T>>,
    }

    struct ArnOf {
        /// A role, policy or instance profile of this spec, such as roles.app.
        arn_of: Text,
    }

    enum Retire { Auto, Manual }
    enum OnDrift { Report, Repair, Ignore }
    enum WaitFor { Running, StatusOk }
    enum HttpTokens { Required, Optional }
    enum VolumeType { Gp3, Gp2, Io1, Io2, Standard }
}

#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
struct Entity {
    /// A fixed name. Default: DEPLOYMENT-KEY-SUFFIX, which lets a replacement exist beside the old one.
    name: Option<Text>,
    /// The start of the name, in place of `name`. Eight characters are added.
    name_prefix: Option<Text>,
    /// An IAM path such as /web/, below the installation's own.
    path: Option<Text>,
    /// Take over the existing one of this `name`. Default false.
    adopt: Option<Flag>,
    #[schemars(flatten)]
    owned: Owned,
}

#[derive(JsonSchema)]
struct Owned {
    /// Added to the spec's tags.
    tags: Tags,
    /// Leave it in place, with what it depends on, when it is removed from the spec. Default false.
    retain: Option<Flag>,
    /// Refuse a plan that would delete or replace it. Default false.
    protect: Option<Flag>,
}

iam_objects! {
    pub struct Document {
        /// The version of the policy language. Default 2012-10-17.
        version: Option<Text>,
        /// An identifier for the policy.
        id: Option<Text>,
        /// One statement, or a list.
        statement: Many<Statement>,
    }

    pub struct Statement {
        /// A label of letters and digits, unique in the document.
        sid: Option<Text>,
        /// Whether the statement allows or denies.
        effect: Choice<Effect>,
        /// Who it applies to. Only in a trust policy.
        principal: Option<AnyPrincipal>,
        /// Actions such as s3:GetObject; * and ? are wildcards.
        action: Option<Many<Text>>,
        /// Every action but these.
        not_action: Option<Many<Text>>,
        /// ARNs, or "*". Not in a trust policy.
        resource: Option<Many<PolicyText>>,
        /// Every resource but these.
        not_resource: Option<Many<PolicyText>>,
        /// Tests by operator and key, such as {StringEquals: {"aws:RequestedRegion": eu-west-1}}.
        condition: Keyed<BTreeMap<String, Many<PolicyText>>>,
    }

    pub struct Principal {
        /// Account ids, and ARNs of roles and users.
        #[schemars(rename = "AWS")]
        aws: Option<Many<PolicyText>>,
        /// Services such as ec2.amazonaws.com.
        service: Option<Many<Text>>,
        /// OIDC and SAML providers.
        federated: Option<Many<Text>>,
        /// S3 canonical user ids.
        canonical_user: Option<Many<Text>>,
    }

    enum Effect { Allow, Deny }
}

alternatives! {
    enum Text { Words(String), Number(f64), Boolean(bool), Computed(Computed) }
    enum Computed { Var(Var), Join(Join<Text>) }
    enum PolicyText { Text(Text), ArnOf(ArnOf), Join(Join<PolicyText>) }
    enum Trusted { Principal(PolicyText), Oidc(Oidc) }
    enum AnyDocument { Object(Box<Document>), Json(String), Computed(Computed) }
    enum AnyPrincipal { ByKind(Principal), Anyone(String) }
    enum AnyLaunchTemplate { Versioned(LaunchTemplate), IdOrName(Text) }
    enum Number { Whole(u32), Digits(#[schemars(pattern(r"^\d+$"))] String), Computed(Computed) }
    enum Flag { Boolean(bool), Word(#[schemars(pattern("^(true|false|yes|no|on|off)$"))] String), Computed(Computed) }

    /// Seconds, or a time such as 90s, 10m or 1m30s.
    enum Duration { Seconds(u32), Time(String), Computed(Computed) }

    #[schemars(rename = "OneOrMore{T}")]
    enum Many<T> { List(Vec<T>), One(T) }

    #[schemars(rename = "{T}Choice")]
    enum Choice<T> { Word(T), Computed(Computed) }
}
