//! Makes the resources of a snapshot again.

use aws_sdk_ec2::types::{IamInstanceProfileSpecification, ResourceType, TagSpecification};
use aws_sdk_iam::types::Tag;
use serde_json::{Value, json};
use settle_e2e::{Deployment, launch_data};

use crate::doors::support::text;

/// Gives each id that AWS chose then, with the one that it chose now.
pub async fn restore(shop: &Deployment, snapshot: &Value) -> Vec<(String, String)> {
    let (aws, mut ids) = (shop.direct(), Vec::new());
    let all = |kind: &'static str| {
        snapshot.as_object().unwrap().iter().filter_map(move |(key, thing)| Some((key.strip_prefix(kind)?, thing)))
    };
    // This makes its first role too.
    let function = shop.existing_function("api").await.name;
    for (name, policy) in all("policy/") {
        let create = aws.iam.create_policy().policy_name(name).path(path(policy)).set_tags(tags(policy));
        let create = create.description(text(&policy["description"])).policy_document(policy["document"].to_string());
        create.send().await.expect(name);
    }
    for (name, role) in all("role/").filter(|(name, _)| *name != format!("{function}-role")) {
        ids.push((text(&role["id"]).into(), restore_role(shop, name, role).await));
    }
    for (name, profile) in all("profile/") {
        let create = aws.iam.create_instance_profile().instance_profile_name(name).path(path(profile));
        create.set_tags(tags(profile)).send().await.expect(name);
        let add = aws.iam.add_role_to_instance_profile().instance_profile_name(name).role_name(text(&profile["role"]));
        add.send().await.expect(name);
    }
    for (name, user) in all("user/") {
        aws.iam.create_user().user_name(name).send().await.expect(name);
        for policy in texts(&user["policies"]) {
            aws.iam.attach_user_policy().user_name(name).policy_arn(policy).send().await.expect(name);
        }
    }
    for (id, instance) in all("instance/").filter(|(_, instance)| !is_in_a_group(instance)) {
        ids.push((id.into(), restore_instance(shop, instance).await));
    }
    for (name, bucket) in all("bucket/") {
        aws.s3.create_bucket().bucket(name).send().await.expect(name);
        aws.s3.put_bucket_policy().bucket(name).policy(bucket["policy"].to_string()).send().await.expect(name);
    }
    if snapshot.get("service/shop-fleets-web").is_some() {
        let members = all("instance/").filter(|(_, instance)| is_in_a_group(instance)).map(|(id, _)| id.to_owned());
        ids.extend(restore_fleets_and_grants(&shop.child("fleets"), snapshot, members.collect()).await);
    }
    let role = text(&snapshot[format!("function/{function}")]["role"]);
    aws.lambda.update_function_configuration().function_name(&function).role(role).send().await.unwrap();
    shop.wait_for_function(&function).await;
    let version = aws.lambda.publish_version().function_name(&function).send().await.unwrap().version;
    aws.lambda.update_alias().function_name(&function).name("live").set_function_version(version).send().await.unwrap();
    ids
}

pub fn is_in_a_group(instance: &Value) -> bool {
    instance["tags"].get("aws:autoscaling:groupName").is_some()
}

/// The service, group, queue, topic and key that came with format 4.
async fn restore_fleets_and_grants(
    fleets: &Deployment,
    snapshot: &Value,
    members: Vec<String>,
) -> Vec<(String, String)> {
    let recorded = |kind: &str, suffix| &snapshot[format!("{kind}/{}", fleets.name_for(suffix))];
    let aws = fleets.direct();
    fleets.existing_service("web", json!({"taskRoleArn": recorded("service", "web")["taskRole"]})).await;
    fleets.existing_queue("jobs", &recorded("queue", "jobs")["policy"]).await;
    fleets.existing_topic("news", &recorded("topic", "news")["policy"]).await;

    let (old_key, key) = (recorded("key", "data"), fleets.existing_key("data").await);
    let grant = &old_key["grants"][0];
    let create = aws.kms.create_grant().key_id(&key).name(text(&grant["name"])).grantee_principal(text(&grant["role"]));
    let created = create.set_operations(Some(texts(&grant["operations"]).map(Into::into).collect())).send().await;

    let (old_group, template) =
        (recorded("scaling-group", "workers"), fleets.existing_launch_template("workers", None).await);
    let version = aws.ec2.create_launch_template_version().launch_template_id(&template);
    version.launch_template_data(launch_data(old_group["profile"].as_str())).send().await.unwrap();
    let group = fleets.scaling_group(&fleets.existing_scaling_group("workers", &template, "2").await).await;

    let new_members = group.instances().iter().filter_map(|member| member.instance_id.clone());
    let others =
        [(&old_key["id"], key), (&grant["id"], created.unwrap().grant_id.unwrap()), (&old_group["template"], template)];
    members.into_iter().zip(new_members).chain(others.map(|(old, new)| (text(old).to_owned(), new))).collect()
}

pub async fn restore_role(shop: &Deployment, name: &str, role: &Value) -> String {
    let iam = &shop.direct().iam;
    let create = (iam.create_role().role_name(name).path(path(role)).set_tags(tags(role)))
        .assume_role_policy_document(role["trust"].to_string())
        .description(text(&role["description"]))
        .set_max_session_duration(role["maxSessionDuration"].as_i64().map(|seconds| seconds as i32))
        .set_permissions_boundary(role["boundary"].as_str().map(Into::into));
    let id = create.send().await.expect(name).role.expect(name).role_id;
    for policy in texts(&role["policies"]) {
        iam.attach_role_policy().role_name(name).policy_arn(policy).send().await.expect(name);
    }
    for (policy, document) in role["inlinePolicies"].as_object().unwrap() {
        let put = iam.put_role_policy().role_name(name).policy_name(policy).policy_document(document.to_string());
        put.send().await.expect(name);
    }
    id
}

async fn restore_instance(shop: &Deployment, instance: &Value) -> String {
    let tag = |(key, value)| aws_sdk_ec2::types::Tag::builder().key(key).value(text(value)).build();
    let tags = TagSpecification::builder().resource_type(ResourceType::Instance);
    let tags = tags.set_tags(Some(instance["tags"].as_object().unwrap().iter().map(tag).collect())).build();
    let profile = IamInstanceProfileSpecification::builder().arn(text(&instance["profile"])).build();
    let launch = (shop.direct().ec2.run_instances().min_count(1).max_count(1).image_id(text(&instance["image"])))
        .instance_type(text(&instance["type"]).into())
        .set_security_group_ids(Some(texts(&instance["securityGroups"]).map(Into::into).collect()))
        .iam_instance_profile(profile)
        .tag_specifications(tags);
    launch.send().await.unwrap().instances()[0].instance_id().unwrap().into()
}

fn path(entity: &Value) -> &str {
    let arn = text(&entity["arn"]);
    &arn[arn.find('/').unwrap()..=arn.rfind('/').unwrap()]
}

fn tags(entity: &Value) -> Option<Vec<Tag>> {
    let tag = |(key, value)| Tag::builder().key(key).value(text(value)).build().unwrap();
    Some(entity["tags"].as_object()?.iter().map(tag).collect())
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().unwrap().iter().map(text)
}
