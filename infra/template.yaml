AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: settle provisions IAM roles, policies, profiles and instances, and reports ready only when they are usable.

# The stack's name goes into function names and IAM paths, so it may have 36 characters at most.
# What users create lies below /settle/STACK/REGION/, and settle's own roles and policies below /settle-system/.
# `cargo xtask codegen` writes the lines between BEGIN and END comments, from the tables in shared/catalog.

Parameters:
  # Guardrails: comma-separated patterns with IAM's * and ?. An empty list allows nothing.
  # The lists travel in the functions' environment, which has room for at least 1,500 characters of them.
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

  # Other accounts and regions. The first four lists may have 4,096 characters each, and 9,000 together.
  Members:
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: "([0-9]{12}|[*])?"
    ConstraintDescription: must be account ids of 12 digits, or *
    Description: The accounts that have deployed member.yaml, and that specs may name. * is any that has.
  HttpCallers:
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: "(([0-9]{12}|[*])=(arn:.+|[*]))?"
    ConstraintDescription: "must be pairs, such as 222222222222=arn:aws:sts::111111111111:assumed-role/deployer/*"
    Description: Which callers of the HTTP API may use which members, as MEMBER=CALLER_ARN. Either side may be *.
  EventCallers:
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: "(([0-9]{12}|[*])=([0-9]{12}|[*]))?"
    ConstraintDescription: "must be pairs, such as 222222222222=111111111111"
    Description: The events of which accounts may use which members, as MEMBER=SENDING_ACCOUNT. Either side may be *.
  StackCallers:
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: "(([0-9]{12}|[*])=(arn:.+|[*]))?"
    ConstraintDescription: "must be pairs, such as 222222222222=arn:aws:cloudformation:*:111111111111:stack/shop-*"
    Description: >-
      Which stacks may use which members, as MEMBER=STACK_ARN. Either side may be *. Whoever may invoke the
      ServiceToken can claim to be any stack.
  Regions:
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: "([a-z]+(-[a-z]+)+-[0-9]+)?"
    ConstraintDescription: must be regions, such as eu-west-1
    Description: The regions besides this one that specs may name. A role is deleted only once nothing in any of them uses it.
  MaxMemberRuns:
    Type: Number
    Default: 1000
    MinValue: 1
    Description: How many runs the members that are busy share between them. Each may always have one.

  Paused:
    Type: String
    Default: "false"
    AllowedValues: ["false", "true"]
    Description: Refuse new requests and stop drift checks. Accepted runs go on.
  MaxConcurrentRuns:
    Type: Number
    Default: 50
    MinValue: 1
    Description: How many deployments of one account may have a run under way. The rest wait in line.
  ApiRateLimit:
    Type: Number
    Default: 200
    MinValue: 1
    Description: HTTP requests a second, from all callers together.
  DriftSchedule:
    Type: String
    Default: rate(1 hour)
    AllowedPattern: '((rate|cron)\(.+\))?'
    ConstraintDescription: must be rate(...), cron(...) or empty
    Description: When every deployment is checked for drift. Empty leaves only the checks that CloudTrail events start.
  AlarmTopicArn:
    Type: String
    Default: ""
    AllowedPattern: "(arn:[^:]+:sns:.+)?"
    ConstraintDescription: must be the ARN of an SNS topic, or empty
    Description: The SNS topic that hears of the alarms, such as those for stuck runs and failed drift checks.
  LogRetentionDays:
    Type: Number
    Default: 90
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653]
    Description: How long the logs of the functions and the API are kept.
  Architecture:
    Type: String
    Default: x86_64
    AllowedValues: [x86_64, arm64]
    Description: What the function binaries were built for.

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
  HasMembers: !Not [!Equals [!Join ["", !Ref Members], ""]]
  HasDriftSchedule: !Not [!Equals [!Ref DriftSchedule, ""]]
  HasAlarmTopic: !Not [!Equals [!Ref AlarmTopicArn, ""]]

