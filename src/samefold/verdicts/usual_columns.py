"""Finding a table's limits, p-values and degrees of freedom, so that none goes unread."""

import pandas as pd

from samefold.core.column_names import likely_limits, merged, usual_names
from samefold.core.errors import InputError, listing

_NAME_THEM = "Name them with --column lower=YOURS --column upper=YOURS"


def with_own_names(given: pd.DataFrame) -> pd.DataFrame:
    """The table with those columns under samefold's names."""
    table = given.rename(columns=str)
    for quantity, names in usual_names(table.columns).items():
        if len(names) == 1:
            table = table.rename(columns={names[0]: quantity})
        elif (values := merged(_numbers(table[name]) for name in names)) is not None:
            table = table.drop(columns=names).assign(**{quantity: values})
        else:
            raise InputError(
                f"Each of the columns {listing(names)} could be `{quantity}`, and they differ. "
                f"Remove all but one, or choose it with --column {quantity}=YOURS."
            )
    return table


def refuse_unread_limits(table: pd.DataFrame, others: list[str]) -> None:
    for _, rows in table.groupby("method", sort=False):
        numbers = {name: _numbers(rows[name]).to_numpy() for name in others}
        if limits := likely_limits(numbers, rows["estimate"].to_numpy(), rows["se"].to_numpy()):
            raise InputError(
                f"The columns {' and '.join(map(repr, limits))} look like an interval's limits, and would not be "
                f"compared. {_NAME_THEM}, or remove them."
            )


def _numbers(column: pd.Series) -> pd.Series:
    return pd.to_numeric(column, errors="coerce").astype(float)
