# A role that one repository's main branch assumes to publish a site, with no stored keys.
# Must exist first: the account's OIDC provider for token.actions.githubusercontent.com.
# Template parameters: AllowedPrincipals lists that provider's ARN; AllowedOidcSubjects covers repo:example-org/*.
name: site-deploy
vars:
  repository: example-org/site
  bucket: example-site
  bucketArn: {join: ["arn:", {var: partition}, ":s3:::", {var: bucket}]}
roles:
  deploy:
    name: site-deploy # fixed, because the workflow names it
    description: Publishes the site from GitHub Actions
    trust:
      - oidc: {join: ["arn:", {var: partition}, ":iam::", {var: accountId}, ":oidc-provider/token.actions.githubusercontent.com"]}
        subjects:
          - {join: ["repo:", {var: repository}, ":ref:refs/heads/main"]}
    inlinePolicies:
      publish:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: s3:ListBucket
            Resource: {var: bucketArn}
          - Effect: Allow
            Action: [s3:PutObject, s3:DeleteObject]
            Resource: {join: [{var: bucketArn}, "/*"]}
