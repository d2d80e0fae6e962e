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

#[tokio::test]
async fn a_failed_activity_comes_before_an_older_one_that_is_still_in_progress() {
    let activities = "<Activities>\
        <member><StartTime>2026-03-01T10:00:00Z</StartTime><StatusCode>InProgress</StatusCode></member>\
        <member><StartTime>2026-03-01T10:05:00Z</StartTime><StatusCode>Failed</StatusCode>\
        <StatusMessage>Why.</StatusMessage></member></Activities>";
    let server = Server::start([result_of("DescribeScalingActivities", activities)]).await;
    let listed = AutoScalingAdapter::new(&server.connection()).scaling_activities("web").await.unwrap();
    assert_eq!(listed.iter().map(|activity| activity.failure.as_deref()).collect::<Vec<_>>(), [Some("Why."), None]);
}
