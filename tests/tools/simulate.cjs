// A command line for iam-simulate, which has none. Run it with NODE_PATH set to the tools' node_modules.
// Reads {principals: {NAME: {arn, policies, boundary}}, requests: [{principal, action, resource, context, trust}]},
// and prints one verdict for each request: Allowed, ImplicitlyDenied, ExplicitlyDenied, or why there is none.
const { createValidatedPolicy, validateIdentityPolicy } = require("@cloud-copilot/iam-policy");
const { runSimulation } = require("@cloud-copilot/iam-simulate");

async function main() {
  const { principals, requests } = JSON.parse(require("node:fs").readFileSync(0, "utf8"));
  for (const principal of Object.values(principals)) {
    principal.policies = validated(principal.policies);
    principal.boundary = principal.boundary ? validated({ boundary: principal.boundary }) : undefined;
  }
  const verdicts = [];
  for (const request of requests) {
    verdicts.push(await judge(principals[request.principal], request));
  }
  console.log(JSON.stringify(verdicts));
}

function validated(policies) {
  return Object.entries(policies).map(([name, document]) => ({
    name,
    policy: createValidatedPolicy(document, validateIdentityPolicy, { name }),
  }));
}

async function judge({ arn, policies, boundary }, { action, resource, context, trust }) {
  // Unless a role's trust is given, every resource counts as the caller's. A denial then comes from these policies, and
  // not from a missing other.
  const accountId = (trust ? resource : arn).split(":")[4];
  const outcome = await runSimulation(
    {
      request: { principal: arn, action, resource: { resource, accountId }, contextVariables: context },
      identityPolicies: policies,
      permissionBoundaryPolicies: boundary,
      serviceControlPolicies: [],
      resourceControlPolicies: [],
      // A key's usual policy leaves the decision to IAM.
      resourcePolicy: action.startsWith("kms:") ? trusting(accountId, action, { Resource: "*" }) : undefined,
      ...(action === "sts:AssumeRole" && { resourcePolicy: trust ?? trusting(accountId, action) }),
    },
    {},
  );
  return outcome.resultType === "error" ? JSON.stringify(outcome.errors) : outcome.overallResult;
}

function trusting(account, action, rest) {
  const statement = { Effect: "Allow", Principal: { AWS: `arn:aws:iam::${account}:root` }, Action: action, ...rest };
  return { Version: "2012-10-17", Statement: [statement] };
}

main();
