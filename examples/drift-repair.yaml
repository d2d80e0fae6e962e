# A role that is put right when someone changes it by hand. Detach its policy, then run `settle drift metrics`.
# Must exist first: nothing.
# Template parameters: none.
name: metrics
options:
  onDrift: repair
policies:
  publish:
    document:
      Version: "2012-10-17"
      Statement:
        - Effect: Allow
          Action: cloudwatch:PutMetricData
          Resource: "*"
          Condition:
            StringEquals:
              cloudwatch:namespace: Shop
roles:
  agent:
    trust: [ec2.amazonaws.com]
    policies: [publish]
