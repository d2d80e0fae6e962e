use settle_aws::AutoScalingAdapter;
use settle_core::ports::{AutoScaling, AutoScalingReader, NewTemplateVersion};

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

#[tokio::test]
async fn a_copy_of_a_template_keeps_a_volumes_standby_zone_and_names_it_once() {
    let source = "<DescribeLaunchTemplateVersionsResponse><launchTemplateVersionSet><item><launchTemplateData>\
        <blockDeviceMappingSet><item><ebs><snapshotId>snap-1</snapshotId><multiAvailabilityZoneConfiguration>\
        <configurationType>multi-az-1</configurationType><standbyAvailabilityZoneSet><item>\
        <availabilityZone>eu-west-1b</availabilityZone><availabilityZoneId>euw1-az2</availabilityZoneId>\
        </item></standbyAvailabilityZoneSet></multiAvailabilityZoneConfiguration></ebs></item></blockDeviceMappingSet>\
        </launchTemplateData></item></launchTemplateVersionSet></DescribeLaunchTemplateVersionsResponse>";
    let server = Server::start([answer(200, source), answer(400, "")]).await;
    let version = NewTemplateVersion {
        template_id: "lt-1".into(),
        source: 1,
        profile: Some("web".into()),
        description: String::new(),
        client_token: "token".into(),
    };
    AutoScalingAdapter::new(&server.connection()).create_template_version(&version).await.unwrap_err();
    let sent = &server.seen()[1].body;
    for part in ["SnapshotId=snap-1", "ConfigurationType=multi-az-1", "AvailabilityZone=eu-west-1b"] {
        assert!(sent.contains(part), "{part} is not in {sent}");
    }
    assert!(!sent.contains("euw1-az2"), "{sent}");
}

/// Auto Scaling removes a group's distribution segments when an update names either On-Demand share.
#[tokio::test]
async fn pinning_a_version_keeps_the_distribution_of_a_mixed_group() {
    let segments = "<DistributionSegments><member><TargetCapacityTypes><member>on-demand</member>\
        </TargetCapacityTypes></member></DistributionSegments>";
    for (segments, sends_shares) in [(segments, false), ("", true)] {
        let group = format!(
            "<AutoScalingGroups><member><MixedInstancesPolicy><InstancesDistribution>{segments}\
            <OnDemandBaseCapacity>0</OnDemandBaseCapacity>\
            <OnDemandPercentageAboveBaseCapacity>100</OnDemandPercentageAboveBaseCapacity>\
            </InstancesDistribution></MixedInstancesPolicy></member></AutoScalingGroups>"
        );
        let server = Server::start([result_of("DescribeAutoScalingGroups", &group), answer(400, "")]).await;
        AutoScalingAdapter::new(&server.connection()).pin_template_version("web", "lt-1", 2).await.unwrap_err();
        let sent = &server.seen()[1].body;
        assert_eq!(sent.contains("=on-demand"), !sends_shares, "{sent}");
        for share in ["OnDemandBaseCapacity=0", "OnDemandPercentageAboveBaseCapacity=100"] {
            assert_eq!(sent.contains(share), sends_shares, "{sent}");
        }
    }
}
