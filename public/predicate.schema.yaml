$schema: https://json-schema.org/draft/2020-12/schema
title: blindgate attestation predicate, format 1
description: >-
  The predicate of the type https://github.com/blindgate/blindgate/attestation/v1. The statement's first
  subject is evidence.json. Later releases may add fields within the same format.
type: object
required: [format, verdict, stage, commit, tree, series, evidence, terms, qualification_method, rounds, head, decisions]
properties:
  format: {const: 1}
  verdict: {$ref: '#/$defs/verdict'}
  stage: {$ref: '#/$defs/stage'}
  commit: {$ref: '#/$defs/id'}
  tree: {description: Of the app's folder., $ref: '#/$defs/id'}
  series: {$ref: '#/$defs/series'}
  evidence: {$ref: '#/$defs/digest'}
  terms: {$ref: '#/$defs/terms'}
  qualification_method: {description: All but `defects` are weaker kinds., enum: [defects, mutants, traffic, base]}
  blind: {description: 'For a final, as the evidence has it. Absent from those of version 0.1.', type: boolean}
  request: {description: 'The feature request that the commit answers, as the evidence has it.', type: object}
  exercised: {description: 'How much of the change ran, as the evidence has it.', type: object}
  known: {description: The known findings as the evidence has them., type: array, items: {type: object}}
  rounds:
    description: Every execution of the series and of its linked parts. The attested one is the last.
    type: array
    minItems: 1
    items: {$ref: '#/$defs/round'}
  head: {description: The digest of the last round., $ref: '#/$defs/digest'}
  decisions:
    description: The owner's decisions on these rounds, their trees and their authors.
    type: array
    items:
      type: object
      required: [time, after, decision]
      properties:
        after: {description: The number of executions that the ledger had by then., type: integer}
        decision: {type: object, required: [by, reason, act]}
$defs:
  digest: {type: string, pattern: '^sha256:[0-9a-f]{64}$'}
  id: {type: string, pattern: '^[0-9a-f]{40}([0-9a-f]{24})?$'}
  verdict: {enum: [PASS, FAIL, NO_VERDICT]}
  stage: {enum: [fast, behavioral, system, final]}
  series:
    type: object
    required: [name, part]
    properties:
      name: {type: string}
      part: {description: A decided final or a merge ends a part., type: integer, minimum: 1}
  terms:
    type: object
    required: [manifest, manifest_number, timestamp, digests, qualification, engine, launcher]
    properties:
      manifest: {$ref: '#/$defs/digest'}
      timestamp: {description: The digest of the manifest's RFC 3161 answer., type: [string, 'null']}
      digests: {description: As in the manifest., type: object, additionalProperties: {$ref: '#/$defs/digest'}}
      qualification: {$ref: '#/$defs/digest'}
      request: {description: The version of the request that is answered., type: object, required: [name, manifest, page, tests]}
      guards: {description: Of the merged requests whose tests run too., $ref: '#/$defs/digest'}
      base: {description: The git tree whose tests the change is held to., type: string}
  round:
    description: Its digest is SHA-256 over its JSON as the statement has it, without white space.
    type: object
    required: [previous, next, execution, series, round, author, stage, began, entry, terms, observed, declared, result, spent, voided]
    properties:
      previous: {description: The digest of the round before., type: [string, 'null']}
      next: {description: The number of the execution after., type: [integer, 'null']}
      series: {$ref: '#/$defs/series'}
      round: {description: It goes up when the tree changes., type: integer}
      stage: {$ref: '#/$defs/stage'}
      entry: {description: The ledger's entry for its start., $ref: '#/$defs/digest'}
      terms: {$ref: '#/$defs/terms'}
      observed:
        description: What git showed. `built` is the tree without the ignored paths, and `base` the same of its base.
        type: object
        required: [commit_in, commit_out, tree, diff]
      declared:
        description: What the builder said of each new commit. None of it is checked.
        type: array
        items: {type: object, required: [commit, agent, model, cost, explanation, done, dispute, instructions]}
      result:
        description: Null if it never ended.
        type: [object, 'null']
        required: [verdict, claims, cards, times, evidence]
        properties:
          verdict: {$ref: '#/$defs/verdict'}
          inherited: {description: The commit of the base that fails in the same way., $ref: '#/$defs/id'}
      spent: {description: Whether it counts against the limit on rounds., type: boolean}
      voided: {type: boolean}
      refunded: {description: It is void because it failed only unproven tests that were then mended., type: boolean}
      overridden: {description: Its tree reached the default branch without a passed final., type: boolean}
