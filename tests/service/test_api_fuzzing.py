"""Schemathesis, seeded, against the API's own description."""

import sys
from pathlib import Path


def test_no_request_breaks_the_api(team, branch):
    team.check(branch, code=1)
    branch.write("schemathesis.toml", '[parameters]\n"path.project" = "compiler"\n"path.run_id" = 1\n')
    done = branch.run(
        Path(sys.executable).with_name("schemathesis"),
        *("run", f"{team.url}/openapi.json", "--header", f"Authorization: Bearer {team.tokens['admin']}"),
        *("--checks", "not_a_server_error,response_schema_conformance,content_type_conformance"),
        *("--phases", "fuzzing", "--max-examples", "12", "--seed", "1", "--generation-database", "none"),
        env={"NO_PROXY": "127.0.0.1"},
    )
    assert done.code == 0, done.text
    assert "generated" in done.out
