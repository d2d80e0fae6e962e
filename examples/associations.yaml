# A new profile on an instance that is already running. Destroying this puts back the one it had.
# Must exist first: the instance (--var instance=i-...).
# Template parameters: ManagedInstances lists its ARN; PassableRoles lists the role that it has now, if any.
name: old-fleet
vars:
  instance: i-0123456789abcdef0
roles:
  managed:
    trust: [ec2.amazonaws.com]
    policies:
      - {join: ["arn:", {var: partition}, ":iam::aws:policy/AmazonSSMManagedInstanceCore"]}
instanceProfiles:
  managed: {role: managed}
associations:
  old-fleet:
    instanceIds: [{var: instance}]
    instanceProfile: managed
