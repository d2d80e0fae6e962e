stage: prod
objects: ["arn:aws:s3:::reports-eu/*", "arn:aws:s3:::reports-us/*"]
