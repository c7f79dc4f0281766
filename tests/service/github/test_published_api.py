"""The stand-in, and what the server expects of GitHub, against GitHub's own OpenAPI description."""

import json
import re
from urllib.parse import parse_qsl, urlsplit

import jsonschema_rs
import pytest
from pydantic import TypeAdapter

from harness.service.github import answers

from .stand_in import TOKEN
from .test_workflows import FORKS, keep_artifact, run_step

READ_AS = {
    "users/get-authenticated": answers.User,
    "repos/create-commit-status": answers.CommitStatus,
    "repos/list-commit-statuses-for-ref": list[answers.CommitStatus],
    "repos/compare-commits-with-basehead": answers.Comparison,
    "issues/create-comment": answers.Comment,
    "issues/get-comment": answers.Comment,
    "issues/update-comment": answers.Comment,
    "issues/list-comments": list[answers.Comment],
    "pulls/list": list[answers.PullRequest],
    "git/get-ref": answers.Reference,
    "git/get-commit": answers.GitCommit,
    "git/get-tree": answers.GitTree,
    "git/get-blob": answers.Blob,
}
OF_THE_WORKFLOW = {"actions/list-workflow-run-artifacts", "actions/download-artifact"}
_WITH_SLASHES = "/repos/{owner}/{repo}/git/ref/{ref}"


class Description:
    def __init__(self, path):
        self.document = json.loads(path.read_bytes())

    def resolved(self, node):
        if "$ref" not in node:
            return node
        _, components, kind, name = node["$ref"].split("/")
        return self.resolved(self.document[components][kind][name])

    def operation(self, method, path):
        """Of the templates that fit, the one with the fewest parameters."""
        fitting = [
            template
            for template, methods in self.document["paths"].items()
            if method.lower() in methods and template.split("/")[1] == path.split("/")[1]
            if re.fullmatch(
                re.sub(r"\{.*?\}", ".+" if template == _WITH_SLASHES else "[^/]+", template), path
            )
        ]
        assert fitting, f"GitHub has no {method} {path}"
        return self.document["paths"][min(fitting, key=lambda each: each.count("{"))][method.lower()]

    def schema(self, node, whole):
        """As JSON Schema that allows no unknown field. Unless `whole`, fields may be left out."""
        node = self.resolved(node)
        found = {name: node[name] for name in ("type", "enum", "maxLength") if name in node}
        if "properties" in node:
            found["properties"] = {
                name: self.schema(each, whole) for name, each in node["properties"].items()
            }
            found["additionalProperties"] = False
        if whole and node.get("required"):
            found["required"] = node["required"]
        if "items" in node:
            found["items"] = self.schema(node["items"], whole)
        if choices := node.get("oneOf") or node.get("anyOf"):
            found["anyOf"] = [self.schema(each, whole) for each in choices]
        return {"anyOf": [found, {"type": "null"}]} if node.get("nullable") else found

    def sparest(self, node, nulls):
        """A valid answer that has only what GitHub promises, with null wherever it may if `nulls`."""
        node = self.resolved(node)
        if nulls and node.get("nullable"):
            return None
        if choices := node.get("oneOf") or node.get("anyOf") or node.get("allOf"):
            return self.sparest(choices[-1], nulls)
        if node["type"] == "object":
            fields = node.get("properties", {})
            return {
                name: self.sparest(fields[name], nulls) for name in node.get("required", ()) if name in fields
            }
        if node["type"] == "array":
            return [self.sparest(node["items"], nulls)]
        return {"string": "a" * 40, "integer": 1, "number": 1, "boolean": False}[node["type"]]

    def check(self, method, url, body, status, answer):
        """Gives the operation's id."""
        operation = self.operation(method, urlsplit(url).path)
        parameters = [self.resolved(each) for each in operation.get("parameters", ())]
        known = {each["name"]: each["schema"] for each in parameters if each["in"] == "query"}
        for name, value in parse_qsl(urlsplit(url).query):
            jsonschema_rs.validate(self.schema(known[name], True), int(value) if value.isdecimal() else value)
        if body is not None or "requestBody" in operation:
            jsonschema_rs.validate(self.schema(json_of(operation["requestBody"]), True), body)
        response = self.resolved(operation["responses"][str(status)])
        if "content" in response:
            jsonschema_rs.validate(self.schema(json_of(response), False), answer)
        if model := status < 300 and READ_AS.get(operation["operationId"]):
            for nulls in (False, True):
                TypeAdapter(model).validate_python(self.sparest(json_of(response), nulls))
        return operation["operationId"]


def json_of(message):
    return message["content"]["application/json"]["schema"]


def test_every_request_and_answer_is_as_github_describes_it(installed, forge):
    paths = [installed(f"github-openapi/{name}.json") for name in ("api.github.com", "ghes-3.17")]
    team, project, github = forge.serve(), forge.project, forge.github
    project.edit("goldens/alpha.pins", "\nrules-blessing", "\n# So that its blob is fetched\nrules-blessing")
    project.commit()
    forge.repin()
    job = forge.pull_request(owner="stranger")
    project.check("--save-run", forge.temp / "golden.run", "--evidence", "none", env=job, code=0)
    keep_artifact(forge)
    github.add_comment(7, "<!-- golden-harness compiler -->", "stranger")
    job = forge.workflow_run() | {"GOLDEN_SERVER": team.url, "GOLDEN_TOKEN": team.tokens["ci"]}
    for step in ("Download", "Upload"):
        run_step(project.at(forge.temp), FORKS, step, job | {"TOKEN": TOKEN, "RUN": "1"}, 0)
    forge.settle()
    failures = [(502, {"message": "Bad Gateway"})]  # After one, the server looks at what arrived.
    github.before = lambda method, path: method == "POST" and failures and failures.pop()
    team.decide({"review": team.api("viewer", "GET", "/runs").json()[0]})
    forge.settle()

    exchanges = [each for each in github.exchanges if each[3] != 502 and not each[1].startswith("/storage/")]
    for description in map(Description, paths):
        assert {description.check(*each) for each in exchanges} == READ_AS.keys() | OF_THE_WORKFLOW
    with pytest.raises(jsonschema_rs.ValidationError, match="passed"):
        description.check("POST", "/repos/acme/compiler/statuses/1", {"state": "passed"}, 201, {})
