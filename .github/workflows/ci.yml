name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions: {}

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    name: linters and tests
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: read # to check out
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/cache@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: |
            ~/.cargo/bin/cargo-nextest
            ~/.cargo/registry
            target
          key: ${{ github.job }}-rust-1.95-${{ hashFiles('Cargo.lock') }}
          restore-keys: ${{ github.job }}-rust-1.95-
      - name: Install what scripts/setup leaves to us
        run: |
          rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt
          rustup default 1.95
          "$CONDA/bin/conda" create --yes --quiet --prefix "$RUNNER_TEMP/mamba" \
            --override-channels --channel conda-forge micromamba
          sudo install "$RUNNER_TEMP/mamba/bin/micromamba" /usr/local/bin/
      - run: scripts/test

  # A release has binaries for macOS, so each change must compile there.
  macos:
    name: compile for macOS
    runs-on: macos-15
    timeout-minutes: 60
    permissions:
      contents: read # to check out
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/cache@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: |
            ~/.cargo/registry
            target
          key: ${{ github.job }}-rust-1.95-${{ hashFiles('Cargo.lock') }}
          restore-keys: ${{ github.job }}-rust-1.95-
      - name: Build for one architecture, and check the other
        run: |
          rustup toolchain install 1.95 --profile minimal --target x86_64-apple-darwin
          cargo +1.95 run --locked --package blindgate -- --version
          cargo +1.95 check --locked --package blindgate --target x86_64-apple-darwin

  # In the image that a release would ship, so that the whole Dockerfile runs on each change.
  qualify:
    name: qualify ${{ matrix.example }}
    strategy:
      fail-fast: false
      matrix:
        example: [directory, seatrace, unique-fields]
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: read # to check out
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: docker build --tag blindgate .
      - name: Qualify
        env:
          EXAMPLE: ${{ matrix.example }}
        run: |
          docker run --rm --network host --volume /var/run/docker.sock:/var/run/docker.sock \
            --volume "$PWD/examples/$EXAMPLE:/verifier" \
            --volume "$RUNNER_TEMP/shared:$RUNNER_TEMP/shared" --env "BLINDGATE_SHARED_DIR=$RUNNER_TEMP/shared" \
            blindgate blindgate qualify --verifier /verifier --launcher compose --out /tmp/out
