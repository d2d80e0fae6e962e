# A policy on a role, a user and a group that something else owns. Destroying this detaches it and leaves them.
# Must exist first: the role legacy-app, the user legacy-batch and the group legacy-operators.
# Template parameters: AttachableTargets lists their ARNs; for those without the installation's boundary,
# AttachablePolicies covers the new policy, as arn:aws:iam::*:policy/settle/* does.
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
