format: 1

# The weaker kind, which needs no app. For the stronger, remove this line, put a correct app in
# hidden/reference/, and give each blocking claim a defect or a waiver.
qualification: mutants

# defects:
#   - {id: no_limit, claims: [LIMIT], patch: patches/no_limit.patch}
# waivers:
#   BOOT: The reason.
