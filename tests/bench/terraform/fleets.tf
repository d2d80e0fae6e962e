# 20 roles with 8 policies each. The first 10 have a profile and 20 instances.

resource "aws_iam_role" "app" {
  count = 20
  name  = "${var.name}-${count.index}"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}

resource "aws_iam_policy" "read" {
  count = 160
  name  = "${var.name}-${count.index}"
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "s3:GetObject", Resource = "arn:aws:s3:::assets-${count.index}/*" }]
  })
}

resource "aws_iam_role_policy_attachment" "read" {
  count      = 160
  role       = aws_iam_role.app[floor(count.index / 8)].name
  policy_arn = aws_iam_policy.read[count.index].arn
}

resource "aws_iam_instance_profile" "app" {
  count = 10
  name  = "${var.name}-${count.index}"
  role  = aws_iam_role.app[count.index].name
}

resource "aws_instance" "web" {
  count                = 200
  ami                  = "ami-0123456789abcdef0"
  instance_type        = "t3.micro"
  iam_instance_profile = aws_iam_instance_profile.app[count.index % 10].name
  tags                 = { Name = var.name }

  # An instance must not boot without its permissions.
  depends_on = [aws_iam_role_policy_attachment.read]
}
