name: A stand-in for actions/download-artifact
description: Copies the artifacts in $ARTIFACTS whose names fit a pattern.

inputs:
  pattern:
    description: A glob.
    required: true
  path:
    description: The folder that gets them.
    required: true

runs:
  using: composite
  steps:
    - shell: bash
      env:
        PATTERN: ${{ inputs.pattern }}
        FOLDER: ${{ inputs.path }}
      # Like the real one, it gives each a folder of its name unless there is only one, and does not
      # fail if none fits.
      run: |
        mapfile -t found < <(compgen -G "${ARTIFACTS:?}/$PATTERN" || true)
        mkdir -p "$FOLDER"
        case ${#found[@]} in
          0) ;;
          1) cp -R "${found[0]}/." "$FOLDER" ;;
          *) cp -R "${found[@]}" "$FOLDER" ;;
        esac
