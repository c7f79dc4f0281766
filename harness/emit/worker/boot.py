"""The script that a flavor's interpreter runs: `boot.py launcher|worker FD PROJECT SCRATCH`.

It loads `harness` by path. Putting the package's parent on sys.path would instead let this
installation's llvmlite or compiler shadow the flavor's own.
"""

import gc
import importlib.util
import sys
from pathlib import Path

# A process that multiprocessing starts for an emitter runs this too, and may then import a family.
if __name__ in ("__main__", "__mp_main__"):
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("Emitters need Python 3.11 or later. Run an older compiler as a [[command]] family.")
    # What `-P` does, which an older Python would reject before the line above.
    if __name__ == "__main__" and not sys.flags.safe_path:
        del sys.path[0]
    # Emitters build graphs of objects, which the default of 700 would scan many times as they grow.
    # Much more is slower again, as the garbage outgrows the processor's caches.
    gc.set_threshold(4000)
    package = Path(__file__).parents[2]
    spec = importlib.util.spec_from_file_location("harness", package / "__init__.py")
    assert spec and spec.loader
    sys.modules["harness"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["harness"])

if __name__ == "__main__":
    from harness.emit.worker.launcher import main

    main(*sys.argv[1:])
