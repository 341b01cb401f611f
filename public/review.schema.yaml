$schema: https://json-schema.org/draft/2020-12/schema
title: blindgate review.yaml, format 1
description: write a mapping with `format`, `model`, and `endpoint` or `command`
type: object
additionalProperties: false
required: [format, model]
properties:
  format: {const: 1}
  model: {description: write the name of the reviewer's model, type: string, pattern: '\S', maxLength: 200}
  endpoint:
    description: write the URL before /chat/completions, with no login in it
    type: string
    pattern: ^https?://[^@\s]+$
  command: {description: write a command that reads the prompt and prints the answer, type: string, pattern: '\S'}
  seconds:
    description: write the whole seconds that one answer may take, from 1 to 1800
    type: integer
    minimum: 1
    maximum: 1800
  max_diff_bytes:
    description: write a whole number from 1 to 16000000
    type: integer
    minimum: 1
    maximum: 16000000
  price:
    description: write the cost of a million tokens, as `input` and `output`
    type: object
    additionalProperties: false
    required: [input, output]
    properties:
      input: {description: write a number from 0 to a million, type: number, minimum: 0, maximum: 1000000}
      output: {description: write a number from 0 to a million, type: number, minimum: 0, maximum: 1000000}
