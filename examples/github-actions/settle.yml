# Plans on a pull request, and applies that very plan when it is merged. Copy it to .github/workflows/.
#
# It needs these variables of the repository, and an environment named production:
#   AWS_REGION, SETTLE_ENDPOINT   the installation
#   SETTLE_PACKAGE_URL            where you keep the archive that `make dist` wrote
#   SETTLE_PLAN_ROLE              a role that may only plan, for the subject repo:ORG/REPO:pull_request
#   SETTLE_APPLY_ROLE             a role that may apply, for the subject repo:ORG/REPO:environment:production
name: settle

on:
  pull_request:
    branches: [main]
    paths: [infra/**]
    types: [opened, reopened, synchronize, closed]

permissions: {}

env:
  SETTLE_ENDPOINT: ${{ vars.SETTLE_ENDPOINT }}
  SETTLE_PACKAGE_URL: ${{ vars.SETTLE_PACKAGE_URL }}
  GH_TOKEN: ${{ github.token }}
  GH_REPO: ${{ github.repository }}
  PULL_REQUEST: ${{ github.event.pull_request.number }}
  HEAD_SHA: ${{ github.event.pull_request.head.sha }}

jobs:
  plan:
    if: github.event.action != 'closed'
    runs-on: ubuntu-latest
    permissions: {contents: read, id-token: write, pull-requests: write, statuses: write}
    steps:
      - uses: actions/checkout@v5
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.SETTLE_PLAN_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
      - name: Install settle
        run: |
          curl --fail --silent --show-error --location "$SETTLE_PACKAGE_URL" | tar xz -C "$RUNNER_TEMP"
          echo "$RUNNER_TEMP/settle/bin" >> "$GITHUB_PATH"
      - name: Plan
        run: |
          settle plan infra/settle.yaml --var-file infra/prod.yaml --format markdown > plan.md
          gh pr comment "$PULL_REQUEST" --body-file plan.md
          # The last line has the digest. A status of the reviewed commit carries it to the merge.
          digest=$(tail -n 1 plan.md | cut -d '`' -f 2)
          gh api "repos/$GH_REPO/statuses/$HEAD_SHA" -f state=success -f context=settle/plan -f description="$digest"

  apply:
    if: github.event.pull_request.merged
    runs-on: ubuntu-latest
    environment: production
    concurrency: settle-production
    permissions: {contents: read, id-token: write, statuses: read}
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.merge_commit_sha }}
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.SETTLE_APPLY_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
      - name: Install settle
        run: |
          curl --fail --silent --show-error --location "$SETTLE_PACKAGE_URL" | tar xz -C "$RUNNER_TEMP"
          echo "$RUNNER_TEMP/settle/bin" >> "$GITHUB_PATH"
      - name: Apply
        run: |
          digest=$(gh api "repos/$GH_REPO/commits/$HEAD_SHA/status" \
            --jq '.statuses[] | select(.context == "settle/plan") | .description')
          # This is refused if the spec or the account has changed since the plan, or if there was no plan.
          settle apply infra/settle.yaml --var-file infra/prod.yaml --yes --expect "$digest"
