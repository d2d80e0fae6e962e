# 120 roles with two policies attached and one inline, 120 policies, 30 profiles and 30 instances.

locals {
  document = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "s3:GetObject", Resource = "arn:aws:s3:::assets/*" }]
  })
}

resource "aws_iam_role" "app" {
  count = 120
  name  = "${var.name}-${count.index}"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}

resource "aws_iam_policy" "read" {
  count  = 120
  name   = "${var.name}-${count.index}"
  policy = local.document
}

resource "aws_iam_role_policy" "own" {
  count  = 120
  name   = "own"
  role   = aws_iam_role.app[count.index].name
  policy = local.document
}

resource "aws_iam_role_policy_attachment" "read" {
  count      = 240
  role       = aws_iam_role.app[count.index % 120].name
  policy_arn = aws_iam_policy.read[(count.index + floor(count.index / 120)) % 120].arn
}

resource "aws_iam_instance_profile" "app" {
  count = 30
  name  = "${var.name}-${count.index}"
  role  = aws_iam_role.app[count.index].name
}

resource "aws_instance" "web" {
  count                = 30
  ami                  = "ami-0123456789abcdef0"
  instance_type        = "t3.micro"
  iam_instance_profile = aws_iam_instance_profile.app[count.index].name
  tags                 = { Name = var.name }
}
