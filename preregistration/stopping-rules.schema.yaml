$schema: https://json-schema.org/draft/2020-12/schema
title: blindgate stopping-rules.yaml, format 1
type: object
required: [format]
additionalProperties: false
properties:
  format: {const: 1}
  series:
    description: write `rounds` and `cost` under it
    type: object
    additionalProperties: false
    properties:
      rounds: &count {description: write a whole number from 1 to 100000, type: integer, minimum: 1, maximum: 100000}
      cost: &cost {description: write a number above 0 and below a billion, type: number, exclusiveMinimum: 0, exclusiveMaximum: 1000000000}
  author:
    description: "write `days`, `rounds` and `cost` under it"
    type: object
    additionalProperties: false
    properties:
      exempt: {description: write a list of authors, type: array, items: {type: string}}
      days: *count
      rounds: *count
      cost: *cost
  identical_failures: *count
  failed_finals: *count
