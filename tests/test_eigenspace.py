import numpy as np
import pytest
from numpy.testing import assert_allclose

from fasteig import Eigenspace


def samples(count, size, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(count, 6)) * [9, 7, 5, 3, 2, 1] @ rng.normal(size=(6, size)) + rng.normal(
        5, 0.01, (count, size)
    )


@pytest.mark.parametrize("shape", [(20, 300), (200, 12)])
@pytest.mark.parametrize("n_components", [1, 5, 0.9])
def test_agrees_with_scikit_learn(shape, n_components):
    x = samples(*shape)
    theirs = pytest.importorskip("sklearn.decomposition").PCA(n_components, svd_solver="full").fit(x)
    ours = Eigenspace(n_components).fit(x)
    for name in ("mean_", "components_", "explained_variance_", "explained_variance_ratio_", "singular_values_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-8)
    assert_allclose(ours.transform(x), theirs.transform(x), atol=1e-8)
    assert_allclose(ours.inverse_transform(ours.transform(x)), theirs.inverse_transform(theirs.transform(x)), atol=1e-8)


def test_works_in_a_pipeline_under_a_grid_search():
    pytest.importorskip("sklearn")
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline

    x = samples(120, 30)
    labels = Eigenspace(3).fit_transform(x)[:, 2] > 0
    search = GridSearchCV(make_pipeline(Eigenspace(), LogisticRegression()), {"eigenspace__n_components": [1, 4]}).fit(
        x, labels
    )
    assert search.best_params_ == {"eigenspace__n_components": 4}
    assert search.score(x, labels) > 0.95
    assert make_pipeline(Eigenspace(2)).fit(x).transform(x).shape == (120, 2)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_masked_transform_ignores_what_is_hidden(dtype):
    images = samples(30, 1200).reshape(30, 20, 20, 3).astype(dtype)
    space, mask = Eigenspace(6).fit(images), np.random.default_rng(1).random((20, 20)) < 0.4
    damaged = np.where(mask[..., None], images, np.nan)
    assert_allclose(space.transform(damaged, mask=mask), space.transform(images), atol=0.1)
    assert_allclose(space.transform(damaged[3], mask=mask), space.transform(images[3]), atol=0.1)


def test_errors():
    x = samples(5, 8)
    for call, words in [
        (lambda: Eigenspace(6).fit(x), "n_components=6"),
        (lambda: Eigenspace().fit(np.ones((4, 4))), "all equal"),
        (lambda: Eigenspace().fit(x * np.nan), "NaN"),
        (lambda: Eigenspace().transform(x), "not fitted"),
        (lambda: Eigenspace().fit(x).transform(x[:, 1:]), "shape"),
        (lambda: Eigenspace().fit(x).transform(x, mask=np.zeros(8)), "empty"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()
