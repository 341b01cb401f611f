format: 1

# These are removed before every build. A pull request that changes nothing else is green at once.
ignored: [/docs/, /web/, '*.md']
