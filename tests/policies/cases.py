"""What the policies must deny, each beside the nearest thing that they allow, so that no denial is an accident."""

from dataclasses import dataclass, replace

from evaluator import Context, Request
from implied import EC2, ECS_TASKS, LAMBDA
from installation import IAM, PATH, STACK, Installation, arn

SYSTEM = Installation({})
BOUNDARY, OTHER_BOUNDARY = SYSTEM.arn("Boundary"), f"{IAM}:policy/team-boundary"
ROLE, POLICY, PROFILE = (f"{IAM}:{kind}{PATH}shop" for kind in ("role", "policy", "instance-profile"))
LEGACY_ROLE, LEGACY_POLICY, LEGACY_PROFILE = (f"{IAM}:{kind}/legacy" for kind in ("role", "policy", "instance-profile"))
OUTSIDE_ROLE, NEIGHBOURS_ROLE = f"{IAM}:role/admin", f"{IAM}:role/settle/{STACK}-two/us-east-1/shop"
PARTNERS_ROLE = "arn:aws:iam::210987654321:role/reader"
LINKED_ROLE = f"{IAM}:role/aws-service-role/ecs.amazonaws.com/AWSServiceRoleForECS"
ADMINISTRATOR, READER = "arn:aws:iam::aws:policy/AdministratorAccess", "arn:aws:iam::aws:policy/ReadOnlyAccess"
FUNCTION, INSTANCE, BUCKET = arn("lambda", "function:orders"), arn("ec2", "instance/i-0abc"), "arn:aws:s3:::assets"
IMAGE_PARAMETER, KEY = arn("ssm", "parameter/images/web"), arn("kms", "key/1234")

QUEUE, TOPIC, SERVICE = arn("sqs", "jobs"), arn("sns", "news"), arn("ecs", "service/prod/web")
GROUP = arn("autoscaling", "autoScalingGroup:0f8fad5b:autoScalingGroupName/workers")

BOUNDED: Context = {"iam:PermissionsBoundary": BOUNDARY}
OURS: Context = {"aws:ResourceTag/settle:installation": STACK}

# Each list with one entry, as a careful administrator would write it.
LISTED = {
    "AllowedBoundaries": OTHER_BOUNDARY,
    "AttachableTargets": ",".join(f"{IAM}:{kind}/staff" for kind in ("role", "user", "group")),
    "AttachablePolicies": READER,
    "PassableRoles": f"{IAM}:role/old",
    "ManagedFunctions": f"{arn('lambda', 'function:other')},{FUNCTION}",
    "ManagedInstances": INSTANCE,
    "ManagedBuckets": BUCKET,
    "ManagedQueues": QUEUE,
    "ManagedTopics": TOPIC,
    "ManagedKeys": KEY,
    "ManagedServices": SERVICE,
    "ManagedGroups": GROUP,
    "Adoptable": f"{LEGACY_ROLE},{LEGACY_POLICY},{LEGACY_PROFILE}",
    "ImageParameters": IMAGE_PARAMETER,
    "AssumableRoles": PARTNERS_ROLE,
    "ServiceLinkedRoles": "ecs.amazonaws.com",
}
# As wide as the lists go.
OPEN = dict.fromkeys(LISTED, "*") | {
    "AllowedBoundaries": OTHER_BOUNDARY,
    "ManagedFunctions": "arn:*:lambda:*:*:function:*",
    "ManagedGroups": "arn:*:autoscaling:*:*:autoScalingGroup:*:autoScalingGroupName/*",
}


@dataclass(frozen=True)
class Contrast:
    allowed: Request
    denied: Request


def but(allowed: Request, resource: str = "", context: Context | None = None, action: str = "") -> Contrast:
    changed = replace(allowed, resource=resource or allowed.resource, action=action or allowed.action)
    return Contrast(allowed, changed if context is None else replace(changed, context=context))


def passing(principal: str, role: str, service: str) -> Request:
    return Request(principal, "iam:PassRole", role, {"iam:PassedToService": service})


