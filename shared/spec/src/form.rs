//! A form describes part of a spec as people write it, and these are the forms that sections share. Forms are never
//! built: they give the JSON Schema, and through it the fields that the reader accepts. Editors show their docs.

use std::collections::BTreeMap;

use schemars::JsonSchema;

/// Maps with fixed fields.
macro_rules! objects {
    ($($item:item)*) => {$(
        #[derive(schemars::JsonSchema)]
        #[allow(dead_code)]
        #[schemars(rename_all = "camelCase", deny_unknown_fields)]
        $item
    )*};
}

/// IAM's own maps.
macro_rules! iam_objects {
    ($($item:item)*) => {$(
        #[derive(schemars::JsonSchema)]
        #[allow(dead_code)]
        #[schemars(rename_all = "PascalCase", deny_unknown_fields)]
        $item
    )*};
}

/// Values with several spellings.
macro_rules! alternatives {
    ($($item:item)*) => {$(
        #[derive(schemars::JsonSchema)]
        #[allow(dead_code)]
        #[schemars(untagged)]
        $item
    )*};
}

pub(crate) use {alternatives, objects};

pub type Keyed<T> = Option<BTreeMap<String, T>>;
pub type TagsForm = Keyed<Option<Text>>;

objects! {
    pub struct Oidc {
        /// The ARN of an existing OIDC provider.
        oidc: Text,
        /// The `sub` claims to accept; * and ? are wildcards.
        subjects: Many<Text>,
        /// The `aud` claims to accept. Default sts.amazonaws.com.
        audience: Option<Many<Text>>,
    }

    pub struct Var {
        /// A name under `vars`, or accountId, region or partition.
        var: String,
    }

    #[schemars(rename = "Join{T}")]
    pub struct Join<T> {
        /// Parts to put together with nothing between them.
        join: Box<Many<T>>,
    }

    pub struct File {
        /// A path, relative to the spec. The `settle` command reads it.
        file: Text,
    }

    pub struct ConditionTest {
        /// A condition key, which may be computed here.
        key: Text,
        /// What it is compared with.
        value: Many<PolicyText>,
    }

    pub struct ArnOf {
        /// A role, policy or instance profile of this spec, such as roles.app.
        arn_of: Text,
    }
}

#[derive(JsonSchema)]
#[allow(dead_code)]
#[schemars(rename_all = "camelCase")]
pub struct EntityForm {
    /// A fixed name. Default: DEPLOYMENT-KEY-SUFFIX, which lets a replacement exist beside the old one.
    name: Option<Text>,
    /// The start of the name, in place of `name`. Eight characters are added.
    name_prefix: Option<Text>,
    /// An IAM path such as /web/, below the installation's own.
    path: Option<Text>,
    /// Take over the existing one of this `name`. Default false.
    adopt: Option<Flag>,
    #[schemars(flatten)]
    owned: OwnedForm,
}

#[derive(JsonSchema)]
#[allow(dead_code)]
pub struct OwnedForm {
    /// Added to the spec's tags.
    tags: TagsForm,
    /// Leave it in place, with what it depends on, when it is removed from the spec. Default false.
    retain: Option<Flag>,
    /// Refuse a plan that would delete or replace it. Default false.
    protect: Option<Flag>,
    #[schemars(flatten)]
    moved: MovedForm,
}

#[derive(JsonSchema)]
#[allow(dead_code)]
#[schemars(rename_all = "camelCase")]
pub struct MovedForm {
    /// The key that this entry had before. The resource is kept, under the new key.
    moved_from: Option<Many<Text>>,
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
        condition: Keyed<ConditionTests>,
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
    pub enum Text { Words(String), Number(f64), Boolean(bool), Computed(Computed) }
    pub enum Computed { Var(Var), Join(Join<Text>) }
    pub enum PolicyText { Text(Text), ArnOf(ArnOf), Join(Join<PolicyText>) }
    pub enum Trusted { Principal(PolicyText), Oidc(Oidc) }
    pub enum AnyDocument { Object(Box<Document>), Json(String), Computed(Computed), File(File) }
    pub enum Documents { ByName(BTreeMap<String, AnyDocument>), File(File) }
    pub enum TextOrFile { Text(Text), File(File) }
    pub enum Variable { Text(Text), List(Vec<PolicyText>) }
    enum ConditionTests { ByKey(BTreeMap<String, Many<PolicyText>>), List(Vec<ConditionTest>) }
    enum AnyPrincipal { ByKind(Principal), Anyone(String) }
    pub enum Number { Whole(u32), Digits(#[schemars(pattern(r"^\d+$"))] String), Computed(Computed) }
    pub enum Flag {
        Boolean(bool),
        Word(#[schemars(pattern("^(true|false|yes|no|on|off)$"))] String),
        Computed(Computed),
    }

    /// Seconds, or a time such as 90s, 10m or 1m30s.
    pub enum Duration { Seconds(u32), Time(String), Computed(Computed) }

    #[schemars(rename = "OneOrMore{T}")]
    pub enum Many<T> { List(Vec<Item<T>>), One(Item<T>) }

    #[schemars(inline)]
    pub enum Item<T> { One(T), ListVariable(Var) }

    #[schemars(rename = "{T}Choice")]
    pub enum Choice<T> { Word(T), Computed(Computed) }
}
