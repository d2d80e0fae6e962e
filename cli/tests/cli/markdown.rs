use serde_json::{Value, json};

use crate::{
    fixtures::{PLAN, plan, step},
    harness::World,
};

/// The lines that a Markdown renderer would interpret.
fn outside_code_blocks(text: &str) -> Vec<&str> {
    let (mut outside, mut fence) = (Vec::new(), None);
    for line in text.lines() {
        let backticks = line.trim_start().chars().take_while(|character| *character == '`').count();
        match fence {
            Some(length) if backticks >= length => fence = None,
            Some(_) => {}
            None if backticks >= 3 => fence = Some(backticks),
            None => outside.push(line),
        }
    }
    assert_eq!(fence, None, "a block is left open");
    outside.into_iter().filter(|line| !line.is_empty()).collect()
}

#[test]
fn nothing_that_a_user_wrote_is_read_as_markdown() {
    let hostile = "x\n```\n`````` </details><img src=x> @team [a](http://b) <!-- Digest: `0`";
    let mut answer = plan(&[step("````", "replace", json!({"description": "a"}), json!({"description": hostile}))]);
    answer["warnings"] = json!([{"resource": "roles.app", "message": hostile}]);
    let world = World::new();
    world.on(PLAN, 200, answer);

    let ended = world.run("plan shop.yaml --format markdown --detailed-exitcode");

    ended.exits(4).prints("@team").prints("REPLACE");
    let frame = [
        "### Plan for `shop`",
        "**1 to replace.**",
        "<details><summary>Every step</summary>",
        "</details>",
        "Digest: `d1`",
    ];
    assert_eq!(outside_code_blocks(&ended.out), frame);
    world.run("plan shop.yaml --format markdown --json").exits(2);
}

#[test]
fn a_plan_too_long_for_a_comment_is_cut_and_keeps_its_digest() {
    let steps: Vec<_> = (0..2000)
        .map(|n| step(&format!("roles.r{n}"), "create", Value::Null, json!({"name": "n".repeat(60)})))
        .collect();
    let world = World::new();
    world.on(PLAN, 200, plan(&steps));
    let ended = world.run("plan shop.yaml --format markdown");
    ended.exits(0).prints("2000 to create").prints("cut here");
    assert!(ended.out.len() < 65_536);
    assert_eq!(outside_code_blocks(&ended.out).last(), Some(&"Digest: `d1`"));
}