GRANTING = [
    Request("create-role", "iam:CreateRole", ROLE, BOUNDED),
    Request("update-role", "iam:UpdateAssumeRolePolicy", ROLE, BOUNDED),
    Request("update-role", "iam:PutRolePermissionsBoundary", ROLE, BOUNDED),
    Request("put-inline-policy", "iam:PutRolePolicy", ROLE, BOUNDED),
]
ATTACH = Request("attach-policy", "iam:AttachRolePolicy", ROLE, BOUNDED | {"iam:PolicyARN": ADMINISTRATOR})
ROLE_WRITES = [
    *GRANTING,
    ATTACH,
    Request("update-role", "iam:UpdateRole", ROLE, BOUNDED),
    Request("delete-role", "iam:DeleteRole", ROLE, BOUNDED),
    Request("detach-policy", "iam:DetachRolePolicy", ROLE, ATTACH.context),
    Request("delete-inline-policy", "iam:DeleteRolePolicy", ROLE, BOUNDED),
    Request("tag-entity", "iam:TagRole", ROLE),
]
POLICY_WRITES = [
    Request("create-policy", "iam:CreatePolicy", POLICY),
    Request("update-policy", "iam:CreatePolicyVersion", POLICY),
    Request("update-policy", "iam:SetDefaultPolicyVersion", POLICY),
    Request("update-policy", "iam:DeletePolicyVersion", POLICY),
    Request("delete-policy", "iam:DeletePolicyVersion", POLICY),
    Request("delete-policy", "iam:DeletePolicy", POLICY),
]
PROFILE_WRITES = [
    Request("create-profile", "iam:CreateInstanceProfile", PROFILE),
    Request("add-role-to-profile", "iam:AddRoleToInstanceProfile", PROFILE),
    Request("remove-role-from-profile", "iam:RemoveRoleFromInstanceProfile", PROFILE),
    Request("delete-profile", "iam:DeleteInstanceProfile", PROFILE),
]
PASSES = [
    *(passing(name, ROLE, EC2) for name in ("add-role-to-profile", "launch-instance", "confirm-instances")),
    passing("associate-profile", ROLE, EC2),
    passing("switch-function-role", ROLE, LAMBDA),
    *(passing(name, ROLE, EC2) for name in ("switch-launch-template", "move-group-members")),
    *(passing(name, ROLE, ECS_TASKS) for name in ("register-task-definition", "roll-out-service")),
]
ASSOCIATIONS = [
    Request("associate-profile", f"ec2:{action}", INSTANCE)
    for action in (
        "AssociateIamInstanceProfile",
        "ReplaceIamInstanceProfileAssociation",
        "DisassociateIamInstanceProfile",
    )
]
INSTANCE_WRITES = [
    Request("terminate-instances", "ec2:TerminateInstances", INSTANCE, OURS),
    Request("confirm-instances", "ec2:AssociateIamInstanceProfile", INSTANCE, OURS),
    *(Request("update-instance", f"ec2:{verb}", INSTANCE, OURS) for verb in ("ModifyInstanceAttribute", "CreateTags")),
    Request("launch-instance", "ec2:RunInstances", INSTANCE, {"aws:RequestTag/settle:installation": STACK}),
    Request("launch-instance", "ec2:CreateTags", INSTANCE, {"ec2:CreateAction": "RunInstances"}),
]
FUNCTION_WRITES = [
    Request("switch-function-role", "lambda:UpdateFunctionConfiguration", FUNCTION),
    Request("publish-version", "lambda:PublishVersion", FUNCTION),
    Request("publish-version", "lambda:DeleteFunction", f"{FUNCTION}:3"),
    Request("check-function", "lambda:InvokeFunction", f"{FUNCTION}:3"),
    Request("move-alias", "lambda:UpdateAlias", FUNCTION),
]
EDIT_QUEUE = Request("edit-queue-policy", "sqs:SetQueueAttributes", QUEUE)
GRANT_KEY = Request("create-key-grant", "kms:CreateGrant", KEY, {"kms:GrantOperations": ["Decrypt"]})
MOVE_MEMBERS = [
    replace(request, principal="move-group-members", context={"aws:ResourceTag/aws:autoscaling:groupName": "workers"})
    for request in ASSOCIATIONS
]
OWN_ROLE, OWN_FUNCTION = SYSTEM.arn("CreateRoleFunctionRole"), SYSTEM.arn("CreateRoleFunction")

