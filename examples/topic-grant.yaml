# A new role, and a statement for it in a topic's policy. The topic's other statements stay as they are.
# Must exist first: the topic billing-events.
# Template parameters: ManagedTopics lists the topic's ARN.
name: billing
roles:
  publisher:
    trust: [lambda.amazonaws.com]
topicGrants:
  events:
    topic: billing-events
    role: publisher
    actions: [sns:Publish]
