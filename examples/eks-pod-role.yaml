# A role for pods under EKS Pod Identity. The shorthand adds the sts:TagSession that it needs.
# Must exist first: nothing. Afterwards, give the role's ARN to `aws eks create-pod-identity-association`.
# Template parameters: none.
#
# For a cluster that uses its own OIDC provider instead (IRSA), list the provider in AllowedPrincipals, cover the
# subject in AllowedOidcSubjects, and write:
#   trust:
#     - oidc: arn:aws:iam::123456789012:oidc-provider/oidc.eks.eu-west-1.amazonaws.com/id/CLUSTERID
#       subjects: ["system:serviceaccount:orders:worker"]
name: orders-pods
vars:
  queue: orders
policies:
  consume:
    document:
      Version: "2012-10-17"
      Statement:
        - Effect: Allow
          Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
          Resource: {join: ["arn:", {var: partition}, ":sqs:", {var: region}, ":", {var: accountId}, ":", {var: queue}]}
          Condition:
            StringEquals:
              aws:PrincipalTag/kubernetes-namespace: orders
              aws:PrincipalTag/kubernetes-service-account: worker
roles:
  worker:
    trust: [pods.eks.amazonaws.com]
    policies: [consume]
