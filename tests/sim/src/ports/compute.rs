use settle_core::ports::*;
use settle_spec::{LaunchTemplate, MetadataOptions, Tags};

use super::write_call;
use crate::{
    aws::{
        DEFAULT_GROUP, LaunchRequest,
        Subject::{self, Function, Instance},
    },
    process::Process,
};

#[async_trait::async_trait]
impl Ec2Reader for Process {
    async fn instances(&self, filter: InstanceFilter<'_>) -> AwsResult<Vec<InstanceView>> {
        self.list("ec2:DescribeInstances", |aws| Ok(aws.instances(filter))).await
    }

    async fn instance_details(&self, ids: &[String]) -> AwsResult<Vec<InstanceDetails>> {
        self.read("ec2:DescribeInstances", |aws| Ok(aws.instance_details(ids))).await
    }

    async fn launch_template(&self, template: &LaunchTemplate) -> AwsResult<TemplateView> {
        self.read("ec2:DescribeLaunchTemplateVersions", |aws| aws.launch_template(template)).await
    }

    async fn default_security_group(&self, _vpc_id: &str) -> AwsResult<Option<String>> {
        self.read("ec2:DescribeSecurityGroups", |_| Ok(Some(DEFAULT_GROUP.into()))).await
    }
}

#[async_trait::async_trait]
impl Ec2 for Process {
    async fn run_instance(&self, launch: &Launch<'_>) -> AwsResult<InstanceView> {
        let request = LaunchRequest {
            token: launch.client_token.clone(),
            instance_type: launch.instance_type.map(str::to_owned),
            subnet: launch.subnet_id.map(str::to_owned),
            tags: launch.tags.clone(),
            settings: launch.settings.clone(),
        };
        write_call!(self, "ec2:RunInstances", [Subject::Launch(request.token.clone())], [], |aws| aws
            .run_instance(request))
    }

    async fn instances_with_status_ok(&self, ids: &[String]) -> AwsResult<Vec<String>> {
        self.read("ec2:DescribeInstanceStatus", |aws| Ok(aws.instances_with_status_ok(ids))).await
    }

    async fn terminate(&self, ids: &[String]) -> AwsResult<()> {
        let subjects: Vec<_> = ids.iter().cloned().map(Instance).collect();
        write_call!(self, "ec2:TerminateInstances", subjects, [ids], |aws| aws.terminate(&ids))
    }

    async fn root_device_name(&self, _image_id: &str) -> AwsResult<String> {
        self.read("ec2:DescribeImages", |_| Ok("/dev/xvda".into())).await
    }

    async fn set_security_groups(&self, id: &str, groups: &[String]) -> AwsResult<()> {
        write_call!(self, "ec2:ModifyInstanceAttribute", [Instance(id.into())], [id, groups], |aws| {
            aws.edit_instance(&id, |instance| instance.security_groups = groups)
        })
    }

    async fn set_metadata_options(&self, id: &str, options: MetadataOptions) -> AwsResult<()> {
        write_call!(self, "ec2:ModifyInstanceMetadataOptions", [Instance(id.into())], [id], |aws| {
            aws.edit_instance(&id, |it| {
                it.metadata = MetadataOptions { hop_limit: options.hop_limit.or(it.metadata.hop_limit), ..options };
            })
        })
    }

    async fn volumes_tagged(&self, key: &str, value: &str) -> AwsResult<Vec<String>> {
        let volume_of = |instance: &String| instance.replacen("i-", "vol-", 1);
        self.read("ec2:DescribeVolumes", |aws| Ok(aws.ec2.tagged(key, value).map(volume_of).collect())).await
    }

    async fn create_tags(&self, id: &str, tags: &Tags) -> AwsResult<()> {
        write_call!(self, "ec2:CreateTags", [Instance(id.into())], [id, tags], |aws| {
            aws.edit_ec2_tags(&id, |all| all.extend(tags))
        })
    }

