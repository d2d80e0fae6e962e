//! Checks that the principals of this account which a trust policy names exist.

use serde_json::{Value, json};
use settle_spec::{Address, Arn, PolicyDocument, Principal, PrincipalKind, name_in_arn};

use crate::{
    classify::Class,
    model::{CoreResult, Holding, Op, Question, Target, document_of, is_deleted_principal},
    toolkit::{Draft, Reader, Scene},
};

/// A principal that can be looked up.
enum Trusted<'a> {
    Role(&'a str),
    /// A session of the role with this name.
    Session(&'a str),
    User(&'a str),
    Provider(&'a str),
}

impl<'a> Trusted<'a> {
    fn parse(scene: &Scene<'_>, principal: &'a str) -> Option<Self> {
        let mut parts = Arn::parse(principal).filter(|_| scene.is_local(principal))?.resource.split('/');
        match parts.next()? {
            "role" => Some(Self::Role(principal)),
            "assumed-role" => parts.next().map(Self::Session),
            "user" => Some(Self::User(principal)),
            "oidc-provider" | "saml-provider" => Some(Self::Provider(principal)),
            _ => None,
        }
    }

    fn question(&self) -> Question {
        match *self {
            Self::Role(role) | Self::Session(role) => Question::role(role),
            Self::User(arn) => Question::Principal(user(arn)),
            Self::Provider(arn) => Question::IdentityProvider(arn.into()),
        }
    }

    /// A role of the spec counts even before it is created.
    fn exists(&self, draft: &Draft<'_>) -> bool {
        let role = |role: &str| {
            let own = draft.identities.values().find(|identity| identity.target() == Target::role(role));
            own.map(|own| &own.entity.arn).or(draft.seen.role(role).map(|view| &view.arn))
        };
        match *self {
            Self::Role(arn) => role(arn).is_some_and(|found| found.eq_ignore_ascii_case(arn)),
            Self::Session(name) => role(name).is_some(),
            Self::User(arn) => (draft.seen.principals.get(&Target::principal(&user(arn))))
                .is_some_and(|view| view.arn.eq_ignore_ascii_case(arn)),
            Self::Provider(arn) => !draft.seen.absent_identity_providers.contains(arn),
        }
    }
}

fn user(arn: &str) -> Principal {
    Principal { kind: PrincipalKind::User, name: name_in_arn(arn).into() }
}

pub fn questions(scene: &Scene<'_>) -> Vec<Question> {
    // What `arnOf` names is in the spec, and needs no lookup.
    let wanted = scene.spec.roles.values().map(|role| role.trust.resolve(&|_| String::new()));
    let undos = scene.holdings.iter().flat_map(|holding| &holding.pending_undos);
    let to_restore =
        undos.filter_map(|op| if let Op::SetTrust { trust, .. } = op { Some(trust.clone()) } else { None });
    let principals = wanted.chain(to_restore).flat_map(|trust| principals_of(&trust));
    principals.filter_map(|principal| Some(Trusted::parse(scene, &principal)?.question())).collect()
}

/// A provider that we may not read is taken to exist, since its absence would earn only a warning.
pub async fn read_provider(reader: &mut Reader<'_>, arn: &str) -> CoreResult<()> {
    match reader.env.iam_reader().get_identity_provider(arn).await {
        Err(error) if error.is(Class::NotFound) => drop(reader.answer.absent_identity_providers.insert(arn.into())),
        Err(error) if !error.is(Class::Denied) => return Err(error.into()),
        Ok(()) | Err(_) => {}
    }
    Ok(())
}

/// IAM refuses a trust in a role or a user that does not exist. It takes one in a provider, which may be made later.
pub fn check_principals(draft: &mut Draft<'_>, trust: &PolicyDocument, address: &Address) {
    for principal in principals_of(trust) {
        match Trusted::parse(draft.scene, &principal).filter(|trusted| !trusted.exists(draft)) {
            Some(Trusted::Provider(arn)) => {
                draft.warn(
                    address,
                    format!("the identity provider {arn} does not exist, so nobody can come in through it"),
                );
            }
            Some(Trusted::Role(_) | Trusted::Session(_) | Trusted::User(_)) => {
                draft.refuse_absent(address, format!("the principal {principal}"));
            }
            None => {}
        }
    }
}

/// The `earlier` trust of a role whose adoption is undone, without the principals that have been deleted since.
/// `None` if somebody has given the role yet another trust.
pub fn to_restore(draft: &mut Draft<'_>, holding: &Holding, earlier: &PolicyDocument) -> Option<PolicyDocument> {
    let (held, address) = (holding.role()?, &holding.address);
    let present = draft.seen.role(&held.entity.arn).map(|view| &view.settings.trust);
    let is_somebodys = |trust: &PolicyDocument| {
        let has_dead_id = trust.aws_principals().iter().any(|principal| is_deleted_principal(principal));
        !has_dead_id && !trust.same_meaning(&held.settings.trust) && !trust.same_meaning(earlier)
    };
    if present.is_some_and(is_somebodys) {
        draft.warn(address, format!("somebody else changed the trust policy of {}; it is left so", held.entity.arn));
        return None;
    }
    let mut deleted = earlier.aws_principals();
    deleted.retain(|principal| Trusted::parse(draft.scene, principal).is_some_and(|trusted| !trusted.exists(draft)));
    if deleted.is_empty() {
        return Some(earlier.clone());
    }
    draft.warn(address, format!("its trust policy is restored without {}, which no longer exists", deleted.join(", ")));
    Some(without_principals(earlier, &deleted))
}

fn without_principals(trust: &PolicyDocument, deleted: &[String]) -> PolicyDocument {
    let mut statements = trust.statements();
    statements.retain_mut(|statement| {
        let Some(principals) = statement.get_mut("Principal").and_then(Value::as_object_mut) else { return true };
        let mut left = principals.remove("AWS").map(|names| texts(&names)).unwrap_or_default();
        left.retain(|name| !deleted.contains(name));
        if !left.is_empty() {
            principals.insert("AWS".into(), left.into());
        }
        !principals.is_empty()
    });
    if statements.is_empty() {
        // IAM needs a statement. This one lets nobody in, as the deleted principals would not have either.
        statements.push(json!({"Effect": "Deny", "Principal": {"AWS": "*"}, "Action": "sts:AssumeRole"}));
    }
    document_of(&statements)
}

fn principals_of(trust: &PolicyDocument) -> Vec<String> {
    let federated = trust.statements().into_iter().flat_map(|statement| texts(&statement["Principal"]["Federated"]));
    trust.aws_principals().into_iter().chain(federated).collect()
}

fn texts(one_or_many: &Value) -> Vec<String> {
    let items = one_or_many.as_array().map_or(std::slice::from_ref(one_or_many), Vec::as_slice);
    items.iter().filter_map(Value::as_str).map(Into::into).collect()
}
