$schema: https://json-schema.org/draft/2020-12/schema
title: blindgate failure card, format 1
description: What a builder learns of one violation. It has no file, line, diagnosis or fix.
type: object
additionalProperties: false
required: [claim_id, severity, status, expected, observed, seed, counterexample, artifacts]
properties:
  claim_id: {type: string, pattern: '^[A-Z][A-Z0-9-]{0,63}$'}
  severity: {enum: [critical, major, minor]}
  status: {const: FAIL}
  expected: {type: string, minLength: 1, maxLength: 601}
  observed: {type: string, minLength: 1, maxLength: 301}
  seed: {description: Empty when no sequence was played., type: string, pattern: '^[0-9a-f]*$'}
  counterexample:
    description: The steps after a reset. `<hold:2>` is the id of the hold that step 2 made.
    type: array
    items: {type: string}
  reproduced:
    description: How often the violation came again when these steps were played anew.
    type: object
    additionalProperties: false
    required: [times, of]
    properties:
      times: {type: integer, minimum: 0}
      of: {type: integer, minimum: 1}
  artifacts: {description: A pointer into the evidence., type: string, pattern: '^evidence\.json#/'}
