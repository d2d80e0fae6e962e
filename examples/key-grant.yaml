# A new role, and a KMS grant that lets it use a key. The key's policy is never edited.
# KMS takes up to five minutes to spread a grant, and the run waits for that.
# Must exist first: a customer managed key. Give its id or ARN with --var key=...
# Template parameters: ManagedKeys lists the key's ARN.
name: archive
vars:
  key: 1234abcd-12ab-34cd-56ef-1234567890ab
roles:
  writer:
    trust: [lambda.amazonaws.com]
keyGrants:
  records:
    key: {var: key}
    role: writer
    operations: [GenerateDataKey, Decrypt]
