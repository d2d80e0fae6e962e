# An ECS service whose task role is replaced when `colour` changes.

variable "colour" {
  type = string
}

variable "waits" {
  description = "Whether Terraform waits for the rollout, which by default it does not."
  type        = bool
}

resource "aws_iam_role" "task" {
  name = "${var.name}-${var.colour}"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ecs-tasks.amazonaws.com" } }]
  })

  lifecycle {
    create_before_destroy = true
  }
}

resource "aws_iam_role_policy" "queues" {
  name = "queues"
  role = aws_iam_role.task.name
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sqs:ListQueues", Resource = "*" }]
  })

  lifecycle {
    create_before_destroy = true
  }
}

resource "aws_ecs_task_definition" "web" {
  family                = "${var.name}-web"
  task_role_arn         = aws_iam_role.task.arn
  container_definitions = jsonencode([{ name = "app", image = "registry.example/app:1", memory = 128 }])
  depends_on            = [aws_iam_role_policy.queues]

  lifecycle {
    create_before_destroy = true
  }
}

resource "aws_ecs_service" "web" {
  name                  = "${var.name}-web"
  cluster               = "prod"
  task_definition       = aws_ecs_task_definition.web.arn
  desired_count         = 2
  wait_for_steady_state = var.waits
}
