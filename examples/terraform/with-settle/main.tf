# The same instance and function, on roles that settle manages. See docs/terraform.md.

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

module "identity" {
  source = "../../../infra/terraform"
  name   = "settled"
  spec = {
    # `drain` is the function's timeout: settle cannot see how long Terraform's own function runs.
    options  = { settle = "10s", drain = "5s" }
    policies = { for key, document in local.policies : key => { document = document } }
    roles = {
      web = { trust = ["ec2.amazonaws.com"], policies = keys(local.policies) }
      api = { name = "settled-api-${var.colour}", trust = ["lambda.amazonaws.com"], policies = [local.logging] }
    }
    instanceProfiles = { web = { role = "web" } }
  }
}

resource "aws_instance" "web" {
  ami                  = "ami-0123456789abcdef0"
  instance_type        = "t3.micro"
  iam_instance_profile = module.identity.instance_profiles["web"].name
}

resource "aws_lambda_function" "api" {
  function_name = "settled-api"
  role          = module.identity.roles["api"].arn
  runtime       = "python3.13"
  handler       = "index.handler"
  filename      = "../function.zip"
  timeout       = 5
}
