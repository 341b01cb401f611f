$schema: https://json-schema.org/draft/2020-12/schema
title: blindgate claims.yaml, format 1
description: write a mapping with `format` and `claims`
type: object
additionalProperties: false
required: [format, claims]
properties:
  format: {const: 1}
  claims:
    description: write a list of at least one claim
    type: array
    minItems: 1
    items:
      description: write a mapping with `id`, `severity` and `promise`
      type: object
      additionalProperties: false
      required: [id, severity, promise]
      properties:
        id:
          description: write up to 64 capital letters, digits and hyphens, as in NO-NEG-BALANCE
          type: string
          pattern: ^[A-Z][A-Z0-9-]{0,63}$
        severity:
          enum: [critical, major, minor]
        promise:
          description: write what the app promises, as a sentence
          type: string
          minLength: 1
        checks:
          description: write a list of the built-in checks that serve this claim, as in [boot]
          type: array
          items:
            enum: [boot, reset, reads, conformance, malformed, tokens, laws, isolation, equivalence, races, faults,
              restarts, recovery, start, production]