    async fn delete_tags(&self, id: &str, keys: &[String]) -> AwsResult<()> {
        write_call!(self, "ec2:DeleteTags", [Instance(id.into())], [id, keys], |aws| {
            aws.edit_ec2_tags(&id, |all| all.retain(|key, _| !keys.contains(key)))
        })
    }

    async fn associations(&self, instance_ids: &[String]) -> AwsResult<Vec<AssociationView>> {
        self.read("ec2:DescribeIamInstanceProfileAssociations", |aws| Ok(aws.associations(instance_ids))).await
    }

    async fn associate(&self, id: &str, profile: &str) -> AwsResult<()> {
        let instance = self.sim.world().aws.subject_of_instance(id);
        write_call!(self, "ec2:AssociateIamInstanceProfile", [instance], [id, profile], |aws| {
            aws.associate(&id, &profile)
        })
    }

    async fn replace_association(&self, association: &str, profile: &str) -> AwsResult<()> {
        let instance =
            self.sim.with(|world| world.aws.subject_of_instance(&world.aws.ec2.instance_of_association(association)));
        write_call!(self, "ec2:ReplaceIamInstanceProfileAssociation", [instance], [association, profile], |aws| {
            aws.replace_association(&association, &profile)
        })
    }

    async fn disassociate(&self, association: &str) -> AwsResult<()> {
        let instance =
            self.sim.with(|world| world.aws.subject_of_instance(&world.aws.ec2.instance_of_association(association)));
        write_call!(self, "ec2:DisassociateIamInstanceProfile", [instance], [association], |aws| {
            aws.disassociate(&association)
        })
    }
}

#[async_trait::async_trait]
impl LambdaReader for Process {
    async fn get_function(&self, name: &str, version: &str) -> AwsResult<FunctionView> {
        self.read("lambda:GetFunction", |aws| aws.get_function(name, version)).await
    }

    async fn versions(&self, name: &str) -> AwsResult<Vec<VersionView>> {
        self.read("lambda:ListVersionsByFunction", |aws| aws.versions(name)).await
    }

    async fn aliases(&self, name: &str) -> AwsResult<Vec<AliasView>> {
        self.read("lambda:ListAliases", |aws| aws.aliases(name)).await
    }
}

#[async_trait::async_trait]
impl Lambda for Process {
    async fn set_role(&self, name: &str, role: &str, revision: &str) -> AwsResult<()> {
        write_call!(
            self,
            "lambda:UpdateFunctionConfiguration",
            [Function(name.into())],
            [name, role, revision],
            |aws| { aws.set_role(&name, &role, Some(&revision)) }
        )
    }

    async fn publish(&self, name: &str, _code_sha256: &str, revision: &str) -> AwsResult<String> {
        write_call!(self, "lambda:PublishVersion", [Function(name.into())], [name, revision], |aws| {
            aws.publish(&name, Some(&revision))
        })
    }

    async fn delete_version(&self, name: &str, version: &str) -> AwsResult<()> {
        write_call!(self, "lambda:DeleteFunction", [Function(name.into())], [name, version], |aws| {
            aws.delete_version(&name, &version)
        })
    }

    async fn move_alias(&self, name: &str, alias: &str, version: &str, revision: &str) -> AwsResult<()> {
        write_call!(self, "lambda:UpdateAlias", [Function(name.into())], [name, alias, version, revision], |aws| {
            aws.move_alias(&name, &alias, &version, Some(&revision))
        })
    }

    async fn allocation_failure(&self, name: &str, alias: &str) -> AwsResult<Option<String>> {
        self.read("lambda:GetProvisionedConcurrencyConfig", |aws| aws.allocation_failure(name, alias)).await
    }

    async fn invoke(&self, name: &str, version: &str, _payload: &str) -> AwsResult<Option<String>> {
        self.read("lambda:InvokeFunction", |aws| aws.invoke(name, version)).await
    }
}