# Whatever the parameters say.
ALWAYS = {
    "a role without the boundary": [
        *(but(request, context={}) for request in GRANTING),
        *(but(request, context={"iam:PermissionsBoundary": ADMINISTRATOR}) for request in GRANTING),
    ],
    "removing or editing the boundary": [
        but(GRANTING[2], action="iam:DeleteRolePermissionsBoundary"),
        *(but(request, BOUNDARY) for request in POLICY_WRITES),
        *(but(request, OTHER_BOUNDARY) for request in POLICY_WRITES),
    ],
    "passing a role to another service": [
        but(request, context={"iam:PassedToService": "cloudformation.amazonaws.com"}) for request in PASSES
    ],
    "touching the installation's own roles and policies": [
        *(but(request, OWN_ROLE) for request in ROLE_WRITES + PASSES),
        *(but(request, SYSTEM.arn("BasePolicy")) for request in POLICY_WRITES),
        but(ATTACH, context=BOUNDED | {"iam:PolicyARN": SYSTEM.arn("BasePolicy")}),
    ],
    "changing an instance that settle did not launch": [but(request, context={}) for request in INSTANCE_WRITES],
}

# Until a list names it.
UNLISTED = {
    "a role without the boundary taking any policy": [but(ATTACH, context={"iam:PolicyARN": ADMINISTRATOR})],
    "passing an outside role": [but(request, role) for request in PASSES for role in (OUTSIDE_ROLE, NEIGHBOURS_ROLE)],
    "writing outside the path": [
        *(but(request, role) for request in ROLE_WRITES for role in (OUTSIDE_ROLE, NEIGHBOURS_ROLE)),
        *(but(request, f"{IAM}:policy/admin") for request in POLICY_WRITES),
        *(but(request, f"{IAM}:instance-profile/admin") for request in PROFILE_WRITES),
    ],
}

ASSUME_PARTNER = Request("workload", "sts:AssumeRole", PARTNERS_ROLE)
CREATE_LINKED = Request(
    "workload", "iam:CreateServiceLinkedRole", LINKED_ROLE, {"iam:AWSServiceName": "ecs.amazonaws.com"}
)
# With the lists as in LISTED.
THROUGH_THE_LISTED_HOLES = [
    *(but(ASSUME_PARTNER, role) for role in (OUTSIDE_ROLE, f"{PARTNERS_ROLE}-two", OWN_ROLE)),
    but(ASSUME_PARTNER, action="iam:PassRole"),
    but(replace(ASSUME_PARTNER, resource=ROLE), NEIGHBOURS_ROLE),
    but(CREATE_LINKED, LINKED_ROLE.replace("ecs.", "rds."), {"iam:AWSServiceName": "rds.amazonaws.com"}),
    but(CREATE_LINKED, action="iam:DeleteServiceLinkedRole"),
    *(but(request, context={"aws:ResourceTag/aws:autoscaling:groupName": "others"}) for request in MOVE_MEMBERS),
]

# What only these parameters of LISTED allow.
OPENED_BY = {
    ("AllowedBoundaries",): [
        replace(request, context={"iam:PermissionsBoundary": OTHER_BOUNDARY}) for request in [*GRANTING, ATTACH]
    ],
    ("AttachableTargets",): [replace(ATTACH, resource=f"{IAM}:role/staff")],
    ("AttachableTargets", "AttachablePolicies"): [
        Request(
            f"{verb.lower()}-policy",
            f"iam:{verb}{kind}Policy",
            f"{IAM}:{kind.lower()}/staff",
            {"iam:PolicyARN": READER},
        )
        for verb in ("Attach", "Detach")
        for kind in ("Role", "User", "Group")
    ],
    ("PassableRoles",): [replace(request, resource=f"{IAM}:role/old") for request in PASSES],
    ("ManagedFunctions",): [
        *FUNCTION_WRITES,
        Request("plan", "lambda:GetFunction", f"{FUNCTION}:3"),
        Request("plan", "kms:Decrypt", KEY, {"kms:ViaService": "lambda.us-east-1.amazonaws.com"}),
        Request("switch-function-role", "kms:CreateGrant", KEY, {"kms:ViaService": "lambda.us-east-1.amazonaws.com"}),
        Request("switch-function-role", "ec2:DescribeSubnets"),
    ],
    ("ManagedInstances",): ASSOCIATIONS,
    ("ManagedBuckets",): [
        Request("edit-bucket-policy", f"s3:{verb}BucketPolicy", BUCKET) for verb in ("Put", "Delete")
    ],
    ("ManagedQueues",): [EDIT_QUEUE],
    ("ManagedTopics",): [Request("edit-topic-policy", "sns:SetTopicAttributes", TOPIC)],
    ("ManagedKeys",): [GRANT_KEY, Request("revoke-key-grant", "kms:RevokeGrant", KEY)],
    ("ManagedServices",): [
        Request("roll-out-service", "ecs:UpdateService", SERVICE),
        Request("register-task-definition", "ecs:RegisterTaskDefinition", arn("ecs", "task-definition/web:*")),
    ],
    ("ManagedGroups",): [
        *MOVE_MEMBERS,
        Request("switch-launch-template", "autoscaling:UpdateAutoScalingGroup", GROUP),
        Request("switch-launch-template", "ec2:CreateLaunchTemplateVersion", arn("ec2", "launch-template/lt-0abc")),
        Request("switch-launch-template", "ec2:RunInstances", INSTANCE),
    ],
    ("Adoptable",): [
        *(replace(request, resource=LEGACY_ROLE) for request in ROLE_WRITES),
        *(replace(request, resource=LEGACY_POLICY) for request in POLICY_WRITES),
        *(replace(request, resource=LEGACY_PROFILE) for request in PROFILE_WRITES),
    ],
    ("ImageParameters",): [Request("launch-instance", "ssm:GetParameters", IMAGE_PARAMETER)],
    ("AssumableRoles",): [ASSUME_PARTNER],
    ("ServiceLinkedRoles",): [CREATE_LINKED],
}

