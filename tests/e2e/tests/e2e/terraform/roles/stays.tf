# What stays in Terraform.

terraform {
  required_providers {
    aws = {
      source = "registry.terraform.io/hashicorp/aws"
    }
  }
}

provider "aws" {
  skip_credentials_validation = true
  skip_metadata_api_check     = true

  default_tags {
    tags = { owner = "platform" }
  }
}

variable "name" {}

variable "secret" {
  default   = "hunter2-do-not-print"
  sensitive = true
}

locals {
  trust = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Sid = "", Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}

resource "aws_iam_user" "ci" {
  name = "${var.name}-ci"
  path = "/robots/"
}

resource "aws_iam_role" "secret" {
  name               = "${var.name}-secret"
  description        = var.secret
  assume_role_policy = local.trust
}
