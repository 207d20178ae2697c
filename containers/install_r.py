"""Installs R while the image is built. Given a JSON list of requests, also those and the pinned sources."""

import json
import os
import shutil
import sys
from itertools import combinations
from pathlib import Path

from samefold.core.errors import RegistryError, SamefoldError
from samefold.r.environment import cache, ensure, pinned_sources

os.environ["SSL_CERT_FILE"] = os.environ["CURL_CA_BUNDLE"] = str(Path(__file__).with_name("certificates.pem"))
try:
    ensure([])
    for file in sys.argv[1:]:
        # The image is read-only at run time, so prepare for whichever pins a study may need.
        for count in range(len(pinned_sources()) + 1):
            for needs in combinations(pinned_sources(), count):
                ensure(needs, json.loads(Path(file).read_bytes()))
except SamefoldError as error:
    print(error, file=sys.stderr)
    sys.exit(3 if isinstance(error, RegistryError) else 2)
shutil.rmtree(cache.entry("conda", "downloads"), ignore_errors=True)
