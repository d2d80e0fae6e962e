# Gives an Auto Scaling group a new instance profile: in its launch template, and on its running instances, none of
# which is replaced. `destroy` puts the first profile back.
# Must exist first: the group render-workers, on a launch template.
# Template parameters: ManagedGroups lists the group's ARN, and PassableRoles the role that it has now.
name: render
roles:
  worker:
    trust: [ec2.amazonaws.com]
    policies:
      - {join: ["arn:", {var: partition}, ":iam::aws:policy/AmazonSSMManagedInstanceCore"]}
instanceProfiles:
  worker:
    role: worker
autoScalingGroups:
  workers:
    groupName: render-workers
    instanceProfile: worker
