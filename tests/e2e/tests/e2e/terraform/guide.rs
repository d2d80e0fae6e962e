//! Runs the commands of "Coming from Terraform".

use regex_lite::Regex;
use settle_e2e::{Sandbox, repository};

use super::{Terraform, Tool};

with_both_tools!(with_the_module_nothing_is_refused_and_no_invocation_fails_while_the_role_is_replaced);

fn sandbox() -> Sandbox {
    Sandbox::private(&["--faults", repository("examples/terraform/faults.json").to_str().unwrap()])
}

/// The `sh` blocks of a page, under the heading that starts with `heading`.
fn commands(page: &str, heading: &str) -> Vec<String> {
    let page = std::fs::read_to_string(repository(&format!("docs/{page}.md"))).unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with(heading)).expect(heading);
    Regex::new("(?s)```sh\n(.*?)```").unwrap().captures_iter(section).map(|block| block[1].to_owned()).collect()
}

/// Follows the guide's opening and one section. Gives the numbers in its report: launches refused, policies attached
/// after the launch, writes refused, invocations failed, and invocations in all.
async fn follow(terraform: &Terraform, heading: &str) -> [u32; 5] {
    let mut printed = String::new();
    for script in [commands("terraform", "# Coming"), commands("terraform", heading)].concat() {
        printed = terraform.shell(&script).await;
    }
    let report = &printed[printed.rfind("launches refused").expect(&printed)..];
    println!("{report}");
    report.split_whitespace().filter_map(|word| word.parse().ok()).collect::<Vec<_>>().try_into().expect(report)
}

#[tokio::test]
async fn plain_terraform_meets_all_three_failures_and_its_roles_can_be_imported() {
    let terraform = Terraform::new(Tool::Terraform, &sandbox(), "examples/terraform");

    let [launches, _, writes, invocations, _] = follow(&terraform, "Three failures").await;

    assert!(launches > 0 && writes > 0 && invocations > 0, "{launches}, {writes}, {invocations}");
    let said = terraform.shell(&commands("importing", "# Importing")[0]).await;
    assert!(said.contains("Wrote imported/settle.yaml, for 20 resources"), "{said}");
}

async fn with_the_module_nothing_is_refused_and_no_invocation_fails_while_the_role_is_replaced(tool: Tool) {
    let settled = sandbox().deployment_named("settled");
    let terraform = Terraform::new(tool, &settled.sandbox, "examples/terraform");

    let [failures @ .., invocations] = follow(&terraform, "The same with the module").await;

    assert!(failures == [0; 4] && invocations > 5, "{failures:?} of {invocations}");
    let account = settled.snapshot().await;
    assert_eq!(account["function/settled-api"]["role"], account["role/settled-api-green"]["arn"]);
    assert!(!account.contains_key("role/settled-api-blue"));
    let (moved, stripped) =
        (settled.calls_to("UpdateFunctionConfiguration").await, settled.calls_to("DetachRolePolicy").await);
    assert!(stripped[0].started_ms >= moved.last().unwrap().ended_ms + 5000, "the old role drains first");
}
