# Step 5 of docs/tutorial.md: an instance, with a role and a profile of its own.
name: orders
roles:
  worker:
    namePrefix: orders-green-
    trust: [lambda.amazonaws.com]
    inlinePolicies:
      invoices:
        Statement:
          - Effect: Allow
            Action: [s3:GetObject, s3:PutObject]
            Resource: arn:aws:s3:::shop-invoices/*
  batch:
    trust: [ec2.amazonaws.com]
functions:
  api:
    functionName: orders-api
    role: worker
    aliases: [live]
instanceProfiles:
  batch: {role: batch}
instances:
  batch: {instanceProfile: batch, imageId: ami-0123456789abcdef0, instanceType: t3.micro}
