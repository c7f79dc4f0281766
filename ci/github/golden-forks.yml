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
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install the harness
        run: pip install "${GOLDEN_HARNESS:?Set it at the top of the workflow}"
      - uses: actions/download-artifact@v5
        with:
          name: golden-run
          path: ${{ runner.temp }}/untrusted
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - name: Upload
        shell: bash
        env:
          GOLDEN_TOKEN: ${{ secrets.GOLDEN_TOKEN }}
        run: |
          code=0
          golden upload "$RUNNER_TEMP/untrusted/golden.run" --server "$GOLDEN_SERVER" --folder "$GOLDEN_FOLDER" || code=$?
          # The verdict is the status's to show. This job fails only if the server did not take the run.
          case $code in 0 | 1 | 3) ;; *) exit "$code" ;; esac
