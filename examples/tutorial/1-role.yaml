# Step 1 of docs/tutorial.md: a role that may read invoices.
name: orders
roles:
  worker:
    namePrefix: orders-blue-
    trust: [lambda.amazonaws.com]
    inlinePolicies:
      invoices:
        Statement:
          - Effect: Allow
            Action: [s3:GetObject]
            Resource: arn:aws:s3:::shop-invoices/*
