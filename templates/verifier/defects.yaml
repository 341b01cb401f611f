format: 1

# `mutants` needs a model, and no app. With no model, write `traffic`, or `base` if only tests judge,
# and put a correct app in hidden/reference/.
# For the strongest kind, remove this line, add that app, and give each blocking claim a defect or a waiver.
qualification: mutants

# defects:
#   - {id: no_limit, claims: [LIMIT], patch: patches/no_limit.patch}
# waivers:
#   BOOT: The reason.
