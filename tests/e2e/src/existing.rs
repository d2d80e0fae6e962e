//! Things that are in the account before a deployment. They are made straight in the emulator, so they are long
//! propagated and absent from the call log. Each is named `$NAME-suffix`.

use std::process::Command;

use aws_sdk_ec2::types::{IamInstanceProfileSpecification, InstanceType, ResourceType, Tag, TagSpecification};
use aws_sdk_lambda::types::{FunctionCode, Runtime, State};
use aws_sdk_s3::types::CreateBucketConfiguration;
use serde_json::json;

use crate::{Deployment, eventually};

/// The sandbox launches any image id.
pub const IMAGE: &str = "ami-0123456789abcdef0";
/// A harmless policy document.
pub const READ_POLICY: &str =
    r#"{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"sqs:ListQueues","Resource":"*"}]}"#;

const BASIC_EXECUTION: &str = "arn:aws:iam::aws:policy/service-role/AWSLambdaBasicExecutionRole";
const HANDLER: &str = "\
import time

def handler(event, context):
    time.sleep(event.get('sleep', 0))
    if event.get('fail'):
        raise RuntimeError('asked to fail')
    return event
";

#[derive(Debug, Clone)]
pub struct Named {
    pub name: String,
    pub arn: String,
}

/// A trust policy for a service such as `ec2.amazonaws.com`, or for an ARN.
pub fn trust(principal: &str) -> String {
    let kind = if principal.starts_with("arn:") { "AWS" } else { "Service" };
    let statement = json!({"Effect": "Allow", "Principal": {kind: principal}, "Action": "sts:AssumeRole"});
    json!({"Version": "2012-10-17", "Statement": [statement]}).to_string()
}

impl Deployment {
    /// A role at the path `/` with no boundary and no policies, that trusts `principal`.
    pub async fn existing_role(&self, suffix: &str, principal: &str) -> Named {
        let name = self.name_for(suffix);
        let create = self.direct().iam.create_role().role_name(&name).assume_role_policy_document(trust(principal));
        Named { name, arn: create.send().await.expect("a role").role.expect("a role").arn }
    }

    /// A managed policy with the document [`READ_POLICY`].
    pub async fn existing_policy(&self, suffix: &str) -> Named {
        let name = self.name_for(suffix);
        let created = self.direct().iam.create_policy().policy_name(&name).policy_document(READ_POLICY).send().await;
        Named { name, arn: created.expect("a policy").policy.and_then(|policy| policy.arn).expect("an ARN") }
    }

    pub async fn existing_user(&self, suffix: &str) -> Named {
        let name = self.name_for(suffix);
        let created = self.direct().iam.create_user().user_name(&name).send().await;
        Named { name, arn: created.expect("a user").user.expect("a user").arn }
    }

    pub async fn existing_group(&self, suffix: &str) -> Named {
        let name = self.name_for(suffix);
        let created = self.direct().iam.create_group().group_name(&name).send().await;
        Named { name, arn: created.expect("a group").group.expect("a group").arn }
    }

    /// An instance profile, with a role of the same name in it.
    pub async fn existing_profile(&self, suffix: &str) -> Named {
        let (iam, name) = (&self.direct().iam, self.existing_role(suffix, "ec2.amazonaws.com").await.name);
        let created = iam.create_instance_profile().instance_profile_name(&name).send().await.expect("a profile");
        iam.add_role_to_instance_profile().instance_profile_name(&name).role_name(&name).send().await.expect("a role");
        Named { name, arn: created.instance_profile.expect("a profile").arn }
    }

