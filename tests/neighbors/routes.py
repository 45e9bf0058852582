"""Forcing a route of the neighbour search, which small tables would never be given."""

from contextlib import contextmanager
from unittest import mock

from skcourse._spatial import index, radius


@contextmanager
def forced(route):
    """Indexes that are both built and asked inside take this route, with any number of candidates.

    Sparse rows stay sparse on every route, and "merged" searches only the distinct rows.
    """

    def choose(rows, *shape):
        return "scan" if route == "merged" else route, rows.n_rows - 1

    with (
        mock.patch.multiple(index, choose_route=choose, _SMALL_TABLE=0, _FILLED_TABLE=2),
        mock.patch.object(index, "_FEWEST_ROWS_TO_MERGE", 0),
        mock.patch.object(index, "_has_many_copies", return_value=route == "merged"),
        mock.patch.object(radius, "choose_route", choose),
    ):
        yield
