import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tdlambda as td


@given(st.integers(1, 4), st.integers(1, 9), st.integers(1, 5), st.integers(0, 99))
def test_two_points_share_a_tile_exactly_when_the_shifted_grids_say_so(dimensions, tilings, tiles, seed):
    points = np.random.default_rng(seed).uniform(-1.2, 3.2, (40, dimensions))
    coder = td.Tiles([(-1, 3)] * dimensions, tilings=tilings, tiles=tiles)
    active = coder.transform(points)
    assert active.min() >= 0 and active.max() < coder.size
    assert len(np.unique(active)) == sum(len(np.unique(column)) for column in active.T)
    scaled = np.clip((points + 1) / 4, 0, 1 - 1e-12) * tiles
    for k in range(tilings):
        cell = np.floor(scaled + k * (2 * np.arange(dimensions) + 1) % tilings / tilings)
        same = (cell[:, None] == cell[None]).all(axis=2)
        np.testing.assert_array_equal(active[:, None, k] == active[None, :, k], same)


def test_hashing_keeps_tiles_whole_and_collides_as_rarely_as_chance():
    points = np.random.default_rng(0).random((400, 3))
    direct = td.Tiles([(0, 1)] * 3).transform(points)
    hashed = td.Tiles([(0, 1)] * 3, hash_size=2048).transform(points)
    together = direct[:, None] == direct[None]
    collide = hashed[:, None] == hashed[None]
    assert collide[together].all()
    assert collide[~together].mean() == pytest.approx(8 / 2048, rel=0.25)
    assert all(len(set(row)) == 8 for row in hashed) and hashed.max() < 2048


def test_many_dimensions_are_hashed_unasked():
    coder = td.Tiles([(0, 1)] * 40, tilings=16)
    assert coder.hashed and coder(np.zeros(40)).max() < coder.size == 2**20


def test_categories_share_nothing():
    coder = td.Tiles([(0, 1), (-0.5, 2.5)], tiles=(8, 3), categorical=(1,))
    assert len({index for category in range(3) for index in coder([0.3, category])}) == 24


@given(st.integers(1, 3), st.integers(1, 6), st.integers(0, 99))
def test_fourier_is_its_definition(dimensions, order, seed):
    point = np.random.default_rng(seed).uniform(1, 7, dimensions)
    coefficients = np.array(list(itertools.product(range(order + 1), repeat=dimensions)))
    expected = np.cos(np.pi * coefficients @ np.clip((point - 2) / 4, 0, 1))
    np.testing.assert_allclose(td.Fourier([(2, 6)] * dimensions, order=order)(point), expected, atol=1e-12)


@given(st.integers(1, 9), st.sampled_from([None, 301]), st.integers(0, 99))
def test_each_group_is_tiled_on_its_own(tilings, hash_size, seed):
    rng, bounds, tiles = np.random.default_rng(seed), [(0, 1), (-1, 2), (0, 3), (1, 2), (0, 5)], (2, 3, 4, 5, 6)
    groups, points = [rng.permutation(4)[:n] for n in rng.integers(1, 4, 3)], rng.uniform(-1, 3, (40, 5))
    coder = td.Tiles(bounds, tilings=tilings, tiles=tiles, groups=groups, categorical=(2,), hash_size=hash_size)
    expected, size = [], 0
    for group in groups:
        own = {"tiles": np.take(tiles, group), "categorical": np.flatnonzero(group == 2)}
        alone = td.Tiles(np.array(bounds)[group], tilings=tilings, hash_size=hash_size and 100, **own)
        expected.append(size + alone.transform(points[:, group]))
        size += alone.size
    np.testing.assert_array_equal(coder.transform(points), np.hstack(expected))
    assert (coder.size, coder.squared_norm) == (hash_size or size, 3 * tilings)
    assert (coder.limits[groups[0][0]], coder.limits[4]) == (bounds[groups[0][0]], (-np.inf, np.inf))


