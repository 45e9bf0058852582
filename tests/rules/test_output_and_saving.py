"""An estimator prints only when asked, and its pickles hold only what will last."""

import io
import pickle
import sys

import pytest
from tqdm import tqdm

import skcourse
from skcourse._saving import restore
from tests.rules.case import assert_same, outputs


def test_nothing_is_printed_by_default(case, terminal):
    outputs(case.fitted(), case.queries())
    assert terminal.readouterr() == ("", "")


# Networks print a line for each epoch, as scikit-learn's do, which their own tests check.
@pytest.mark.where(test=lambda case: case.has("verbose") and not case.has("hidden_layer_sizes"))
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_verbose_shows_a_bar_that_moves_with_the_work(case, terminal, monkeypatch):
    shares, update = [], tqdm.update
    monkeypatch.setattr(
        tqdm, "update", lambda bar, n: (update(bar, n), shares.append(bar.n / bar.total))
    )
    X, y = case.data(min(2500, case.many_rows))
    outputs(case.new(verbose=True).fit(X, y), X)
    printed = terminal.readouterr()
    assert any(0 < share < 1 for share in shares)
    assert shares[-1] == 1
    assert "100%|" in printed.err
    assert not printed.out or "Fitting 2 folds" in printed.out  # as the built-in search


def test_no_bar_is_drawn_into_a_file_or_a_pipe(capfd):
    skcourse.SVC(verbose=True).fit([[0], [1]], [0, 1])
    assert capfd.readouterr() == ("", "")


def restore_if_public(path, *arguments):
    package, name = path.split(".")
    assert name in getattr(skcourse, package).__all__, f"{path} is private"
    return restore(path, *arguments)


class LastingUnpickler(pickle.Unpickler):
    """Refuses what a later release would be free to move or remove."""

    def find_class(self, module, name):
        found = super().find_class(module, name)
        package = module.partition(".")[0]
        if found is restore:
            return restore_if_public
        if package == "skcourse":
            assert name in sys.modules[module].__all__, f"{module}.{name} is private"
            assert "._" not in module, f"{module}.{name} is named after a private file"
        else:
            assert package in ("builtins", "numpy", "scipy", "sklearn"), f"{module}.{name}"
            assert "tree" not in name.lower(), "an index is rebuilt, never saved"
        return found


def test_a_pickle_holds_only_lasting_things_and_loads_whole(case):
    model = case.fitted()
    expected = outputs(model, case.queries())
    loaded = LastingUnpickler(io.BytesIO(pickle.dumps(model))).load()
    assert vars(loaded).keys() == vars(model).keys()
    assert_same(outputs(loaded, case.queries()), expected)


def test_a_pickle_from_a_later_format_is_refused(case):
    state = case.fitted().__getstate__()
    state["_skcourse_format"] += 1
    assert state["_skcourse_release"] == skcourse.__version__
    state["_skcourse_release"] = "9.1.0"
    with pytest.raises(ValueError, match=r"Upgrade skcourse to 9\.1\.0"):
        case.new().__setstate__(state)