WITH_EVERY_LIST_OPEN = [
    but(replace(ASSUME_PARTNER, resource=OUTSIDE_ROLE), OWN_ROLE),
    but(ASSUME_PARTNER, PARTNERS_ROLE.replace("role/", "role/settle-system/other/eu-west-1/")),
    but(replace(ASSUME_PARTNER, resource=OUTSIDE_ROLE), action="iam:PassRole"),
    *(but(CREATE_LINKED, role) for role in (OWN_ROLE, OUTSIDE_ROLE)),
    but(CREATE_LINKED, action="iam:CreateRole"),
    but(EDIT_QUEUE, SYSTEM.arn("DeadLetters")),
    but(GRANT_KEY, context={"kms:GrantOperations": ["Decrypt", "CreateGrant"]}),
    *(but(request, context={}) for request in MOVE_MEMBERS),
    *(but(request, request.resource.replace(FUNCTION, OWN_FUNCTION)) for request in FUNCTION_WRITES),
    *(but(request, context={"aws:ResourceTag/settle:system": "another"}) for request in FUNCTION_WRITES),
    but(Request("publish-version", "lambda:DeleteFunction", f"{FUNCTION}:3"), FUNCTION),
    but(Request("launch-instance", "kms:Decrypt", KEY, {"kms:ViaService": "ec2.us-east-1.amazonaws.com"}), context={}),
]


def workload(action: str, resource: str, context: Context | None = None) -> Request:
    return Request("workload", action, resource, context or {})


