from sklearn.utils.estimator_checks import estimator_checks_generator

from tests.rules.discovery import cases_in, families


def pytest_configure(config):
    config.addinivalue_line("markers", "where(test): run only on the cases that pass this test")


def pytest_generate_tests(metafunc):
    if "family" in metafunc.fixturenames:
        metafunc.parametrize("family", families(metafunc.config))
    if "case" not in metafunc.fixturenames:
        return
    cases = [case for family in families(metafunc.config) for case in cases_in(family)]
    for marker in metafunc.definition.iter_markers("where"):
        cases = [case for case in cases if marker.kwargs["test"](case)]
    if "check" not in metafunc.fixturenames:
        metafunc.parametrize("case", cases, ids=[case.name for case in cases])
        return
    pairs = [(case, check) for case in cases for _, check in estimator_checks_generator(case.new())]
    ids = [f"{case.name}-{getattr(check, 'func', check).__name__}" for case, check in pairs]
    metafunc.parametrize(("case", "check"), pairs, ids=ids)
