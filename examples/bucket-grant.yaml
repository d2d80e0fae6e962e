# A new role, and statements for it in a bucket's policy. The bucket's other statements stay as they are.
# Must exist first: the bucket shop-assets (or --var bucket=...).
# Template parameters: ManagedBuckets lists the bucket's ARN.
name: asset-reader
vars:
  bucket: shop-assets
roles:
  reader:
    trust: [lambda.amazonaws.com]
bucketGrants:
  assets:
    bucket: {var: bucket}
    role: reader
    actions: [s3:GetObject, s3:ListBucket]
    prefixes: [public/]
