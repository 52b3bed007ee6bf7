"""Batches, against closed forms. With KUTTA_GPU set they run on the GPU."""

import collections
import math
import os

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kutta

DEVICE = "cuda" if "KUTTA_GPU" in os.environ else "cpu"


def tank(t, y, decay, feed):
    return feed - decay * y


def level(t, decay, feed, start):
    return feed / decay + (start - feed / decay) * np.exp(-decay * t)


MODEL = kutta.trace(tank, [0.0], args=(1.0, 1.0))
DECAYS, STARTS, TIMES = np.linspace(0.5, 2, 100), np.linspace(0, 1, 100)[:, None], [0, 0.5, 1]


@pytest.mark.parametrize("method", ["Auto", "RK45", "Rodas4", "EK0"])
def test_members_share_lanes(method):
    def solve(**options):
        return MODEL.batch((0, 1), STARTS, method, TIMES, args=(DECAYS, 3.0), rtol=1e-7, device=DEVICE, **options)

    out = solve()
    errors = out.y[:, 0] - level(out.t, DECAYS[:, None], 3, STARTS)
    assert out.solved_alone == 0 and np.abs(errors).max() < 1e-5
    assert_array_equal(out.y, solve(threads=1).y)
    assert (out.std is None) if method != "EK0" else (np.abs(errors) <= 3 * out.std[:, 0] + 1e-15).all()


def test_branches_doses_and_array_arguments():
    def lagged(t, y, k):
        return [(k[1] if t > k[0] else 0.0) - y[0]]

    k = np.column_stack([DECAYS, 2 * DECAYS])
    out = kutta.trace(lagged, [0.0], args=(k[0],)).batch((0, 3), [0.0], args=(k,), doses=[(1, 0, 5)], device=DEVICE)
    assert out.solved_alone == 0
    assert_allclose(out.y[:, 0, 0], -2 * DECAYS * np.expm1(DECAYS - 3) + 5 * math.exp(-2), rtol=1e-5)


def test_members_fail_and_stop_on_their_own():
    model = kutta.trace(lambda t, y: y**2, [1])
    blown = model.batch((0, 2), [[0.1], [1]], t_eval=[0.5, 2])
    assert blown.success.tolist() == [True, False] and "blow up" in repr(blown)
    assert_allclose(blown.y[1, 0], [2, np.nan], rtol=1e-5)
    with pytest.raises(kutta.BatchError, match="1 of 2 members failed") as caught:
        model.summary((0, 2), [[0.1], [1]])
    assert_allclose(caught.value.partial.mean, [[0.125]], rtol=1e-5)


Pair = collections.namedtuple("Pair", "decay feed")
FEEDS = 2 * DECAYS


@pytest.mark.parametrize(
    ("traced", "given"),
    [
        ((1.0, 1.0), (DECAYS, FEEDS)),
        ([1.0, 1.0], np.column_stack([DECAYS, FEEDS])),
        ([1, 1], [[decay, 2 * decay] for decay in DECAYS]),
        (np.ones(2), np.column_stack([DECAYS, FEEDS])),
        (Pair(1.0, 1.0), Pair(DECAYS[:, None], FEEDS.tolist())),
        ({0: 1.0, 1: 1.0}, {1: FEEDS, 0: DECAYS}),
        ({0: 1.0, 1: 1.0}, [{0: decay, 1: 2 * decay} for decay in DECAYS]),
    ],
)
def test_numbers_vary_inside_containers(traced, given):
    model = kutta.trace(lambda t, y, name, p: p[1] - p[0] * y, [0.0], args=("tank", traced))
    out = model.batch((0, 1), [0.0], args=("tank", given), doses=[(0, 0, STARTS[:, 0])], device=DEVICE)
    assert_allclose(out.y[:, 0, 0], level(1, DECAYS, FEEDS, STARTS[:, 0]), rtol=1e-5)


def test_shapes_that_could_mislead_are_refused():
    for traced, given, cause in [
        (np.ones(2), np.ones((2, 9)), "shape"),
        ((1.0, 1.0), [[1, 2], [3, 4]], "rows or columns"),
        ({0: 1.0, 1: 1.0}, {0: DECAYS}, "no entry 1"),
    ]:
        with pytest.raises(ValueError, match=cause):
            kutta.trace(lambda t, y, p: p[1] - p[0] * y, [0.0], args=(traced,)).batch((0, 1), [0.0], args=(given,))


def test_statistics():
    exact = level(np.array(TIMES), DECAYS[:, None], 3, STARTS)
    summary = MODEL.summary((0, 1), STARTS, t_eval=TIMES, args=(DECAYS, 3.0), quantiles=[0.5], device=DEVICE)
    assert_allclose([summary.mean[0], summary.std[0]], [exact.mean(axis=0), exact.std(axis=0, ddof=1)], rtol=1e-5)
    assert_allclose(summary.quantiles[0, 0], np.median(exact, axis=0), rtol=1e-3)
    mean, square = 3 * math.exp(-2 + 0.08), 9.25 * math.exp(-4 + 0.32)
    for rule, slack in [({"points": 8}, 1e-4), ({}, 0.04)]:
        found = MODEL.uncertain((0, 2), [3], args=(1.0, 0.0), y0_std=0.5, args_std=(0.2, None), device=DEVICE, **rule)
        assert_allclose([found.mean[0, 0], found.std[0, 0]], [mean, math.sqrt(square - mean**2)], rtol=slack)


def test_correlated_arguments():
    model = kutta.trace(lambda t, y, p: -(p["a"] + p["b"]) * y, [1.0], args=({"a": 0.4, "b": 0.6},))
    # The sum has the variance 0.04 either way.
    for spread in [{"covariance": [[0.04, -0.02], [-0.02, 0.04]]}, {"args_std": ({"b": 0.2},)}]:
        assert_allclose(model.uncertain((0, 2), [1], points=8, **spread).mean, math.exp(-2 + 0.08), rtol=1e-5)
        assert_allclose(model.uncertain((0, 2), [1], quantiles=0.5, **spread).quantiles, math.exp(-2), rtol=0.02)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"args": (DECAYS[:5], 3.0)}, "number of members"),
        ({"events": tank}, "for each member"),
        ({"doses": [(DECAYS, 0, 1)]}, "one fixed time"),
        ({"device": "tpu"}, "no device"),
        ({"dtype": np.float32}, "on a GPU"),
        ({"device": "cuda:999"}, "no GPU can be used"),
    ],
)
def test_bad_input_is_named(options, cause):
    with pytest.raises((ValueError, TypeError, RuntimeError), match=cause):
        MODEL.batch((0, 1), STARTS, **options)
