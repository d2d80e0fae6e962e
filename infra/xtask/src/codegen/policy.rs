//! A function's policies as YAML.

use anyhow::{Result, bail};
use settle_catalog::{Condition, Entity, Function, Guardrail, Permission, Resource};
use settle_spec::KeyGrant;
use textwrap::indent;

/// A longer list of actions gets a line for each.
const MAX_ACTIONS_WIDTH: usize = 96;

const HAS_BOUNDARY: &str = r#"StringLike:
  iam:PermissionsBoundary: !If
    - HasAllowedBoundaries
    - !Split [",", !Join [",", [!Ref Boundary, !Join [",", !Ref AllowedBoundaries]]]]
    - !Ref Boundary"#;

/// CloudFormation cannot map over a list. Cutting the ARNs apart gives the groups' names, and leaves their fronts as
/// patterns that match nothing, since a name has no colon.
const IN_LISTED_GROUP: &str = r#"StringLike:
  aws:ResourceTag/aws:autoscaling:groupName: !Split
    - ","
    - !Join [",", !Split ["autoScalingGroupName/", !Join [",", !Ref ManagedGroups]]]"#;

/// The items of the function's `Policies`.
pub fn list(function: &Function) -> Result<String> {
    let mut policies = shared_policies(function);
    if function.has_counterpart() {
        policies.push("- !Ref EnterMembersPolicy".into());
    }
    if !function.permissions.is_empty() {
        policies.push(list_item(&own_policy(&function.permissions, document)?));
    }
    Ok(policies.join("\n"))
}

/// The same rights, as properties of a plain `AWS::IAM::Role`.
pub fn role_properties(function: &Function) -> Result<String> {
    let mut properties = vec![nested("ManagedPolicyArns", &shared_policies(function).join("\n"))];
    if !function.permissions.is_empty() {
        let named = |statements: &[Statement]| {
            let versioned = format!("Version: \"2012-10-17\"\n{}", document(statements));
            format!("PolicyName: own\n{}", nested("PolicyDocument", &versioned))
        };
        properties.push(nested("Policies", &list_item(&own_policy(&function.permissions, named)?)));
    }
    Ok(properties.join("\n"))
}

fn shared_policies(function: &Function) -> Vec<String> {
    let others = function.shared_policies.iter().map(|policy| policy.logical_id());
    ["BasePolicy".to_owned()].into_iter().chain(others).map(|policy| format!("- !Ref {policy}")).collect()
}

/// The name of the template's condition that the guardrail is not empty.
pub fn has_items(guardrail: Guardrail) -> String {
    format!("Has{}", guardrail.name())
}

struct Statement {
    yaml: String,
    comment: Option<&'static str>,
    /// The template's condition without which the statement is left out. IAM refuses an empty list of resources.
    included_if: Option<String>,
}

fn own_policy(permissions: &[Permission], document: impl Fn(&[Statement]) -> String) -> Result<String> {
    let mut statements = Vec::new();
    for permission in permissions {
        for (index, &resource) in permission.resources.iter().enumerate() {
            statements.push(Statement {
                yaml: statement(permission, resource),
                comment: permission.reason.filter(|_| index == 0),
                included_if: included_if(permission, resource)?,
            });
        }
    }
    if statements.iter().any(|statement| statement.included_if.is_none()) {
        return Ok(document(&statements));
    }
    // IAM refuses a policy without statements too, so the condition moves from them to the whole policy.
    let mut conditions = Vec::new();
    for statement in &mut statements {
        conditions.extend(statement.included_if.take());
    }
    conditions.dedup();
    match &conditions[..] {
        [condition] => Ok(only_if(condition, &document(&statements))),
        _ => bail!("its policy would be empty without any of {conditions:?}: add a statement that is always there"),
    }
}

fn included_if(permission: &Permission, resource: Resource) -> Result<Option<String>> {
    let mut lists = Vec::from_iter(permission.needs);
    if let Resource::Listed(guardrail) | Resource::VersionsOf(guardrail) = resource {
        lists.push(guardrail);
    }
    if let Some(Condition::PolicyIsAttachable) = permission.condition {
        lists.push(Guardrail::AttachablePolicies);
    }
    match lists[..] {
        [] => Ok(None),
        [guardrail] => Ok(Some(has_items(guardrail))),
        [Guardrail::AttachableTargets, Guardrail::AttachablePolicies] => Ok(Some("HasTargetsAndPolicies".into())),
        _ => bail!("the template has no condition that joins {lists:?}"),
    }
}

