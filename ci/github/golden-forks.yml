# Sends the run of a pull request that had no token. Only a team with a server needs it.
# Copy it to .github/workflows/ on the default branch, and fill in `env` as in golden.yml.
# This job has the token, so it must never check out, install or run anything from the pull request.
name: Goldens of forks

on:
  workflow_run:
    workflows: [Goldens]
    types: [completed]

env:
  GOLDEN_HARNESS: ""
  GOLDEN_SERVER: ""
  GOLDEN_FOLDER: .  # The folder of golden.toml.

permissions:
  actions: read

jobs:
  # Never require this job. If it is skipped or fails, the required status `golden` stays unset.
  upload:
    if: >-
      github.event.workflow_run.event == 'pull_request' &&
      github.event.workflow_run.conclusion != 'cancelled' &&
      (github.event.workflow_run.head_repository.full_name != github.repository ||
      github.event.workflow_run.actor.login == 'dependabot[bot]')
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/setup-python@v7
        with:
          python-version: "3.15"
      - name: Install the harness
        run: pip install "${GOLDEN_HARNESS:?Set it at the top of the workflow}"
      # By the REST API, since Enterprise Server's download action cannot read another workflow's run.
      - name: Download
        shell: bash
        env:
          TOKEN: ${{ github.token }}
          RUN: ${{ github.event.workflow_run.id }}
        run: |
          get() { curl --fail --silent --show-error --location --retry 3 --header "Authorization: Bearer $TOKEN" "$@"; }
          actions=$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/actions
          newest='import json, sys; print(max((each["id"] for each in json.load(sys.stdin)["artifacts"]), default=""))'
          id=$(get "$actions/runs/$RUN/artifacts?name=golden-run" | python -I -c "$newest")
          get --output "$RUNNER_TEMP/untrusted.zip" "$actions/artifacts/${id:?The job saved no run. See its log}/zip"
          unpack='import sys, zipfile; zipfile.ZipFile(sys.argv[1]).extract("golden.run", sys.argv[2])'
          python -I -c "$unpack" "$RUNNER_TEMP/untrusted.zip" "$RUNNER_TEMP/untrusted"
      - name: Upload
        shell: bash
        env:
          GOLDEN_TOKEN: ${{ secrets.GOLDEN_TOKEN }}
        run: |
          code=0
          golden upload "$RUNNER_TEMP/untrusted/golden.run" --server "$GOLDEN_SERVER" --folder "$GOLDEN_FOLDER" || code=$?
          # The verdict is the status's to show. This job fails only if the server did not take the run.
          case $code in 0 | 1 | 3) ;; *) exit "$code" ;; esac
