use serde_json::json;

use crate::{
    fixtures::page,
    harness::{World, run},
};

const LIST: &str = "GET /v1/deployments";
const DESCRIBE_STACKS: &str = "POST /";

#[test]
fn the_address_comes_from_the_stack_when_one_is_named() {
    let world = World::new();
    let stacks = format!(
        "<DescribeStacksResponse><DescribeStacksResult><Stacks><member><StackName>infra</StackName><Outputs><member>\
         <OutputKey>Endpoint</OutputKey><OutputValue>{}/stage/v1/</OutputValue></member></Outputs></member></Stacks>\
         </DescribeStacksResult></DescribeStacksResponse>",
        world.url
    );
    world.on(DESCRIBE_STACKS, 200, stacks).on("GET /stage/v1/deployments", 200, page(&[], None));
    world.run("list --stack infra").exits(0).prints("No deployments");
    assert!(world.seen(DESCRIBE_STACKS)[0].body.contains("StackName=infra"));
}

#[test]
fn a_missing_stack_says_what_to_do() {
    let world = World::new();
    let missing = "<ErrorResponse><Error><Code>ValidationError</Code>\
                   <Message>Stack with id settle does not exist</Message></Error></ErrorResponse>";
    world.on(DESCRIBE_STACKS, 400, missing);
    let ended = run(world.command("list").env_remove("SETTLE_ENDPOINT"));
    ended.exits(1).says("no stack settle in eu-west-1").says("sam deploy").says("settle sandbox up");
}

#[test]
fn a_dead_sandbox_says_how_to_start_it() {
    let mut world = World::new();
    world.stop_serving();
    world.run("apply shop.yaml --yes").exits(1).says("cannot reach").says("settle sandbox up");
}

#[test]
fn missing_credentials_or_region_and_a_bad_address_are_named() {
    let world = World::new();
    run(world.command("list").env_remove("AWS_ACCESS_KEY_ID")).exits(1).says("found no AWS credentials");
    run(world.command("list").env_remove("AWS_REGION")).exits(2).says("--region");
    world.run("list --endpoint localhost:4566").exits(2).says("not an http or https URL");
    world.run("list --profile absent").exits(1).says("absent");
    assert!(world.seen("").is_empty());
}

#[test]
fn a_profile_outranks_keys_in_the_environment_and_may_run_a_process() {
    let world = World::new();
    world.on(LIST, 200, page(&[], None));
    world.write(
        "keys.json",
        json!({"Version": 1, "AccessKeyId": "FROMPROCESS", "SecretAccessKey": "dummy"}).to_string(),
    );
    world.write("config", "[profile ops]\nregion = ap-south-1\ncredential_process = cat keys.json\n");
    let mut command = world.command("list --profile ops");
    command.env("AWS_CONFIG_FILE", world.path("config")).env("PATH", std::env::var_os("PATH").unwrap());
    run(command.env_remove("AWS_REGION")).exits(0);
    let authorization = world.seen(LIST)[0].headers["authorization"].to_str().unwrap().to_owned();
    assert!(authorization.contains("Credential=FROMPROCESS/") && authorization.contains("/ap-south-1/"));
}

#[test]
fn a_refusal_by_the_gateway_names_the_permission_and_never_quotes_the_token() {
    let world = World::new();
    world.on(LIST, 403, json!({"message": "Forbidden"}));
    world.run("list").exits(1).says("execute-api:Invoke");
    world.on("GET /v1/info", 403, json!({"message": "The signature does not match.\n\nx-amz-security-token:SECRET"}));
    assert!(!world.run("info").exits(1).says("does not match").err.contains("SECRET"));
}

#[test]
fn another_service_at_the_address_is_not_taken_for_settle() {
    let world = World::new();
    world.on(LIST, 200, "<html>hello</html>");
    world.run("list").exits(1).says("check that this is settle's API");
}

#[test]
fn a_profile_made_by_aws_login_signs_with_its_cached_token() {
    let world = World::new();
    world.on(LIST, 200, page(&[], None));
    let token = json!({
        "accessToken": {
            "accessKeyId": "FROMLOGIN", "secretAccessKey": "dummy", "sessionToken": "session",
            "accountId": "123456789012", "expiresAt": "2200-01-01T00:00:00Z",
        },
        "tokenType": "aws_sigv4", "refreshToken": "unused", "dpopKey": "unused",
        "clientId": "arn:aws:signin:::devtools/same-device",
    });
    std::fs::create_dir_all(world.path(".aws/login/cache")).unwrap();
    // The file is named after the SHA-256 of the session's ARN.
    let cached = ".aws/login/cache/a1abaa720f53d98a18ca92dbb4863eca9d1f3f9ddacc78048d233e7faa396a09.json";
    world.write(cached, token.to_string());
    world.write(".aws/config", "[default]\nlogin_session = arn:aws:iam::123456789012:user/ops\n");
    for arguments in ["list", "list --profile default"] {
        run(world.command(arguments).env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY")).exits(0);
    }
    assert_eq!(world.seen("").len(), 2);
    for request in world.seen(LIST) {
        assert!(request.headers["authorization"].to_str().unwrap().contains("Credential=FROMLOGIN/"));
        assert_eq!(request.headers["x-amz-security-token"], "session");
    }
}
