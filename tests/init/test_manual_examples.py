import runpy
from pathlib import Path

import pytest

pytestmark = pytest.mark.r
EXAMPLES = runpy.run_path(str(Path(__file__).parents[2] / "conformance" / "manual_examples.py"))


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    return EXAMPLES["extract"](tmp_path_factory.mktemp("manuals"))


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("ltmle", {(1,): "matched", (2,): "refused"}),
        ("summary.ltmle", {(1,): "matched"}),
        ("deterministic.g.function_template", {(1,): "matched"}),
        ("lmtp_contrast", {(1, 2, 3): "matched"}),
    ],
)
def test_quick_pages(scripts, page, expected):
    found = {tuple(o.calls): EXAMPLES["verdict"](o) for o in EXAMPLES["through_init"](scripts[page])}
    assert {calls: standing for calls, (standing, _) in found.items()} == expected, found
