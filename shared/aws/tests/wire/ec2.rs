use serde_json::json;
use settle_aws::Ec2Adapter;
use settle_core::ports::{Ec2, Ec2Reader, InstanceFilter, Launch};

use crate::server::{Answer, Server, answer};

fn instance_with_interfaces(device_indexes: &[u32]) -> Answer {
    let interface = |index| {
        format!(
            "<item><networkInterfaceId>eni-{index}</networkInterfaceId>\
             <attachment><deviceIndex>{index}</deviceIndex></attachment>\
             <groupSet><item><groupId>sg-{index}</groupId></item></groupSet></item>"
        )
    };
    let interfaces: String = device_indexes.iter().map(interface).collect();
    answer(
        200,
        format!(
            "<DescribeInstancesResponse><reservationSet><item><instancesSet><item>\
             <instanceId>i-1</instanceId><instanceState><name>running</name></instanceState>\
             <networkInterfaceSet>{interfaces}</networkInterfaceSet>\
             </item></instancesSet></item></reservationSet></DescribeInstancesResponse>"
        ),
    )
}

#[tokio::test]
async fn a_launch_encrypts_a_volume_that_has_a_key_and_overrides_a_templates_termination_protection() {
    let server = Server::start([answer(400, "")]).await;
    let settings = json!({
        "securityGroupIds": [], "metadataOptions": {"httpTokens": "required"},
        "rootVolume": {"kmsKeyId": "alias/disks"}, "launchTemplate": {"name": "base"},
    });
    let launch = Launch {
        client_token: "token".into(),
        instance_type: None,
        subnet_id: None,
        root_device_name: Some("/dev/xvda"),
        tags: &Default::default(),
        settings: &serde_json::from_value(settings).unwrap(),
    };

    Ec2Adapter::new(&server.connection()).run_instance(&launch).await.unwrap_err();

    let body = &server.seen()[0].body;
    assert!(body.contains("Ebs.Encrypted=true") && body.contains("DisableApiTermination=false"), "{body}");
}

#[tokio::test]
async fn security_groups_go_on_the_first_interface_if_there_are_several() {
    for (interfaces, action, target) in [
        (&[0][..], "ModifyInstanceAttribute", "InstanceId=i-1"),
        (&[1, 0], "ModifyNetworkInterfaceAttribute", "NetworkInterfaceId=eni-0"),
    ] {
        let server = Server::start([instance_with_interfaces(interfaces), answer(200, "")]).await;
        Ec2Adapter::new(&server.connection()).set_security_groups("i-1", &["sg-9".into()]).await.unwrap();
        let body = &server.seen()[1].body;
        assert!([action, target, "=sg-9"].iter().all(|part| body.contains(part)), "{body}");
    }
}

#[tokio::test]
async fn the_groups_of_an_instance_with_several_interfaces_are_those_of_the_first() {
    let server = Server::start([instance_with_interfaces(&[1, 0])]).await;
    let ids = ["i-1".to_owned()];
    let instances = Ec2Adapter::new(&server.connection()).instances(InstanceFilter::Ids(&ids)).await.unwrap();
    assert_eq!(instances[0].security_group_ids, ["sg-0"]);
}
