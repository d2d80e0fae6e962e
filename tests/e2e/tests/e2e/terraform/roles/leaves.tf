# What settle takes over.

module "team" {
  source   = "./team"
  for_each = toset(["a.b", "c"])
  name     = "${var.name}-${each.key}"
  trust    = local.trust
  policies = aws_iam_policy.read[*].arn
}

resource "aws_iam_policy" "read" {
  count       = 2
  name        = "${var.name}-read-${count.index}"
  path        = "/shared/"
  description = "Reads: \"assets\""
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "s3:GetObject", Resource = "arn:aws:s3:::b${count.index}/$${aws:userid}/*" }]
  })
}

resource "aws_iam_user_policy_attachment" "ci" {
  user       = aws_iam_user.ci.name
  policy_arn = aws_iam_policy.read[0].arn
}
