name: blindgate
description: Judges a pull request's running app against a hidden verifier, and sets a check
branding:
  icon: eye-off
  color: gray-dark

inputs:
  mode:
    description: >-
      `gate` judges a pull request and sets its check, and `observe` only comments. In a verifier's own repository, `qualify` qualifies it, and `merge` does so
      from the shards of the same run. `build` only compiles a version that is no release, for the jobs after it.
    default: gate
  shard:
    description: With `qualify`, play only this part, written I/N.
  jobs:
    description: How many deployments a round plays on, or how many runs a qualification plays at once.
  verifier:
    description: The verifier's repository, as OWNER/NAME. A qualification needs none.
  verifier-path:
    description: The verifier's folder in its repository.
    default: .
  verifier-token:
    description: A token that can read the verifier's repository and push to its ledger branch.
  verifier-key:
    description: An SSH deploy key with write access, in place of `verifier-token`.
  ledger-branch:
    description: The branch of the verifier's repository that holds the ledger.
    default: blindgate-ledger
  app-id:
    description: The id of the GitHub App that sets the check.
  app-private-key:
    description: That App's private key, as PEM.
  token:
    description: A token for the repository in which the workflow runs.
    default: ${{ github.token }}
  check-name:
    description: The name of the check. It also names the artifact, so two uses in one run need two names.
    default: blindgate
  signing-key:
    description: A private key that signs the evidence where keyless signing is not offered.
  signing-key-password:
    description: The password of `signing-key`, if it has one.
  signing-config:
    description: A Sigstore signing config, as text.
  review-key:
    description: The key for the verifier's independent reviewer, if it needs one.
  registry-login:
    description: USER:PASSWORD for the registry of the private images that the verifier lists.
  image:
    description: The gate's image. By default a release runs its own, by digest, and any other version builds one around the executable that the verifier's repository keeps.

outputs:
  verdict:
    description: The gate's verdict.
    value: ${{ steps.gate.outputs.verdict }}
  stage:
    description: The stage that the verdict is from.
    value: ${{ steps.gate.outputs.stage }}
  rounds-left:
    description: How many rounds of feedback the builder has left.
    value: ${{ steps.gate.outputs.rounds-left }}
  evidence:
    description: The folder on the runner whose files are the artifact.
    value: ${{ steps.prepare.outputs.evidence }}

runs:
  using: composite
  steps:
    - name: Get the gate's image
      id: prepare
      shell: bash
      env:
        INPUT_IMAGE: ${{ inputs.image }}
        INPUT_CHECK_NAME: ${{ inputs.check-name }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_VERIFIER: ${{ inputs.verifier }}
        INPUT_VERIFIER_TOKEN: ${{ inputs.verifier-token }}
        INPUT_VERIFIER_KEY: ${{ inputs.verifier-key }}
        INPUT_TOKEN: ${{ inputs.token }}
      run: exec "$GITHUB_ACTION_PATH/scripts/run-action" prepare

    - name: Download the shards
      if: inputs.mode == 'merge'
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        pattern: ${{ steps.prepare.outputs.shards }}
        path: ${{ steps.prepare.outputs.folder }}/shards

    - name: Run the gate
      id: gate
      if: inputs.mode != 'build'
      shell: bash
      env:
        GATE_IMAGE: ${{ steps.prepare.outputs.image }}
        GATE_FOLDER: ${{ steps.prepare.outputs.folder }}
        GATE_ARTIFACT: ${{ steps.prepare.outputs.artifact }}
        # In a composite action these two have their values only here, under `env`.
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
        INPUT_MODE: ${{ inputs.mode }}
        INPUT_VERIFIER: ${{ inputs.verifier }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_JOBS: ${{ inputs.jobs }}
        INPUT_VERIFIER_PATH: ${{ inputs.verifier-path }}
        INPUT_VERIFIER_TOKEN: ${{ inputs.verifier-token }}
        INPUT_VERIFIER_KEY: ${{ inputs.verifier-key }}
        INPUT_LEDGER_BRANCH: ${{ inputs.ledger-branch }}
        INPUT_APP_ID: ${{ inputs.app-id }}
        INPUT_APP_PRIVATE_KEY: ${{ inputs.app-private-key }}
        INPUT_TOKEN: ${{ inputs.token }}
        INPUT_CHECK_NAME: ${{ inputs.check-name }}
        INPUT_SIGNING_KEY: ${{ inputs.signing-key }}
        INPUT_SIGNING_KEY_PASSWORD: ${{ inputs.signing-key-password }}
        INPUT_SIGNING_CONFIG: ${{ inputs.signing-config }}
        INPUT_REVIEW_KEY: ${{ inputs.review-key }}
        BLINDGATE_REGISTRY_LOGIN: ${{ inputs.registry-login }}
      run: exec "$GITHUB_ACTION_PATH/scripts/run-action" run

    - name: Clean up
      if: always() && steps.prepare.outcome == 'success'
      shell: bash
      env:
        GATE_IMAGE: ${{ steps.prepare.outputs.image }}
        GATE_FOLDER: ${{ steps.prepare.outputs.folder }}
      run: exec "$GITHUB_ACTION_PATH/scripts/run-action" clean-up

    - name: Upload the evidence
      id: upload
      if: always() && steps.prepare.outcome == 'success'
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with:
        name: ${{ steps.prepare.outputs.artifact }}
        path: ${{ steps.prepare.outputs.evidence }}
        # A gate that refuses to judge may write nothing.
        if-no-files-found: ignore

    - name: Link the report
      if: always() && steps.upload.outputs.artifact-url != ''
      shell: bash
      env:
        GATE_FOLDER: ${{ steps.prepare.outputs.folder }}
        URL: ${{ steps.upload.outputs.artifact-url }}
      run: |
        [[ ! -f $GATE_FOLDER/evidence/report.html ]] ||
          echo "[Download the report]($URL), and open report.html." >>"$GITHUB_STEP_SUMMARY"
