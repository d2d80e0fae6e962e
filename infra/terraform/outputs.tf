# Each output depends on the generation. Without that, Terraform would retire an old role before its users have moved.

output "roles" {
  description = "The name and ARN of each role, by its key."
  value       = settle_deployment.this.roles
  depends_on  = [settle_generation.this]
}

output "policies" {
  description = "The name and ARN of each policy, by its key."
  value       = settle_deployment.this.policies
  depends_on  = [settle_generation.this]
}

output "instance_profiles" {
  description = "The name and ARN of each instance profile, by its key."
  value       = settle_deployment.this.instance_profiles
  depends_on  = [settle_generation.this]
}

output "instances" {
  description = "The ids and private addresses of each group of instances, by its key."
  value       = settle_deployment.this.instances
  depends_on  = [settle_generation.this]
}

output "generation" {
  description = "Rises with each apply that takes something out of service."
  value       = settle_deployment.this.generation
  depends_on  = [settle_generation.this]
}

output "run_id" {
  description = "The last run that Terraform started."
  value       = settle_deployment.this.run_id
  depends_on  = [settle_generation.this]
}

output "account" {
  description = "The account that the deployment lives in."
  value       = settle_deployment.this.account
  depends_on  = [settle_generation.this]
}

output "region" {
  description = "The region that the deployment lives in."
  value       = settle_deployment.this.region
  depends_on  = [settle_generation.this]
}
