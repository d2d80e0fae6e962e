use std::fs::{self, File};

use crate::{
    fixtures::SPEC,
    harness::{World, run},
};

const TWO_MISTAKES: &str = "name: shop\nroles:\n  app:\n    trust: [ec2.amazonaws.com]\n    polices: []\n\
                            instanceProfiles:\n  app: {role: ap}\n";

#[test]
fn init_writes_a_spec_that_validates_and_never_overwrites_one() {
    let world = World::new();
    world.run("init").exits(0).prints("settle plan settle.yaml");
    run(world.command("validate settle.yaml").env_clear()).exits(0).prints("is valid");
    world.run("init shop.yaml").exits(2).says("exists already");
    assert_eq!(fs::read_to_string(world.path("shop.yaml")).unwrap(), SPEC);
}

#[test]
fn all_problems_come_at_once_with_their_lines_and_before_any_call() {
    let world = World::new();
    world.write("bad.yaml", TWO_MISTAKES);
    for command in ["validate bad.yaml", "plan bad.yaml", "apply bad.yaml --yes"] {
        let ended = world.run(command);
        ended.exits(2).says("[bad.yaml:5:5]").says("5 │     polices: []").says("policies");
        ended.says("[bad.yaml:7:15]").says("bad.yaml has 2 problems");
    }
    assert!(world.seen("").is_empty());
}

#[test]
fn a_file_from_powershell_gives_the_same_report() {
    let world = World::new();
    world.write("bad.yaml", TWO_MISTAKES);
    let clean = world.run("validate bad.yaml");
    let text = format!("\u{feff}{}", TWO_MISTAKES.replace('\n', "\r\n"));
    world.write("bad.yaml", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_eq!(world.run("validate bad.yaml").exits(2).err, clean.err);
}

#[test]
fn a_problem_in_one_long_line_shows_only_its_surroundings() {
    let world = World::new();
    world.write("one.json", format!(r#"{{"name": "shop", "vars": {{"a": "{}"}}, "rolez": {{}}}}"#, "é".repeat(5000)));
    let ended = world.run("validate one.json");
    ended.exits(2).says("[one.json:1:5037]").says(r#""rolez": {}"#);
    assert!(ended.err.chars().count() < 1000, "{}", ended.err);
}

#[test]
fn escape_sequences_in_a_spec_do_not_reach_the_terminal() {
    let world = World::new();
    for text in ["name: shop\n# \u{1b}[2J\u{9b}\u{202e}\nrolez: {}\n", "name: shop\n\"\\e[2J\\x9b\": 1\n"] {
        world.write("bad.yaml", text);
        let ended = world.run("validate bad.yaml --json");
        ended.exits(2).says("[2J");
        assert!(!(ended.out + &ended.err).contains(['\u{1b}', '\u{9b}', '\u{202e}']));
    }
}

#[test]
fn refused_input_is_one_json_document_even_for_bad_usage() {
    let world = World::new();
    world.write("bad.yaml", TWO_MISTAKES);
    assert_eq!(world.run("validate bad.yaml --json").exits(2).json()["error"]["problems"][1]["place"]["line"], 7);
    for command in
        ["validate missing.yaml", "validate .", "plan shop.yaml --var stage", "destroy shop.yaml", "nonsense"]
    {
        assert_eq!(world.run(&format!("--json {command}")).exits(2).json()["error"]["kind"], "invalid", "{command}");
    }
}

#[test]
fn a_spec_may_come_on_stdin_and_without_a_name() {
    let world = World::new();
    world.write("unnamed.yaml", SPEC.replace("name: shop\n", ""));
    let ended = run(world.command("validate - --json").stdin(File::open(world.path("unnamed.yaml")).unwrap()));
    assert_eq!(
        ended.exits(0).json(),
        serde_json::json!({"valid": true, "name": null, "resources": 1, "warnings": [], "actionCatalogue": settle_access::CATALOGUE_RELEASE})
    );
}

#[test]
fn a_file_past_the_size_limit_is_refused() {
    let world = World::new();
    world.write("big.yaml", "#".repeat(3 << 20));
    world.run("validate big.yaml").exits(2).says("limit");
}

#[test]
fn schema_completions_and_version_print_what_they_say() {
    let world = World::new();
    assert_eq!(world.run("schema").exits(0).json(), settle_spec::schema());
    world.run("completions bash").exits(0).prints("--detailed-exitcode");
    world.run("--version").exits(0).prints(env!("CARGO_PKG_VERSION"));
}