    /// A running instance's id. Calls about it mention the id and not the name, so give its rules
    /// [`Rule::containing`](crate::Rule::containing) and add them with [`ActiveRule::add`](crate::ActiveRule::add).
    pub async fn existing_instance(&self, suffix: &str, profile: Option<&Named>) -> String {
        let name = Tag::builder().key("Name").value(self.name_for(suffix)).build();
        let profile = profile.map(|profile| IamInstanceProfileSpecification::builder().arn(&profile.arn).build());
        let launch = self.direct().ec2.run_instances().image_id(IMAGE).instance_type(InstanceType::T3Micro);
        let launch = launch.min_count(1).max_count(1).set_iam_instance_profile(profile);
        let tags = TagSpecification::builder().resource_type(ResourceType::Instance).tags(name).build();
        let launched = launch.tag_specifications(tags).send().await.expect("an instance");
        launched.instances()[0].instance_id().expect("an id").to_owned()
    }

    /// A bucket's name. It has no policy.
    pub async fn existing_bucket(&self, suffix: &str) -> String {
        let name = self.name_for(suffix);
        let s3 = &self.direct().s3;
        // S3 wants the region named, unless it is us-east-1.
        let region = s3.config().region().map(AsRef::<str>::as_ref).filter(|region| *region != "us-east-1");
        let place =
            region.map(|region| CreateBucketConfiguration::builder().location_constraint(region.into()).build());
        s3.create_bucket().bucket(&name).set_create_bucket_configuration(place).send().await.expect("a bucket");
        name
    }

    /// A function with a three-second timeout, whose alias `live` is on version 1. It returns its event, after
    /// `{"sleep": SECONDS}`, and fails on `{"fail": true}`. Its role, `$NAME-suffix-role`, has one policy.
    ///
    /// An invocation through [`Deployment::proxied`] fails if its version's role is gone or has lost a policy.
    pub async fn existing_function(&self, suffix: &str) -> Named {
        let (aws, name) = (self.direct(), self.name_for(suffix));
        let role = self.existing_role(&format!("{suffix}-role"), "lambda.amazonaws.com").await;
        aws.iam.attach_role_policy().role_name(role.name).policy_arn(BASIC_EXECUTION).send().await.expect("a policy");
        let create = aws.lambda.create_function().function_name(&name).role(role.arn).timeout(3);
        let code = FunctionCode::builder().zip_file(zipped(HANDLER).into()).build();
        let created = create.runtime(Runtime::Python313).handler("index.handler").code(code).send().await;
        let arn = created.expect("a function").function_arn.expect("an ARN");
        self.wait_for_function(&name).await;
        aws.lambda.publish_version().function_name(&name).send().await.expect("a version");
        let alias = aws.lambda.create_alias().function_name(&name).name("live").function_version("1");
        alias.send().await.expect("an alias");
        Named { name, arn }
    }

    /// Gives a function's `$LATEST` other code that behaves the same, and publishes nothing.
    pub async fn change_function_code(&self, name: &str) {
        let code = zipped(&format!("{HANDLER}# {}\n", crate::unique("revision")));
        self.direct()
            .lambda
            .update_function_code()
            .function_name(name)
            .zip_file(code.into())
            .send()
            .await
            .expect("code");
        self.wait_for_function(name).await;
    }

    /// Waits until a function is active and no update is in progress in the emulator.
    pub async fn wait_for_function(&self, name: &str) {
        eventually("the function is ready", async || {
            let now = self.direct().lambda.get_function_configuration().function_name(name).send().await.expect(name);
            let is_updating = now.last_update_status().is_some_and(|status| status.as_str() == "InProgress");
            (now.state() == Some(&State::Active) && !is_updating).then_some(())
        })
        .await;
    }
}

/// A package with `source` as `index.py`, zipped by the Python that the sandbox needs anyway.
fn zipped(source: &str) -> Vec<u8> {
    let script = "import io, sys, zipfile; out = io.BytesIO(); zip = zipfile.ZipFile(out, 'w'); \
                  zip.writestr('index.py', sys.argv[1]); zip.close(); sys.stdout.buffer.write(out.getvalue())";
    let python = std::env::var_os("SETTLE_PYTHON").unwrap_or("python3".into());
    let output = Command::new(python).args(["-c", script, source]).output().expect("Python");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}
