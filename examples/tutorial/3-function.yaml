# Step 3 of docs/tutorial.md: the function that create-function.sh made runs as the role.
name: orders
roles:
  worker:
    namePrefix: orders-blue-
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
