# A new role, and a statement for it in a queue's policy. The queue's other statements stay as they are.
# SQS takes up to a minute to apply a policy, and the run waits for that.
# Must exist first: the queue mailer-outbox.
# Template parameters: ManagedQueues lists the queue's ARN.
name: mailer
roles:
  sender:
    trust: [lambda.amazonaws.com]
queueGrants:
  outbox:
    queue: mailer-outbox
    role: sender
    actions: [sqs:ReceiveMessage, sqs:DeleteMessage]
