# Takes over a role that was made by hand, and makes it match this spec. Read the plan before applying.
# Must exist first: the role reporting.
# Template parameters: Adoptable lists that role's ARN.
name: reporting
roles:
  reporting:
    name: reporting
    adopt: true
    retain: true # destroying the deployment leaves the role in place
    trust: [lambda.amazonaws.com]
    policies:
      - {join: ["arn:", {var: partition}, ":iam::aws:policy/service-role/AWSLambdaBasicExecutionRole"]}