Globals:
  Function:
    # functions/Makefile gives each function the binary of its program.
    # Without its BuildMethod, SAM would build one function and copy it to all that share this CodeUri.
    CodeUri: ../functions
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [!Ref Architecture]
    # A lease lasts 65 s, so it outlives its holder and any call that the holder left unanswered.
    Timeout: 30
    # Bought for its CPU share: a cold start's TLS handshakes are reported to take most of a second at 128 MB.
    MemorySize: 512
    RolePath: !Sub /settle-system/${AWS::StackName}/${AWS::Region}/
    LoggingConfig:
      LogGroup: !Ref FunctionLogs
    Tags:
      settle:system: !Ref AWS::StackName
    Environment:
      Variables:
        SETTLE_STACK_ID: !Ref AWS::StackId
        SETTLE_TABLE: !Ref Table
        SETTLE_BUS: !Ref Bus
        SETTLE_LOG_GROUP: !Ref FunctionLogs
        # By name, because the state machine refers to the functions.
        SETTLE_STATE_MACHINE: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${AWS::StackName}
        SETTLE_PAUSED: !Ref Paused
        SETTLE_MAX_CONCURRENT_RUNS: !Sub ${MaxConcurrentRuns}
        SETTLE_REGIONS: !Join [",", !Ref Regions]
        SETTLE_MEMBERSHIP: !Ref Membership
        SETTLE_MEMBER_RUNS: !Sub ${MaxMemberRuns}
        SETTLE_IAM_PATH: !Sub /settle/${AWS::StackName}/${AWS::Region}/
        SETTLE_BOUNDARY: !Ref Boundary
        SETTLE_OWN_ROLES: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle-system/${AWS::StackName}/${AWS::Region}/*
        SETTLE_OWN_RESOURCES: !Join
          - ","
          - - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle-system/*
            - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/settle-system/*
            - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-fn-*
            - !GetAtt DeadLetters.Arn
        # BEGIN codegen: guardrail variables
        SETTLE_ALLOWED_BOUNDARIES: !Join [",", !Ref AllowedBoundaries]
        SETTLE_ALLOWED_PRINCIPALS: !Join [",", !Ref AllowedPrincipals]
        SETTLE_ALLOWED_OIDC_SUBJECTS: !Join [",", !Ref AllowedOidcSubjects]
        SETTLE_ATTACHABLE_TARGETS: !Join [",", !Ref AttachableTargets]
        SETTLE_ATTACHABLE_POLICIES: !Join [",", !Ref AttachablePolicies]
        SETTLE_PASSABLE_ROLES: !Join [",", !Ref PassableRoles]
        SETTLE_MANAGED_FUNCTIONS: !Join [",", !Ref ManagedFunctions]
        SETTLE_MANAGED_INSTANCES: !Join [",", !Ref ManagedInstances]
        SETTLE_MANAGED_BUCKETS: !Join [",", !Ref ManagedBuckets]
        SETTLE_MANAGED_QUEUES: !Join [",", !Ref ManagedQueues]
        SETTLE_MANAGED_TOPICS: !Join [",", !Ref ManagedTopics]
        SETTLE_MANAGED_KEYS: !Join [",", !Ref ManagedKeys]
        SETTLE_MANAGED_SERVICES: !Join [",", !Ref ManagedServices]
        SETTLE_MANAGED_GROUPS: !Join [",", !Ref ManagedGroups]
        SETTLE_ADOPTABLE: !Join [",", !Ref Adoptable]
        # END codegen: guardrail variables

Resources:
  # ---- State ----

  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      TimeToLiveSpecification: {AttributeName: expiresAt, Enabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      Tags: [{Key: "settle:system", Value: !Ref "AWS::StackName"}]

  # ---- Guardrails and shared rights ----

  Boundary:
    Type: AWS::IAM::ManagedPolicy
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Description: The most that a role made by settle can do, whatever its policies say.
      Path: !Sub /settle-system/${AWS::StackName}/${AWS::Region}/
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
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
            Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle/${AWS::StackName}/${AWS::Region}/*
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
            NotResource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle/${AWS::StackName}/${AWS::Region}/*
          - Sid: AssumeOnlyListedRoles
            Effect: Deny
            Action: sts:AssumeRole
            NotResource: !If
              - HasAssumableRoles
              - !Split
                - ","
                - !Sub
                  - arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle/${AWS::StackName}/${AWS::Region}/*,${Listed}
                  - Listed: !Join [",", !Ref AssumableRoles]
              - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle/${AWS::StackName}/${AWS::Region}/*
          # The roles of any installation, however wide AssumableRoles is.
          - Sid: AssumeNoSystemRole
            Effect: Deny
            Action: sts:AssumeRole
            Resource: !Sub arn:${AWS::Partition}:iam::*:role/settle-system/*
          # BEGIN installation only
          # This installation's own resources.
          - Sid: ProtectTheInstallation
            Effect: Deny
            Action: "*"
            Resource:
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-fn-*
              - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${AWS::StackName}
              - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${AWS::StackName}:*
              - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${AWS::StackName}:*
              - !GetAtt Table.Arn
              - !Sub ${Table.Arn}/*
              - !GetAtt Bus.Arn
              - !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/${AWS::StackName}/*
              - !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/${AWS::StackName}-on-*
              - !GetAtt DeadLetters.Arn
              - !GetAtt FunctionLogs.Arn
              - !GetAtt ApiLogs.Arn
              - !Sub arn:${AWS::Partition}:cloudwatch:${AWS::Region}:${AWS::AccountId}:alarm:${AWS::StackName}-alarm-*
              - !Sub arn:${AWS::Partition}:cloudwatch::${AWS::AccountId}:dashboard/${AWS::StackName}-${AWS::Region}
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*
              - !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}::/apis/${Api}*
              - !Ref AWS::StackId
          # END installation only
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

  BasePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: For every function of settle. The table, and what no parameter can allow.
      Path: !Sub /settle-system/${AWS::StackName}/${AWS::Region}/
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # BEGIN installation only
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:DeleteItem]
            Resource: !GetAtt Table.Arn
          - Effect: Deny
            Action: "*"
            Resource: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-fn-*
          - Effect: Deny
            Action: sqs:SetQueueAttributes
            Resource: !GetAtt DeadLetters.Arn
          # The functions' own policies name no region. IAM and a bucket's name have none, and STS is asked in this one.
          - Effect: Deny
            NotAction: ["iam:*", "s3:*"]
            Resource: "*"
            Condition:
              StringNotEquals:
                aws:RequestedRegion: !Split [",", !Sub ["${AWS::Region},${Others}", {Others: !Join [",", !Ref Regions]}]]
          # END installation only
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

  # IAM reads are not limited by path, here or below: a missing name has no path, and would read as a denial.
  PlannerPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: What the planner reads.
      Path: !Sub /settle-system/${AWS::StackName}/${AWS::Region}/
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
      Path: !Sub /settle-system/${AWS::StackName}/${AWS::Region}/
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

  ReadAlarmsPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: The alarms that a bake watches.
      Path: !Sub /settle-system/${AWS::StackName}/${AWS::Region}/
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # CloudWatch shows composite alarms only to a caller that may read all alarms.
          - Effect: Allow
            Action: [cloudwatch:DescribeAlarms, cloudwatch:DescribeAlarmHistory]
            Resource: "*"

  ReadLogsPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: What the functions have logged.
      Path: !Sub /settle-system/${AWS::StackName}/${AWS::Region}/
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: logs:FilterLogEvents
            Resource: !GetAtt FunctionLogs.Arn

  PassToEc2Policy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: The roles that may go into profiles and onto instances.
      Path: !Sub /settle-system/${AWS::StackName}/${AWS::Region}/
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: iam:PassRole
            Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle/${AWS::StackName}/${AWS::Region}/*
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

  StartRunsPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Starts executions of the state machine.
      Path: !Sub /settle-system/${AWS::StackName}/${AWS::Region}/
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: states:StartExecution
            Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${AWS::StackName}

  PublishPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Publishes events on the installation's bus.
      Path: !Sub /settle-system/${AWS::StackName}/${AWS::Region}/
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: events:PutEvents
            Resource: !GetAtt Bus.Arn

  # ---- Members ----

  # The doors read these lists from the condition below, since their environment is too small. Nobody can assume the role.
  Membership:
    Type: AWS::IAM::Role
    Properties:
      Path: !Sub /settle-system/${AWS::StackName}/${AWS::Region}/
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
                    settle:Members: !Join [",", !Ref Members]
                    settle:HttpCallers: !Join [",", !Ref HttpCallers]
                    settle:EventCallers: !Join [",", !Ref EventCallers]
                    settle:StackCallers: !Join [",", !Ref StackCallers]

  ReadMembershipPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: The list of members and of their callers.
      Path: !Sub /settle-system/${AWS::StackName}/${AWS::Region}/
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: iam:GetRolePolicy
            Resource: !GetAtt Membership.Arn

  EnterMembersPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Lets a function assume its own counterpart in a member account, and no other role.
      Path: !Sub /settle-system/${AWS::StackName}/${AWS::Region}/
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Resource: !Sub arn:${AWS::Partition}:iam::*:role/settle-system/${AWS::StackName}/${AWS::Region}/${AWS::StackName}-in-${!aws:PrincipalTag/settle:function}
            Condition: {StringLike: {"aws:ResourceAccount": !Ref Members}}

  # For iam-events.yaml in a member account. It lets no request in.
  MemberEventsPolicy:
    Type: AWS::Events::EventBusPolicy
    Condition: HasMembers
    Properties:
      EventBusName: !Ref Bus
      StatementId: calls-in-members
      Statement:
        Effect: Allow
        Principal: "*"
        Action: events:PutEvents
        Resource: !GetAtt Bus.Arn
        Condition:
          StringLike: {"aws:PrincipalAccount": !Ref Members}
          ArnLike: {"aws:PrincipalArn": !Sub "arn:${AWS::Partition}:iam::*:role/settle-system/*"}
          StringEquals: {"events:detail-type": AWS API Call via CloudTrail}

  # ---- The state machine ----

  StateMachine:
    Type: AWS::Serverless::StateMachine
    Properties:
      Name: !Ref AWS::StackName
      DefinitionUri: state-machine.asl.json
      DefinitionSubstitutions:
        Partition: !Ref AWS::Partition
        # BEGIN codegen: substitutions
        AdvanceFunction: !GetAtt AdvanceFunction.Arn
        PlanFunction: !GetAtt PlanFunction.Arn
        FinishFunction: !GetAtt FinishFunction.Arn
        CreateRoleFunction: !GetAtt CreateRoleFunction.Arn
        UpdateRoleFunction: !GetAtt UpdateRoleFunction.Arn
        DeleteRoleFunction: !GetAtt DeleteRoleFunction.Arn
        CreatePolicyFunction: !GetAtt CreatePolicyFunction.Arn
        UpdatePolicyFunction: !GetAtt UpdatePolicyFunction.Arn
        DeletePolicyFunction: !GetAtt DeletePolicyFunction.Arn
        CreateProfileFunction: !GetAtt CreateProfileFunction.Arn
        AddRoleToProfileFunction: !GetAtt AddRoleToProfileFunction.Arn
        RemoveRoleFromProfileFunction: !GetAtt RemoveRoleFromProfileFunction.Arn
        DeleteProfileFunction: !GetAtt DeleteProfileFunction.Arn
        AttachPolicyFunction: !GetAtt AttachPolicyFunction.Arn
        DetachPolicyFunction: !GetAtt DetachPolicyFunction.Arn
        PutInlinePolicyFunction: !GetAtt PutInlinePolicyFunction.Arn
        DeleteInlinePolicyFunction: !GetAtt DeleteInlinePolicyFunction.Arn
        TagEntityFunction: !GetAtt TagEntityFunction.Arn
        LaunchInstanceFunction: !GetAtt LaunchInstanceFunction.Arn
        ConfirmInstancesFunction: !GetAtt ConfirmInstancesFunction.Arn
        UpdateInstanceFunction: !GetAtt UpdateInstanceFunction.Arn
        AssociateProfileFunction: !GetAtt AssociateProfileFunction.Arn
        TerminateInstancesFunction: !GetAtt TerminateInstancesFunction.Arn
        SwitchFunctionRoleFunction: !GetAtt SwitchFunctionRoleFunction.Arn
        PublishVersionFunction: !GetAtt PublishVersionFunction.Arn
        CheckFunctionFunction: !GetAtt CheckFunctionFunction.Arn
        MoveAliasFunction: !GetAtt MoveAliasFunction.Arn
        EditBucketPolicyFunction: !GetAtt EditBucketPolicyFunction.Arn
        EditQueuePolicyFunction: !GetAtt EditQueuePolicyFunction.Arn
        EditTopicPolicyFunction: !GetAtt EditTopicPolicyFunction.Arn
        CreateKeyGrantFunction: !GetAtt CreateKeyGrantFunction.Arn
        RevokeKeyGrantFunction: !GetAtt RevokeKeyGrantFunction.Arn
        RegisterTaskDefinitionFunction: !GetAtt RegisterTaskDefinitionFunction.Arn
        RollOutServiceFunction: !GetAtt RollOutServiceFunction.Arn
        SwitchLaunchTemplateFunction: !GetAtt SwitchLaunchTemplateFunction.Arn
        MoveGroupMembersFunction: !GetAtt MoveGroupMembersFunction.Arn
        ConfirmUnusedFunction: !GetAtt ConfirmUnusedFunction.Arn
        # END codegen: substitutions
      RolePath: !Sub /settle-system/${AWS::StackName}/${AWS::Region}/
      Policies:
        - Statement:
            - Effect: Allow
              Action: lambda:InvokeFunction
              Resource:
                # BEGIN codegen: invoke list
                - !GetAtt AdvanceFunction.Arn
                - !GetAtt PlanFunction.Arn
                - !GetAtt FinishFunction.Arn
                - !GetAtt CreateRoleFunction.Arn
                - !GetAtt UpdateRoleFunction.Arn
                - !GetAtt DeleteRoleFunction.Arn
                - !GetAtt CreatePolicyFunction.Arn
                - !GetAtt UpdatePolicyFunction.Arn
                - !GetAtt DeletePolicyFunction.Arn
                - !GetAtt CreateProfileFunction.Arn
                - !GetAtt AddRoleToProfileFunction.Arn
                - !GetAtt RemoveRoleFromProfileFunction.Arn
                - !GetAtt DeleteProfileFunction.Arn
                - !GetAtt AttachPolicyFunction.Arn
                - !GetAtt DetachPolicyFunction.Arn
                - !GetAtt PutInlinePolicyFunction.Arn
                - !GetAtt DeleteInlinePolicyFunction.Arn
                - !GetAtt TagEntityFunction.Arn
                - !GetAtt LaunchInstanceFunction.Arn
                - !GetAtt ConfirmInstancesFunction.Arn
                - !GetAtt UpdateInstanceFunction.Arn
                - !GetAtt AssociateProfileFunction.Arn
                - !GetAtt TerminateInstancesFunction.Arn
                - !GetAtt SwitchFunctionRoleFunction.Arn
                - !GetAtt PublishVersionFunction.Arn
                - !GetAtt CheckFunctionFunction.Arn
                - !GetAtt MoveAliasFunction.Arn
                - !GetAtt EditBucketPolicyFunction.Arn
                - !GetAtt EditQueuePolicyFunction.Arn
                - !GetAtt EditTopicPolicyFunction.Arn
                - !GetAtt CreateKeyGrantFunction.Arn
                - !GetAtt RevokeKeyGrantFunction.Arn
                - !GetAtt RegisterTaskDefinitionFunction.Arn
                - !GetAtt RollOutServiceFunction.Arn
                - !GetAtt SwitchLaunchTemplateFunction.Arn
                - !GetAtt MoveGroupMembersFunction.Arn
                - !GetAtt ConfirmUnusedFunction.Arn
                # END codegen: invoke list
      Tags:
        settle:system: !Ref AWS::StackName

  # BEGIN codegen: functions of the state machine
  AdvanceFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-advance
      Tags: {"settle:function": advance}
      Policies:
        - !Ref BasePolicy
        - !Ref StartRunsPolicy
        - !Ref ReadAlarmsPolicy
        - !Ref EnterMembersPolicy

  PlanFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-plan
      Tags: {"settle:function": plan}
      MemorySize: 1024
      Policies:
        - !Ref BasePolicy
        - !Ref PlannerPolicy
        - !Ref FindUsersPolicy
        - !Ref ReadAlarmsPolicy
        - !Ref EnterMembersPolicy

  FinishFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-finish
      Policies:
        - !Ref BasePolicy
        - !Ref StartRunsPolicy
        - !Ref PublishPolicy

  CreateRoleFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-create-role
      Tags: {"settle:function": create-role}
      Policies:
        - !Ref BasePolicy
        - !Ref EnterMembersPolicy
        - Statement:
            - Effect: Allow
              Action: iam:CreateRole
              Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle/${AWS::StackName}/${AWS::Region}/*
              Condition:
                StringLike:
                  iam:PermissionsBoundary: !If
                    - HasAllowedBoundaries
                    - !Split [",", !Join [",", [!Ref Boundary, !Join [",", !Ref AllowedBoundaries]]]]
                    - !Ref Boundary
            # Implied by creating with tags.
            - Effect: Allow
              Action: iam:TagRole
              Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle/${AWS::StackName}/${AWS::Region}/*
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

  UpdateRoleFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-update-role
      Tags: {"settle:function": update-role}
      Policies:
        - !Ref BasePolicy
        - !Ref EnterMembersPolicy
        - Statement:
            - Effect: Allow
              Action: [iam:UpdateRole, iam:UpdateAssumeRolePolicy, iam:PutRolePermissionsBoundary]
              Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle/${AWS::StackName}/${AWS::Region}/*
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

  DeleteRoleFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-delete-role
      Tags: {"settle:function": delete-role}
      Policies:
        - !Ref BasePolicy
        - !Ref EnterMembersPolicy
        - Statement:
            - Effect: Allow
              Action: iam:DeleteRole
              Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle/${AWS::StackName}/${AWS::Region}/*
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

  CreatePolicyFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-create-policy
      Tags: {"settle:function": create-policy}
      Policies:
        - !Ref BasePolicy
        - !Ref EnterMembersPolicy
        - Statement:
            - Effect: Allow
              Action: [iam:CreatePolicy, iam:TagPolicy]
              Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/settle/${AWS::StackName}/${AWS::Region}/*
            - !If
              - HasAdoptable
              - Effect: Allow
                Action: [iam:CreatePolicy, iam:TagPolicy]
                Resource: !Ref Adoptable
              - !Ref AWS::NoValue
            - Effect: Allow
              Action: iam:GetPolicy
              Resource: "*"

  UpdatePolicyFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-update-policy
      Tags: {"settle:function": update-policy}
      Policies:
        - !Ref BasePolicy
        - !Ref EnterMembersPolicy
        - Statement:
            - Effect: Allow
              Action: [iam:CreatePolicyVersion, iam:SetDefaultPolicyVersion, iam:DeletePolicyVersion]
              Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/settle/${AWS::StackName}/${AWS::Region}/*
            - !If
              - HasAdoptable
              - Effect: Allow
                Action: [iam:CreatePolicyVersion, iam:SetDefaultPolicyVersion, iam:DeletePolicyVersion]
                Resource: !Ref Adoptable
              - !Ref AWS::NoValue
            - Effect: Allow
              Action: [iam:ListPolicyVersions, iam:GetPolicyVersion]
              Resource: "*"

  DeletePolicyFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-delete-policy
      Tags: {"settle:function": delete-policy}
      Policies:
        - !Ref BasePolicy
        - !Ref EnterMembersPolicy
        - Statement:
            - Effect: Allow
              Action: [iam:DeletePolicy, iam:DeletePolicyVersion]
              Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/settle/${AWS::StackName}/${AWS::Region}/*
            - !If
              - HasAdoptable
              - Effect: Allow
                Action: [iam:DeletePolicy, iam:DeletePolicyVersion]
                Resource: !Ref Adoptable
              - !Ref AWS::NoValue
            - Effect: Allow
              Action: [iam:GetPolicy, iam:ListPolicyVersions, iam:ListEntitiesForPolicy]
              Resource: "*"

  CreateProfileFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-create-profile
      Tags: {"settle:function": create-profile}
      Policies:
        - !Ref BasePolicy
        - !Ref EnterMembersPolicy
        - Statement:
            - Effect: Allow
              Action: [iam:CreateInstanceProfile, iam:TagInstanceProfile]
              Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/settle/${AWS::StackName}/${AWS::Region}/*
            - !If
              - HasAdoptable
              - Effect: Allow
                Action: [iam:CreateInstanceProfile, iam:TagInstanceProfile]
                Resource: !Ref Adoptable
              - !Ref AWS::NoValue
            - Effect: Allow
              Action: iam:GetInstanceProfile
              Resource: "*"

  AddRoleToProfileFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-add-role-to-profile
      Tags: {"settle:function": add-role-to-profile}
      Policies:
        - !Ref BasePolicy
        - !Ref PassToEc2Policy
        - !Ref EnterMembersPolicy
        - Statement:
            - Effect: Allow
              Action: iam:AddRoleToInstanceProfile
              Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/settle/${AWS::StackName}/${AWS::Region}/*
            - !If
              - HasAdoptable
              - Effect: Allow
                Action: iam:AddRoleToInstanceProfile
                Resource: !Ref Adoptable
              - !Ref AWS::NoValue
            - Effect: Allow
              Action: [iam:GetInstanceProfile, iam:GetRole]
              Resource: "*"

  RemoveRoleFromProfileFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-remove-role-from-profile
      Tags: {"settle:function": remove-role-from-profile}
      Policies:
        - !Ref BasePolicy
        - !Ref EnterMembersPolicy
        - Statement:
            - Effect: Allow
              Action: iam:RemoveRoleFromInstanceProfile
              Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/settle/${AWS::StackName}/${AWS::Region}/*
            - !If
              - HasAdoptable
              - Effect: Allow
                Action: iam:RemoveRoleFromInstanceProfile
                Resource: !Ref Adoptable
              - !Ref AWS::NoValue
            - Effect: Allow
              Action: iam:GetInstanceProfile
              Resource: "*"

  DeleteProfileFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-delete-profile
      Tags: {"settle:function": delete-profile}
      Policies:
        - !Ref BasePolicy
        - !Ref EnterMembersPolicy
        - Statement:
            - Effect: Allow
              Action: iam:DeleteInstanceProfile
              Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/settle/${AWS::StackName}/${AWS::Region}/*
            - !If
              - HasAdoptable
              - Effect: Allow
                Action: iam:DeleteInstanceProfile
                Resource: !Ref Adoptable
              - !Ref AWS::NoValue
            - Effect: Allow
              Action: iam:GetInstanceProfile
              Resource: "*"

  AttachPolicyFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-attach-policy
      Tags: {"settle:function": attach-policy}
      Policies:
        - !Ref BasePolicy
        - !Ref EnterMembersPolicy
        - Statement:
            - Effect: Allow
              Action: iam:AttachRolePolicy
              Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle/${AWS::StackName}/${AWS::Region}/*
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

  DetachPolicyFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-detach-policy
      Tags: {"settle:function": detach-policy}
      Policies:
        - !Ref BasePolicy
        - !Ref EnterMembersPolicy
        - Statement:
            - Effect: Allow
              Action: iam:DetachRolePolicy
              Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle/${AWS::StackName}/${AWS::Region}/*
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

  PutInlinePolicyFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-put-inline-policy
      Tags: {"settle:function": put-inline-policy}
      Policies:
        - !Ref BasePolicy
        - !Ref EnterMembersPolicy
        - Statement:
            - Effect: Allow
              Action: iam:PutRolePolicy
              Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle/${AWS::StackName}/${AWS::Region}/*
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

  DeleteInlinePolicyFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-delete-inline-policy
      Tags: {"settle:function": delete-inline-policy}
      Policies:
        - !Ref BasePolicy
        - !Ref EnterMembersPolicy
        - Statement:
            - Effect: Allow
              Action: iam:DeleteRolePolicy
              Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle/${AWS::StackName}/${AWS::Region}/*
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

  TagEntityFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-tag-entity
      Tags: {"settle:function": tag-entity}
      Policies:
        - !Ref BasePolicy
        - !Ref EnterMembersPolicy
        - Statement:
            - Effect: Allow
              Action:
                - iam:TagRole
                - iam:UntagRole
                - iam:TagPolicy
                - iam:UntagPolicy
                - iam:TagInstanceProfile
                - iam:UntagInstanceProfile
              Resource:
                - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle/${AWS::StackName}/${AWS::Region}/*
                - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/settle/${AWS::StackName}/${AWS::Region}/*
                - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/settle/${AWS::StackName}/${AWS::Region}/*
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

  LaunchInstanceFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-launch-instance
      Tags: {"settle:function": launch-instance}
      Policies:
        - !Ref BasePolicy
        - !Ref PassToEc2Policy
        - !Ref EnterMembersPolicy
        - Statement:
            - Effect: Allow
              Action: ec2:RunInstances
              Resource: !Sub arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:instance/*
              Condition:
                StringEquals:
                  aws:RequestTag/settle:installation: !Ref AWS::StackName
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

  ConfirmInstancesFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-confirm-instances
      Tags: {"settle:function": confirm-instances}
      Policies:
        - !Ref BasePolicy
        - !Ref PassToEc2Policy
        - !Ref EnterMembersPolicy
        - Statement:
            - Effect: Allow
              Action: ec2:AssociateIamInstanceProfile
              Resource: !Sub arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:instance/*
              Condition:
                StringEquals:
                  aws:ResourceTag/settle:installation: !Ref AWS::StackName
            - Effect: Allow
              Action:
                - ec2:DescribeInstances
                - ec2:DescribeInstanceStatus
                - ec2:DescribeIamInstanceProfileAssociations
                - iam:GetInstanceProfile
              Resource: "*"

  UpdateInstanceFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-update-instance
      Tags: {"settle:function": update-instance}
      Policies:
        - !Ref BasePolicy
        - !Ref EnterMembersPolicy
        - Statement:
            - Effect: Allow
              Action: [ec2:ModifyInstanceAttribute, ec2:ModifyInstanceMetadataOptions]
              Resource: !Sub arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:instance/*
              Condition:
                StringEquals:
                  aws:ResourceTag/settle:installation: !Ref AWS::StackName
            - Effect: Allow
              Action: [ec2:CreateTags, ec2:DeleteTags]
              Resource: !Sub arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:instance/*
              Condition:
                StringEquals:
                  aws:ResourceTag/settle:installation: !Ref AWS::StackName
            - Effect: Allow
              Action: [ec2:CreateTags, ec2:DeleteTags]
              Resource: !Sub arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:volume/*
              Condition:
                StringEquals:
                  aws:ResourceTag/settle:installation: !Ref AWS::StackName
            - Effect: Allow
              Action: [ec2:ModifyInstanceAttribute, ec2:ModifyNetworkInterfaceAttribute]
              Resource: !Sub arn:${AWS::Partition}:ec2:*:*:security-group/*
            - Effect: Allow
              Action: ec2:ModifyNetworkInterfaceAttribute
              Resource: !Sub arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:instance/*
              Condition:
                StringEquals:
                  aws:ResourceTag/settle:installation: !Ref AWS::StackName
            # For an instance with several interfaces. Those carry no tag of ours.
            - Effect: Allow
              Action: ec2:ModifyNetworkInterfaceAttribute
              Resource: !Sub arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:network-interface/*
            - Effect: Allow
              Action: [ec2:DescribeInstances, ec2:DescribeVolumes]
              Resource: "*"

  AssociateProfileFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-associate-profile
      Tags: {"settle:function": associate-profile}
      Policies:
        - !Ref BasePolicy
        - !Ref PassToEc2Policy
        - !Ref EnterMembersPolicy
        - Statement:
            - Effect: Allow
              Action:
                - ec2:AssociateIamInstanceProfile
                - ec2:ReplaceIamInstanceProfileAssociation
                - ec2:DisassociateIamInstanceProfile
              Resource: !Sub arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:instance/*
              Condition:
                StringEquals:
                  aws:ResourceTag/settle:installation: !Ref AWS::StackName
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

  TerminateInstancesFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-terminate-instances
      Tags: {"settle:function": terminate-instances}
      Policies:
        - !Ref BasePolicy
        - !Ref EnterMembersPolicy
        - Statement:
            - Effect: Allow
              Action: ec2:TerminateInstances
              Resource: !Sub arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:instance/*
              Condition:
                StringEquals:
                  aws:ResourceTag/settle:installation: !Ref AWS::StackName
            - Effect: Allow
              Action: ec2:DescribeInstances
              Resource: "*"

  SwitchFunctionRoleFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-switch-function-role
      Tags: {"settle:function": switch-function-role}
      Policies:
        - !Ref BasePolicy
        - !Ref EnterMembersPolicy
        - Statement:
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
              Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle/${AWS::StackName}/${AWS::Region}/*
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

  PublishVersionFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-publish-version
      Tags: {"settle:function": publish-version}
      Policies:
        - !Ref BasePolicy
        - !Ref EnterMembersPolicy
        - !If
          - HasManagedFunctions
          - Statement:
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

  CheckFunctionFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-check-function
      Tags: {"settle:function": check-function}
      Policies:
        - !Ref BasePolicy
        - !Ref EnterMembersPolicy
        - !If
          - HasManagedFunctions
          - Statement:
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: !Split [",", !Sub ["${Functions}:*", {Functions: !Join [":*,", !Ref ManagedFunctions]}]]
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: !Ref ManagedFunctions
          - !Ref AWS::NoValue

  MoveAliasFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-move-alias
      Tags: {"settle:function": move-alias}
      Policies:
        - !Ref BasePolicy
        - !Ref EnterMembersPolicy
        - !If
          - HasManagedFunctions
          - Statement:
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

  EditBucketPolicyFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-edit-bucket-policy
      Tags: {"settle:function": edit-bucket-policy}
      Policies:
        - !Ref BasePolicy
        - !Ref EnterMembersPolicy
        - Statement:
            - !If
              - HasManagedBuckets
              - Effect: Allow
                Action: [s3:GetBucketPolicy, s3:PutBucketPolicy, s3:DeleteBucketPolicy]
                Resource: !Ref ManagedBuckets
              - !Ref AWS::NoValue
            - Effect: Allow
              Action: iam:GetRole
              Resource: "*"

  EditQueuePolicyFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-edit-queue-policy
      Tags: {"settle:function": edit-queue-policy}
      Policies:
        - !Ref BasePolicy
        - !Ref EnterMembersPolicy
        - Statement:
            - !If
              - HasManagedQueues
              - Effect: Allow
                Action: [sqs:GetQueueUrl, sqs:GetQueueAttributes, sqs:SetQueueAttributes]
                Resource: !Ref ManagedQueues
              - !Ref AWS::NoValue
            - Effect: Allow
              Action: iam:GetRole
              Resource: "*"

  EditTopicPolicyFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-edit-topic-policy
      Tags: {"settle:function": edit-topic-policy}
      Policies:
        - !Ref BasePolicy
        - !Ref EnterMembersPolicy
        - Statement:
            - !If
              - HasManagedTopics
              - Effect: Allow
                Action: [sns:GetTopicAttributes, sns:SetTopicAttributes]
                Resource: !Ref ManagedTopics
              - !Ref AWS::NoValue
            - Effect: Allow
              Action: iam:GetRole
              Resource: "*"

  CreateKeyGrantFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-create-key-grant
      Tags: {"settle:function": create-key-grant}
      Policies:
        - !Ref BasePolicy
        - !Ref EnterMembersPolicy
        - Statement:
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

  RevokeKeyGrantFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-revoke-key-grant
      Tags: {"settle:function": revoke-key-grant}
      Policies:
        - !Ref BasePolicy
        - !Ref EnterMembersPolicy
        - !If
          - HasManagedKeys
          - Statement:
              - Effect: Allow
                Action: [kms:ListGrants, kms:RevokeGrant]
                Resource: !Ref ManagedKeys
          - !Ref AWS::NoValue

  RegisterTaskDefinitionFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-register-task-definition
      Tags: {"settle:function": register-task-definition}
      Policies:
        - !Ref BasePolicy
        - !Ref EnterMembersPolicy
        - Statement:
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
              Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle/${AWS::StackName}/${AWS::Region}/*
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

  RollOutServiceFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-roll-out-service
      Tags: {"settle:function": roll-out-service}
      Policies:
        - !Ref BasePolicy
        - !Ref EnterMembersPolicy
        - Statement:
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
              Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/settle/${AWS::StackName}/${AWS::Region}/*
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

  SwitchLaunchTemplateFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-switch-launch-template
      Tags: {"settle:function": switch-launch-template}
      Policies:
        - !Ref BasePolicy
        - !Ref PassToEc2Policy
        - !Ref EnterMembersPolicy
        - Statement:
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

  MoveGroupMembersFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-move-group-members
      Tags: {"settle:function": move-group-members}
      Policies:
        - !Ref BasePolicy
        - !Ref PassToEc2Policy
        - !Ref EnterMembersPolicy
        - Statement:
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

  ConfirmUnusedFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-confirm-unused
      Tags: {"settle:function": confirm-unused}
      Policies:
        - !Ref BasePolicy
        - !Ref FindUsersPolicy
        - !Ref EnterMembersPolicy
        - Statement:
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
  # END codegen: functions of the state machine

  # ---- The HTTP door ----

  # BEGIN codegen: function http
  HttpFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-http
      Tags: {"settle:function": http}
      MemorySize: 1024
      Policies:
        - !Ref BasePolicy
        - !Ref StartRunsPolicy
        - !Ref PlannerPolicy
        - !Ref FindUsersPolicy
        - !Ref ReadAlarmsPolicy
        - !Ref ReadLogsPolicy
        - !Ref EnterMembersPolicy
  # END codegen: function http

  Api:
    Type: AWS::ApiGatewayV2::Api
    Properties:
      Name: !Ref AWS::StackName
      ProtocolType: HTTP
      Tags:
        settle:system: !Ref AWS::StackName

  ApiIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref Api
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt HttpFunction.Arn
      PayloadFormatVersion: "2.0"

  # One route, so that a wrong path gets settle's own error. IAM still sees the real method and path.
  ApiRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: ANY /{proxy+}
      AuthorizationType: AWS_IAM
      Target: !Sub integrations/${ApiIntegration}

  ApiStage:
    Type: AWS::ApiGatewayV2::Stage
    Properties:
      ApiId: !Ref Api
      StageName: $default
      AutoDeploy: true
      DefaultRouteSettings:
        ThrottlingRateLimit: !Ref ApiRateLimit
        ThrottlingBurstLimit: !Ref ApiRateLimit
      AccessLogSettings:
        DestinationArn: !GetAtt ApiLogs.Arn
        Format: >-
          {"time":"$context.requestTime","requestId":"$context.requestId","caller":"$context.identity.userArn",
          "method":"$context.httpMethod","path":"$context.path","status":"$context.status"}

  ApiPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref HttpFunction
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*

  # ---- The EventBridge door ----

  Bus:
    Type: AWS::Events::EventBus
    Properties:
      Name: !Ref AWS::StackName
      Tags: [{Key: "settle:system", Value: !Ref "AWS::StackName"}]

  # BEGIN codegen: function events
  EventsFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-events
      MemorySize: 1024
      Policies:
        - !Ref BasePolicy
        - !Ref StartRunsPolicy
        - !Ref PublishPolicy
        - !Ref ReadMembershipPolicy
  # END codegen: function events
      EventInvokeConfig:
        DestinationConfig:
          OnFailure: {Type: SQS, Destination: !GetAtt DeadLetters.Arn}
      Events:
        Requests:
          Type: EventBridgeRule
          Properties:
            RuleName: requests
            EventBusName: !Ref Bus
            Pattern:
              detail-type: [Apply Requested, Destroy Requested, Rollback Requested, Repair Requested]
            DeadLetterConfig: {Arn: !GetAtt DeadLetters.Arn}

  DeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true
      Tags: [{Key: "settle:system", Value: !Ref "AWS::StackName"}]

  DeadLettersPolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref DeadLetters]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sqs:SendMessage
            Resource: !GetAtt DeadLetters.Arn
            Condition:
              ArnEquals:
                aws:SourceArn: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/${Bus}/requests

  # ---- The CloudFormation door ----

  # BEGIN codegen: function cloudformation
  CloudformationFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-cloudformation
      MemorySize: 1024
      Policies:
        - !Ref BasePolicy
        - !Ref StartRunsPolicy
        - !Ref ReadMembershipPolicy
  # END codegen: function cloudformation
      EventInvokeConfig:
        DestinationConfig:
          OnFailure: {Type: SQS, Destination: !GetAtt DeadLetters.Arn}

  # ---- Watchers ----

  # BEGIN codegen: function reaper
  ReaperFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-reaper
      Tags: {"settle:function": reaper}
      Policies:
        - !Ref BasePolicy
        - !Ref StartRunsPolicy
        - !Ref PublishPolicy
        - !Ref EnterMembersPolicy
        - Statement:
            - Effect: Allow
              Action: states:DescribeExecution
              Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${AWS::StackName}:*
            - Effect: Allow
              Action: [iam:GetRole, iam:GetPolicy, iam:GetInstanceProfile, ec2:DescribeInstances]
              Resource: "*"
  # END codegen: function reaper
      Events:
        Closed:
          Type: EventBridgeRule
          Properties:
            RuleName: !Sub ${AWS::StackName}-on-execution-closed
            Pattern:
              source: [aws.states]
              detail-type: [Step Functions Execution Status Change]
              detail:
                stateMachineArn: [!Ref StateMachine]
                status: [FAILED, TIMED_OUT, ABORTED]
        Sweep:
          Type: Schedule
          Properties:
            Name: !Sub ${AWS::StackName}-on-sweep
            Schedule: rate(1 minute)
            Input: '{"schedule": "sweep"}'

  # BEGIN codegen: function drift
  DriftFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-fn-drift
      Tags: {"settle:function": drift}
      MemorySize: 1024
      Policies:
        - !Ref BasePolicy
        - !Ref StartRunsPolicy
        - !Ref PublishPolicy
        - !Ref PlannerPolicy
        - !Ref FindUsersPolicy
        - !Ref EnterMembersPolicy
  # END codegen: function drift
      Events:
        Everything:
          Type: Schedule
          Properties:
            Name: !Sub ${AWS::StackName}-on-drift-schedule
            Schedule: !If [HasDriftSchedule, !Ref DriftSchedule, rate(1 day)]
            State: !If [HasDriftSchedule, ENABLED, DISABLED]
            Input: '{"schedule": "all"}'
        Due:
          Type: Schedule
          Properties:
            Name: !Sub ${AWS::StackName}-on-drift-due
            Schedule: rate(1 minute)
            Input: '{"schedule": "due"}'
        IamCalls:
          Type: EventBridgeRule
          Properties:
            RuleName: !Sub ${AWS::StackName}-on-iam-call
            Pattern:
              detail-type: [AWS API Call via CloudTrail]
              detail:
                eventSource: [iam.amazonaws.com]
        WorkloadCalls:
          Type: EventBridgeRule
          Properties:
            RuleName: !Sub ${AWS::StackName}-on-workload-call
            Pattern:
              detail-type: [AWS API Call via CloudTrail]
              detail:
                eventSource: [ec2.amazonaws.com, lambda.amazonaws.com, s3.amazonaws.com]
                eventName:
                  - TerminateInstances
                  - ModifyInstanceAttribute
                  - CreateTags
                  - DeleteTags
                  - AssociateIamInstanceProfile
                  - ReplaceIamInstanceProfileAssociation
                  - DisassociateIamInstanceProfile
                  - PutBucketPolicy
                  - DeleteBucketPolicy
                  - DeleteBucket
                  # Lambda's names end in an API version.
                  - prefix: UpdateFunctionConfiguration
                  - prefix: DeleteFunction2
                  - prefix: CreateAlias
                  - prefix: UpdateAlias
                  - prefix: DeleteAlias
        ServiceCalls:
          Type: EventBridgeRule
          Properties:
            RuleName: !Sub ${AWS::StackName}-on-service-call
            Pattern:
              detail-type: [AWS API Call via CloudTrail]
              detail:
                eventSource:
                  - autoscaling.amazonaws.com
                  - ec2.amazonaws.com
                  - ecs.amazonaws.com
                  - kms.amazonaws.com
                  - sns.amazonaws.com
                  - sqs.amazonaws.com
                eventName:
                  - UpdateAutoScalingGroup
                  - DeleteAutoScalingGroup
                  - AttachInstances
                  - CreateLaunchTemplateVersion
                  - ModifyLaunchTemplate
                  - UpdateService
                  - DeleteService
                  - RevokeGrant
                  - RetireGrant
                  - SetQueueAttributes
                  - DeleteQueue
                  - SetTopicAttributes
                  - DeleteTopic
                  - RemovePermission
        # IAM's events arise in one region only; iam-events.yaml forwards them from there.
        ForwardedCalls:
          Type: EventBridgeRule
          Properties:
            RuleName: forwarded-calls
            EventBusName: !Ref Bus
            Pattern:
              detail-type: [AWS API Call via CloudTrail]

  # ---- Logs, alarms and the dashboard ----

  FunctionLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays
      Tags: [{Key: "settle:system", Value: !Ref "AWS::StackName"}]

  ApiLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Retain
    Properties:
      # Groups with this prefix share one entry of the account's policy for log delivery, whose size is limited.
      LogGroupName: !Sub /aws/vendedlogs/${AWS::StackName}-api-${Api}
      RetentionInDays: !Ref LogRetentionDays
      Tags: [{Key: "settle:system", Value: !Ref "AWS::StackName"}]

  StuckRunsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-alarm-stuck-runs
      AlarmDescription: A run could not finish cleaning up. `settle status` lists what is left.
      Namespace: Settle
      MetricName: RunsStuck
      Dimensions: [{Name: Installation, Value: !Ref "AWS::StackName"}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], []]

  RepairsHaltedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-alarm-repairs-halted
      AlarmDescription: Something keeps undoing the repair of a deployment, so its repairs have stopped.
      Namespace: Settle
      MetricName: RepairsHalted
      Dimensions: [{Name: Installation, Value: !Ref "AWS::StackName"}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], []]

  DriftChecksFailedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-alarm-drift-checks-failed
      AlarmDescription: A drift check failed, so drift may go unseen. `settle status` gives the cause.
      Namespace: Settle
      MetricName: DriftChecksFailed
      Dimensions: [{Name: Installation, Value: !Ref "AWS::StackName"}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], []]

  UnreadableItemsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-alarm-unreadable-items
      AlarmDescription: An item in the table could not be read, and was skipped. The log names it.
      Namespace: Settle
      MetricName: UnreadableItems
      Dimensions: [{Name: Installation, Value: !Ref "AWS::StackName"}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], []]

  DeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-alarm-dead-letters
      AlarmDescription: A request could not be handled, and waits in the dead-letter queue.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt DeadLetters.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], []]

  SilentReaperAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-alarm-silent-reaper
      AlarmDescription: The reaper has not swept for ten minutes, so a run whose execution dies will not end.
      Namespace: Settle
      MetricName: ReaperSweeps
      Dimensions: [{Name: Installation, Value: !Ref "AWS::StackName"}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], []]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      DashboardName: !Sub ${AWS::StackName}-${AWS::Region}
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Runs by outcome", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
              ["Settle", "RunsSucceeded", "Installation", "${AWS::StackName}"],
              ["Settle", "RunsFailed", "Installation", "${AWS::StackName}"],
              ["Settle", "RunsCancelled", "Installation", "${AWS::StackName}"],
              ["Settle", "RunsStuck", "Installation", "${AWS::StackName}"],
              ["Settle", "RunsSuperseded", "Installation", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Seconds, 90th percentile", "region": "${AWS::Region}", "stat": "p90", "metrics": [
              ["Settle", "RunSeconds", "Installation", "${AWS::StackName}"],
              ["Settle", "PropagationWaitSeconds", "Installation", "${AWS::StackName}"],
              ["Settle", "LeaseWaitSeconds", "Installation", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Drift and the reaper", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
              ["Settle", "DriftDetected", "Installation", "${AWS::StackName}"],
              ["Settle", "DriftChecksFailed", "Installation", "${AWS::StackName}"],
              ["Settle", "RepairsHalted", "Installation", "${AWS::StackName}"],
              ["Settle", "RunsReaped", "Installation", "${AWS::StackName}"],
              ["Settle", "ReaperSweeps", "Installation", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "HTTP requests", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
              ["AWS/ApiGateway", "Count", "ApiId", "${Api}"],
              ["AWS/ApiGateway", "4xx", "ApiId", "${Api}"],
              ["AWS/ApiGateway", "5xx", "ApiId", "${Api}"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Dead letters", "region": "${AWS::Region}", "stat": "Maximum", "metrics": [
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${DeadLetters.QueueName}"]]}},
          {"type": "log", "width": 12, "height": 6, "properties": {
            "title": "Errors", "region": "${AWS::Region}",
            "query": "SOURCE '${FunctionLogs}' | filter level = 'ERROR' | sort @timestamp desc | limit 50"}}
        ]}

Outputs:
  Endpoint:
    Description: The HTTP API, for SETTLE_ENDPOINT. Its routes lie below /v1.
    Value: !GetAtt Api.ApiEndpoint
  ApiId:
    Description: For the execute-api ARNs in callers' policies.
    Value: !Ref Api
  EventBusName:
    Description: Takes requests, and carries settle's own events.
    Value: !Ref Bus
  EventBusArn:
    Description: For events:PutEvents in callers' policies, and for iam-events.yaml.
    Value: !GetAtt Bus.Arn
  ServiceToken:
    Description: For Custom::SettleDeployment resources.
    Value: !GetAtt CloudformationFunction.Arn
    Export:
      Name: !Sub ${AWS::StackName}-ServiceToken
  StateMachineArn:
    Description: Its executions are named DEPLOYMENT_RUN_N.
    Value: !Ref StateMachine
  TableName:
    Description: Holds every deployment and run. Kept when the stack is deleted.
    Value: !Ref Table
  IamPath:
    Description: Every role, policy and profile is created below it.
    Value: !Sub /settle/${AWS::StackName}/${AWS::Region}/
  BoundaryArn:
    Description: The default permissions boundary. Kept when the stack is deleted.
    Value: !Ref Boundary
  LogGroupName:
    Description: The logs of all functions.
    Value: !Ref FunctionLogs
  DeadLetterQueueUrl:
    Description: Requests that could not be handled.
    Value: !Ref DeadLetters
