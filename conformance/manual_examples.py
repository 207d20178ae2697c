"""Put every example in the manuals of ltmle and lmtp through `samefold init`.

    python conformance/manual_examples.py [PAGE ...]

The examples are read from the pinned source releases. Each call must be reproduced and matched by Python, or
be refused with the name of an argument. Some use a data set of twang, which is installed for them.
"""

import re
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from samefold.init import Outcome, from_script
from samefold.r.environment import ensure, pinned_sources
from samefold.r.environment.cran import Cran
from samefold.r.environment.package_requests import pinned_requests

_CALL = re.compile(r"^[^#\n]*\b(ltmle|ltmleMSM|lmtp_tmle|lmtp_sdr|lmtp_survival)\(", re.MULTILINE)
_EXTRACT = """
arguments <- commandArgs(TRUE)
for (page in arguments[-1]) tools::Rd2ex(page, file.path(arguments[1], sub("Rd$", "R", basename(page))))
"""


def extract(folder: Path) -> dict[str, Path]:
    """A script for each page of the manuals whose examples call an estimator."""
    environment = ensure(pinned_sources())
    sources = [Cran(environment).source(pinned_requests()[name]).folder for name in pinned_sources()]
    pages = [page for source in sources for page in (source / "man").glob("*.Rd")]
    environment.execute("Rscript", ["-e", _EXTRACT, folder, *pages]).check_returncode()
    scripts = {path.stem: path for path in sorted(folder.glob("*.R")) if _CALL.search(path.read_text())}
    for script in scripts.values():
        script.write_text(f"set.seed(1)\nlibrary(ltmle)\nlibrary(lmtp)\n{script.read_text()}")
    return scripts


def through_init(script: Path) -> list[Outcome]:
    needs = ["twang"] if "twang" in script.read_text() else []
    return list(from_script(script, script.with_suffix(".toml"), r=needs, runs=script.parent / "runs"))


def verdict(outcome: Outcome) -> tuple[str, str]:
    if outcome.run is None:
        return "refused" if outcome.refusal.startswith("the argument `") else "FAILED", outcome.refusal
    if outcome.departure or not outcome.run.verdicts.passed:
        return "FAILED", outcome.departure or outcome.run.verdicts.headline
    return "matched", f"largest gap {outcome.run.paired['max_abs_difference'].max():.0e}"


def main(pages: list[str]) -> int:
    counts: Counter[str] = Counter()
    with TemporaryDirectory() as folder:
        scripts = extract(Path(folder))
        for page in pages or scripts:
            for outcome in through_init(scripts[page]):
                standing, detail = verdict(outcome)
                counts[standing] += len(outcome.calls)
                print(f"{page}: {outcome.label} {standing}: {detail}", flush=True)
    print(", ".join(f"{count} {standing}" for standing, count in counts.items()))
    return int(counts["FAILED"] > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
