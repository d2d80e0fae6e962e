use settle_aws::AutoScalingAdapter;
use settle_core::ports::AutoScalingReader;

use crate::server::{Answer, Server, answer};

fn result_of(action: &str, result: &str) -> Answer {
    answer(200, format!("<{action}Response><{action}Result>{result}</{action}Result></{action}Response>"))
}

#[tokio::test]
async fn a_group_is_found_after_an_empty_page() {
    let pages = [
        "<AutoScalingGroups/><NextToken>more</NextToken>",
        "<AutoScalingGroups><member><AutoScalingGroupName>web</AutoScalingGroupName></member></AutoScalingGroups>",
    ];
    let server = Server::start(pages.map(|page| result_of("DescribeAutoScalingGroups", page))).await;
    let group = AutoScalingAdapter::new(&server.connection()).group("web").await.unwrap();
    assert_eq!(group.map(|group| group.name).as_deref(), Some("web"));
}
