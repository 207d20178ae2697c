"""Which revision each R adapter is. It changes only when the adapter would ask its package something else.

`r_runner/revisions.json` says which code is known to be which revision; conformance/adapter_revisions.py keeps it.
Code that it does not know is a revision of its own.
"""

import json
import re
from pathlib import Path

from samefold.core.files import json_digest, shipped

_NO_FIT = ("data_set", "interface")  # adapters that make none
_SHARED = ("answer.R", "hooks.R", "learners.R", "receipt.R", "sample.R")
_TOKEN = re.compile(r"""#.*|(?P<code>(["'`])(?:\\.|(?!\2)[^\\])*\2|[^\s"'`#]+)|(?P<end>\n)""")


def adapters(runner: Path) -> list[str]:
    return sorted(path.stem for path in (runner / "adapters").glob("*.R") if path.stem not in _NO_FIT)


def code_digest(name: str, runner: Path) -> str:
    """A digest of the code that makes an adapter's fit, without its comments and indentation."""
    text = "\n".join((runner / file).read_text("utf-8") for file in (*_SHARED, f"adapters/{name}.R"))
    tokens = " ".join(token["code"] or token["end"] or "" for token in _TOKEN.finditer(text))
    return json_digest([line.strip() for line in tokens.splitlines() if line.strip()])


def adapter_revisions() -> dict[str, str]:
    """Each adapter's revision. Not cached, since every new R worker reads the adapters afresh."""
    runner = shipped("r_runner")
    known = json.loads((runner / "revisions.json").read_bytes())
    code = {name: code_digest(name, runner) for name in adapters(runner)}
    return {
        name: known[name]["revision"] if known.get(name, {}).get("code") == code[name] else code[name]
        for name in code
    }
