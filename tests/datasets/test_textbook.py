import sys

import pandas as pd
import pytest

from skcourse.datasets import load_enjoy_sport, load_play_tennis


@pytest.mark.parametrize(
    ("load", "name"),
    [(load_enjoy_sport, "enjoysport_unnamed_index"), (load_play_tennis, "playtennis_day_column")],
)
def test_the_tables_equal_independent_copies(load, name, data_file):
    theirs = pd.read_csv(data_file(f"mitchell/{name}.csv"), index_col=0).map(str.title)
    assert load(as_frame=True).frame.to_numpy().tolist() == theirs.to_numpy().tolist()


@pytest.mark.parametrize("load", [load_enjoy_sport, load_play_tennis])
def test_all_forms_hold_the_same_table(load):
    days, (X, y) = load(), load(return_X_y=True, as_frame=True)
    assert days.frame is None
    assert X.columns.tolist() == days.feature_names
    assert (X.to_numpy().tolist(), y.tolist()) == (days.data.tolist(), days.target.tolist())
    assert sorted(set(y)) == days.target_names
    assert all(set(cells) <= set(v) for cells, v in zip(days.data.T, days.categories, strict=True))


def test_only_frames_need_pandas(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    assert load_play_tennis().data.shape == (14, 4)
    with pytest.raises(ImportError, match="as_frame=True needs pandas"):
        load_play_tennis(as_frame=True)
