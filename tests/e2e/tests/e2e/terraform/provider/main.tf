# The module and one user of its role. The user needs no other provider, and fails on request.

variable "name" {}

variable "colour" {
  default = "blue"
}

variable "action" {
  default = "sqs:ListQueues"
}

variable "account" {
  default = null
}

variable "user_fails" {
  default = false
}

variable "late_description" {
  description = "If set, the role's description is not known until the apply."
  default     = null
}

resource "terraform_data" "late" {
  count = var.late_description == null ? 0 : 1
  input = var.late_description
}

module "identity" {
  source = "../../../../../../infra/terraform"
  name   = var.name
  spec = {
    account = var.account
    options = { settle = 0 }
    roles = {
      app = {
        name           = "${var.name}-${var.colour}"
        description    = one(terraform_data.late[*].output)
        trust          = ["lambda.amazonaws.com"]
        inlinePolicies = { own = { Statement = { Effect = "Allow", Action = var.action, Resource = "*" } } }
      }
      steady = { trust = ["ec2.amazonaws.com"] }
    }
  }
}

resource "terraform_data" "user" {
  triggers_replace = module.identity.roles["app"].arn

  provisioner "local-exec" {
    command = var.user_fails ? "false" : "true"
  }

  lifecycle {
    create_before_destroy = true
  }
}

output "roles" {
  value = module.identity.roles
}

output "scope" {
  value = [module.identity.account, module.identity.region]
}
