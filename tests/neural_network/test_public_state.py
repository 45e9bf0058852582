"""Networks that users restore, edit, prune and subclass answer as scikit-learn's do."""

import copy
import pickle

import numpy as np
import pytest
from sklearn import neural_network as built_in
from sklearn.exceptions import NotFittedError

from skcourse import neural_network as ours
from skcourse.neural_network import MLPClassifier, MLPRegressor
from tests.neural_network.test_against_built_in import TASKS, X, assert_same_network, pair

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

PUBLIC = ("coefs_", "intercepts_", "n_layers_", "n_outputs_", "out_activation_", "classes_")


def restored(source, **parameters):
    model = getattr(ours, type(source).__name__)(**source.get_params() | parameters)
    vars(model).update(copy.deepcopy({k: v for k, v in vars(source).items() if k in PUBLIC}))
    return model


def fitted_pair(task, **settings):
    name, y = TASKS[task]
    return [model.fit(X, y) for model in pair(name, **settings)]


def test_a_network_written_by_hand():
    model = MLPRegressor()
    model.coefs_, model.intercepts_ = [[[1, -1]], [[1], [1]]], [[0, 0], [0]]
    model.n_layers_, model.n_outputs_, model.out_activation_ = 3, 1, "identity"
    assert model.predict([[-3], [2]]).tolist() == [3, 2]


def test_the_present_activation_is_used():
    model = MLPRegressor(hidden_layer_sizes=1, max_iter=1).fit([[0], [1]], [0, 1])
    model.coefs_, model.intercepts_ = [np.ones((1, 1))] * 2, [np.zeros(1)] * 2
    assert model.predict([[-1], [2]]).tolist() == [0, 2]
    model.set_params(activation="tanh")
    np.testing.assert_allclose(model.predict([[-1], [2]]), np.tanh([-1, 2]))
    model.set_params(activation="logistic", logistic_slope=np.log(3))
    np.testing.assert_allclose(model.predict([[-1], [2]]), [0.25, 0.9])
    with pytest.raises(ValueError, match="'activation' parameter"):
        model.set_params(activation="softmax").predict([[0]])


@pytest.mark.parametrize("task", TASKS)
def test_a_restored_network_answers_and_learns_on(task):
    theirs = fitted_pair(task)[1]
    mine = restored(theirs)
    assert_same_network(mine, theirs)
    for model in (mine, theirs):
        model.set_params(warm_start=True).fit(X, TASKS[task][1])
    assert_same_network(mine, theirs)
    assert len(restored(theirs).partial_fit(X, TASKS[task][1]).loss_curve_) == 1


@pytest.mark.parametrize("task", TASKS)
def test_a_pruned_network_answers_and_learns_on(task):
    models = fitted_pair(task, warm_start=True)
    for model in models:
        model.coefs_ = [model.coefs_[0][:, :4], model.coefs_[1][:4]]
        model.intercepts_[0] = model.intercepts_[0][:4]
    assert_same_network(*models)
    assert copy.deepcopy(models[0]).partial_fit(X, TASKS[task][1]).coefs_[0].shape == (5, 4)
    for _ in range(2):
        assert_same_network(*(model.fit(X, TASKS[task][1]) for model in models))


@pytest.mark.parametrize("output", ["identity", "logistic", "relu"])
@pytest.mark.parametrize("task", TASKS)
def test_an_edited_output_activation(task, output):
    mine, theirs = fitted_pair(task)
    mine.out_activation_ = theirs.out_activation_ = output
    method = "predict_proba" if hasattr(mine, "classes_") else "predict"
    np.testing.assert_allclose(getattr(mine, method)(X), getattr(theirs, method)(X), atol=1e-9)
    np.testing.assert_allclose(mine.predict(X), theirs.predict(X), atol=1e-9)


def test_training_keeps_an_edited_output_activation():
    model = MLPRegressor(learning_rate_init=0.1, random_state=0).partial_fit(X, np.ones(len(X)))
    model.out_activation_ = "tanh"
    for _ in range(2):
        assert model.partial_fit(X, np.full(len(X), 5)).predict(X).max() <= 1
    model.out_activation_ = "softmax"
    with pytest.warns(UserWarning, match="cannot train out_activation_='softmax'"):
        model.partial_fit(X, X[:, 0])
    assert model.out_activation_ == "identity"


def test_fewer_layers_give_the_hidden_units():
    mine, theirs = fitted_pair("number")
    for model in (mine, theirs):
        model.n_layers_, model.out_activation_ = 2, "relu"
    assert mine.predict(X).shape == (len(X), 9)
    np.testing.assert_allclose(mine.predict(X), theirs.predict(X), atol=1e-9)