fn document(statements: &[Statement]) -> String {
    let mut lines = Vec::new();
    for Statement { yaml, comment, included_if } in statements {
        if let Some(comment) = comment {
            lines.push(format!("# {comment}"));
        }
        match included_if {
            Some(condition) => lines.push(list_item(&only_if(condition, yaml))),
            None => lines.push(list_item(yaml)),
        }
    }
    nested("Statement", &lines.join("\n"))
}

fn statement(permission: &Permission, resource: Resource) -> String {
    let mut lines = vec!["Effect: Allow".to_owned(), action_field(&permission.actions), resource_field(resource)];
    if let Some(condition) = permission.condition {
        lines.push(nested("Condition", &condition_operator(condition)));
    }
    lines.join("\n")
}

fn action_field(actions: &[&str]) -> String {
    let one_line = actions.join(", ");
    if actions.len() > 1 && one_line.len() <= MAX_ACTIONS_WIDTH {
        format!("Action: [{one_line}]")
    } else {
        one_or_many("Action", actions)
    }
}

fn resource_field(resource: Resource) -> String {
    match resource {
        Resource::Anywhere => r#"Resource: "*""#.into(),
        Resource::Own(entities) => one_or_many("Resource", &entities.iter().copied().map(own_arn).collect::<Vec<_>>()),
        Resource::Listed(guardrail) => format!("Resource: !Ref {}", guardrail.name()),
        // CloudFormation cannot map over a list, so `:*` is added to each item by joining and splitting.
        Resource::VersionsOf(guardrail) => format!(
            r#"Resource: !Split [",", !Sub ["${{Functions}}:*", {{Functions: !Join [":*,", !Ref {}]}}]]"#,
            guardrail.name()
        ),
        Resource::Arn(rest) => format!("Resource: {}", arn(rest)),
        Resource::NotArn(rest) => format!("NotResource: {}", arn(rest)),
    }
}

fn own_arn(entity: Entity) -> String {
    let kind = match entity {
        Entity::Role => "role",
        Entity::Policy => "policy",
        Entity::Profile => "instance-profile",
    };
    arn(&format!("iam::${{AWS::AccountId}}:{kind}/settle/${{AWS::StackName}}/${{AWS::Region}}/*"))
}

fn arn(rest: &str) -> String {
    format!("!Sub arn:${{AWS::Partition}}:{rest}")
}

fn condition_operator(condition: Condition) -> String {
    match condition {
        Condition::HasBoundary => HAS_BOUNDARY.into(),
        Condition::PolicyIsAttachable => nested("StringLike", "iam:PolicyARN: !Ref AttachablePolicies"),
        Condition::HasOwnTag => nested("StringEquals", "aws:ResourceTag/settle:installation: !Ref AWS::StackName"),
        Condition::SetsOwnTag => nested("StringEquals", "aws:RequestTag/settle:installation: !Ref AWS::StackName"),
        Condition::Equals(key, value) => nested("StringEquals", &format!("{key}: {value}")),
        Condition::GrantsOnlyKnownOperations => {
            nested("ForAllValues:StringEquals", &one_or_many("kms:GrantOperations", &KeyGrant::OPERATIONS))
        }
        Condition::InListedGroup => IN_LISTED_GROUP.into(),
        Condition::KmsVia(service) => nested("StringLike", &format!("kms:ViaService: {service}.*")),
    }
}

fn only_if(condition: &str, yaml: &str) -> String {
    format!("!If\n- {condition}\n{}\n- !Ref AWS::NoValue", list_item(yaml))
}

fn one_or_many(key: &str, values: &[impl AsRef<str>]) -> String {
    if let [value] = values {
        return format!("{key}: {}", value.as_ref());
    }
    let items: Vec<String> = values.iter().map(|value| list_item(value.as_ref())).collect();
    nested(key, &items.join("\n"))
}

fn nested(key: &str, yaml: &str) -> String {
    format!("{key}:\n{}", indent(yaml, "  "))
}

fn list_item(yaml: &str) -> String {
    format!("- {}", yaml.replace('\n', "\n  "))
}
