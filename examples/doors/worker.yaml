# For http.sh, which gives the deployment its name.
roles:
  worker:
    trust: [lambda.amazonaws.com]
    policies:
      - {join: ["arn:", {var: partition}, ":iam::aws:policy/service-role/AWSLambdaBasicExecutionRole"]}
