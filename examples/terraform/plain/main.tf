# An instance and a function whose roles Terraform manages itself. See docs/terraform.md.

terraform {
  required_providers {
    aws = {
      source = "registry.terraform.io/hashicorp/aws"
    }
  }
}

# The sandbox's environment gives the endpoint, the region and dummy keys.
provider "aws" {
  skip_credentials_validation = true
  skip_metadata_api_check     = true
}

variable "colour" {
  description = "Part of the function's role's name. Another colour replaces the role."
  default     = "blue"
}

locals {
  policies = { for service in ["dynamodb", "ecs", "kms", "lambda", "s3", "sns", "sqs", "states"] : service => {
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "${service}:List*", Resource = "*" }]
  } }
  logging = "arn:aws:iam::aws:policy/service-role/AWSLambdaBasicExecutionRole"
}

resource "aws_iam_role" "web" {
  name = "plain-web"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}

resource "aws_iam_policy" "list" {
  for_each = local.policies
  name     = "plain-list-${each.key}"
  policy   = jsonencode(each.value)
}

resource "aws_iam_role_policy_attachment" "list" {
  for_each   = aws_iam_policy.list
  role       = aws_iam_role.web.name
  policy_arn = each.value.arn
}

resource "aws_iam_instance_profile" "web" {
  name = "plain-web"
  role = aws_iam_role.web.name
}

resource "aws_iam_role" "api" {
  name = "plain-api-${var.colour}"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy_attachment" "logging" {
  role       = aws_iam_role.api.name
  policy_arn = local.logging
}

resource "aws_instance" "web" {
  ami                  = "ami-0123456789abcdef0"
  instance_type        = "t3.micro"
  iam_instance_profile = aws_iam_instance_profile.web.name
}

resource "aws_lambda_function" "api" {
  function_name = "plain-api"
  role          = aws_iam_role.api.arn
  runtime       = "python3.13"
  handler       = "index.handler"
  filename      = "../function.zip"
  timeout       = 5
}
