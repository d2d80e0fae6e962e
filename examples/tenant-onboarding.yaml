# One deployment for each tenant: settle apply tenant-onboarding.yaml --var tenant=globex
# A worker reaches the tenant's data only by assuming a role that is made in the same run.
# Must exist first: an image (--var image=...) and a default VPC.
# Template parameters: none.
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
    # A change that breaks either of these is refused before any write.
    can:
      - {action: s3:GetObject, resource: {join: ["arn:", {var: partition}, ":s3:::tenant-data/", {var: tenant}, "/*"]}}
    cannot:
      - {action: "s3:Delete*"}
instanceProfiles:
  worker: {role: worker}
instances:
  worker:
    count: 2
    instanceProfile: worker
    imageId: {var: image}
    instanceType: t3.small
