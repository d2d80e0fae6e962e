# One role, 8 policies, a profile and 5 instances.

variable "exclusive" {
  description = "Attach the policies with one resource, in turn, instead of one resource each."
  default     = false
}

resource "aws_iam_role" "app" {
  name = var.name
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}

resource "aws_iam_policy" "read" {
  count = 8
  name  = "${var.name}-${count.index}"
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "s3:GetObject", Resource = "arn:aws:s3:::assets-${count.index}/*" }]
  })
}

resource "aws_iam_role_policy_attachment" "read" {
  count      = var.exclusive ? 0 : 8
  role       = aws_iam_role.app.name
  policy_arn = aws_iam_policy.read[count.index].arn
}

resource "aws_iam_role_policy_attachments_exclusive" "read" {
  count       = var.exclusive ? 1 : 0
  role_name   = aws_iam_role.app.name
  policy_arns = aws_iam_policy.read[*].arn
}

resource "aws_iam_instance_profile" "app" {
  name = var.name
  role = aws_iam_role.app.name
}

resource "aws_instance" "web" {
  count                = 5
  ami                  = "ami-0123456789abcdef0"
  instance_type        = "t3.micro"
  iam_instance_profile = aws_iam_instance_profile.app.name
  tags                 = { Name = var.name }

  # An instance must not boot without its permissions.
  depends_on = [aws_iam_role_policy_attachment.read, aws_iam_role_policy_attachments_exclusive.read]
}
