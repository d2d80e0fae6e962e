# Must be refused before any AWS call, with all six mistakes in one report.
name: many-mistakes
roles:
  first:
    name: has a space
    trust: [{arnOf: roles.second}]
    policies: [nowhere]
  second:
    trust: [{arnOf: roles.first}]
    descripton: A misspelt field
instances:
  web: {instanceProfile: first, imageId: ami-0123456789abcdef0, instanceType: t3.micro, count: many}
