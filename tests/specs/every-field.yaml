# Uses every field of the format once or more. For reading only: what it names does not exist.
$schema: settle.schema.json
version: 1
name: every-field
account: "123456789012"
region: eu-west-1
tags: {team: storefront}
vars: {stage: dev}
options:
  {deadline: 15m, settle: 12s, drain: 90, retire: manual, allowGap: true, onDrift: ignore, strict: true,
   bake: {time: 5m, alarms: [checkout-errors]}}
policies:
  read:
    name: shop-read
    path: /shop/
    adopt: true
    retain: true
    protect: true
    tags: {tier: data}
    description: Reads assets
    ignore: [resource-mismatch]
    document:
      Version: "2012-10-17"
      Id: read
      Statement:
        - Sid: Read
          Effect: Allow
          Action: [s3:GetObject, s3:ListBucket]
          Resource: [{join: ["arn:aws:s3:::assets-", {var: stage}]}, "arn:aws:s3:::home/${aws:username}/*"]
          Condition: {Bool: {aws:SecureTransport: true}}
        - Effect: Deny
          NotAction: s3:*
          NotResource: {join: [{arnOf: roles.app}, "*"]}
  spare:
    namePrefix: spare-
    document: {Statement: {Effect: Allow, Action: iam:GetRole, Resource: {arnOf: roles.app}}}
roles:
  app:
    name: shop-app
    path: /web/
    adopt: true
    retain: true
    protect: true
    tags: {tier: web}
    description: Serves the shop
    maxSessionDuration: 2h
    acceptBoundary: true
    ignore: [unknown-action, broad-grant]
    can: [{action: s3:GetObject, resource: "arn:aws:s3:::assets-dev/logo.png", context: {aws:SecureTransport: true}}]
    cannot: {action: iam:PassRole, resource: {arnOf: roles.app}, context: {iam:PassedToService: []}}
    permissionsBoundary: arn:aws:iam::123456789012:policy/web-boundary
    trust:
      - ec2.amazonaws.com
      - lambda.amazonaws.com
      - oidc: arn:aws:iam::123456789012:oidc-provider/token.actions.githubusercontent.com
        subjects: ["repo:example-org/shop:*"]
        audience: shop
    policies: [read, "arn:aws:iam::aws:policy/AmazonSSMManagedInstanceCore"]
    inlinePolicies:
      queues: {Statement: [{Effect: Allow, Action: sqs:ListQueues, Resource: "*"}]}
  helper:
    namePrefix: helper-
    trustPolicy:
      Statement:
        - Effect: Allow
          Action: sts:AssumeRole
          Principal:
            AWS: [{arnOf: roles.app}, "210987654321"]
            Service: ecs-tasks.amazonaws.com
            Federated: accounts.google.com
            CanonicalUser: 79a59df900b949e55d96a1e698fbaced
instanceProfiles:
  app: {role: app, name: shop-app, path: /web/, adopt: true, retain: true, protect: true, tags: {tier: web}}
  other: {role: "arn:aws:iam::123456789012:role/legacy", namePrefix: other-}
instances:
  web:
    count: 3
    instanceProfile: app
    imageId: resolve:ssm:/shop/image
    instanceType: [t3.micro, t3a.micro]
    subnetIds: [subnet-0a1b2c3d, subnet-1a2b3c4d]
    securityGroupIds: [sg-0a1b2c3d]
    keyName: ops key
    userData: |
      #!/bin/sh
      echo "${HOME}"
    rootVolume: {size: 20, type: gp3, iops: 3000, throughput: 125, encrypted: true, kmsKeyId: alias/ebs, deviceName: /dev/xvda}
    launchTemplate: {name: web, version: $Latest}
    metadataOptions: {httpTokens: optional, hopLimit: 2}
    waitFor: statusOk
    tags: {Name: "web, front"}
    retain: true
    protect: true
  batch:
    launchTemplate: {id: lt-0123456789abcdef0, version: 3}
functions:
  api:
    functionName: arn:aws:lambda:eu-west-1:123456789012:function:orders-api
    role: app
    aliases: [live]
    check: {payload: {ping: true, tries: 2, zip: "01234"}}
attachments:
  to-role: {role: "arn:aws:iam::123456789012:role/old/legacy-app", policies: [read]}
  to-user: {user: ci, policies: [spare]}
  to-group: {group: readers, policies: [read]}
associations:
  old: {instanceIds: [i-0123456789abcdef0], instanceProfile: other}
bucketGrants:
  assets: {bucket: shop-assets, role: app, actions: [s3:GetObject], prefixes: [public/]}
queueGrants:
  jobs: {queue: "arn:aws:sqs:eu-west-1:123456789012:jobs.fifo", role: app, actions: [sqs:SendMessage]}
topicGrants:
  news: {topic: news, role: app, actions: [sns:Publish]}
keyGrants:
  data: {key: 1234abcd-12ab-34cd-56ef-1234567890ab, role: app, operations: [GenerateDataKey, Decrypt]}
services:
  web: {cluster: prod, serviceName: web, taskRole: "arn:aws:iam::123456789012:role/web", executionRole: "arn:aws:iam::123456789012:role/pull"}
autoScalingGroups:
  workers: {groupName: workers, instanceProfile: app}
