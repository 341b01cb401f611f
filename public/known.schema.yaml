$schema: https://json-schema.org/draft/2020-12/schema
title: blindgate known.yaml, format 1
description: write a mapping with `format` and `known`
type: object
additionalProperties: false
required: [format, known]
properties:
  format: {const: 1}
  known:
    description: write a list of findings, or []
    type: array
    items:
      description: write `claim`, `operation`, `reason` and `until`, and `branch` and `shows` as a trial offers them
      type: object
      additionalProperties: false
      required: [claim, operation, reason, until]
      properties:
        claim: {description: write a claim's id, type: string}
        operation: {description: write an operation's name, type: string}
        branch:
          description: write a piece of the line of the `expect`, in quotes
          type: string
          pattern: '\S'
        shows:
          description: write a list of the texts that a trial offers in to-list.yaml
          type: array
          items: {type: string}
        reason: {description: say why it may stay; the builder reads this, type: string, pattern: '\S', maxLength: 1000}
        until: {description: write the last day as YYYY-MM-DD, type: string, pattern: '^\d{4}-\d\d-\d\d$'}
