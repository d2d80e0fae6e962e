# The examples of the first release. Never edit these: their stored form is pinned.
name: reporting
roles:
  reporting:
    name: reporting
    adopt: true
    retain: true # destroying the deployment leaves the role in place
    trust: [lambda.amazonaws.com]
    policies:
      - {join: ["arn:", {var: partition}, ":iam::aws:policy/service-role/AWSLambdaBasicExecutionRole"]}
---
name: old-fleet
vars:
  instance: i-0123456789abcdef0
roles:
  managed:
    trust: [ec2.amazonaws.com]
    policies:
      - {join: ["arn:", {var: partition}, ":iam::aws:policy/AmazonSSMManagedInstanceCore"]}
instanceProfiles:
  managed: {role: managed}
associations:
  old-fleet:
    instanceIds: [{var: instance}]
    instanceProfile: managed
---
name: legacy-logs
policies:
  write-logs:
    document:
      Version: "2012-10-17"
      Statement:
        - Effect: Allow
          Action: [logs:CreateLogStream, logs:PutLogEvents]
          Resource: {join: ["arn:", {var: partition}, ":logs:*:", {var: accountId}, ":log-group:/legacy-app:*"]}
attachments:
  logs:
    role: legacy-app
    policies: [write-logs]
  batch:
    user: legacy-batch
    policies: [write-logs]
  operators:
    group: legacy-operators
    policies: [write-logs]
---
name: bastion
vars:
  image: ami-0123456789abcdef0
tags: {purpose: bastion}
roles:
  bastion:
    trust: [ec2.amazonaws.com]
    policies:
      - {join: ["arn:", {var: partition}, ":iam::aws:policy/AmazonSSMManagedInstanceCore"]}
instanceProfiles:
  bastion: {role: bastion}
instances:
  bastion:
    instanceProfile: bastion
    imageId: {var: image}
    instanceType: [t3.micro, t3a.micro] # the second when the first is sold out
    tags: {Name: bastion}
---
name: asset-reader
vars:
  bucket: shop-assets
roles:
  reader:
    trust: [lambda.amazonaws.com]
bucketGrants:
  assets:
    bucket: {var: bucket}
    role: reader
    actions: [s3:GetObject, s3:ListBucket]
    prefixes: [public/]
---
name: metrics
options:
  onDrift: repair
policies:
  publish:
    document:
      Version: "2012-10-17"
      Statement:
        - Effect: Allow
          Action: cloudwatch:PutMetricData
          Resource: "*"
          Condition:
            StringEquals:
              cloudwatch:namespace: Shop
roles:
  agent:
    trust: [ec2.amazonaws.com]
    policies: [publish]
---
name: checkout-task
vars:
  table: checkout
roles:
  execution:
    trustPolicy: &tasks-of-this-account
      Version: "2012-10-17"
      Statement:
        - Effect: Allow
          Principal: {Service: ecs-tasks.amazonaws.com}
          Action: sts:AssumeRole
          Condition:
            StringEquals:
              aws:SourceAccount: {var: accountId}
    policies:
      - {join: ["arn:", {var: partition}, ":iam::aws:policy/service-role/AmazonECSTaskExecutionRolePolicy"]}
  task:
    trustPolicy: *tasks-of-this-account
    inlinePolicies:
      table:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:Query]
            Resource:
              join: ["arn:", {var: partition}, ":dynamodb:", {var: region}, ":", {var: accountId}, ":table/", {var: table}]
---
name: eight-policies
policies:
  sqs: {document: {Version: "2012-10-17", Statement: [{Effect: Allow, Action: "sqs:ListQueues", Resource: "*"}]}}
  sns: {document: {Version: "2012-10-17", Statement: [{Effect: Allow, Action: "sns:ListTopics", Resource: "*"}]}}
  ec2: {document: {Version: "2012-10-17", Statement: [{Effect: Allow, Action: "ec2:DescribeTags", Resource: "*"}]}}
  logs: {document: {Version: "2012-10-17", Statement: [{Effect: Allow, Action: "logs:DescribeLogGroups", Resource: "*"}]}}
  kms: {document: {Version: "2012-10-17", Statement: [{Effect: Allow, Action: "kms:ListAliases", Resource: "*"}]}}
  ecr: {document: {Version: "2012-10-17", Statement: [{Effect: Allow, Action: "ecr:DescribeRepositories", Resource: "*"}]}}
  ssm: {document: {Version: "2012-10-17", Statement: [{Effect: Allow, Action: "ssm:DescribeParameters", Resource: "*"}]}}
  cloudwatch: {document: {Version: "2012-10-17", Statement: [{Effect: Allow, Action: "cloudwatch:ListMetrics", Resource: "*"}]}}
