# Gives a running ECS service a new task role. settle copies the revision that the service runs, changes only the
# role, and is ready once the rollout has completed and the old tasks have stopped. `destroy` puts the first role back.
# Must exist first: the service storefront-web in the cluster prod.
# Template parameters: ManagedServices lists the service's ARN, and PassableRoles the roles that it has now.
name: storefront
vars:
  cluster: prod
options:
  deadline: 20m
roles:
  task:
    trust: [ecs-tasks.amazonaws.com]
    inlinePolicies:
      catalog:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:Query]
            Resource:
              join: ["arn:", {var: partition}, ":dynamodb:", {var: region}, ":", {var: accountId}, ":table/catalog"]
services:
  web:
    cluster: {var: cluster}
    serviceName: storefront-web
    taskRole: task
