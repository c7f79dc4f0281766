"""`golden serve`."""

from typing import Annotated

import typer

from harness.cli import frame
lazy from harness.errors import GoldenError
lazy from harness.service import start

DEFAULT_PORT = 8377
TEAM_DATABASE = "sqlite:///golden-server.db"

DatabaseUrl = Annotated[
    str | None,
    typer.Option("--database", envvar="GOLDEN_DATABASE", metavar="URL", help=f"Default: {TEAM_DATABASE}"),
]


def serve(
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="The port. 0 picks a free one.")
    ] = DEFAULT_PORT,
    team: Annotated[bool, typer.Option("--team", help="Serve a team. --database implies it.")] = False,
    database: DatabaseUrl = None,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where a team server listens.")] = "127.0.0.1",
    url: Annotated[
        str | None,
        typer.Option(
            "--url", envvar="GOLDEN_URL", metavar="URL", help="The URL at which people reach the server."
        ),
    ] = None,
    workers: Annotated[int, typer.Option(min=1, max=64, metavar="N", help="Processes of a team server.")] = 1,
) -> None:
    """Review this checkout's latest drift in a browser, or with --team serve a team.

    Example: golden serve --database postgresql:///golden --url https://golden.example.com --workers 4
    """
    if team or database:
        start.for_team(database or TEAM_DATABASE, host, port, url, workers)
    elif host != "127.0.0.1" or url or workers > 1:
        raise GoldenError("--host, --url and --workers are for a team server. Add --team.")
    else:
        start.for_checkout(frame.project(), port)


COMMANDS = (serve,)
