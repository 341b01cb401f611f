$schema: https://json-schema.org/draft/2020-12/schema
title: blindgate manifest.json, format 1
description: What `blindgate freeze` fixed. It is never edited by hand.
type: object
required: [format, number, previous, reason, frozen_at, timestamp, digests, public, stopping_rules]
properties:
  format: {const: 1}
  number: {description: The first manifest is 1 and each amendment adds one., type: integer, minimum: 1}
  previous: {description: The digest of the manifest that this one amends., type: [string, 'null']}
  reason: {description: Why it was amended., type: [string, 'null']}
  pending: {description: It is in force only once the default branch has its contract., type: boolean}
  frozen_at: {description: By the clock of the machine that froze it., type: string}
  timestamp:
    description: With `rfc3161`, an authority's answer for this file's bytes lies in manifests/NUMBER.tsr.
    enum: [rfc3161, none]
  digests:
    type: object
    required: [bundle, contract, logic, model, stopping_rules, feedback_bank, final_bank]
    additionalProperties: {$ref: '#/$defs/digest'}
  public:
    description: The digest of each file of the contract.
    type: object
    additionalProperties: {$ref: '#/$defs/digest'}
  stopping_rules: {description: The rules in force. Defaults are filled in., type: object}
$defs:
  digest: {type: string, pattern: '^sha256:[0-9a-f]{64}$'}
