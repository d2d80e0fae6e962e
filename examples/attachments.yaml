# A policy on a role that something else owns. Destroying this detaches it and leaves the role.
# Must exist first: the role legacy-app.
# Template parameters: AttachableTargets lists that role's ARN; unless the role has the installation's boundary,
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