@given(st.lists(st.integers(1, 5), min_size=1, max_size=3), st.sampled_from([None, 0.07, 0.9]), st.integers(0, 99))
def test_radial_basis_functions_are_their_definition(across, width, seed):
    low, high = np.array([(-1, 3), (0, 0.1), (5, 6)][: len(across)]).T
    points = low + np.random.default_rng(seed).uniform(-0.2, 1.2, (20, len(across))) * (high - low)
    lines = [np.linspace(a, b, n) if n > 1 else [(a + b) / 2] for a, b, n in zip(low, high, across, strict=True)]
    centres, shares = np.array(list(itertools.product(*lines))), [width or 1 / max(n - 1, 1) for n in across]
    expected = np.exp(-0.5 * np.square((points[:, None] - centres) / ((high - low) * shares)).sum(axis=2))
    grid = td.RBF(np.c_[low, high], centres=across, width=width)
    for features in (grid, td.RBF(np.c_[low, high], centres=centres, width=shares)):
        np.testing.assert_allclose(features.transform(points), expected, atol=1e-12)
    scan = np.array(list(itertools.product(*np.linspace(low, high, 25).T)))  # it passes through every centre
    assert np.square(grid.transform(scan)).sum(axis=1).max() == pytest.approx(grid.squared_norm, rel=0.01)


def test_state_features():
    assert td.Aggregation(1000, 10).transform([0, 99, 100, 999]).ravel().tolist() == [0, 0, 1, 9]
    assert td.Aggregation(3, [1, 0, 1]).transform([0, 1, 2]).ravel().tolist() == [1, 0, 1]
    assert td.OneHot(3, start=-1)(1).tolist() == [2]
    assert td.Table([[1, 2], [3, 4]])(1).tolist() == [3, 4]


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: td.Tiles([(0, 1), (0, np.inf)]), r"unbounded in dimensions \[1\]"),
        (lambda: td.Tiles([(1, 1)]), "low < high"),
        (lambda: td.Tiles([(0, 1)], tilings=10**5), "limited to"),
        (lambda: td.Tiles([(0, 1)])([np.inf]), "inf at position 0"),
        (lambda: td.Tiles([(0, 1)])([0.1, 0.2]), "2 entries"),
        (lambda: td.Fourier([(0, 1)] * 30), "td.Tiles"),
        (lambda: td.Tiles([(0, 1)] * 2, groups=[0, 1]), "a group must be a list of dimensions"),
        (lambda: td.Tiles([(0, 1)] * 2, groups=[(0, 2)]), "at most 1"),
        (lambda: td.Tiles([(0, 1)] * 2, groups=[(0, 0)]), "none twice"),
        (lambda: td.Tiles([(0, 1)] * 2, groups=[]), "groups must list"),
        (lambda: td.Tiles([(0, 1)] * 2, groups=[(0,), (1,)], hash_size=15), "at least 16"),
        (lambda: td.Tiles([(0, 1)] * 2, groups=[(1,)])([0, np.nan]), "nan at position 1"),
        (lambda: td.RBF([(0, 1)] * 500), "over 1,000,000 centres"),
        (lambda: td.RBF([(0, 1)], centres=[0.1, 0.5]), "a matrix with a point in each row"),
        (lambda: td.RBF([(0, 1)], centres=[[0.1, 0.5]]), "2 numbers, for 1 dimensions"),
        (lambda: td.RBF([(0, 1)], width=0), "above 0"),
        (lambda: td.RBF([(0, 1)])([np.inf]), "inf at position 0"),
        (lambda: td.OneHot(3)(3), "state 3, out of range"),
        (lambda: td.OneHot(3)(1.5), "whole numbers"),
        (lambda: td.OneHot(3)("1"), "must hold numbers"),
        (lambda: td.OneHot(10**12), "at most"),
        (lambda: td.Vector(2)([1, np.nan]), "nan at position 1"),
        (lambda: td.Predictor(td.TD(trace="replacing"), td.Fourier([(0, 1)]), gamma=1), "binary"),
    ],
)
def test_bad_input_is_named(attempt, message):
    with pytest.raises((ValueError, TypeError), match=message):
        attempt()
