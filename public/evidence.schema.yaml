$schema: https://json-schema.org/draft/2020-12/schema
title: blindgate evidence.json, format 1
description: The builder's view of a run. Later releases may add fields within the same format.
type: object
required: [format, engine, stage, trial, launcher, gate, claims, cards, replays, receipts, quarantined, not_checked]
properties:
  format: {const: 1}
  engine: {description: The version of blindgate., type: string}
  stage: {enum: [fast, behavioral, system, final]}
  trial: {description: True when no qualification stands behind the verdict., type: boolean}
  launcher: {enum: [compose, process, url]}
  gate:
    type: object
    required: [verdict, reason]
    properties:
      verdict: {enum: [PASS, FAIL, NO_VERDICT]}
      reason: {type: string}
  claims:
    type: array
    items:
      type: object
      required: [id, severity, promise, status, activations, coverage]
      properties:
        id: {type: string}
        severity: {enum: [critical, major, minor]}
        promise: {type: string}
        status: {enum: [PASS, KNOWN, FAIL, INCONCLUSIVE, ERROR, SKIPPED]}
        activations: {$ref: '#/$defs/count'}
        doubts: {description: Why a claim that nothing failed has not passed., $ref: '#/$defs/texts'}
        coverage:
          description: The activations, by the probe that got there and the oracle that judged.
          type: array
          items:
            type: object
            required: [probe, oracle, activations]
            properties:
              probe: {type: string}
              oracle: {type: string}
              activations: {$ref: '#/$defs/count'}
  cards:
    description: Each follows failure-card.schema.yaml.
    type: array
    maxItems: 5
    items: {type: object}
  replays:
    description: For each card, its steps and their allowed answers, as `blindgate replay` reads them.
    type: array
    maxItems: 5
    items: {type: object, required: [steps, then, allowed, complete]}
  totals:
    description: From when the app was healthy to the end of the last probe, without shrinking. A final has none.
    type: object
    required: [requests, seconds, first_failure_seconds, sequences, races, faults]
    properties:
      requests: {$ref: '#/$defs/count'}
      seconds: {type: number}
      first_failure_seconds: {type: [number, 'null']}
      sequences: {$ref: '#/$defs/count'}
      races: {$ref: '#/$defs/count'}
      faults: {$ref: '#/$defs/count'}
      restore_seconds: {type: number, description: The median time to put a snapshot of the databases back.}
  receipts:
    description: One for each fault that bit.
    type: array
    items:
      type: object
      required: [harm, effect]
      properties:
        harm: {type: [string, object]}
        effect: {type: string}
        seconds: {description: When the harm was over., type: number}
        write:
          description: The write that stood still at this round trip when the harm was done.
          type: object
          required: [operation, moment, backend_pid, in_transaction, status]
  quarantined:
    description: Time-outs and lost connections that did not come again.
    type: array
    items: {type: object, required: [claim, probe, observed, cleared_on_retry]}
  known:
    description: The findings that the verifier's owner has listed.
    type: array
    items:
      type: object
      required: [claim, operation, reason, until, state]
      properties:
        state: {enum: [seen, gone, unknown, expired]}
  inherited: {description: The commit of the base that fails in the same way., type: string}
  operations:
    description: For each operation, the strongest oracle that judged its answers. Null if none did.
    type: object
    additionalProperties: {enum: [model, reference, law, schema, null]}
  blind: {description: 'For a final: whether it could try something new, and the app could not read the verifier.', type: boolean}
  not_checked: {description: What the verdict does not speak for., $ref: '#/$defs/texts'}
  qualification:
    description: What the verifier was shown to catch. Absent from a trial.
    type: object
    required: [method, bundle, claims]
    properties:
      method: {description: All but `defects` are weaker kinds., enum: [defects, mutants, traffic, base]}
      bundle: {type: string, pattern: '^sha256:[0-9a-f]{64}$'}
      claims:
        type: array
        items:
          type: object
          required: [claim, defects_caught, kinds, mutants_killed]
          properties:
            claim: {type: string}
            defects_caught: {$ref: '#/$defs/count'}
            kinds: {description: The probe and oracle that caught them., $ref: '#/$defs/texts'}
            mutants_killed: {$ref: '#/$defs/count'}
            waiver: {description: Why the claim has no defect., type: string}
  review:
    description: What an independent reviewer said of a round whose checks had passed.
    type: object
    required: [model, prompt_version, prompt, examined, findings, cost]
    properties:
      prompt: {description: The digest of the whole prompt., type: string}
      examined: {description: The diff from a commit to the judged one., type: object, required: [from, diff, bytes]}
      findings:
        type: array
        items:
          type: object
          required: [claim, answer, reason]
          properties:
            answer: {enum: [holds, inconclusive, violated]}
      cost: {description: Null is unknown., type: [number, 'null']}
  request:
    description: The feature request that the commit answers.
    type: object
    required: [name, manifest, qualification]
    properties:
      manifest: {description: The digest of the request's own manifest., type: string}
      qualification: {description: '`base` is the weaker kind: no solution has passed its tests.', enum: [base, solution]}
      mutants: {description: Of a passing candidate's changed lines., type: object, required: [killed, total]}
      held: {description: The final failed only unproven tests and waits for the owner., type: boolean}
  exercised:
    description: After a passed final, the percentage of the changed lines that ran, rounded down to tens.
    type: object
    required: [by_hidden_tests, declared]
    properties:
      by_hidden_tests: {description: Null if they wrote no coverage report., type: [integer, 'null']}
      declared: {description: With what the app and its own tests report of themselves., type: integer}
  guards: {description: The merged requests whose tests ran too., $ref: '#/$defs/texts'}
  build_output: {description: What the app printed while it failed to build or start., type: string}
  execution:
    description: Where the ledger has this run, and what it judged. Absent from a trial.
    type: object
    required: [number, series, part, commit, tree, manifest]
$defs:
  count: {type: integer, minimum: 0}
  texts: {type: array, items: {type: string}}
