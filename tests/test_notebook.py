"""A process holds one R for good, so each test has a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.r

AGREEMENT = """
import os
import numpy as np
import pytest
import samefold
from samefold import notebook
from samefold.audit.suite import suite
from samefold.r.messages import Request

only = ["ltmle/weights", "lmtp/clusters", "cox/efron"]
home = os.environ["HOME"]
live, workers = notebook.run(suite(), only=only), samefold.run(suite(), only=only, jobs=1)
assert os.environ["HOME"] == home
assert set(live.results["status"]) == {"ok"} and {"ltmle", "lmtp", "cox"} <= set(live.results["method"])
numbers = ["estimate", "se", "lower", "upper", "p_value"]
np.testing.assert_allclose(live.results[numbers], workers.results[numbers], rtol=0, atol=1e-10)

from rpy2 import robjects
estimates = workers.results.set_index(["method", "estimand"])["estimate"]
untreated, treated = live.r_fits("lmtp")
assert robjects.r("function(fit) fit$estimate@x")(treated)[0] == pytest.approx(estimates["lmtp", "mean[treated]"])
assert "ltmleEffectMeasures" in live.r_fits("ltmle")[0].rclass
assert robjects.r["coef"](live.r_fits("cox")[0])[0] == pytest.approx(estimates["cox", "log_hazard_ratio"])

with pytest.raises(samefold.InputError, match="Did you mean 'ltmle'"):
    live.r_fits("ltmel")
with pytest.raises(samefold.SetupError, match="already holds an R with other packages"):
    notebook.engine(["lmtp==1.5.3"])

# A package that the environment does not vouch for is refused, and not only the first time.
engine = notebook.engine()
del engine.environment.packages["ltmle"]
robjects.r("function(runner) runner$reported_packages <- new.env()")(engine._runner)
for _ in range(2):
    with pytest.raises(samefold.ReceiptError, match="R loaded ltmle"):
        engine.call(Request("nothing", {}))
"""
REFUSED = """
import pytest
import samefold
from samefold import notebook
with pytest.raises(samefold.SetupError, match={!r}):
    notebook.engine()
"""


@pytest.fixture
def with_rpy2():
    side = [str(path) for path in Path(sys.prefix).glob("rpy2/lib/python3.??/site-packages")]
    return f"import sys; sys.path += {side!r}\n"


def run(script, folder, **variables):
    finished = subprocess.run(
        [sys.executable, "-c", script], cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.endswith("finished\n")  # R can end Python with status 0


@pytest.mark.rpy2
def test_rpy2_agrees_with_the_workers_and_hands_back_live_fits(with_rpy2, tmp_path):
    (tmp_path / ".Rprofile").write_text("quit(status = 3)\n")
    (tmp_path / ".Renviron").write_text("R_LIBS=elsewhere\n")
    run(f"{with_rpy2}{AGREEMENT}print('finished')", tmp_path)


@pytest.mark.rpy2
def test_an_r_that_rpy2_already_loaded_is_refused(with_rpy2, tmp_path, r_environment):
    script = f"{with_rpy2}import rpy2.rinterface{REFUSED.format('already loaded an R')}print('finished')"
    run(script, tmp_path, R_HOME=str(r_environment.packages["base"].path.parents[1]), RPY2_CFFI_MODE="ABI")


def test_without_rpy2_the_error_says_what_to_do(tmp_path):
    run(f"import sys; sys.modules['rpy2'] = None{REFUSED.format('needs rpy2')}print('finished')", tmp_path)
