AWSTemplateFormatVersion: "2010-09-09"
Description: >-
  Lets one installation of settle work in this account, within the guardrails that are set here. Delete the stack to
  shut it out.

# It holds only IAM resources, so deploy it once in an account, in any one region. It also works as a StackSet.
# `cargo xtask codegen` writes the lines between BEGIN and END comments, from shared/catalog and template.yaml.

Parameters:
  InstallationAccount:
    Type: String
    AllowedPattern: "[0-9]{12}"
    ConstraintDescription: must be an account id of 12 digits
    Description: The account that settle is installed in.
  InstallationRegion:
    Type: String
    AllowedPattern: "[a-z]+(-[a-z]+)+-[0-9]+"
    ConstraintDescription: must be a region, such as us-east-1
    Description: The region that settle is installed in.
  Installation:
    Type: String
    Default: settle
    AllowedPattern: "[A-Za-z][A-Za-z0-9-]{0,35}"
    ConstraintDescription: must be the name of a stack, of 36 characters at most
    Description: The name of the installation's stack.
  Regions:
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: "([a-z]+(-[a-z]+)+-[0-9]+)?"
    ConstraintDescription: must be regions, such as eu-west-1
    Description: The regions that settle may work in, in this account. Empty allows all that the installation has.

  # Guardrails: comma-separated patterns with IAM's * and ?. An empty list allows nothing.
  # BEGIN codegen: guardrail parameters
  AllowedBoundaries:
    Type: CommaDelimitedList
    Default: ""
    Description: >-
      ARNs of policies that a role may have as its boundary in place of the default. settle can then not create, edit or
      delete them, so the patterns must not cover the policies of deployments.
    AllowedPattern: " *(arn:.+|[*])? *"
    ConstraintDescription: "must be ARNs, such as arn:aws:iam::*:policy/team-boundary"
  AllowedPrincipals:
    Type: CommaDelimitedList
    Default: ""
    Description: >-
      Outside principals that trusts and grants may name, as account ids, ARNs or federated provider ARNs.
  AllowedOidcSubjects:
    Type: CommaDelimitedList
    Default: ""
    Description: >-
      Subjects that a trust in an OIDC provider may name, such as repo:my-org/*.
  AttachableTargets:
    Type: CommaDelimitedList
    Default: ""
    Description: >-
      ARNs of existing roles, users and groups that `attachments` may name.
    AllowedPattern: " *(arn:.+|[*])? *"
    ConstraintDescription: "must be ARNs, such as arn:aws:iam::*:role/staff-*"
  AttachablePolicies:
    Type: CommaDelimitedList
    Default: ""
    Description: >-
      ARNs of policies that a target without the boundary may get.
    AllowedPattern: " *(arn:.+|.*[*?].*)? *"
    ConstraintDescription: "must be policy ARNs, such as arn:aws:iam::aws:policy/*ReadOnly*"
  PassableRoles:
    Type: CommaDelimitedList
    Default: ""
    Description: >-
      ARNs of roles outside settle's path, adopted ones included, that may be put on functions and instances, or put
      back.
    AllowedPattern: " *(arn:.+|[*])? *"
    ConstraintDescription: "must be ARNs, such as arn:aws:iam::*:role/orders-*"
  ManagedFunctions:
    Type: CommaDelimitedList
    Default: ""
    Description: >-
      ARNs of Lambda functions whose role may be changed, without a version or alias.
    AllowedPattern: "(arn:[^:]+:lambda:[^:]*:[^:]*:function:[^:]+)?"
    ConstraintDescription: "must be function ARNs, such as arn:aws:lambda:*:*:function:orders-*"
  ManagedInstances:
    Type: CommaDelimitedList
    Default: ""
    Description: >-
      ARNs of existing instances whose profile may be changed.
    AllowedPattern: " *(arn:.+|[*])? *"
    ConstraintDescription: "must be ARNs, such as arn:aws:ec2:*:*:instance/*"
  ManagedBuckets:
    Type: CommaDelimitedList
    Default: ""
    Description: >-
      ARNs of buckets whose policy may get grants.
    AllowedPattern: " *(arn:.+|[*])? *"
    ConstraintDescription: "must be ARNs, such as arn:aws:s3:::shop-*"
  ManagedQueues:
    Type: CommaDelimitedList
    Default: ""
    Description: >-
      ARNs of SQS queues whose policy may get grants.
    AllowedPattern: " *(arn:.+|[*])? *"
    ConstraintDescription: "must be ARNs, such as arn:aws:sqs:*:*:shop-*"
  ManagedTopics:
    Type: CommaDelimitedList
    Default: ""
    Description: >-
      ARNs of SNS topics whose policy may get grants.
    AllowedPattern: " *(arn:.+|[*])? *"
    ConstraintDescription: "must be ARNs, such as arn:aws:sns:*:*:shop-*"
  ManagedKeys:
    Type: CommaDelimitedList
    Default: ""
    Description: >-
      ARNs of KMS keys on which grants may be made.
    AllowedPattern: " *(arn:.+|[*])? *"
    ConstraintDescription: "must be ARNs of keys, such as arn:aws:kms:*:*:key/1234abcd-12ab-34cd-56ef-1234567890ab"
  ManagedServices:
    Type: CommaDelimitedList
    Default: ""
    Description: >-
      ARNs of ECS services whose roles may be changed. A role is deleted only once none of them uses it.
    AllowedPattern: " *(arn:.+|[*])? *"
    ConstraintDescription: "must be ARNs, such as arn:aws:ecs:*:*:service/prod/*"
  ManagedGroups:
    Type: CommaDelimitedList
    Default: ""
    Description: >-
      ARNs of Auto Scaling groups whose instance profile may be changed. Write each with its autoScalingGroupName/ part,
      which IAM also holds the group's instances to.
    AllowedPattern: " *(arn:.+|[*])? *"
    ConstraintDescription: "must be ARNs, such as arn:aws:autoscaling:*:*:autoScalingGroup:*:autoScalingGroupName/shop-*"
  Adoptable:
    Type: CommaDelimitedList
    Default: ""
    Description: >-
      ARNs of roles, policies and instance profiles outside settle's path that may be adopted.
    AllowedPattern: " *(arn:.+|[*])? *"
    ConstraintDescription: "must be ARNs, such as arn:aws:iam::*:role/legacy-*"
  ImageParameters:
    Type: CommaDelimitedList
    Default: ""
    Description: >-
      ARNs of SSM parameters that `resolve:ssm:` images may name, besides AWS's public ones.
    AllowedPattern: " *(arn:.+|[*])? *"
    ConstraintDescription: "must be ARNs, such as arn:aws:ssm:*:*:parameter/images/*"
  AssumableRoles:
    Type: CommaDelimitedList
    Default: ""
    Description: >-
      ARNs of roles outside settle's path, in any account, that the default boundary lets roles assume. Every caller can
      then act as those roles.
    AllowedPattern: " *(arn:.+|[*])? *"
    ConstraintDescription: "must be ARNs, such as arn:aws:iam::210987654321:role/reader-*"
  ServiceLinkedRoles:
    Type: CommaDelimitedList
    Default: ""
    Description: >-
      Services whose linked role the default boundary lets roles create, such as ecs.amazonaws.com.
    AllowedPattern: " *([a-z0-9*?-]+([.][a-z0-9*?-]+)+|[*])? *"
    ConstraintDescription: "must be service principals, such as ecs.amazonaws.com"
  # END codegen: guardrail parameters

Rules:
  # BEGIN codegen: guardrail rules
  AllowedBoundariesHasNoEmptyItem:
    Assertions:
      - Assert: !Or
          - !Not [{"Fn::Contains": [!Ref AllowedBoundaries, ""]}]
          - {"Fn::EachMemberEquals": [!Ref AllowedBoundaries, ""]}
        AssertDescription: AllowedBoundaries has a comma with nothing before or after it
  AttachableTargetsHasNoEmptyItem:
    Assertions:
      - Assert: !Or
          - !Not [{"Fn::Contains": [!Ref AttachableTargets, ""]}]
          - {"Fn::EachMemberEquals": [!Ref AttachableTargets, ""]}
        AssertDescription: AttachableTargets has a comma with nothing before or after it
  PassableRolesHasNoEmptyItem:
    Assertions:
      - Assert: !Or
          - !Not [{"Fn::Contains": [!Ref PassableRoles, ""]}]
          - {"Fn::EachMemberEquals": [!Ref PassableRoles, ""]}
        AssertDescription: PassableRoles has a comma with nothing before or after it
  ManagedFunctionsHasNoEmptyItem:
    Assertions:
      - Assert: !Or
          - !Not [{"Fn::Contains": [!Ref ManagedFunctions, ""]}]
          - {"Fn::EachMemberEquals": [!Ref ManagedFunctions, ""]}
        AssertDescription: ManagedFunctions has a comma with nothing before or after it
  ManagedInstancesHasNoEmptyItem:
    Assertions:
      - Assert: !Or
          - !Not [{"Fn::Contains": [!Ref ManagedInstances, ""]}]
          - {"Fn::EachMemberEquals": [!Ref ManagedInstances, ""]}
        AssertDescription: ManagedInstances has a comma with nothing before or after it
  ManagedBucketsHasNoEmptyItem:
    Assertions:
      - Assert: !Or
          - !Not [{"Fn::Contains": [!Ref ManagedBuckets, ""]}]
          - {"Fn::EachMemberEquals": [!Ref ManagedBuckets, ""]}
        AssertDescription: ManagedBuckets has a comma with nothing before or after it
  ManagedQueuesHasNoEmptyItem:
    Assertions:
      - Assert: !Or
          - !Not [{"Fn::Contains": [!Ref ManagedQueues, ""]}]
          - {"Fn::EachMemberEquals": [!Ref ManagedQueues, ""]}
        AssertDescription: ManagedQueues has a comma with nothing before or after it
  ManagedTopicsHasNoEmptyItem:
    Assertions:
      - Assert: !Or
          - !Not [{"Fn::Contains": [!Ref ManagedTopics, ""]}]
          - {"Fn::EachMemberEquals": [!Ref ManagedTopics, ""]}
        AssertDescription: ManagedTopics has a comma with nothing before or after it
  ManagedKeysHasNoEmptyItem:
    Assertions:
      - Assert: !Or
          - !Not [{"Fn::Contains": [!Ref ManagedKeys, ""]}]
          - {"Fn::EachMemberEquals": [!Ref ManagedKeys, ""]}
        AssertDescription: ManagedKeys has a comma with nothing before or after it
  ManagedServicesHasNoEmptyItem:
    Assertions:
      - Assert: !Or
          - !Not [{"Fn::Contains": [!Ref ManagedServices, ""]}]
          - {"Fn::EachMemberEquals": [!Ref ManagedServices, ""]}
        AssertDescription: ManagedServices has a comma with nothing before or after it
  ManagedGroupsHasNoEmptyItem:
    Assertions:
      - Assert: !Or
          - !Not [{"Fn::Contains": [!Ref ManagedGroups, ""]}]
          - {"Fn::EachMemberEquals": [!Ref ManagedGroups, ""]}
        AssertDescription: ManagedGroups has a comma with nothing before or after it
  AdoptableHasNoEmptyItem:
    Assertions:
      - Assert: !Or
          - !Not [{"Fn::Contains": [!Ref Adoptable, ""]}]
          - {"Fn::EachMemberEquals": [!Ref Adoptable, ""]}
        AssertDescription: Adoptable has a comma with nothing before or after it
  ImageParametersHasNoEmptyItem:
    Assertions:
      - Assert: !Or
          - !Not [{"Fn::Contains": [!Ref ImageParameters, ""]}]
          - {"Fn::EachMemberEquals": [!Ref ImageParameters, ""]}
        AssertDescription: ImageParameters has a comma with nothing before or after it
  AssumableRolesHasNoEmptyItem:
    Assertions:
      - Assert: !Or
          - !Not [{"Fn::Contains": [!Ref AssumableRoles, ""]}]
          - {"Fn::EachMemberEquals": [!Ref AssumableRoles, ""]}
        AssertDescription: AssumableRoles has a comma with nothing before or after it
  # END codegen: guardrail rules

Conditions:
  # BEGIN codegen: guardrail conditions
  HasAllowedBoundaries: !Not [!Equals [!Join ["", !Ref AllowedBoundaries], ""]]
  HasAttachableTargets: !Not [!Equals [!Join ["", !Ref AttachableTargets], ""]]
  HasAttachablePolicies: !Not [!Equals [!Join ["", !Ref AttachablePolicies], ""]]
  HasPassableRoles: !Not [!Equals [!Join ["", !Ref PassableRoles], ""]]
  HasManagedFunctions: !Not [!Equals [!Join ["", !Ref ManagedFunctions], ""]]
  HasManagedInstances: !Not [!Equals [!Join ["", !Ref ManagedInstances], ""]]
  HasManagedBuckets: !Not [!Equals [!Join ["", !Ref ManagedBuckets], ""]]
  HasManagedQueues: !Not [!Equals [!Join ["", !Ref ManagedQueues], ""]]
  HasManagedTopics: !Not [!Equals [!Join ["", !Ref ManagedTopics], ""]]
  HasManagedKeys: !Not [!Equals [!Join ["", !Ref ManagedKeys], ""]]
  HasManagedServices: !Not [!Equals [!Join ["", !Ref ManagedServices], ""]]
  HasManagedGroups: !Not [!Equals [!Join ["", !Ref ManagedGroups], ""]]
  HasAdoptable: !Not [!Equals [!Join ["", !Ref Adoptable], ""]]
  HasImageParameters: !Not [!Equals [!Join ["", !Ref ImageParameters], ""]]
  HasAssumableRoles: !Not [!Equals [!Join ["", !Ref AssumableRoles], ""]]
  HasServiceLinkedRoles: !Not [!Equals [!Join ["", !Ref ServiceLinkedRoles], ""]]
  # END codegen: guardrail conditions
  HasTargetsAndPolicies: !And [!Condition HasAttachableTargets, !Condition HasAttachablePolicies]
  HasRegions: !Not [!Equals [!Join ["", !Ref Regions], ""]]

Resources:
  # It has a path of its own, so that AllowedBoundaries can name the one that an earlier stack has left.
  Boundary:
    Type: AWS::IAM::ManagedPolicy
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Description: The most that a role made by settle can do, whatever its policies say.
      Path: !Sub /settle-boundary/${Installation}/${InstallationRegion}/
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # BEGIN codegen: statements of the boundary
          # Identity and organization writes are denied by being left out.
          - Effect: Allow
            NotAction:
              - iam:*
              - organizations:*
              - account:*
              - account-access:*
              - sso:*
              - sso-directory:*
              - identitystore:*
              - identitystore-auth:*
              - identity-sync:*
              - signin:*
              - sts:AssumeRoot
              - sts:GetDelegatedAccessToken
            Resource: "*"
          - Effect: Allow
            Action:
              - iam:Get*
              - iam:List*
              - iam:Simulate*
              - organizations:Describe*
              - organizations:List*
              - account:Get*
              - account:List*
              - account-access:Get*
              - account-access:List*
              - identitystore-auth:BatchGet*
              - identitystore-auth:List*
              - identity-sync:Get*
              - identity-sync:List*
              - signin:Get*
              - signin:List*
              # A session needs these for `aws login` and `aws logout`.
              - signin:AuthorizeOAuth2Access
              - signin:CreateOAuth2Token
              - signin:RevokeOAuth2Token
            Resource: "*"
          - Effect: Allow
            Action: iam:PassRole
            Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle/${Installation}/${InstallationRegion}/*
          - !If
            - HasServiceLinkedRoles
            - Effect: Allow
              Action: iam:CreateServiceLinkedRole
              Resource: !Sub arn:${AWS::Partition}:iam::*:role/aws-service-role/*
              Condition: {StringLike: {"iam:AWSServiceName": !Ref ServiceLinkedRoles}}
            - !Ref AWS::NoValue
          - Sid: PassOnlyRolesBelowThePath
            Effect: Deny
            Action: iam:PassRole
            NotResource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle/${Installation}/${InstallationRegion}/*
          - Sid: AssumeOnlyListedRoles
            Effect: Deny
            Action: sts:AssumeRole
            NotResource: !If
              - HasAssumableRoles
              - !Split
                - ","
                - !Sub
                  - arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle/${Installation}/${InstallationRegion}/*,${Listed}
                  - Listed: !Join [",", !Ref AssumableRoles]
              - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle/${Installation}/${InstallationRegion}/*
          # The roles of any installation, however wide AssumableRoles is.
          - Sid: AssumeNoSystemRole
            Effect: Deny
            Action: sts:AssumeRole
            Resource: !Sub arn:${AWS::Partition}:iam::*:role/settle-system/*
          # SAM uploads the code of the next upgrade to the bucket that its own stack names.
          - Effect: Deny
            NotAction: ["s3:Get*", "s3:List*", "cloudformation:Describe*", "cloudformation:Get*", "cloudformation:List*"]
            Resource:
              - !Sub arn:${AWS::Partition}:s3:::aws-sam-cli-managed-default-*
              - !Sub arn:${AWS::Partition}:cloudformation:*:*:stack/aws-sam-cli-managed-default/*
          # Those of any other installation, where the service honours tags.
          - Effect: Deny
            Action: "*"
            Resource: "*"
            Condition: {"Null": {"aws:ResourceTag/settle:system": "false"}}
          # These tags decide which instances settle may change and terminate.
          - Effect: Deny
            Action: [ec2:CreateTags, ec2:DeleteTags]
            Resource: !Sub arn:${AWS::Partition}:ec2:*:*:instance/*
            Condition: {"ForAnyValue:StringLike": {"aws:TagKeys": "settle:*"}}
          # To EC2 `Settle:token` is another key, but to a condition it is the same.
          - Effect: Deny
            Action: [ec2:CreateTags, ec2:DeleteTags]
            Resource: !Sub arn:${AWS::Partition}:ec2:*:*:instance/*
            Condition:
              "ForAnyValue:StringEqualsIgnoreCase":
                "aws:TagKeys": ["settle:installation", "settle:deployment", "settle:resource", "settle:token"]
          # Without keys, DeleteTags deletes every tag.
          - Effect: Deny
            Action: ec2:DeleteTags
            Resource: !Sub arn:${AWS::Partition}:ec2:*:*:instance/*
            Condition: {"Null": {"aws:TagKeys": "true", "aws:ResourceTag/settle:installation": "false"}}
          # END codegen: statements of the boundary
          # This stack, and the installation's doors in case one is opened to this account.
          - Sid: ProtectTheInstallation
            Effect: Deny
            Action: "*"
            Resource:
              - !Ref AWS::StackId
              - !Sub arn:${AWS::Partition}:lambda:${InstallationRegion}:${InstallationAccount}:function:${Installation}-fn-*
              - !Sub arn:${AWS::Partition}:events:${InstallationRegion}:${InstallationAccount}:event-bus/${Installation}

  BasePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: For every role of this stack. What no parameter can allow.
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # BEGIN codegen: statements of the base policy
          - Effect: Deny
            Action: iam:DeleteRolePermissionsBoundary
            Resource: "*"
          - Effect: Deny
            NotAction: ["iam:Get*", "iam:List*"]
            Resource:
              - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle-system/*
              - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/settle-system/*
              - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/settle-boundary/*
          - Effect: Deny
            Action: [iam:AttachRolePolicy, iam:AttachUserPolicy, iam:AttachGroupPolicy]
            Resource: "*"
            Condition:
              ArnLike:
                iam:PolicyARN:
                  - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/settle-system/*
                  - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/settle-boundary/*
          - Effect: Deny
            Action: [lambda:*, sqs:SetQueueAttributes]
            Resource: "*"
            Condition: {"Null": {"aws:ResourceTag/settle:system": "false"}}
          - !If
            - HasAllowedBoundaries
            - Effect: Deny
              Action:
                - iam:CreatePolicy
                - iam:CreatePolicyVersion
                - iam:SetDefaultPolicyVersion
                - iam:DeletePolicyVersion
                - iam:DeletePolicy
              Resource: !Ref AllowedBoundaries
            - !Ref AWS::NoValue
          # END codegen: statements of the base policy
          - !If
            - HasRegions
            - Effect: Deny
              NotAction: ["iam:*", "s3:*"]
              Resource: "*"
              Condition: {StringNotEquals: {"aws:RequestedRegion": !Ref Regions}}
            - !Ref AWS::NoValue

  # The functions read this account's guardrails from the condition below. Nobody can assume the role.
  Settings:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-settings
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Deny, Principal: {AWS: "*"}, Action: "sts:AssumeRole"}]
      Policies:
        - PolicyName: settings
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Deny
                Action: "*"
                Resource: "*"
                Condition:
                  StringEquals:
                    settle:Stack: !Ref AWS::StackId
                    settle:Regions: !Join [",", !Ref Regions]
                    settle:Path: !Sub /settle/${Installation}/${InstallationRegion}/
                    settle:Boundary: !Ref Boundary
                    settle:OwnResources: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle-system/*,arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/settle-system/*
                    # BEGIN codegen: settings
                    settle:Version: "1"
                    settle:AllowedBoundaries: !Join [",", !Ref AllowedBoundaries]
                    settle:AllowedPrincipals: !Join [",", !Ref AllowedPrincipals]
                    settle:AllowedOidcSubjects: !Join [",", !Ref AllowedOidcSubjects]
                    settle:AttachableTargets: !Join [",", !Ref AttachableTargets]
                    settle:AttachablePolicies: !Join [",", !Ref AttachablePolicies]
                    settle:PassableRoles: !Join [",", !Ref PassableRoles]
                    settle:ManagedFunctions: !Join [",", !Ref ManagedFunctions]
                    settle:ManagedInstances: !Join [",", !Ref ManagedInstances]
                    settle:ManagedBuckets: !Join [",", !Ref ManagedBuckets]
                    settle:ManagedQueues: !Join [",", !Ref ManagedQueues]
                    settle:ManagedTopics: !Join [",", !Ref ManagedTopics]
                    settle:ManagedKeys: !Join [",", !Ref ManagedKeys]
                    settle:ManagedServices: !Join [",", !Ref ManagedServices]
                    settle:ManagedGroups: !Join [",", !Ref ManagedGroups]
                    settle:Adoptable: !Join [",", !Ref Adoptable]
                    # END codegen: settings

  # BEGIN codegen: shared policies
  PlannerPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: What the planner reads.
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              - iam:GetAccountSummary
              - iam:GetRole
              - iam:GetUser
              - iam:GetGroup
              - iam:ListAttachedRolePolicies
              - iam:ListAttachedUserPolicies
              - iam:ListAttachedGroupPolicies
              - iam:ListRolePolicies
              - iam:GetRolePolicy
              - iam:ListPolicies
              - iam:GetPolicy
              - iam:GetPolicyVersion
              - iam:GetInstanceProfile
              - iam:GetOpenIDConnectProvider
              - iam:GetSAMLProvider
              - ec2:DescribeInstances
              - ec2:DescribeLaunchTemplateVersions
              - ec2:DescribeSecurityGroups
            Resource: "*"
          - !If
            - HasManagedFunctions
            - Effect: Allow
              Action: [lambda:GetFunction, lambda:ListVersionsByFunction, lambda:ListAliases]
              Resource: !Ref ManagedFunctions
            - !Ref AWS::NoValue
          - !If
            - HasManagedFunctions
            - Effect: Allow
              Action: lambda:GetFunction
              Resource: !Split [",", !Sub ["${Functions}:*", {Functions: !Join [":*,", !Ref ManagedFunctions]}]]
            - !Ref AWS::NoValue
          # To compare the environments of two versions.
          - !If
            - HasManagedFunctions
            - Effect: Allow
              Action: kms:Decrypt
              Resource: "*"
              Condition:
                StringLike:
                  kms:ViaService: lambda.*
            - !Ref AWS::NoValue
          - !If
            - HasManagedBuckets
            - Effect: Allow
              Action: s3:GetBucketPolicy
              Resource: !Ref ManagedBuckets
            - !Ref AWS::NoValue
          - !If
            - HasManagedQueues
            - Effect: Allow
              Action: [sqs:GetQueueUrl, sqs:GetQueueAttributes]
              Resource: !Ref ManagedQueues
            - !Ref AWS::NoValue
          - !If
            - HasManagedTopics
            - Effect: Allow
              Action: sns:GetTopicAttributes
              Resource: !Ref ManagedTopics
            - !Ref AWS::NoValue
          - !If
            - HasManagedKeys
            - Effect: Allow
              Action: [kms:DescribeKey, kms:ListGrants]
              Resource: !Ref ManagedKeys
            - !Ref AWS::NoValue
          - !If
            - HasManagedGroups
            - Effect: Allow
              Action: autoscaling:DescribeInstanceRefreshes
              Resource: "*"
            - !Ref AWS::NoValue

  FindUsersPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: The services, groups and launch templates that may use a role or a profile.
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [autoscaling:DescribeAutoScalingGroups, ec2:DescribeLaunchTemplateVersions]
            Resource: "*"
          - !If
            - HasManagedServices
            - Effect: Allow
              Action: ecs:DescribeServices
              Resource: !Ref ManagedServices
            - !Ref AWS::NoValue
          # IAM cannot limit these to some services.
          - !If
            - HasManagedServices
            - Effect: Allow
              Action: [ecs:ListClusters, ecs:ListServices, ecs:DescribeTaskDefinition]
              Resource: "*"
            - !Ref AWS::NoValue

  PassToEc2Policy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: The roles that may go into profiles and onto instances.
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: iam:PassRole
            Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle/${Installation}/${InstallationRegion}/*
            Condition:
              StringEquals:
                iam:PassedToService: [ec2.amazonaws.com, !Sub "ec2.${AWS::URLSuffix}"]
          - !If
            - HasPassableRoles
            - Effect: Allow
              Action: iam:PassRole
              Resource: !Ref PassableRoles
              Condition:
                StringEquals:
                  iam:PassedToService: [ec2.amazonaws.com, !Sub "ec2.${AWS::URLSuffix}"]
            - !Ref AWS::NoValue

  ReadAlarmsPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: The alarms that a bake watches.
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # CloudWatch shows composite alarms only to a caller that may read all alarms.
          - Effect: Allow
            Action: [cloudwatch:DescribeAlarms, cloudwatch:DescribeAlarmHistory]
            Resource: "*"
  # END codegen: shared policies

  # One role for each function of the installation that works in this account. Only that function may assume it.
  # BEGIN codegen: roles
  AdvanceFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-advance
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: advance
      ManagedPolicyArns:
        - !Ref BasePolicy
        - !Ref ReadAlarmsPolicy

  PlanFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-plan
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: plan
      ManagedPolicyArns:
        - !Ref BasePolicy
        - !Ref PlannerPolicy
        - !Ref FindUsersPolicy
        - !Ref ReadAlarmsPolicy

  CreateRoleFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-create-role
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: create-role
      ManagedPolicyArns:
        - !Ref BasePolicy
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: iam:CreateRole
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle/${Installation}/${InstallationRegion}/*
                Condition:
                  StringLike:
                    iam:PermissionsBoundary: !If
                      - HasAllowedBoundaries
                      - !Split [",", !Join [",", [!Ref Boundary, !Join [",", !Ref AllowedBoundaries]]]]
                      - !Ref Boundary
              # Implied by creating with tags.
              - Effect: Allow
                Action: iam:TagRole
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle/${Installation}/${InstallationRegion}/*
              # What was adopted and then deleted by somebody else is made again where it was.
              - !If
                - HasAdoptable
                - Effect: Allow
                  Action: iam:CreateRole
                  Resource: !Ref Adoptable
                  Condition:
                    StringLike:
                      iam:PermissionsBoundary: !If
                        - HasAllowedBoundaries
                        - !Split [",", !Join [",", [!Ref Boundary, !Join [",", !Ref AllowedBoundaries]]]]
                        - !Ref Boundary
                - !Ref AWS::NoValue
              - !If
                - HasAdoptable
                - Effect: Allow
                  Action: iam:TagRole
                  Resource: !Ref Adoptable
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: iam:GetRole
                Resource: "*"

  UpdateRoleFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-update-role
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: update-role
      ManagedPolicyArns:
        - !Ref BasePolicy
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [iam:UpdateRole, iam:UpdateAssumeRolePolicy, iam:PutRolePermissionsBoundary]
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle/${Installation}/${InstallationRegion}/*
                Condition:
                  StringLike:
                    iam:PermissionsBoundary: !If
                      - HasAllowedBoundaries
                      - !Split [",", !Join [",", [!Ref Boundary, !Join [",", !Ref AllowedBoundaries]]]]
                      - !Ref Boundary
              - !If
                - HasAdoptable
                - Effect: Allow
                  Action: [iam:UpdateRole, iam:UpdateAssumeRolePolicy, iam:PutRolePermissionsBoundary]
                  Resource: !Ref Adoptable
                  Condition:
                    StringLike:
                      iam:PermissionsBoundary: !If
                        - HasAllowedBoundaries
                        - !Split [",", !Join [",", [!Ref Boundary, !Join [",", !Ref AllowedBoundaries]]]]
                        - !Ref Boundary
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: iam:GetRole
                Resource: "*"

  DeleteRoleFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-delete-role
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: delete-role
      ManagedPolicyArns:
        - !Ref BasePolicy
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: iam:DeleteRole
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle/${Installation}/${InstallationRegion}/*
              - !If
                - HasAdoptable
                - Effect: Allow
                  Action: iam:DeleteRole
                  Resource: !Ref Adoptable
                  Condition:
                    StringLike:
                      iam:PermissionsBoundary: !If
                        - HasAllowedBoundaries
                        - !Split [",", !Join [",", [!Ref Boundary, !Join [",", !Ref AllowedBoundaries]]]]
                        - !Ref Boundary
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: [iam:GetRole, iam:ListAttachedRolePolicies, iam:ListRolePolicies, iam:ListInstanceProfilesForRole]
                Resource: "*"

  CreatePolicyFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-create-policy
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: create-policy
      ManagedPolicyArns:
        - !Ref BasePolicy
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [iam:CreatePolicy, iam:TagPolicy]
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/settle/${Installation}/${InstallationRegion}/*
              - !If
                - HasAdoptable
                - Effect: Allow
                  Action: [iam:CreatePolicy, iam:TagPolicy]
                  Resource: !Ref Adoptable
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: iam:GetPolicy
                Resource: "*"

  UpdatePolicyFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-update-policy
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: update-policy
      ManagedPolicyArns:
        - !Ref BasePolicy
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [iam:CreatePolicyVersion, iam:SetDefaultPolicyVersion, iam:DeletePolicyVersion]
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/settle/${Installation}/${InstallationRegion}/*
              - !If
                - HasAdoptable
                - Effect: Allow
                  Action: [iam:CreatePolicyVersion, iam:SetDefaultPolicyVersion, iam:DeletePolicyVersion]
                  Resource: !Ref Adoptable
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: [iam:ListPolicyVersions, iam:GetPolicyVersion]
                Resource: "*"

  DeletePolicyFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-delete-policy
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: delete-policy
      ManagedPolicyArns:
        - !Ref BasePolicy
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [iam:DeletePolicy, iam:DeletePolicyVersion]
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/settle/${Installation}/${InstallationRegion}/*
              - !If
                - HasAdoptable
                - Effect: Allow
                  Action: [iam:DeletePolicy, iam:DeletePolicyVersion]
                  Resource: !Ref Adoptable
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: [iam:GetPolicy, iam:ListPolicyVersions, iam:ListEntitiesForPolicy]
                Resource: "*"

  CreateProfileFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-create-profile
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: create-profile
      ManagedPolicyArns:
        - !Ref BasePolicy
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [iam:CreateInstanceProfile, iam:TagInstanceProfile]
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/settle/${Installation}/${InstallationRegion}/*
              - !If
                - HasAdoptable
                - Effect: Allow
                  Action: [iam:CreateInstanceProfile, iam:TagInstanceProfile]
                  Resource: !Ref Adoptable
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: iam:GetInstanceProfile
                Resource: "*"

  AddRoleToProfileFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-add-role-to-profile
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: add-role-to-profile
      ManagedPolicyArns:
        - !Ref BasePolicy
        - !Ref PassToEc2Policy
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: iam:AddRoleToInstanceProfile
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/settle/${Installation}/${InstallationRegion}/*
              - !If
                - HasAdoptable
                - Effect: Allow
                  Action: iam:AddRoleToInstanceProfile
                  Resource: !Ref Adoptable
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: [iam:GetInstanceProfile, iam:GetRole]
                Resource: "*"

  RemoveRoleFromProfileFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-remove-role-from-profile
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: remove-role-from-profile
      ManagedPolicyArns:
        - !Ref BasePolicy
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: iam:RemoveRoleFromInstanceProfile
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/settle/${Installation}/${InstallationRegion}/*
              - !If
                - HasAdoptable
                - Effect: Allow
                  Action: iam:RemoveRoleFromInstanceProfile
                  Resource: !Ref Adoptable
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: iam:GetInstanceProfile
                Resource: "*"

  DeleteProfileFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-delete-profile
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: delete-profile
      ManagedPolicyArns:
        - !Ref BasePolicy
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: iam:DeleteInstanceProfile
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/settle/${Installation}/${InstallationRegion}/*
              - !If
                - HasAdoptable
                - Effect: Allow
                  Action: iam:DeleteInstanceProfile
                  Resource: !Ref Adoptable
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: iam:GetInstanceProfile
                Resource: "*"

  AttachPolicyFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-attach-policy
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: attach-policy
      ManagedPolicyArns:
        - !Ref BasePolicy
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: iam:AttachRolePolicy
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle/${Installation}/${InstallationRegion}/*
                Condition:
                  StringLike:
                    iam:PermissionsBoundary: !If
                      - HasAllowedBoundaries
                      - !Split [",", !Join [",", [!Ref Boundary, !Join [",", !Ref AllowedBoundaries]]]]
                      - !Ref Boundary
              - !If
                - HasAdoptable
                - Effect: Allow
                  Action: iam:AttachRolePolicy
                  Resource: !Ref Adoptable
                  Condition:
                    StringLike:
                      iam:PermissionsBoundary: !If
                        - HasAllowedBoundaries
                        - !Split [",", !Join [",", [!Ref Boundary, !Join [",", !Ref AllowedBoundaries]]]]
                        - !Ref Boundary
                - !Ref AWS::NoValue
              - !If
                - HasAttachableTargets
                - Effect: Allow
                  Action: [iam:AttachRolePolicy, iam:AttachUserPolicy]
                  Resource: !Ref AttachableTargets
                  Condition:
                    StringLike:
                      iam:PermissionsBoundary: !If
                        - HasAllowedBoundaries
                        - !Split [",", !Join [",", [!Ref Boundary, !Join [",", !Ref AllowedBoundaries]]]]
                        - !Ref Boundary
                - !Ref AWS::NoValue
              # A target without the boundary takes only the listed policies.
              - !If
                - HasTargetsAndPolicies
                - Effect: Allow
                  Action: [iam:AttachRolePolicy, iam:AttachUserPolicy, iam:AttachGroupPolicy]
                  Resource: !Ref AttachableTargets
                  Condition:
                    StringLike:
                      iam:PolicyARN: !Ref AttachablePolicies
                - !Ref AWS::NoValue
              - Effect: Allow
                Action:
                  - iam:GetRole
                  - iam:GetUser
                  - iam:GetGroup
                  - iam:ListAttachedRolePolicies
                  - iam:ListAttachedUserPolicies
                  - iam:ListAttachedGroupPolicies
                Resource: "*"

  DetachPolicyFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-detach-policy
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: detach-policy
      ManagedPolicyArns:
        - !Ref BasePolicy
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: iam:DetachRolePolicy
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle/${Installation}/${InstallationRegion}/*
              - !If
                - HasAdoptable
                - Effect: Allow
                  Action: iam:DetachRolePolicy
                  Resource: !Ref Adoptable
                  Condition:
                    StringLike:
                      iam:PermissionsBoundary: !If
                        - HasAllowedBoundaries
                        - !Split [",", !Join [",", [!Ref Boundary, !Join [",", !Ref AllowedBoundaries]]]]
                        - !Ref Boundary
                - !Ref AWS::NoValue
              - !If
                - HasAttachableTargets
                - Effect: Allow
                  Action: [iam:DetachRolePolicy, iam:DetachUserPolicy]
                  Resource: !Ref AttachableTargets
                  Condition:
                    StringLike:
                      iam:PermissionsBoundary: !If
                        - HasAllowedBoundaries
                        - !Split [",", !Join [",", [!Ref Boundary, !Join [",", !Ref AllowedBoundaries]]]]
                        - !Ref Boundary
                - !Ref AWS::NoValue
              # A target without the boundary takes only the listed policies.
              - !If
                - HasTargetsAndPolicies
                - Effect: Allow
                  Action: [iam:DetachRolePolicy, iam:DetachUserPolicy, iam:DetachGroupPolicy]
                  Resource: !Ref AttachableTargets
                  Condition:
                    StringLike:
                      iam:PolicyARN: !Ref AttachablePolicies
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: [iam:GetRole, iam:GetUser, iam:GetGroup]
                Resource: "*"

  PutInlinePolicyFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-put-inline-policy
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: put-inline-policy
      ManagedPolicyArns:
        - !Ref BasePolicy
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: iam:PutRolePolicy
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle/${Installation}/${InstallationRegion}/*
                Condition:
                  StringLike:
                    iam:PermissionsBoundary: !If
                      - HasAllowedBoundaries
                      - !Split [",", !Join [",", [!Ref Boundary, !Join [",", !Ref AllowedBoundaries]]]]
                      - !Ref Boundary
              - !If
                - HasAdoptable
                - Effect: Allow
                  Action: iam:PutRolePolicy
                  Resource: !Ref Adoptable
                  Condition:
                    StringLike:
                      iam:PermissionsBoundary: !If
                        - HasAllowedBoundaries
                        - !Split [",", !Join [",", [!Ref Boundary, !Join [",", !Ref AllowedBoundaries]]]]
                        - !Ref Boundary
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: iam:GetRole
                Resource: "*"

  DeleteInlinePolicyFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-delete-inline-policy
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: delete-inline-policy
      ManagedPolicyArns:
        - !Ref BasePolicy
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: iam:DeleteRolePolicy
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle/${Installation}/${InstallationRegion}/*
              - !If
                - HasAdoptable
                - Effect: Allow
                  Action: iam:DeleteRolePolicy
                  Resource: !Ref Adoptable
                  Condition:
                    StringLike:
                      iam:PermissionsBoundary: !If
                        - HasAllowedBoundaries
                        - !Split [",", !Join [",", [!Ref Boundary, !Join [",", !Ref AllowedBoundaries]]]]
                        - !Ref Boundary
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: iam:GetRole
                Resource: "*"

  TagEntityFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-tag-entity
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: tag-entity
      ManagedPolicyArns:
        - !Ref BasePolicy
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  - iam:TagRole
                  - iam:UntagRole
                  - iam:TagPolicy
                  - iam:UntagPolicy
                  - iam:TagInstanceProfile
                  - iam:UntagInstanceProfile
                Resource:
                  - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle/${Installation}/${InstallationRegion}/*
                  - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/settle/${Installation}/${InstallationRegion}/*
                  - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/settle/${Installation}/${InstallationRegion}/*
              - !If
                - HasAdoptable
                - Effect: Allow
                  Action:
                    - iam:TagRole
                    - iam:UntagRole
                    - iam:TagPolicy
                    - iam:UntagPolicy
                    - iam:TagInstanceProfile
                    - iam:UntagInstanceProfile
                  Resource: !Ref Adoptable
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: [iam:GetRole, iam:GetInstanceProfile]
                Resource: "*"

  LaunchInstanceFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-launch-instance
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: launch-instance
      ManagedPolicyArns:
        - !Ref BasePolicy
        - !Ref PassToEc2Policy
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ec2:RunInstances
                Resource: !Sub arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:instance/*
                Condition:
                  StringEquals:
                    aws:RequestTag/settle:installation: !Ref Installation
              # Images, subnets, security groups, and whatever else a launch template names.
              - Effect: Allow
                Action: ec2:RunInstances
                NotResource: !Sub arn:${AWS::Partition}:ec2:*:*:instance/*
              - Effect: Allow
                Action: ec2:CreateTags
                Resource: !Sub arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:*
                Condition:
                  StringEquals:
                    ec2:CreateAction: RunInstances
              # EC2 resolves `resolve:ssm:` images with the caller's rights.
              - Effect: Allow
                Action: ssm:GetParameters
                Resource: !Sub arn:${AWS::Partition}:ssm:*:*:parameter/aws/service/*
              - !If
                - HasImageParameters
                - Effect: Allow
                  Action: ssm:GetParameters
                  Resource: !Ref ImageParameters
                - !Ref AWS::NoValue
              # EC2 encrypts volumes with the caller's rights.
              - Effect: Allow
                Action:
                  - kms:CreateGrant
                  - kms:Decrypt
                  - kms:DescribeKey
                  - kms:GenerateDataKeyWithoutPlaintext
                  - kms:ReEncryptFrom
                  - kms:ReEncryptTo
                Resource: "*"
                Condition:
                  StringLike:
                    kms:ViaService: ec2.*
              - Effect: Allow
                Action: [ec2:DescribeImages, ec2:DescribeInstances, iam:GetInstanceProfile]
                Resource: "*"

  ConfirmInstancesFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-confirm-instances
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: confirm-instances
      ManagedPolicyArns:
        - !Ref BasePolicy
        - !Ref PassToEc2Policy
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ec2:AssociateIamInstanceProfile
                Resource: !Sub arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:instance/*
                Condition:
                  StringEquals:
                    aws:ResourceTag/settle:installation: !Ref Installation
              - Effect: Allow
                Action:
                  - ec2:DescribeInstances
                  - ec2:DescribeInstanceStatus
                  - ec2:DescribeIamInstanceProfileAssociations
                  - iam:GetInstanceProfile
                Resource: "*"

  UpdateInstanceFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-update-instance
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: update-instance
      ManagedPolicyArns:
        - !Ref BasePolicy
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [ec2:ModifyInstanceAttribute, ec2:ModifyInstanceMetadataOptions]
                Resource: !Sub arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:instance/*
                Condition:
                  StringEquals:
                    aws:ResourceTag/settle:installation: !Ref Installation
              - Effect: Allow
                Action: [ec2:CreateTags, ec2:DeleteTags]
                Resource: !Sub arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:instance/*
                Condition:
                  StringEquals:
                    aws:ResourceTag/settle:installation: !Ref Installation
              - Effect: Allow
                Action: [ec2:CreateTags, ec2:DeleteTags]
                Resource: !Sub arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:volume/*
                Condition:
                  StringEquals:
                    aws:ResourceTag/settle:installation: !Ref Installation
              - Effect: Allow
                Action: [ec2:ModifyInstanceAttribute, ec2:ModifyNetworkInterfaceAttribute]
                Resource: !Sub arn:${AWS::Partition}:ec2:*:*:security-group/*
              - Effect: Allow
                Action: ec2:ModifyNetworkInterfaceAttribute
                Resource: !Sub arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:instance/*
                Condition:
                  StringEquals:
                    aws:ResourceTag/settle:installation: !Ref Installation
              # For an instance with several interfaces. Those carry no tag of ours.
              - Effect: Allow
                Action: ec2:ModifyNetworkInterfaceAttribute
                Resource: !Sub arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:network-interface/*
              - Effect: Allow
                Action: [ec2:DescribeInstances, ec2:DescribeVolumes]
                Resource: "*"

  AssociateProfileFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-associate-profile
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: associate-profile
      ManagedPolicyArns:
        - !Ref BasePolicy
        - !Ref PassToEc2Policy
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  - ec2:AssociateIamInstanceProfile
                  - ec2:ReplaceIamInstanceProfileAssociation
                  - ec2:DisassociateIamInstanceProfile
                Resource: !Sub arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:instance/*
                Condition:
                  StringEquals:
                    aws:ResourceTag/settle:installation: !Ref Installation
              - !If
                - HasManagedInstances
                - Effect: Allow
                  Action:
                    - ec2:AssociateIamInstanceProfile
                    - ec2:ReplaceIamInstanceProfileAssociation
                    - ec2:DisassociateIamInstanceProfile
                  Resource: !Ref ManagedInstances
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: [ec2:DescribeInstances, ec2:DescribeIamInstanceProfileAssociations, iam:GetInstanceProfile]
                Resource: "*"

  TerminateInstancesFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-terminate-instances
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: terminate-instances
      ManagedPolicyArns:
        - !Ref BasePolicy
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ec2:TerminateInstances
                Resource: !Sub arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:instance/*
                Condition:
                  StringEquals:
                    aws:ResourceTag/settle:installation: !Ref Installation
              - Effect: Allow
                Action: ec2:DescribeInstances
                Resource: "*"

  SwitchFunctionRoleFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-switch-function-role
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: switch-function-role
      ManagedPolicyArns:
        - !Ref BasePolicy
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - !If
                - HasManagedFunctions
                - Effect: Allow
                  Action: [lambda:GetFunction, lambda:UpdateFunctionConfiguration]
                  Resource: !Ref ManagedFunctions
                - !Ref AWS::NoValue
              - !If
                - HasManagedFunctions
                - Effect: Allow
                  Action: lambda:GetFunction
                  Resource: !Split [",", !Sub ["${Functions}:*", {Functions: !Join [":*,", !Ref ManagedFunctions]}]]
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: iam:PassRole
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle/${Installation}/${InstallationRegion}/*
                Condition:
                  StringEquals:
                    iam:PassedToService: lambda.amazonaws.com
              - !If
                - HasPassableRoles
                - Effect: Allow
                  Action: iam:PassRole
                  Resource: !Ref PassableRoles
                  Condition:
                    StringEquals:
                      iam:PassedToService: lambda.amazonaws.com
                - !Ref AWS::NoValue
              # Lambda grants the new role the environment's key with the caller's rights.
              - !If
                - HasManagedFunctions
                - Effect: Allow
                  Action: [kms:CreateGrant, kms:Decrypt, kms:DescribeKey, kms:Encrypt]
                  Resource: "*"
                  Condition:
                    StringLike:
                      kms:ViaService: lambda.*
                - !Ref AWS::NoValue
              # Lambda checks a function's network with the caller's rights.
              - !If
                - HasManagedFunctions
                - Effect: Allow
                  Action: [ec2:DescribeSecurityGroups, ec2:DescribeSubnets, ec2:DescribeVpcs, ec2:GetSecurityGroupsForVpc]
                  Resource: "*"
                - !Ref AWS::NoValue
              - Effect: Allow
                Action:
                  - iam:GetRole
                  - iam:ListAttachedRolePolicies
                  - iam:GetPolicy
                  - iam:GetPolicyVersion
                  - iam:ListRolePolicies
                  - iam:GetRolePolicy
                Resource: "*"

  PublishVersionFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-publish-version
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: publish-version
      ManagedPolicyArns:
        - !Ref BasePolicy
      Policies:
        - !If
          - HasManagedFunctions
          - PolicyName: own
            PolicyDocument:
              Version: "2012-10-17"
              Statement:
                - Effect: Allow
                  Action: [lambda:GetFunction, lambda:ListVersionsByFunction, lambda:ListAliases, lambda:PublishVersion]
                  Resource: !Ref ManagedFunctions
                # Versions only: never the function itself.
                - Effect: Allow
                  Action: [lambda:GetFunction, lambda:DeleteFunction]
                  Resource: !Split [",", !Sub ["${Functions}:*", {Functions: !Join [":*,", !Ref ManagedFunctions]}]]
                # To compare the environments of two versions.
                - Effect: Allow
                  Action: kms:Decrypt
                  Resource: "*"
                  Condition:
                    StringLike:
                      kms:ViaService: lambda.*
          - !Ref AWS::NoValue

  CheckFunctionFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-check-function
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: check-function
      ManagedPolicyArns:
        - !Ref BasePolicy
      Policies:
        - !If
          - HasManagedFunctions
          - PolicyName: own
            PolicyDocument:
              Version: "2012-10-17"
              Statement:
                - Effect: Allow
                  Action: lambda:InvokeFunction
                  Resource: !Split [",", !Sub ["${Functions}:*", {Functions: !Join [":*,", !Ref ManagedFunctions]}]]
                - Effect: Allow
                  Action: lambda:InvokeFunction
                  Resource: !Ref ManagedFunctions
          - !Ref AWS::NoValue

  MoveAliasFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-move-alias
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: move-alias
      ManagedPolicyArns:
        - !Ref BasePolicy
      Policies:
        - !If
          - HasManagedFunctions
          - PolicyName: own
            PolicyDocument:
              Version: "2012-10-17"
              Statement:
                - Effect: Allow
                  Action: [lambda:ListAliases, lambda:UpdateAlias]
                  Resource: !Ref ManagedFunctions
                - Effect: Allow
                  Action: lambda:UpdateAlias
                  Resource: !Split [",", !Sub ["${Functions}:*", {Functions: !Join [":*,", !Ref ManagedFunctions]}]]
                - Effect: Allow
                  Action: lambda:GetProvisionedConcurrencyConfig
                  Resource: !Ref ManagedFunctions
                - Effect: Allow
                  Action: lambda:GetProvisionedConcurrencyConfig
                  Resource: !Split [",", !Sub ["${Functions}:*", {Functions: !Join [":*,", !Ref ManagedFunctions]}]]
          - !Ref AWS::NoValue

  EditBucketPolicyFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-edit-bucket-policy
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: edit-bucket-policy
      ManagedPolicyArns:
        - !Ref BasePolicy
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - !If
                - HasManagedBuckets
                - Effect: Allow
                  Action: [s3:GetBucketPolicy, s3:PutBucketPolicy, s3:DeleteBucketPolicy]
                  Resource: !Ref ManagedBuckets
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: iam:GetRole
                Resource: "*"

  EditQueuePolicyFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-edit-queue-policy
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: edit-queue-policy
      ManagedPolicyArns:
        - !Ref BasePolicy
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - !If
                - HasManagedQueues
                - Effect: Allow
                  Action: [sqs:GetQueueUrl, sqs:GetQueueAttributes, sqs:SetQueueAttributes]
                  Resource: !Ref ManagedQueues
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: iam:GetRole
                Resource: "*"

  EditTopicPolicyFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-edit-topic-policy
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: edit-topic-policy
      ManagedPolicyArns:
        - !Ref BasePolicy
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - !If
                - HasManagedTopics
                - Effect: Allow
                  Action: [sns:GetTopicAttributes, sns:SetTopicAttributes]
                  Resource: !Ref ManagedTopics
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: iam:GetRole
                Resource: "*"

  CreateKeyGrantFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-create-key-grant
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: create-key-grant
      ManagedPolicyArns:
        - !Ref BasePolicy
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - !If
                - HasManagedKeys
                - Effect: Allow
                  Action: kms:CreateGrant
                  Resource: !Ref ManagedKeys
                  Condition:
                    ForAllValues:StringEquals:
                      kms:GrantOperations:
                        - Decapsulate
                        - Decrypt
                        - DeriveSharedSecret
                        - DescribeKey
                        - Encapsulate
                        - Encrypt
                        - GenerateDataKey
                        - GenerateDataKeyPair
                        - GenerateDataKeyPairWithoutPlaintext
                        - GenerateDataKeyWithoutPlaintext
                        - GenerateMac
                        - GetPublicKey
                        - ReEncryptFrom
                        - ReEncryptTo
                        - RetireGrant
                        - Sign
                        - Verify
                        - VerifyMac
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: iam:GetRole
                Resource: "*"

  RevokeKeyGrantFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-revoke-key-grant
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: revoke-key-grant
      ManagedPolicyArns:
        - !Ref BasePolicy
      Policies:
        - !If
          - HasManagedKeys
          - PolicyName: own
            PolicyDocument:
              Version: "2012-10-17"
              Statement:
                - Effect: Allow
                  Action: [kms:ListGrants, kms:RevokeGrant]
                  Resource: !Ref ManagedKeys
          - !Ref AWS::NoValue

  RegisterTaskDefinitionFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-register-task-definition
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: register-task-definition
      ManagedPolicyArns:
        - !Ref BasePolicy
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - !If
                - HasManagedServices
                - Effect: Allow
                  Action: ecs:RegisterTaskDefinition
                  Resource: !Sub arn:${AWS::Partition}:ecs:*:${AWS::AccountId}:task-definition/*
                - !Ref AWS::NoValue
              - !If
                - HasManagedServices
                - Effect: Allow
                  Action: ecs:TagResource
                  Resource: !Sub arn:${AWS::Partition}:ecs:*:${AWS::AccountId}:task-definition/*
                  Condition:
                    StringEquals:
                      ecs:CreateAction: RegisterTaskDefinition
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: iam:PassRole
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle/${Installation}/${InstallationRegion}/*
                Condition:
                  StringEquals:
                    iam:PassedToService: ecs-tasks.amazonaws.com
              - !If
                - HasPassableRoles
                - Effect: Allow
                  Action: iam:PassRole
                  Resource: !Ref PassableRoles
                  Condition:
                    StringEquals:
                      iam:PassedToService: ecs-tasks.amazonaws.com
                - !Ref AWS::NoValue
              - !If
                - HasManagedServices
                - Effect: Allow
                  Action: ecs:DescribeServices
                  Resource: !Ref ManagedServices
                - !Ref AWS::NoValue
              # IAM cannot limit these two to some task definitions.
              - !If
                - HasManagedServices
                - Effect: Allow
                  Action: [ecs:DescribeTaskDefinition, ecs:DeregisterTaskDefinition]
                  Resource: "*"
                - !Ref AWS::NoValue

  RollOutServiceFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-roll-out-service
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: roll-out-service
      ManagedPolicyArns:
        - !Ref BasePolicy
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - !If
                - HasManagedServices
                - Effect: Allow
                  Action: ecs:RegisterTaskDefinition
                  Resource: !Sub arn:${AWS::Partition}:ecs:*:${AWS::AccountId}:task-definition/*
                - !Ref AWS::NoValue
              - !If
                - HasManagedServices
                - Effect: Allow
                  Action: ecs:TagResource
                  Resource: !Sub arn:${AWS::Partition}:ecs:*:${AWS::AccountId}:task-definition/*
                  Condition:
                    StringEquals:
                      ecs:CreateAction: RegisterTaskDefinition
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: iam:PassRole
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle/${Installation}/${InstallationRegion}/*
                Condition:
                  StringEquals:
                    iam:PassedToService: ecs-tasks.amazonaws.com
              - !If
                - HasPassableRoles
                - Effect: Allow
                  Action: iam:PassRole
                  Resource: !Ref PassableRoles
                  Condition:
                    StringEquals:
                      iam:PassedToService: ecs-tasks.amazonaws.com
                - !Ref AWS::NoValue
              - !If
                - HasManagedServices
                - Effect: Allow
                  Action: [ecs:DescribeServices, ecs:UpdateService]
                  Resource: !Ref ManagedServices
                - !Ref AWS::NoValue
              - !If
                - HasManagedServices
                - Effect: Allow
                  Action: [ecs:DescribeTaskDefinition, ecs:ListTasks, ecs:DescribeTasks]
                  Resource: "*"
                - !Ref AWS::NoValue
              - Effect: Allow
                Action:
                  - iam:GetRole
                  - iam:ListAttachedRolePolicies
                  - iam:GetPolicy
                  - iam:GetPolicyVersion
                  - iam:ListRolePolicies
                  - iam:GetRolePolicy
                Resource: "*"

  SwitchLaunchTemplateFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-switch-launch-template
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: switch-launch-template
      ManagedPolicyArns:
        - !Ref BasePolicy
        - !Ref PassToEc2Policy
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - !If
                - HasManagedGroups
                - Effect: Allow
                  Action: autoscaling:UpdateAutoScalingGroup
                  Resource: !Ref ManagedGroups
                - !Ref AWS::NoValue
              # IAM cannot tell which templates a group uses.
              - !If
                - HasManagedGroups
                - Effect: Allow
                  Action: [ec2:CreateLaunchTemplateVersion, ec2:DeleteLaunchTemplateVersions, ec2:ModifyLaunchTemplate]
                  Resource: !Sub arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:launch-template/*
                - !Ref AWS::NoValue
              # Auto Scaling takes a template only from a caller who could launch from it.
              - !If
                - HasManagedGroups
                - Effect: Allow
                  Action: ec2:RunInstances
                  Resource: "*"
                - !Ref AWS::NoValue
              - !If
                - HasManagedGroups
                - Effect: Allow
                  Action: ec2:CreateTags
                  Resource: !Sub arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:*
                  Condition:
                    StringEquals:
                      ec2:CreateAction: RunInstances
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: ssm:GetParameters
                Resource: !Sub arn:${AWS::Partition}:ssm:*:*:parameter/aws/service/*
              - !If
                - HasImageParameters
                - Effect: Allow
                  Action: ssm:GetParameters
                  Resource: !Ref ImageParameters
                - !Ref AWS::NoValue
              - Effect: Allow
                Action:
                  - autoscaling:DescribeAutoScalingGroups
                  - ec2:DescribeLaunchTemplateVersions
                  - iam:GetInstanceProfile
                Resource: "*"

  MoveGroupMembersFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-move-group-members
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: move-group-members
      ManagedPolicyArns:
        - !Ref BasePolicy
        - !Ref PassToEc2Policy
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - !If
                - HasManagedGroups
                - Effect: Allow
                  Action:
                    - ec2:AssociateIamInstanceProfile
                    - ec2:ReplaceIamInstanceProfileAssociation
                    - ec2:DisassociateIamInstanceProfile
                  Resource: !Sub arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:instance/*
                  Condition:
                    StringLike:
                      aws:ResourceTag/aws:autoscaling:groupName: !Split
                        - ","
                        - !Join [",", !Split ["autoScalingGroupName/", !Join [",", !Ref ManagedGroups]]]
                - !Ref AWS::NoValue
              - Effect: Allow
                Action:
                  - autoscaling:DescribeAutoScalingGroups
                  - autoscaling:DescribeScalingActivities
                  - ec2:DescribeInstances
                  - ec2:DescribeIamInstanceProfileAssociations
                  - iam:GetInstanceProfile
                Resource: "*"

  ConfirmUnusedFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-confirm-unused
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: confirm-unused
      ManagedPolicyArns:
        - !Ref BasePolicy
        - !Ref FindUsersPolicy
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - !If
                - HasManagedFunctions
                - Effect: Allow
                  Action: [lambda:ListVersionsByFunction, lambda:ListAliases]
                  Resource: !Ref ManagedFunctions
                - !Ref AWS::NoValue
              - !If
                - HasManagedServices
                - Effect: Allow
                  Action: [ecs:ListTasks, ecs:DescribeTasks]
                  Resource: "*"
                - !Ref AWS::NoValue
              # In a member account, the guardrails are read from a role's policy.
              - Effect: Allow
                Action: iam:GetRolePolicy
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle-system/*
              - Effect: Allow
                Action:
                  - iam:ListAttachedRolePolicies
                  - iam:ListRolePolicies
                  - iam:GetRole
                  - iam:ListInstanceProfilesForRole
                  - ec2:DescribeInstances
                Resource: "*"

  HttpFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-http
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: http
      ManagedPolicyArns:
        - !Ref BasePolicy
        - !Ref PlannerPolicy
        - !Ref FindUsersPolicy
        - !Ref ReadAlarmsPolicy

  ReaperFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-reaper
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: reaper
      ManagedPolicyArns:
        - !Ref BasePolicy
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [iam:GetRole, iam:GetPolicy, iam:GetInstanceProfile, ec2:DescribeInstances]
                Resource: "*"

  DriftFunctionRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Installation}-in-drift
      Path: !Sub /settle-system/${Installation}/${InstallationRegion}/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${InstallationAccount}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${InstallationAccount}:role/settle-system/${Installation}/${InstallationRegion}/*
              StringEquals:
                aws:PrincipalTag/settle:function: drift
      ManagedPolicyArns:
        - !Ref BasePolicy
        - !Ref PlannerPolicy
        - !Ref FindUsersPolicy
  # END codegen: roles

Outputs:
  IamPath:
    Description: Every role, policy and profile is created below it.
    Value: !Sub /settle/${Installation}/${InstallationRegion}/
  BoundaryArn:
    Description: The default permissions boundary. Kept when the stack is deleted.
    Value: !Ref Boundary
