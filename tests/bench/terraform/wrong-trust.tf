# An existing function gets a new role that does not trust Lambda.

resource "aws_iam_role" "app" {
  name = var.name
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}

import {
  to = aws_lambda_function.api
  id = "${var.name}-api"
}

resource "aws_lambda_function" "api" {
  function_name = "${var.name}-api"
  role          = aws_iam_role.app.arn
  runtime       = "python3.13"
  handler       = "index.handler"
  filename      = "unused.zip"

  lifecycle {
    ignore_changes = [filename]
  }
}
