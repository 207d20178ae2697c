"""A sample of person-visit rows."""

from dataclasses import dataclass
from functools import cached_property

from samefold.causal.visits.person_visits import PersonVisits, VisitRoles, person_visits
from samefold.core.sample import Frames, Sample


@dataclass(frozen=True, eq=False)
class VisitSample(Sample):
    roles: VisitRoles

    NEEDS = "person-visit rows. Describe them under [data.visits]"

    @cached_property
    def person_visits(self) -> PersonVisits:
        return person_visits(self.columns, self.levels, self.roles)

    @property
    def frames(self) -> dict[str, Frames]:
        return {"plans": {}}

    def deciding_columns(self, every: bool) -> list[str]:
        return list(self.columns if every else self.roles.columns)
