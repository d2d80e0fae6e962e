# For `sam build`, which makes build-LOGICALID once for each function. The first compiles every program. For the rest,
# Cargo finds nothing to do.
ifeq ($(wildcard ../Cargo.lock),)
$(error run `sam build` from the root of the repository, or pass --build-in-source)
endif

settle-fn-%:
	programs=$$(../infra/packaging/build-functions.sh) && \
		python3 ../infra/packaging/runtime_check.py "$$programs/$@" && \
		cp "$$programs/$@" "$(ARTIFACTS_DIR)/bootstrap"

# BEGIN codegen: the program of each function
build-AdvanceFunction: settle-fn-control
build-PlanFunction: settle-fn-control
build-FinishFunction: settle-fn-control
build-CreateRoleFunction: settle-fn-iam
build-UpdateRoleFunction: settle-fn-iam
build-DeleteRoleFunction: settle-fn-iam
build-CreatePolicyFunction: settle-fn-iam
build-UpdatePolicyFunction: settle-fn-iam
build-DeletePolicyFunction: settle-fn-iam
build-CreateProfileFunction: settle-fn-iam
build-AddRoleToProfileFunction: settle-fn-iam
build-RemoveRoleFromProfileFunction: settle-fn-iam
build-DeleteProfileFunction: settle-fn-iam
build-AttachPolicyFunction: settle-fn-iam
build-DetachPolicyFunction: settle-fn-iam
build-PutInlinePolicyFunction: settle-fn-iam
build-DeleteInlinePolicyFunction: settle-fn-iam
build-TagEntityFunction: settle-fn-iam
build-LaunchInstanceFunction: settle-fn-ec2
build-ConfirmInstancesFunction: settle-fn-ec2
build-UpdateInstanceFunction: settle-fn-ec2
build-AssociateProfileFunction: settle-fn-ec2
build-TerminateInstancesFunction: settle-fn-ec2
build-SwitchFunctionRoleFunction: settle-fn-lambda
build-PublishVersionFunction: settle-fn-lambda
build-CheckFunctionFunction: settle-fn-lambda
build-MoveAliasFunction: settle-fn-lambda
build-EditBucketPolicyFunction: settle-fn-s3
build-EditQueuePolicyFunction: settle-fn-sqs
build-EditTopicPolicyFunction: settle-fn-sns
build-CreateKeyGrantFunction: settle-fn-kms
build-RevokeKeyGrantFunction: settle-fn-kms
build-RegisterTaskDefinitionFunction: settle-fn-ecs
build-RollOutServiceFunction: settle-fn-ecs
build-SwitchLaunchTemplateFunction: settle-fn-autoscaling
build-MoveGroupMembersFunction: settle-fn-autoscaling
build-ConfirmUnusedFunction: settle-fn-control
build-HttpFunction: settle-fn-door
build-EventsFunction: settle-fn-door
build-CloudformationFunction: settle-fn-door
build-ReaperFunction: settle-fn-control
build-DriftFunction: settle-fn-control
# END codegen: the program of each function
