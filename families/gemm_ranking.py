"""The five best tiles for each GEMM, by the cost model. Only their order is pinned, not their cycles."""

from itertools import product

from harness import Case, Refused, family

from ._lib.costs import MACHINES, Problem, Tile, latency
from ._lib.types import SCALARS, size_of

SHAPES = {
    "large": list(product([2048, 4096, 8192], [2048, 5120, 8192], [1024, 4096])),
    "skinny": list(product([1, 16, 128], [4096, 11008, 32000], [1024, 4096])),
    "deep": list(product([32, 128, 512], [64, 256], [1024, 4096, 16384])),
}
TILES = [
    Tile(m, n, k, splits)
    for m, n in [(32, 32), (32, 128), (64, 64), (64, 128), (128, 128), (128, 256), (256, 256)]
    for k, splits in product([32, 64], [1, 4, 16])
]


@family(
    kind="json",
    axes=["arch"],
    params={"shapes": list(SHAPES), "type": ["f16", "f32"], "transposes": ["NN", "NT", "TN", "TT"]},
)
def gemm_ranking(case: Case) -> dict[str, list[str]]:
    if case.arch not in MACHINES:
        raise Refused("the cost model has no figures for this arch")
    machine, element_bytes = MACHINES[case.arch], size_of(SCALARS[case.params["type"]])

    rankings = {}
    for m, n, k in SHAPES[case.params["shapes"]]:
        problem = Problem(m, n, k, element_bytes, case.params["transposes"])
        best = sorted(TILES, key=lambda tile: latency(machine, problem, tile))[:5]  # A tie keeps its order.
        rankings[f"{m}x{n}x{k}"] = [f"{tile.m}x{tile.n}x{tile.k} split {tile.splits}" for tile in best]
    return rankings
