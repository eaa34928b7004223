name: refit plan
description: Say in a pull request which hosts a change would wipe, why, and for how long

inputs:
  files:
    description: Spec files, hardware CSVs or folders of them, one a line, from the repository's root
  fleet:
    description: In place of `files`, the file of a Fleet, whose sites are all planned
  against:
    description: "`base` for the same paths on the base branch, or `cluster` for the live cluster"
    default: base
  kubeconfig:
    description: The path of the management cluster's kubeconfig. It needs only to read
  context:
    description: The kubeconfig context to use
  prune-hardware:
    description: Remove the hosts that the CSV no longer lists
    default: "false"
  allow-create:
    description: Create a workload cluster that does not exist yet
    default: "false"
  variables:
    description: Fill in variables from the job's environment. A pull request can then print any of it
    default: "false"
  name:
    description: Names the artifact and the comment. Give each plan of one pull request its own
    default: refit-plan
  upload:
    description: Upload the plan as an artifact. Turn it off on GitHub Enterprise Server, where upload-artifact@v4 does not work
    default: "true"
  comment:
    description: Keep a comment on the pull request up to date
    default: "true"
  token:
    description: Writes the comment
    default: ${{ github.token }}

outputs:
  plan:
    description: The path of the saved plan, or of a fleet's folder of plans
    value: ${{ steps.plan.outputs.plan }}
  digest:
    description: The plan's digest, for `refit apply --digest`
    value: ${{ steps.plan.outputs.digest }}
  changes:
    description: Whether the plan has steps
    value: ${{ steps.plan.outputs.changes }}
  blocked:
    description: Whether an error blocks the plan, or a fleet has a site that is blocked or unknown
    value: ${{ steps.plan.outputs.blocked }}

runs:
  using: composite
  steps:
    - uses: actions/setup-node@v4
      with:
        node-version: 22

    - name: Build refit
      shell: bash
      working-directory: ${{ github.action_path }}
      run: npm ci --include=dev --ignore-scripts --no-audit --no-fund && node scripts/build.js

    # The workspace is the pull request merged into its base as that was then. The branch may have moved on since,
    # and comparing with its tip would show others' commits as reverted. So the base is the merge's first parent.
    - name: Check out the base branch
      id: checkout
      if: inputs.against == 'base' && github.event.pull_request
      uses: actions/checkout@v4
      with:
        ref: ${{ github.event_name == 'pull_request' && github.sha || github.event.pull_request.base.ref }}
        fetch-depth: 2
        path: .refit-base
        persist-credentials: false

    # Out of the workspace, where it could be taken for more of the pull request's files.
    - name: Set the base branch aside
      id: base
      if: steps.checkout.outcome == 'success'
      shell: bash
      run: |
        if [ "$GITHUB_EVENT_NAME" = pull_request ]; then git -C .refit-base checkout --quiet HEAD^; fi
        folder="$(mktemp -d "$RUNNER_TEMP/refit-XXXXXX")/base"
        mv .refit-base "$folder"
        echo "folder=$folder" >> "$GITHUB_OUTPUT"

    - name: Plan
      id: plan
      shell: bash
      env:
        INPUT_FILES: ${{ inputs.files }}
        INPUT_FLEET: ${{ inputs.fleet }}
        INPUT_AGAINST: ${{ inputs.against }}
        INPUT_KUBECONFIG: ${{ inputs.kubeconfig }}
        INPUT_CONTEXT: ${{ inputs.context }}
        INPUT_PRUNE_HARDWARE: ${{ inputs.prune-hardware }}
        INPUT_ALLOW_CREATE: ${{ inputs.allow-create }}
        INPUT_VARIABLES: ${{ inputs.variables }}
        BASE_CHECKOUT: ${{ steps.base.outputs.folder }}
      run: node "$GITHUB_ACTION_PATH/dist/action.js" plan

    - name: Upload the plan
      id: upload
      if: ${{ !cancelled() && steps.plan.outputs.plan && inputs.upload == 'true' }}
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.name }}
        path: ${{ steps.plan.outputs.folder }}
        overwrite: true

    - name: Comment
      if: ${{ !cancelled() && steps.plan.outputs.folder && inputs.comment == 'true' && github.event.pull_request }}
      shell: bash
      env:
        INPUT_TOKEN: ${{ inputs.token }}
        INPUT_NAME: ${{ inputs.name }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        PLAN_FOLDER: ${{ steps.plan.outputs.folder }}
        PLAN_URL: ${{ steps.upload.outputs.artifact-url }}
      run: node "$GITHUB_ACTION_PATH/dist/action.js" comment
