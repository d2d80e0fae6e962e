//! The generated blocks of a member account's template.
//!
//! A counterpart has its function's rights, and a member has the installation's boundary. So both are taken from where
//! they are written for the installation.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use settle_catalog::{Enforcer, Function, Guardrail};
use settle_core::{MEMBER_STACK_VERSION, member_role_name};
use textwrap::{dedent, indent};

use super::{
    block::Block,
    policy,
    template::{each, enforced_by, guardrail_blocks},
};

/// `template` is the text of the installation's.
pub fn blocks(functions: &[Function], template: &str) -> Result<Vec<Block>> {
    let counterparts: Vec<_> = functions.iter().filter(|it| it.has_counterpart()).map(Function::in_member).collect();
    let roles: Vec<_> = counterparts.iter().map(role).collect::<Result<_>>()?;
    let shared: BTreeSet<_> = counterparts.iter().flat_map(|function| &function.shared_policies).collect();
    let shared: Vec<_> = shared.iter().map(|policy| resource(template, &policy.logical_id())).collect::<Result<_>>()?;
    let settings =
        format!("settle:Version: \"{MEMBER_STACK_VERSION}\"\n{}", each(enforced_by(Enforcer::Code), setting));
    let mut blocks = Vec::from(guardrail_blocks());
    for (name, body) in [
        ("statements of the boundary", statements(template, "Boundary")?),
        ("statements of the base policy", statements(template, "BasePolicy")?),
        ("shared policies", shared.join("\n\n")),
        ("settings", settings),
        ("roles", roles.join("\n\n")),
    ] {
        blocks.push(Block::marked(name, &as_in_member(&body).with_context(|| format!("cannot write the {name}"))?));
    }
    Ok(blocks)
}

/// Paths and tags name the installation's stack, and not the member's own.
fn as_in_member(yaml: &str) -> Result<String> {
    let yaml = yaml.replace("${AWS::StackName}/${AWS::Region}", "${Installation}/${InstallationRegion}");
    let yaml = yaml.replace("!Ref AWS::StackName", "!Ref Installation");
    let left = yaml.lines().find(|line| line.contains("AWS::StackName") || line.contains("AWS::Region"));
    ensure!(left.is_none(), "this line would mean something else in a member: {}", left.unwrap_or_default().trim());
    Ok(yaml)
}

/// A resource's lines, without those that are marked as the installation's alone.
fn resource(template: &str, logical_id: &str) -> Result<String> {
    let heading = format!("  {logical_id}:");
    let mut lines = template.lines().skip_while(|line| *line != heading);
    let mut kept = vec![lines.next().with_context(|| format!("the template has no {logical_id}"))?];
    let mut is_shared = true;
    for line in lines.take_while(|line| line.starts_with("    ")) {
        match line.trim() {
            "# BEGIN installation only" => is_shared = false,
            "# END installation only" => is_shared = true,
            _ if is_shared => kept.push(line),
            _ => {}
        }
    }
    Ok(dedent(&kept.join("\n")))
}

fn statements(template: &str, logical_id: &str) -> Result<String> {
    let policy = resource(template, logical_id)?;
    Ok(dedent(policy.split_once("Statement:\n").with_context(|| format!("{logical_id} has no statements"))?.1))
}

fn setting(guardrail: Guardrail) -> String {
    format!(r#"settle:{0}: !Join [",", !Ref {0}]"#, guardrail.name())
}

/// The installation's roles have generated names, so a function is known by their path and its tag.
fn role(function: &Function) -> Result<String> {
    let (logical_id, name) = (function.logical_id(), function.name);
    let role_name = member_role_name("${Installation}", name);
    let rights = indent(&policy::role_properties(function)?, "    ");
    Ok(format!(
        r#"{logical_id}Role:
  Type: AWS::IAM::Role
  Properties:
    RoleName: !Sub {role_name}
    Path: !Sub /settle-system/${{Installation}}/${{InstallationRegion}}/
    AssumeRolePolicyDocument:
      Version: "2012-10-17"
      Statement:
        - Effect: Allow
          Principal: {{AWS: !Sub "arn:${{AWS::Partition}}:iam::${{InstallationAccount}}:root"}}
          Action: sts:AssumeRole
          Condition:
            ArnLike:
              aws:PrincipalArn: !Sub arn:${{AWS::Partition}}:iam::${{InstallationAccount}}:role/settle-system/${{Installation}}/${{InstallationRegion}}/*
            StringEquals:
              aws:PrincipalTag/settle:function: {name}
{rights}"#
    ))
}