@pytest.mark.parametrize("before", ["binary", "classes", "labels"])
@pytest.mark.parametrize("task", ["binary", "classes", "labels"])
def test_weights_loaded_over_another_fit(before, task):
    mine, theirs = fitted_pair(before)[0], fitted_pair(task)[1]
    vars(mine).update({name: getattr(theirs, name) for name in PUBLIC})
    np.testing.assert_allclose(mine.predict_proba(X), theirs.predict_proba(X))


def test_attributes_that_disagree_are_refused():
    model = restored(fitted_pair("classes")[1], warm_start=True)
    model.classes_ = model.classes_[:3]
    for call in (lambda: model.predict(X), lambda: model.fit(X, np.arange(len(X)) % 3)):
        with pytest.raises(ValueError, match="4 outputs for the 3 classes_"):
            call()
    del model.classes_
    with pytest.raises(NotFittedError, match="needs classes_"):
        model.predict(X)
    with pytest.raises(ValueError, match="5 inputs and 4 outputs, and X and y need 5 and 1"):
        model.fit(X, X[:, 0] > 0)
    model.n_layers_ = 4
    with pytest.raises(ValueError, match="n_layers_=4 needs 3 matrices"):
        model.predict_proba(X)


EDITS = [
    ("n_layers_", lambda old: 10**7),
    ("n_layers_", lambda old: 0),
    ("n_layers_", lambda old: 2.5),
    ("coefs_", lambda old: old[::-1]),
    ("coefs_", lambda old: [old[0][:2], old[1]]),
    ("coefs_", lambda old: [old[0][:, :0], old[1][:0]]),
    ("coefs_", lambda old: [part.ravel() for part in old]),
    ("intercepts_", lambda old: old[:1]),
    ("intercepts_", lambda old: [np.zeros(10**5), old[1]]),
    ("n_features_in_", lambda old: 10**7),
]


@pytest.mark.parametrize(("attribute", "edit"), EDITS)
@pytest.mark.parametrize("task", ["classes", "number"])
def test_an_edit_that_breaks_the_layers_is_refused(task, attribute, edit):
    model = fitted_pair(task)[0]
    setattr(model, attribute, edit(getattr(model, attribute)))
    for edited in (model, pickle.loads(pickle.dumps(model))):
        with pytest.raises(ValueError, match=r"coefs_|n_layers_|features"):
            edited.predict(X)
        with pytest.raises(ValueError, match=r"coefs_|n_layers_|features"):
            edited.partial_fit(X, TASKS[task][1])


def test_validation_rows_are_held_to_the_layers():
    model, y = restored(fitted_pair("number")[1], warm_start=True), TASKS["number"][1]
    with pytest.raises(ValueError, match="2 features, and the network has 5 inputs"):
        model.fit(X[:5], y[:5], X_val=X[:, :2], y_val=y)


def normal_layer(fan_in, fan_out, random):
    return random.normal(size=(fan_in, fan_out)), np.zeros(fan_out)


@pytest.mark.parametrize("name", ["MLPClassifier", "MLPRegressor"])
def test_init_takes_the_place_of_an_overridden_hook(name):
    def overriding(module):
        class Custom(getattr(module, name)):
            def _init_coef(self, fan_in, fan_out, dtype):
                return normal_layer(fan_in, fan_out, self._random_state)

        return Custom(max_iter=3, random_state=0)

    y = TASKS["classes"][1]
    with pytest.warns(UserWarning, match="Custom defines _init_coef.* as init") as caught:
        overriding(ours).fit(X, y)
    assert caught[0].filename == __file__
    mine = getattr(ours, name)(init=normal_layer, max_iter=3, random_state=0)
    assert_same_network(mine.fit(X, y), overriding(built_in).fit(X, y))
    with pytest.raises(ValueError, match="init must return"):
        mine.set_params(init=lambda fan_in, fan_out, _: np.ones((fan_in, fan_out))).fit(X, y)


def test_every_private_method_of_the_built_in_networks_is_noticed():
    classes = [built_in.MLPClassifier, built_in.MLPRegressor, built_in.MLPClassifier.__bases__[-1]]
    names = {name for cls in classes for name, value in vars(cls).items() if callable(value)}
    hooks = {name for name in names if name[0] == "_" != name[1]} - {"_check_solver"}
    assert "_backprop" in hooks
    for hook in hooks:
        with pytest.warns(UserWarning, match=f"defines {hook},"):
            type("Custom", (MLPRegressor,), {hook: print})().partial_fit(X, X[:, 0])


def test_first_weights_given_as_attributes():
    model = MLPClassifier((), solver="sgd", momentum=0, alpha=0, warm_start=True, max_iter=1)
    model.coefs_, model.intercepts_ = [[[0]]], [[0]]
    model.set_params(learning_rate_init=1).fit([[-1], [1]], ["no", "yes"])
    assert model.coefs_[0].tolist() == [[0.5]]
    assert model.predict([[2]]).tolist() == ["yes"]
