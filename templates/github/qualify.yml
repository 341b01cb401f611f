# Qualifies the verifier in this repository, and records that in its ledger. Its log and its
# artifacts show hidden material: keep the builder out of here.
name: blindgate qualify

on:
  push:
    # Every branch, as a filter cannot ask for the default one. The job's `if` does.
    branches: ['**']
  workflow_dispatch:

permissions: {}

concurrency:
  # By branch, so that a push to another one never displaces a run that is waiting.
  group: blindgate-qualify-${{ github.ref }}
  cancel-in-progress: false

jobs:
  build:
    name: build
    if: github.ref_name == github.event.repository.default_branch
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: write # to keep blindgate's executable here, so that no other job compiles it
    steps:
      - uses: OWNER/blindgate@COMMIT # zizmor: ignore[unpinned-uses]
        with:
          mode: build

  shard:
    name: shard ${{ matrix.shard }}
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 180
    permissions:
      contents: read # to fetch the verifier
    strategy:
      # Each shard has reasons of its own to show.
      fail-fast: false
      matrix:
        # Each builds the reference, so more of them pay off only with many defects.
        shard: [1/3, 2/3, 3/3]
    steps:
      # The same commit as in the gate's workflow: a qualification holds for one version.
      - uses: OWNER/blindgate@COMMIT # zizmor: ignore[unpinned-uses]
        with:
          mode: qualify
          shard: ${{ matrix.shard }}

  merge:
    name: merge
    needs: shard
    # Also after a shard has failed, to show the whole matrix of defects.
    if: ${{ !cancelled() && needs.shard.result != 'skipped' }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: write # to push to the ledger branch
    steps:
      - uses: OWNER/blindgate@COMMIT # zizmor: ignore[unpinned-uses]
        with:
          mode: merge
