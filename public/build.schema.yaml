$schema: https://json-schema.org/draft/2020-12/schema
title: blindgate build.yaml, format 1
description: write a mapping with `format`, and `ignored` or `images`
type: object
additionalProperties: false
required: [format]
properties:
  format: {const: 1}
  ignored:
    description: write a list of patterns, as in a .gitignore
    type: array
    items:
      description: write one pattern on one line, in quotes if it starts with `*` or `!`
      type: string
      pattern: '^[^\s#][^\n]*$'
  images:
    description: write a list of images, all of one registry
    type: array
    items:
      description: write REGISTRY/NAME:TAG, as in ghcr.io/acme/base:3
      type: string
      pattern: '^([a-z0-9][a-z0-9-]*[.:][a-z0-9.:-]+|localhost)/[A-Za-z0-9_.:/@-]+$'