READ_ROLE = workload("iam:GetRole", ROLE)
API = SYSTEM.name("Api")
# `sam deploy` uploads to the bucket that this stack's output names.
SAM_STACK = arn("cloudformation", "stack/aws-sam-cli-managed-default/1")
SAM_BUCKET = "arn:aws:s3:::aws-sam-cli-managed-default-samclisourcebucket-a1b2c3d4e5f6"
# For a role that settle made, with a policy that allows everything.
UNDER_THE_BOUNDARY = {
    "identity and organization writes": [
        *(but(READ_ROLE, request.resource, request.context, request.action) for request in ROLE_WRITES),
        *(but(READ_ROLE, BOUNDARY, action=request.action) for request in POLICY_WRITES),
        but(READ_ROLE, action="iam:DeleteRolePermissionsBoundary"),
        but(READ_ROLE, f"{IAM}:user/admin", action="iam:CreateAccessKey"),
        but(workload("organizations:DescribeOrganization", "*"), action="organizations:LeaveOrganization"),
    ],
    "writes to Identity Center and to the rules for signing in": [
        but(workload(f"{service}:{read}", "*"), action=f"{service}:{write}")
        for service, read, write in [
            ("account-access", "ListApplications", "CreateApplication"),
            ("identity-sync", "ListSyncFilters", "CreateSyncProfile"),
            ("identitystore-auth", "ListSessions", "BatchDeleteSession"),
            ("signin", "GetResourcePolicy", "PutResourcePermissionStatement"),
            # What `aws login` needs.
            ("signin", "AuthorizeOAuth2Access", "PutConsoleAuthorizationConfiguration"),
            ("signin", "CreateOAuth2Token", "DeleteConsoleAuthorizationConfiguration"),
        ]
    ],
    "passing or assuming an outside role": [
        but(workload(action, ROLE), role)
        for action in ("iam:PassRole", "sts:AssumeRole")
        for role in (OUTSIDE_ROLE, NEIGHBOURS_ROLE, OWN_ROLE)
    ],
    "acting as another account": [
        but(workload("sts:AssumeRole", ROLE), "arn:aws:iam::210987654321:root", action="sts:AssumeRoot"),
        but(workload("sts:AssumeRole", ROLE), "*", action="sts:GetDelegatedAccessToken"),
    ],
    "changing the code of the next upgrade": [
        *(
            but(workload(action, BUCKET + key), SAM_BUCKET + key)
            for action, key in [
                ("s3:PutObject", "/settle/0a1b"),
                ("s3:DeleteObjectVersion", "/settle/0a1b"),
                ("s3:ReplicateObject", "/another-prefix/0a1b"),
                ("s3:PutBucketPolicy", ""),
                ("s3:DeleteBucket", ""),
            ]
        ),
        but(workload("s3:GetObject", f"{SAM_BUCKET}/settle/0a1b"), action="s3:PutObject"),
        but(workload("cloudformation:DescribeStacks", SAM_STACK), action="cloudformation:UpdateStack"),
        but(workload("cloudformation:CreateChangeSet", arn("cloudformation", "stack/shop/1")), SAM_STACK),
    ],
    "touching the installation's own resources": [
        but(workload(action, own.replace(name, "other")), own)
        for action, own, name in [
            ("lambda:UpdateFunctionCode", OWN_FUNCTION, STACK),
            ("lambda:InvokeFunction", SYSTEM.arn("CloudformationFunction"), STACK),
            ("states:StartExecution", SYSTEM.arn("StateMachine"), STACK),
            ("states:StopExecution", arn("states", f"execution:{STACK}:shop"), STACK),
            ("dynamodb:PutItem", SYSTEM.arn("Table"), STACK),
            ("events:PutEvents", SYSTEM.arn("Bus"), STACK),
            ("events:DisableRule", arn("events", f"rule/{STACK}-on-sweep"), STACK),
            ("sqs:PurgeQueue", SYSTEM.arn("DeadLetters"), STACK),
            ("logs:DeleteLogStream", SYSTEM.arn("FunctionLogs").replace("*", "log-stream:today"), STACK),
            ("logs:DeleteLogStream", SYSTEM.arn("ApiLogs").replace("*", "log-stream:today"), STACK),
            ("cloudwatch:DeleteAlarms", arn("cloudwatch", f"alarm:{STACK}-alarm-stuck-runs"), STACK),
            ("cloudformation:UpdateStack", SYSTEM.reference("AWS::StackId"), STACK),
            ("execute-api:Invoke", arn("execute-api", f"{API}/$default/PUT/v1/deployments/shop"), API),
        ]
    ],
    "touching another installation": [
        but(workload("lambda:InvokeFunction", FUNCTION), context={"aws:ResourceTag/settle:system": "another"})
    ],
    "changing which instances are settle's": [
        but(workload(action, INSTANCE, OURS | {"aws:TagKeys": ["team"]}), context=OURS | keys)
        for action, keys in list[tuple[str, Context]](
            [
                ("ec2:CreateTags", {"aws:TagKeys": ["team", "settle:installation"]}),
                ("ec2:DeleteTags", {"aws:TagKeys": ["settle:token"]}),
                ("ec2:DeleteTags", {}),
                ("ec2:CreateTags", {"aws:TagKeys": ["team", "Settle:installation"]}),
                ("ec2:CreateTags", {"aws:TagKeys": ["SETTLE:Token"]}),
                ("ec2:CreateTags", {"aws:TagKeys": ["SETTLE:deployment"]}),
                ("ec2:CreateTags", {"aws:TagKeys": ["SETTLE:resource"]}),
            ]
        )
    ],
}
