# A role whose policy is in a file of its own, and whose buckets vary by stage. ../settle.yml plans and applies it.
name: {join: [reports-, {var: stage}]}
vars:
  stage: dev
  objects: ["arn:aws:s3:::reports-dev/*"]
policies:
  read: {document: {file: policies/read.yaml}}
roles:
  app:
    trust: [lambda.amazonaws.com]
    policies: [read]
