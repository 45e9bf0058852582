import pytest

from tests.rules.discovery import cases_in, families, is_first_of_its_class


def pytest_configure(config):
    config.addinivalue_line("markers", "where(test): run only on the cases that pass this test")


def all_cases(config):
    return [case for family in families(config) for case in cases_in(family)]


@pytest.fixture(scope="session")
def cases(pytestconfig):
    return all_cases(pytestconfig)


def pytest_generate_tests(metafunc):
    if "family" in metafunc.fixturenames:
        metafunc.parametrize("family", families(metafunc.config))
    if "case" not in metafunc.fixturenames:
        return
    cases = all_cases(metafunc.config)
    for marker in metafunc.definition.iter_markers("where"):
        cases = [case for case in cases if marker.kwargs["test"](case)]
    # A quick run holds each class to the rules once, and leaves its other settings to the full one.
    marks = {case.name: () if is_first_of_its_class(case) else pytest.mark.slow for case in cases}
    metafunc.parametrize("case", [pytest.param(c, id=c.name, marks=marks[c.name]) for c in cases])
