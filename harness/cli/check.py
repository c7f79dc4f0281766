"""The options of `check-golden`."""

from typing import Annotated

import typer

from harness.causes.extent import Extent
from harness.cli import checking, frame


def check(
    patterns: frame.Patterns = None,
    json_file: frame.JsonFile = None,
    junit: frame.Junit = None,
    markdown: frame.Markdown = None,
    html: frame.Html = None,
    base: frame.BaseRevision = None,
    server: frame.Server = None,
    trunk: frame.Trunk = False,
    save_run: frame.SaveRun = None,
    allow_inherited: frame.AllowInherited = False,
    jobs: frame.Jobs = None,
    evidence: frame.EvidenceExtent = Extent.AUTO,
    without_engines: frame.WithoutEngines = None,
    cache: Annotated[
        bool | None,
        typer.Option("--cache/--no-cache", help="Reuse earlier runs' work. Default: yes, but not in CI."),
    ] = None,
    why: Annotated[bool, typer.Option("--why", help="Say why each family ran and was not reused.")] = False,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Check one of N parts, for `golden merge` to join.")
    ] = None,
    for_review: Annotated[
        bool, typer.Option("--for-review", help="Make a shard that `golden merge --server` accepts.")
    ] = False,
    dask: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Emit and compile on this Dask scheduler's workers.")
    ] = None,
) -> None:
    """Emit every case and compare it with its pin.

    Exits 0 on a pass, 1 on a failure, 2 if it could not run, and 3 if changed pins await review.

    Example: check-golden 'attention/gfx1151/*' --evidence all
    """
    raise typer.Exit(checking.check(**locals()))
