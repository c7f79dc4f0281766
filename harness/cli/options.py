"""The options that commands share."""

from pathlib import Path
from typing import Annotated

import typer

from harness.causes.extent import Extent

Patterns = Annotated[
    list[str] | None, typer.Argument(metavar="[PATTERN]...", help="A family name, or a glob over case ids.")
]
Jobs = Annotated[
    int | None,
    typer.Option("--jobs", "-j", min=1, max=512, metavar="N", help="Processes. Default: every core."),
]
JsonFile = Annotated[
    str | None, typer.Option("--json", metavar="FILE", help="Write the report as JSON; `-` prints only that.")
]
EvidenceExtent = Annotated[
    Extent,
    typer.Option(
        "--evidence", help="How many drifted cases to examine. auto: all in CI and for review, else a sample."
    ),
]
BaseRevision = Annotated[
    str | None,
    typer.Option("--base", metavar="REV", help="Tell this branch's drift from what it inherited from REV."),
]
Server = Annotated[
    str | None,
    typer.Option("--server", metavar="URL", help="The review server. Its token goes in GOLDEN_TOKEN."),
]
Junit = Annotated[Path | None, typer.Option("--junit", metavar="FILE", help="Write the report as JUnit XML.")]
Markdown = Annotated[
    Path | None, typer.Option("--markdown", metavar="FILE", help="Write a summary in Markdown.")
]
Html = Annotated[
    Path | None, typer.Option("--html", metavar="FILE", help="Write the diffs as one HTML file.")
]
Trunk = Annotated[
    bool, typer.Option("--trunk", help="This is the trunk: review what changed since it last passed.")
]
SaveRun = Annotated[
    Path | None,
    typer.Option("--save-run", metavar="FILE", help="Save the run, for `golden upload` to send later."),
]
AllowInherited = Annotated[
    bool, typer.Option("--allow-inherited", help="Pass the drift that the base already has.")
]
WithoutEngines = Annotated[
    list[str] | None,
    typer.Option("--without-engine", metavar="NAME", help="Leave an engine out. Repeatable."),
]
