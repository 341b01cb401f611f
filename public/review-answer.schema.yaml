$schema: https://json-schema.org/draft/2020-12/schema
title: blindgate reviewer's answer, format 1
type: object
additionalProperties: false
required: [findings]
properties:
  findings:
    type: array
    items:
      type: object
      additionalProperties: false
      required: [claim, reason, answer]
      properties:
        claim: {type: string}
        reason: {type: string}
        answer: {type: string, enum: [holds, violated, unchecked]}
  cost: {description: Only a command states it., type: number, minimum: 0, maximum: 1000000000}
