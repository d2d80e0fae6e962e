# settle makes the role and the profile; Terraform launches an instance once they are old enough to use.
#
#   terraform init && terraform apply

terraform {
  required_providers {
    aws = { source = "hashicorp/aws", version = "~> 6.0" }
  }
}

provider "aws" {
  skip_metadata_api_check = true
}

variable "installation" {
  description = "The name of settle's own stack."
  type        = string
  default     = "settle"
}

variable "image_id" {
  description = "The sandbox launches any image; an account needs a real one."
  type        = string
  default     = "ami-0123456789abcdef0"
}

variable "policies" {
  type    = list(string)
  default = ["arn:aws:iam::aws:policy/AmazonSSMManagedInstanceCore"]
}

resource "aws_cloudformation_stack" "identity" {
  name = "web-identity"

  template_body = jsonencode({
    Resources = {
      Workload = {
        Type = "Custom::SettleDeployment"
        Properties = {
          ServiceToken = { "Fn::ImportValue" = "${var.installation}-ServiceToken" }
          Spec = {
            roles            = { web = { trust = ["ec2.amazonaws.com"], policies = var.policies } }
            instanceProfiles = { web = { role = "web" } }
          }
        }
      }
    }
    Outputs = {
      Profile = { Value = { "Fn::GetAtt" = ["Workload", "instanceProfiles.web.name"] } }
    }
  })
}

resource "aws_instance" "web" {
  ami                  = var.image_id
  instance_type        = "t3.micro"
  iam_instance_profile = aws_cloudformation_stack.identity.outputs["Profile"]
}

output "profile" {
  value = aws_instance.web.iam_instance_profile
}
