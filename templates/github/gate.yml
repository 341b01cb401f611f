# Judges each pull request against the hidden verifier. Keep this file under code-owner review:
# whoever can change it on the default branch can read the verifier.
name: blindgate

# This event runs the default branch's copy of the file, which a pull request cannot edit. No step
# checks the pull request out: its code runs only in containers that get no secret. Add no such step.
on: # zizmor: ignore[dangerous-triggers]
  pull_request_target:
    # `edited` covers a change of the base branch.
    types: [opened, synchronize, reopened, ready_for_review, edited]
  push:
    # A commit that reaches the default branch without a passed final is recorded as overridden. A filter
    # cannot ask for that branch, so the job's `if` does.
    branches: ['**']

permissions: {}

concurrency:
  group: blindgate-${{ github.event.pull_request.number || format('{0}-{1}', github.ref, github.sha) }}
  # A run that has started is in the ledger, so cancelling it would waste it.
  cancel-in-progress: false

jobs:
  gate:
    # Not the name of the check, or this job's own result would stand beside the gate's.
    name: judge
    if: github.event_name != 'push' || github.ref_name == github.event.repository.default_branch
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # Keep the secrets in this environment, and admit only the default branch to it.
    environment: blindgate
    permissions:
      contents: read # to fetch the pull request
      pull-requests: write # for the comment, until a GitHub App writes it
      id-token: write # to sign without a key
    steps:
      # `blindgate setup` upgrades this, once the verifier has qualified for the new version.
      - uses: OWNER/blindgate@COMMIT # zizmor: ignore[unpinned-uses]
        with:
          # `observe` only comments. `gate` sets the check that guards the merge.
          mode: observe
          verifier: OWNER/VERIFIER
          # Either of these two will do.
          verifier-key: ${{ secrets.BLINDGATE_VERIFIER_KEY }}
          verifier-token: ${{ secrets.BLINDGATE_VERIFIER_TOKEN }}
          app-id: ${{ vars.BLINDGATE_APP_ID }}
          app-private-key: ${{ secrets.BLINDGATE_APP_PRIVATE_KEY }}
          signing-key: ${{ secrets.BLINDGATE_SIGNING_KEY }}
