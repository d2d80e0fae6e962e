//! Included files, files of variables, and `render`.

use serde_json::{Value, json};

use crate::{
    fixtures::{PLAN, new_role},
    harness::{World, run},
};

const POLICY: &str = "Statement:\n  Effect: Allow\n  Action: s3:GetObject\n  Resource: {var: objects}\n";

fn world() -> World {
    let world = World::new();
    std::fs::create_dir_all(world.path("infra/policies")).unwrap();
    let spec =
        "name: shop\nvars: {objects: ['*'], stage: dev}\npolicies:\n  read: {document: {file: policies/read.yaml}}\n";
    world.write("infra/shop.yaml", spec);
    world.write("infra/policies/read.yaml", POLICY);
    world
}

#[test]
fn a_mistake_or_a_finding_is_shown_in_the_file_that_has_it() {
    let world = world();
    world.write("infra/policies/read.yaml", POLICY.replace("Allow", "Alow"));
    world.run("validate infra/shop.yaml").exits(2).says("[infra/policies/read.yaml:2:11]").says("Effect: Alow");
    let problem = &world.run("validate infra/shop.yaml --json").json()["error"]["problems"][0];
    assert_eq!((&problem["file"], &problem["place"]["line"]), (&json!("policies/read.yaml"), &json!(2)));

    world.write("infra/policies/read.yaml", POLICY.replace("GetObject", "GetObjcet"));
    world.run("validate infra/shop.yaml").exits(0).says("[infra/policies/read.yaml:3:11]");
    world.write("prod.yaml", "stage: prod\nobjects: {a: b}\n");
    world.run("validate infra/shop.yaml --var-file prod.yaml").exits(2).says("[prod.yaml:2:1]");
    world.run("validate infra/shop.yaml --var-file none.yaml").exits(2).says("cannot read none.yaml");
}

#[test]
fn files_and_variables_travel_in_the_body_where_an_assignment_outranks_the_last_file() {
    let world = world();
    world.on(PLAN, 200, new_role());
    world.write("all.yaml", "stage: test\nobjects: ['arn:aws:s3:::a/*']");
    let long = "x".repeat(100_000);
    world.write("prod.json", json!({"stage": long, "objects": ["arn:aws:s3:::b/*"]}).to_string());

    world
        .run("plan infra/shop.yaml --var objects=[arn:aws:s3:::c/*] --var-file all.yaml --var-file prod.json")
        .exits(0);

    let request = &world.seen(PLAN)[0];
    let body: Value = serde_json::from_str(&request.body).unwrap();
    assert_eq!(body["vars"], json!({"stage": long, "objects": ["arn:aws:s3:::c/*"]}));
    assert_eq!((&body["files"], request.query.as_str()), (&json!({"policies/read.yaml": POLICY}), ""));
}

#[test]
fn render_needs_no_credentials_and_prints_a_spec_that_needs_no_files() {
    let world = world();
    let rendered = run(world.command("render infra/shop.yaml --var objects=arn:aws:s3:::c/*").env_clear());
    assert_eq!(rendered.exits(0).json()["policies"]["read"]["document"]["Statement"]["Resource"], "arn:aws:s3:::c/*");
    world.write("rendered.json", &rendered.out);
    world.run("validate rendered.json").exits(0);
}