roles:
  auditor:
    trust: [ec2.amazonaws.com]
    policies: [sqs, sns, ec2, logs, kms, ecr, ssm, cloudwatch]
---
name: orders-pods
vars:
  queue: orders
policies:
  consume:
    document:
      Version: "2012-10-17"
      Statement:
        - Effect: Allow
          Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
          Resource: {join: ["arn:", {var: partition}, ":sqs:", {var: region}, ":", {var: accountId}, ":", {var: queue}]}
          Condition:
            StringEquals:
              aws:PrincipalTag/kubernetes-namespace: orders
              aws:PrincipalTag/kubernetes-service-account: worker
roles:
  worker:
    trust: [pods.eks.amazonaws.com]
    policies: [consume]
---
name: orders
roles:
  worker:
    namePrefix: orders-blue-
    trust: [lambda.amazonaws.com]
    policies: ["arn:aws:iam::aws:policy/service-role/AWSLambdaBasicExecutionRole"]
functions:
  api: {functionName: orders-api, role: worker, aliases: [live]}
---
name: orders
roles:
  worker:
    namePrefix: orders-green-
    trust: [lambda.amazonaws.com]
    policies: ["arn:aws:iam::aws:policy/service-role/AWSLambdaBasicExecutionRole"]
functions:
  api: {functionName: orders-api, role: worker, aliases: [live]}
---
name: site-deploy
vars:
  repository: example-org/site
  bucket: example-site
  bucketArn: {join: ["arn:", {var: partition}, ":s3:::", {var: bucket}]}
roles:
  deploy:
    name: site-deploy # fixed, because the workflow names it
    description: Publishes the site from GitHub Actions
    trust:
      - oidc: {join: ["arn:", {var: partition}, ":iam::", {var: accountId}, ":oidc-provider/token.actions.githubusercontent.com"]}
        subjects:
          - {join: ["repo:", {var: repository}, ":ref:refs/heads/main"]}
    inlinePolicies:
      publish:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: s3:ListBucket
            Resource: {var: bucketArn}
          - Effect: Allow
            Action: [s3:PutObject, s3:DeleteObject]
            Resource: {join: [{var: bucketArn}, "/*"]}
---
name: {join: [tenant-, {var: tenant}]}
vars:
  tenant: acme
  image: ami-0123456789abcdef0
tags:
  tenant: {var: tenant}
policies:
  data:
    document:
      Version: "2012-10-17"
      Statement:
        - Effect: Allow
          Action: [s3:GetObject, s3:PutObject]
          Resource: {join: ["arn:", {var: partition}, ":s3:::tenant-data/", {var: tenant}, "/*"]}
roles:
  worker:
    path: /tenants/
    trust: [ec2.amazonaws.com]
    inlinePolicies:
      reach-data:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Resource: {arnOf: roles.data}
  data:
    path: /tenants/
    trust: [{arnOf: roles.worker}]
    policies: [data]
    maxSessionDuration: 2h
instanceProfiles:
  worker: {role: worker}
instances:
  worker:
    count: 2
    instanceProfile: worker
    imageId: {var: image}
    instanceType: t3.small
---
name: web-fleet
tags: {team: storefront}
policies:
  read-assets:
    document:
      Version: "2012-10-17"
      Statement:
        - {Effect: Allow, Action: "s3:GetObject", Resource: "arn:aws:s3:::shop-assets/*"}
roles:
  web:
    trust: [ec2.amazonaws.com]
    policies: [read-assets, "arn:aws:iam::aws:policy/AmazonSSMManagedInstanceCore"]
    inlinePolicies:
      boot-secrets:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "s3:GetObject", Resource: "arn:aws:s3:::shop-secrets/web/*"}
instanceProfiles:
  web: {role: web}
instances:
  front: {count: 2, instanceProfile: web, imageId: ami-0123456789abcdef0, instanceType: t3.micro}
  back: {count: 3, instanceProfile: web, imageId: ami-0123456789abcdef0, instanceType: t3.small}
