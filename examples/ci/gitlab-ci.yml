# Copy this into .gitlab-ci.yml in the repository that holds your cluster files.
# Set REFIT_REPOSITORY and REFIT_COMMIT to where you get refit, and the commit that you have reviewed.
plan:
  image: node:22
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      changes: ["site/**/*"]
  before_script:
    - git clone --quiet "$REFIT_REPOSITORY" /tmp/refit
    - git -C /tmp/refit checkout --quiet "$REFIT_COMMIT"
    - (cd /tmp/refit && npm ci && npm install --global .)
    - git fetch --quiet origin "$CI_MERGE_REQUEST_DIFF_BASE_SHA"
    - mkdir /tmp/base && git archive FETCH_HEAD site | tar -x -C /tmp/base
  script:
    # Without --no-variables, a merge request could have any of the job's variables printed.
    # A blocked plan exits with 3, which fails the job. It is saved all the same.
    - refit plan -f site --current /tmp/base/site --no-variables --out plan.json
  after_script:
    - refit show plan.json -o html > plan.html
    - refit show plan.json -o markdown > plan.md
  artifacts:
    when: always
    expose_as: refit plan
    paths: [plan.html, plan.md, plan.json]
