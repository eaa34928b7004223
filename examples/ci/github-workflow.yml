# Copy this to .github/workflows/ in the repository that holds your cluster files.
name: Plan

on:
  pull_request:
    paths: ["site/**"]

permissions:
  contents: read
  pull-requests: write

# An older run must not overwrite the comment of a newer one.
concurrency:
  group: refit-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  plan:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # Replace OWNER and COMMIT with where you get refit, and the commit that you have reviewed.
      - uses: OWNER/refit@COMMIT
        with:
          files: |
            site/cluster.yaml
            site/hardware.csv
