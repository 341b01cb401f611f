$schema: https://json-schema.org/draft/2020-12/schema
title: blindgate defects.yaml, format 1
description: write a mapping with `format` and `defects`
type: object
additionalProperties: false
required: [format]
properties:
  format: {const: 1}
  qualification: {enum: [defects, mutants, traffic, base]}
  reference:
    description: write `repository` and `commit` together, or neither for hidden/reference/
    type: object
    additionalProperties: false
    dependentRequired: {repository: [commit], commit: [repository], folder: [repository]}
    properties:
      repository: {description: write what `git fetch` would take, type: string, pattern: '^[^-]'}
      commit:
        description: write the whole hash of a commit, in quotes
        type: string
        pattern: ^([0-9a-f]{40}|[0-9a-f]{64})$
      folder: {description: write the app's folder in the repository, type: string}
      prepare:
        description: write a command that builds the app before the process launcher starts it
        type: string
  defects:
    description: write a list of defects
    type: array
    items:
      description: write `id`, `claims`, and `variables` or `patch`
      type: object
      additionalProperties: false
      required: [id, claims]
      properties:
        id:
          description: write letters, digits, `_` and `-`
          type: string
          pattern: ^[A-Za-z0-9_-]{1,64}$
        claims:
          description: write a list of the claims that this defect breaks
          type: array
          minItems: 1
          items: {type: string}
        variables:
          description: 'write names and values, as in `{BROKEN: double_debit}`'
          type: object
          minProperties: 1
          propertyNames: {pattern: '^[A-Za-z_][A-Za-z0-9_]*$'}
          additionalProperties: {description: put the value in quotes, type: string}
        patch: {description: write the path of a patch under hidden/, type: string}
  waivers:
    description: write each claim that has no defect, with the reason
    type: object
    additionalProperties: {description: write the reason as a sentence, type: string, pattern: '\S'}
