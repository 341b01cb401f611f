$schema: https://json-schema.org/draft/2020-12/schema
title: blindgate tests.yaml, format 1
description: write a mapping with `format` and `run`
type: object
additionalProperties: false
required: [format, run]
properties:
  format: {const: 1}
  run: {description: write a command that leaves JUnit XML in $REPORTS, type: string, pattern: '\S'}
  target: {enum: [code, app]}
  tests:
    description: write a list of at least one test
    type: array
    minItems: 1
    items:
      description: write a mapping with `name`, `claim` and `expected`
      type: object
      additionalProperties: false
      required: [name, claim, expected]
      properties:
        name: {description: 'write the name as the report has it, or CLASS::NAME', type: string, minLength: 1}
        claim: {description: write a claim's id, type: string}
        final: {description: write true or false, type: boolean}
        steps:
          description: write a list of what the test does, for its card
          type: array
          items: {description: put the step in quotes, type: string}
        expected: {description: write what should happen in up to 450 characters, type: string, pattern: '\S', maxLength: 450}
        observed: {description: write what a failure means in up to 300 characters, type: string, pattern: '\S', maxLength: 300}
