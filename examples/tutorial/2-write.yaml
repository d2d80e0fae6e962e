# Step 2 of docs/tutorial.md: the role may also write invoices.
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
