terraform {
  required_providers {
    aws = {
      source = "registry.terraform.io/hashicorp/aws"
    }
  }
}

variable "name" {}
variable "trust" {}
variable "policies" {}

resource "aws_iam_role" "this" {
  name                 = var.name
  path                 = "/teams/"
  max_session_duration = 5400
  assume_role_policy   = var.trust
}

resource "aws_iam_role_policy" "queues" {
  name = "Queues"
  role = aws_iam_role.this.id
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sqs:ListQueues", Resource = "*" }]
  })
}

resource "aws_iam_role_policy_attachment" "read" {
  count      = length(var.policies)
  role       = aws_iam_role.this.name
  policy_arn = var.policies[count.index]
}

resource "aws_iam_instance_profile" "this" {
  name = var.name
  role = aws_iam_role.this.name
}
