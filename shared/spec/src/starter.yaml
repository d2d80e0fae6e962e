# Check this with `settle validate FILE`, preview it with `settle plan FILE`, and run it with `settle apply FILE`.
# For completion in an editor, run `settle schema > settle.schema.json` and make this the first line:
#   "# yaml-language-server: $schema=settle.schema.json"
name: {join: [my-app-, {var: stage}]} # each stage is a deployment of its own
vars:
  stage: dev # override with --var stage=prod
tags:
  stage: {var: stage}

policies:
  read-config:
    document:
      Version: "2012-10-17"
      Statement:
        - Effect: Allow
          Action: s3:GetObject
          Resource: {join: ["arn:", {var: partition}, ":s3:::my-app-config/", {var: stage}, "/*"]}

roles:
  app:
    trust: [ec2.amazonaws.com]
    policies: [read-config] # keys from above, or ARNs

instanceProfiles:
  app: {role: app}

# Instances start only when the role and its policies are ready. They cost money, so they begin commented out.
# instances:
#   web:
#     count: 2
#     instanceProfile: app
#     # A newer image behind this name replaces no instance. To roll the group, pin an AMI id and change it.
#     imageId: resolve:ssm:/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64
#     instanceType: t3.micro
