name: A stand-in for actions/upload-artifact
description: Copies a folder's files to $ARTIFACTS/NAME.

inputs:
  name:
    description: The artifact's name.
    required: true
  path:
    description: The folder.
    required: true
  if-no-files-found:
    description: With `error`, an empty folder fails the step. Otherwise it makes no artifact.
    default: warn

outputs:
  artifact-url:
    description: Where the artifact can be downloaded. It is empty if none was made.
    value: ${{ steps.copy.outputs.url }}

runs:
  using: composite
  steps:
    - id: copy
      shell: bash
      env:
        NAME: ${{ inputs.name }}
        FOLDER: ${{ inputs.path }}
        IF_EMPTY: ${{ inputs.if-no-files-found }}
      # Like the real one, it leaves out hidden files, and fails on a name that is taken.
      run: |
        shopt -s nullglob
        files=("$FOLDER"/*)
        if [[ ${#files[@]} == 0 ]]; then
          [[ $IF_EMPTY != error ]]
          exit
        fi
        mkdir -p "${ARTIFACTS:?}"
        mkdir "$ARTIFACTS/$NAME"
        cp -R "${files[@]}" "$ARTIFACTS/$NAME/"
        echo "url=file://$ARTIFACTS/$NAME" >>"$GITHUB_OUTPUT"
