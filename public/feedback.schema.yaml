$schema: https://json-schema.org/draft/2020-12/schema
title: blindgate feedback.json and `cards --json`, format 1
description: Where a commit stands, for its builder. Later releases may add fields within the same format.
type: object
required: [format, commit, verdict, next, reason, rounds_left, cards, concerns, doubts, build_output]
properties:
  format: {const: 1}
  commit: {type: string}
  verdict: {description: Null if the protocol refused or there was nothing to judge., enum: [PASS, FAIL, NO_VERDICT, null]}
  next:
    description: With `stop`, it has not passed, and no commit of the builder's can change that.
    enum: [done, mend, stop]
  reason: {type: string}
  rounds_left: {type: [integer, 'null'], minimum: 0}
  cards: {description: Each follows failure-card.schema.yaml., type: array, maxItems: 5, items: {type: object}}
  concerns:
    description: What the reviewer did not accept.
    type: array
    items: {type: object, required: [claim, answer, reason]}
  doubts: {description: Why claims are inconclusive., type: array, items: {type: string}}
  build_output: {type: string}
