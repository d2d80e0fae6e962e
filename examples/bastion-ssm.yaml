# A bastion reached through Session Manager: no key pair, no open port.
# Must exist first: an image with the SSM agent (--var image=...), and a default VPC that can reach SSM.
# Template parameters: none.
name: bastion
vars:
  image: ami-0123456789abcdef0
tags: {purpose: bastion}
roles:
  bastion:
    trust: [ec2.amazonaws.com]
    policies:
      - {join: ["arn:", {var: partition}, ":iam::aws:policy/AmazonSSMManagedInstanceCore"]}
instanceProfiles:
  bastion: {role: bastion}
instances:
  bastion:
    instanceProfile: bastion
    imageId: {var: image}
    instanceType: [t3.micro, t3a.micro] # the second when the first is sold out
    tags: {Name: bastion}
