# One role in each of many accounts:
#   settle apply examples/many-accounts/auditor.yaml --each examples/many-accounts/accounts.csv
name: {join: [auditor-, {var: stage}, "-", {var: region}]}
account: {var: accountId}
region: {var: region}
roles:
  auditor:
    description: {join: ["Reads the queues of ", {var: stage}]}
    trust: [lambda.amazonaws.com]
    inlinePolicies:
      queues:
        Statement:
          Effect: Allow
          Action: sqs:GetQueueAttributes
          Resource: {join: ["arn:aws:sqs:", {var: region}, ":", {var: accountId}, ":*"]}
