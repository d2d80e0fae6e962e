# The two roles of an ECS task: one that starts it, and one that its code runs as.
# Must exist first: nothing. Afterwards, put their ARNs in the task definition.
# Template parameters: none.
name: checkout-task
vars:
  table: checkout
roles:
  execution:
    trustPolicy: &tasks-of-this-account
      Version: "2012-10-17"
      Statement:
        - Effect: Allow
          Principal: {Service: ecs-tasks.amazonaws.com}
          Action: sts:AssumeRole
          Condition:
            StringEquals:
              aws:SourceAccount: {var: accountId}
    policies:
      - {join: ["arn:", {var: partition}, ":iam::aws:policy/service-role/AmazonECSTaskExecutionRolePolicy"]}
  task:
    trustPolicy: *tasks-of-this-account
    inlinePolicies:
      table:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:Query]
            Resource:
              join: ["arn:", {var: partition}, ":dynamodb:", {var: region}, ":", {var: accountId}, ":table/", {var: table}]
