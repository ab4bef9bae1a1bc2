"""How an MLP's first weights are thinned."""

import numpy as np
import pytest

import tdlambda as td
from tdlambda.core.pieces import describe
from tdlambda.networks.erdos_renyi import kept_shares


def first_weights(**settings):
    return td.MLP(4, **settings).suited(streaming=True, bounded=True).first_weights(2, np.random.default_rng(0))


def test_the_erdos_renyi_start_keeps_the_published_shares():
    layers = np.split(first_weights(start="erdos-renyi"), np.cumsum([5 * 128, 129 * 128]))
    shapes, shares = [(4, 128), (128, 128), (128, 2)], [0.427, 0.026, 0.841]
    np.testing.assert_array_equal(kept_shares(shapes, 0.05).round(3), shares)
    for layer, (fan_in, fan_out), share in zip(layers, shapes, shares, strict=True):
        matrix, biases = np.split(layer, [fan_in * fan_out])
        assert np.count_nonzero(matrix) == pytest.approx(share * matrix.size, abs=0.5 + 0.0005 * matrix.size)
        assert 0.9 < abs(matrix).max() * np.sqrt(fan_in) <= 1 and not biases.any()


@pytest.mark.parametrize(
    ("density", "shares"), [(0.2, [1, (0.2 * 17152 - 768) / 16384, 1]), (1, [1] * 3), (0, [0] * 3)]
)
def test_a_layer_that_would_overflow_is_dense_and_the_others_make_up_for_it(density, shares):
    np.testing.assert_allclose(kept_shares([(4, 128), (128, 128), (128, 2)], density), shares)


def test_the_default_start_is_per_unit_and_leaves_stored_keys_alone():
    np.testing.assert_array_equal(first_weights(), first_weights(start="per-unit"))
    assert "start" not in describe(td.MLP())
    with pytest.raises(ValueError, match="Did you mean 'erdos-renyi'"):
        td.MLP(start="erdos")
