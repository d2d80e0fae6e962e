# Must succeed in one run, though IAM refuses a principal that it cannot see yet.
name: chain
roles:
  caller:
    trust: [lambda.amazonaws.com]
    inlinePolicies:
      assume:
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Resource: {arnOf: roles.target}}]
  target:
    trust: [{arnOf: roles.caller}]
