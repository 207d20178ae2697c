"""Time each feature beside its baseline, and print the table of docs/performance.md.

python benchmarks/speed.py [PART ...]
"""

import os
import sys
import tempfile
from pathlib import Path

os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

import fits
import studies

PARTS = {
    part.__name__: part
    for part in (
        studies.replicates,
        studies.bridge,
        fits.ltmle_calls,
        fits.long_follow_up,
        fits.lmtp_calls,
        fits.trials,
        studies.bootstrap,
        studies.features,
        studies.one_file,
        studies.paired_study,
    )
}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= PARTS.keys():
        sys.exit(f"Choose from: {', '.join(PARTS)}")
    print("| work | samefold | baseline | ratio | target |\n| --- | --- | --- | --- | --- |")
    for name in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            for row in PARTS[name](Path(folder)):
                print(row, flush=True)
