$schema: https://json-schema.org/draft/2020-12/schema
title: blindgate suites.yaml, format 1
description: write a mapping with `format`
type: object
additionalProperties: false
required: [format]
properties:
  format: {const: 1}
  seconds:
    description: write the whole seconds that one suite may take, from 1 to 1800
    type: integer
    minimum: 1
    maximum: 1800
  own:
    description: write the `claim` that the candidate's own suite serves, and the command to `run`
    type: object
    additionalProperties: false
    required: [claim, run]
    properties:
      claim: {description: write a claim's id, type: string}
      run: {description: write a command that leaves JUnit XML in $REPORTS, type: string, pattern: '\S'}
      files:
        description: write a list of patterns, as in a .gitignore, for the files that hold these tests
        type: array
        items: {description: put the pattern in quotes, type: string}
      retired:
        description: write a list of the base's tests, by name or by file, that no longer have to pass
        type: array
        items: {description: put the name in quotes, type: string, pattern: '\S'}
