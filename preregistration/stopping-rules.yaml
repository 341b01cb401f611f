# When a builder's loop must stop. A key that is left out keeps the value shown here.
format: 1

# One change: a branch or a pull request.
series:
  rounds: 12
  cost: 60

# All of one author's unmerged series, so that a new branch resets nothing.
author:
  days: 7
  rounds: 12
  cost: 250
  # Bots that read no card. One bad update must not stop their others.
  exempt: ['dependabot[bot]']

# In a row, within a series or across an author's unmerged ones.
identical_failures: 3

# A final bank is spent after this many.
failed_finals: 3
