"""What is pinned, and what is refused and why."""

from fastapi import APIRouter, Response

from harness import ids
from harness.pins.goldens import Goldens
from harness.project import config
from harness.service.context import Served, Viewer
from harness.service.laptop import refreshing
from harness.service.pages import grid
from harness.service.pages.page import Number, ThisPage, paged

router = APIRouter(include_in_schema=False)

_FAMILIES, _REASONS = 40, 50


@router.get("/p/{project}/coverage")
def coverage(
    project: str, _: Viewer, service: Served, this: ThisPage, page: Number = 1, reasons: Number = 1
) -> Response:
    if own := service.settings.checkout:
        refreshing.index_pins(service.database, Goldens(config.load(own.root).goldens))
    with service.database.read() as connection:
        digests = grid.trunk_digests(connection, project)
        files = grid.files(connection, project, digests, sorted(digests))
    listed = paged(list(files), page, _FAMILIES)
    cells = [cell for file in files.values() for cell in file.cells]
    refusals = [
        (family, reason, count, grid.blocks(places))
        for family in listed.rows
        for reason, count, places in files[family].refusals
    ]
    return this.render(
        "coverage.html",
        listed=listed,
        grid=grid.grid({family: grid.counts_of(files[family]) for family in listed.rows}),
        pins=sum(cell[2] for cell in cells),
        refused=sum(cell[3] for cell in cells),
        refusals=paged(refusals, reasons, _REASONS),
        case_id=ids.case_id,
    )
