# Step 4 of docs/tutorial.md: a new prefix, and so a new role in place of the old one.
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
functions:
  api:
    functionName: orders-api
    role: worker
    aliases: [live]
