# A deployment whose old roles go only after everything that uses this module's outputs has moved.

terraform {
  required_providers {
    settle = {
      source = "registry.terraform.io/settle/settle"
    }
  }
}

variable "name" {
  description = "The deployment's name."
  type        = string
}

variable "spec" {
  description = "The spec, as an object or as text in YAML or JSON."
  type        = any
}

resource "settle_deployment" "this" {
  name = var.name
  spec = var.spec
}

# Terraform creates the new generation, moves all that depends on it, and then destroys the old one. That retires what
# the deployment has kept.
resource "settle_generation" "this" {
  deployment = settle_deployment.this.name
  generation = settle_deployment.this.generation

  lifecycle {
    create_before_destroy = true
  }
}
