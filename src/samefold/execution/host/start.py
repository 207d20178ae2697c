"""A child's program: python start.py. It makes samefold importable without the folders that are around it."""

import importlib.util
import sys
from pathlib import Path

if __name__ == "__main__":
    here = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    spec = importlib.util.spec_from_file_location("samefold", here.parents[1] / "__init__.py")
    assert spec is not None and spec.loader is not None
    sys.modules["samefold"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["samefold"])

    from samefold.execution.host.server import serve

    serve()
