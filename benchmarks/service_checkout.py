"""Times `golden serve` for one person, where the first page takes in the drift and accepting writes pins."""

import argparse
import re
import time

import service_visits as visits
import workload
from service_outside import commit
from service_timing import serving

from harness.pins.db.models import LOCAL


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--families", type=int, default=10)
    parser.add_argument("--points", type=int, default=100, help="a family has 15 cases for each; all drift")
    options, root = parser.parse_args(), f"/p/{LOCAL}"
    with workload.folder() as folder:
        folder.generate(options.families, options.points, workload.TINY_COMPILER)
        commit(folder)
        folder.run(*workload.BLESS)
        commit(folder)
        folder.edit("compiler.py", "add nsw", "add")
        folder.run("check-golden", "--evidence", "none", status=1)
        started = time.perf_counter()
        with serving(cwd=folder.root) as (watch, link):
            print(f"{1000 * (time.perf_counter() - started):8.0f} ms  starting")
            watch.once("GET", link)
            run = watch.often("GET", root).headers["location"]
            cause = re.findall(r'name="cause" value="(\w+)"', watch.once("GET", run, "first").text)[0]
            case = f"family0/{workload.ARCHS[0]}/{workload.FLAVORS[0]}/n=0"
            visits.run_pages(watch, root, visits.Drift(run.removeprefix(root), [cause], case, []), "pending")
            watch.often("GET", f"{root}/coverage")
            watch.often("GET", f"{root}/history", params={"case": case})
            form = visits.csrf_field(watch) | {"action": "approve", "cause": cause, "comment": "Benchmark"}
            watch.once("POST", f"{run}/decisions", "accept, which runs rebless", data=form)
            watch.once("GET", f"{root}/coverage", "with new pins")
        folder.run("check-golden")  # So the pins were written.


if __name__ == "__main__":
    main()
