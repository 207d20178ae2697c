import pytest
from cohorts import NODES, PLANS, ROLES, cohort

import samefold as sf


def test_a_role_can_be_given_as_a_keyword():
    frame, roles = cohort().assign(id=lambda f: f.index // 4), {"weights": "w", "cluster": "id"}
    table = sf.tmle(frame, NODES, PLANS, **roles).table
    assert table.equals(sf.tmle(frame, sf.Nodes(**ROLES, **roles), PLANS).table)
    assert not table.equals(sf.tmle(frame, NODES, PLANS).table)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": "x"}, "seed"),
        ({"weighted": "no"}, "weighted"),
        ({"nodes": {"treatment": "A"}}, "Give sf.Nodes"),
        ({"formulas": "W1 * W2", "categorical": ["W1", "W2"]}, "model columns is past"),
    ],
)
def test_every_argument_is_checked(change, message):
    frame = cohort().assign(W1=lambda t: t.index % 50, W2=lambda t: t.index // 8)
    with pytest.raises(sf.InputError, match=message):
        sf.tmle(frame, **{"nodes": NODES, "plans": PLANS} | change)
