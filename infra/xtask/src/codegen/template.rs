//! The generated blocks of the template.

use anyhow::{Context, Result};
use settle_catalog::{Constraint, Enforcer, Function, GUARDRAILS, Guardrail, Parameter};
use textwrap::{Options, WordSeparator, WordSplitter, WrapAlgorithm, indent};

use super::{block::Block, policy};

const DESCRIPTION_WIDTH: usize = 114;

pub fn blocks(functions: &[Function]) -> Result<Vec<Block>> {
    let invoked: Vec<&Function> = functions.iter().filter(|function| function.is_invoked_by_state_machine).collect();
    let resources: Vec<String> = invoked.iter().copied().map(resource).collect::<Result<_>>()?;
    let mut blocks = vec![
        Block::marked("guardrail variables", &each(enforced_by(Enforcer::Code), variable)),
        Block::marked("substitutions", &each(invoked.iter().copied(), substitution)),
        Block::marked("invoke list", &each(invoked.iter().copied(), invoke_target)),
        Block::marked("functions of the state machine", &resources.join("\n\n")),
    ];
    blocks.extend(guardrail_blocks());
    // Each of the others has a block of its own, so that its triggers can follow by hand.
    for function in functions.iter().filter(|function| !function.is_invoked_by_state_machine) {
        blocks.push(Block::marked(&format!("function {}", function.name), &resource(function)?));
    }
    Ok(blocks)
}

/// The member's template has these too.
pub fn guardrail_blocks() -> [Block; 3] {
    [
        Block::marked("guardrail parameters", &each(GUARDRAILS, parameter)),
        Block::marked("guardrail rules", &each(GUARDRAILS.iter().filter(|list| list.is_resource_list), rule)),
        Block::marked("guardrail conditions", &each(enforced_by(Enforcer::Iam), condition)),
    ]
}

pub fn each<T>(items: impl IntoIterator<Item = T>, render: fn(T) -> String) -> String {
    items.into_iter().map(render).collect::<Vec<_>>().join("\n")
}

pub fn enforced_by(enforcer: Enforcer) -> impl Iterator<Item = Guardrail> {
    GUARDRAILS.iter().filter(move |list| list.enforced_by.contains(&enforcer)).map(|list| list.guardrail)
}

fn parameter(parameter: &Parameter) -> String {
    let mut lines = vec![
        format!("{}:", parameter.guardrail.name()),
        "  Type: CommaDelimitedList".into(),
        r#"  Default: """#.into(),
        "  Description: >-".into(),
        indent(&fold(parameter.description), "    "),
    ];
    if let Some(Constraint { pattern, description }) = &parameter.constraint {
        lines.push(format!("  AllowedPattern: {pattern:?}"));
        lines.push(format!("  ConstraintDescription: {description:?}"));
    }
    lines.join("\n")
}

/// Breaks lines only at spaces, because YAML reads each break as one.
fn fold(text: &str) -> String {
    let options = Options::new(DESCRIPTION_WIDTH)
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation)
        .wrap_algorithm(WrapAlgorithm::FirstFit);
    textwrap::fill(text, options)
}

/// A pattern cannot refuse an empty item, because an empty list has one too.
fn rule(parameter: &Parameter) -> String {
    let name = parameter.guardrail.name();
    [
        format!("{name}HasNoEmptyItem:"),
        "  Assertions:".into(),
        "    - Assert: !Or".into(),
        format!(r#"        - !Not [{{"Fn::Contains": [!Ref {name}, ""]}}]"#),
        format!(r#"        - {{"Fn::EachMemberEquals": [!Ref {name}, ""]}}"#),
        format!("      AssertDescription: {name} has a comma with nothing before or after it"),
    ]
    .join("\n")
}

fn condition(guardrail: Guardrail) -> String {
    format!(r#"{}: !Not [!Equals [!Join ["", !Ref {}], ""]]"#, policy::has_items(guardrail), guardrail.name())
}

fn variable(guardrail: Guardrail) -> String {
    format!(r#"{}: !Join [",", !Ref {}]"#, guardrail.variable(), guardrail.name())
}

fn substitution(function: &Function) -> String {
    format!("{0}: !GetAtt {0}.Arn", function.logical_id())
}

fn invoke_target(function: &Function) -> String {
    format!("- !GetAtt {}.Arn", function.logical_id())
}

/// SAM makes the function's role from its `Policies`.
fn resource(function: &Function) -> Result<String> {
    let mut lines = vec![
        format!("{}:", function.logical_id()),
        "  Type: AWS::Serverless::Function".into(),
        "  Metadata: {BuildMethod: makefile}".into(),
        "  Properties:".into(),
        format!("    FunctionName: !Sub ${{AWS::StackName}}-fn-{}", function.name),
    ];
    if function.has_counterpart() {
        // SAM puts the tag on the role too, where the policies on both sides of the trust read it.
        lines.push(format!(r#"    Tags: {{"settle:function": {}}}"#, function.name));
    }
    if let Some(megabytes) = function.memory_mb {
        lines.push(format!("    MemorySize: {megabytes}"));
    }
    let policies = policy::list(function).with_context(|| format!("cannot write the role of {}", function.name))?;
    lines.push("    Policies:".into());
    lines.push(indent(&policies, "      "));
    Ok(lines.join("\n"))
}
