# The gate. Copy it to .github/workflows/, and fill in `env`.
# Require the check `gate`. With a server, also require the status `golden`.
# For GitHub Enterprise Server, copy it with enterprise-server.sed.
name: Goldens

on:
  pull_request:
    # `edited` covers a change of the base branch. Add no path filter: the checks would never report.
    types: [opened, synchronize, reopened, edited]
  merge_group:
  push:
    # No filter can name the default branch, so the job picks it out.
    branches-ignore: [gh-readonly-queue/**]
  workflow_dispatch:
    inputs:
      base:
        description: To start the server off, a commit of the trunk whose pins need no review
        required: true
        default: HEAD

# These are here, and not repository variables, so that a fork's job is sure to have them.
env:
  GOLDEN_HARNESS: ""  # Where to install from: git+https://HOST/OWNER/golden-harness@COMMIT
  GOLDEN_SERVER: ""  # https://golden.example.com/p/PROJECT, or empty for a team with no server.

permissions:
  contents: read

concurrency:
  group: golden-${{ github.event.pull_request.number || format('{0}-{1}', github.ref, github.sha) }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  # It skips only a push to another branch than the default one. A skipped job counts as passed, so it is
  # then not named `gate`. Add no other condition, and no `needs`.
  gate:
    if: github.event_name != 'push' || github.ref_name == github.event.repository.default_branch
    name: ${{ (github.event_name != 'push' || github.ref_name == github.event.repository.default_branch) && 'gate' || 'not the trunk' }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.15"
      - name: Install the harness
        run: pip install "${GOLDEN_HARNESS:?Set it at the top of the workflow}"

      # Install or build your compiler here, and leave tracked files as they are.

      - name: Check
        working-directory: .  # The folder of golden.toml.
        shell: bash
        env:
          GOLDEN_TOKEN: ${{ secrets.GOLDEN_TOKEN }}
          BASE: ${{ github.event.merge_group.base_sha || inputs.base }}
          TRUNK: ${{ github.event.repository.default_branch }}
        run: |
          out=$RUNNER_TEMP/golden
          options=(--json "$out/report.json" --junit "$out/junit.xml" --html "$out/report.html")
          case $GITHUB_EVENT_NAME in
            pull_request) options+=(--base 'HEAD^1') ;;  # What GitHub merged it into.
            merge_group) options+=(--base "$BASE") ;;
            workflow_dispatch)
              if [ "$GITHUB_REF" != "refs/heads/$TRUNK" ]; then
                echo "::error::Run this workflow on the default branch."
                exit 2
              fi
              if [ -n "$GOLDEN_SERVER" ]; then options+=(--trunk --base "$BASE"); fi ;;
          esac

          if [ -z "$GOLDEN_SERVER" ]; then
            exec check-golden "${options[@]}"
          elif [ -z "$GOLDEN_TOKEN" ] && [ "$GITHUB_EVENT_NAME" = pull_request ]; then
            # A fork has no secrets. golden-forks.yml sends the file.
            exec check-golden "${options[@]}" --save-run "$RUNNER_TEMP/golden.run"
          fi

          code=0
          check-golden "${options[@]}" --server "$GOLDEN_SERVER" || code=$?
          # 3 awaits review. The status `golden` holds the merge, and turns green with no new job.
          if [ "$code" != 0 ] && [ "$code" != 3 ]; then exit "$code"; fi
          is_complete='import json, sys; sys.exit(not json.load(sys.stdin)["review"]["complete"])'
          if ! python -I -c "$is_complete" < "$out/report.json"; then
            echo "::error::This run sets no status. Use a project's token, and leave tracked files unchanged."
            exit 2
          fi

      - name: Keep the reports
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: golden-reports
          path: ${{ runner.temp }}/golden/
          overwrite: true
      - name: Keep a fork's run
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: golden-run
          path: ${{ runner.temp }}/golden.run
          if-no-files-found: ignore
          overwrite: true
          retention-days: 7
