# Rewrites a workflow for GitHub Enterprise Server:
#   sed -f ci/github/enterprise-server.sed ci/github/golden.yml > .github/workflows/golden.yml
# One file cannot serve both. Enterprise Server has no artifact action after version 3, and
# github.com fails any job that names version 3, even in a step that is skipped.
s|actions/upload-artifact@v7|actions/upload-artifact@v3.2.2-node20|
/overwrite: true/d
# These need no runner with Node 24.
s|actions/checkout@v7|actions/checkout@v4|
s|actions/setup-python@v7|actions/setup-python@v5|
# A fork's code runs on these, so each must serve only one job.
s|runs-on: ubuntu-latest|runs-on: [self-hosted, linux]|
