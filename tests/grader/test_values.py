"""The wire format, the comparison and the draws."""

import contextlib
import io

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from blocklab.engine import wire
from blocklab.engine.channel import Channel, Garbled
from blocklab.engine.values import Failure, Handle
from blocklab.lab import pick, randn, same
from blocklab.lab.inputs import Draws, current
from blocklab.report import Picture

shapes = arrays.array_shapes(min_dims=0, min_side=0, max_side=4)
tensors = arrays.arrays(st.sampled_from(["bool", "int64", "float16", "float32", "float64"]), shapes).map(
    torch.from_numpy
)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats() | st.text() | tensors,
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


@given(values)
def test_a_value_crosses_the_wire_unchanged(value):
    same(wire.decode(*wire.encode(value)), value, rtol=0)


def test_views_and_bfloat16_cross_the_wire():
    x = torch.arange(6.0).reshape(2, 3)
    for tensor in (x.T, x[:, ::2], x[:1].expand(4, 3), x.bfloat16().T, torch.nn.Parameter(x)):
        assert torch.equal(wire.decode(*wire.encode(tensor)), tensor)


@settings(max_examples=400)
@given(values, st.lists(st.tuples(st.integers(0), st.integers(0, 255)), min_size=1, max_size=4), st.integers(0, 64))
def test_a_damaged_frame_gives_a_value_or_is_garbled(value, damage, cut):
    head, body = wire.encode(value)
    head = bytearray(head)
    for place, byte in damage:
        head[place % len(head)] = byte
    with contextlib.suppress(Garbled):
        wire.encode(wire.decode(bytes(head), body[cut:]))


@pytest.mark.parametrize(
    "head",
    [
        b"\x92\xa5_List\x91" * 50_000 + b"\xc0",
        b"\x93\xa7_Tensor\xa7float32\x92\xce\x00\xff\xff\xff\xce\x00\xff\xff\xff",
        b"\x93\xa7_Tensor\xa6object\x90",
        b"\x93\xa7_Tensor\xa7float32\x91\xff",
        b"\x92\xa9_Function\x00",
    ],
    ids=["deep", "more than the body", "object dtype", "negative size", "function"],
)
def test_frames_that_no_honest_process_sends(head):
    with pytest.raises(Garbled):
        wire.decode(head, bytes(16))


def test_an_oversized_frame_is_refused_before_it_is_read():
    with pytest.raises(Garbled):
        Channel(io.BytesIO(b"\xff" * 8), io.BytesIO()).receive()


@given(
    arrays.arrays("float32", st.integers(1, 20), elements=st.floats(1, 100, width=32)), st.integers(-20, 20), st.data()
)
def test_the_tolerance_follows_the_scale(array, exponent, data):
    expected = torch.from_numpy(array) * 10.0**exponent
    same(expected * (1 + 5e-5), expected)
    for wrong in (expected.max() * 1e-3, torch.nan, torch.inf):
        actual = expected.clone()
        actual[data.draw(st.integers(0, len(array) - 1))] += wrong
        with pytest.raises(Failure):
            same(actual, expected)


X = torch.randn(3, 4, 4, generator=torch.Generator().manual_seed(0))
LAST = torch.arange(4)[:, None] == 3


@pytest.mark.parametrize(
    ("actual", "expected", "words"),
    [
        (X.tolist(), X, "of type list, and should be of type Tensor"),
        (Handle(1, "Tensor"), X, "of type <Tensor>"),
        (True, 1, "of type bool"),
        (X[0].double(), X, "has shape [4, 4], and should have shape [3, 4, 4]"),
        (X.double() + 1, X, "has dtype torch.float64"),
        ({"a": 1}, {"b": 1}, "has no key 'b'"),
        ({"a": 1, "b": 2}, {"b": 2}, "has a key 'a'"),
        ({"a": [1, 3]}, {"a": [1, 2]}, "result['a'][1] is 3, and should be 2"),
        (2**60 + 1, 2**60, "should be"),
        (torch.tensor([2**60 + 1]), torch.tensor([2**60]), "should hold"),
        (float("nan"), 1.0, "is nan"),
        (torch.tensor([-1e30, 1]), torch.tensor([-torch.inf, 1]), "should hold -inf"),
        (X * 8, X, "constant factor of 8."),
        (X + 2, X, "same amount, 2."),
        (X.mT, X, "last two axes swapped"),
        (X.flip(0), X, "right numbers in the wrong places"),
        (torch.ones_like(X), X, "the same value, 1."),
        (X.where(LAST, X.sin()), X, "Along axis 1 of [3, 4, 4], only the last position is wholly right"),
        (X.where(~LAST, X.sin()), X, "only the last position has errors"),
        (X.where(LAST, torch.nan), X, "Every wrong value is NaN"),
        (X + 1e-3 * (9 * X).sin(), X, "It is close"),
        (X > 0, X <= 0, "the opposite"),
    ],
)
def test_the_first_difference_is_described(actual, expected, words):
    with pytest.raises(Failure) as failure:
        same(actual, expected)
    assert words in failure.value.in_full().en


def test_no_pattern_is_claimed_for_unrelated_numbers():
    for _ in range(200):
        with pytest.raises(Failure) as failure:
            same(torch.from_numpy(np.random.default_rng(_).normal(size=X.shape)).float(), X)
        assert "\n" not in failure.value.in_full().en


def picture_of(actual, expected):
    with pytest.raises(Failure) as failure:
        same(actual, expected)
    return failure.value.misses.picture()


def test_the_picture_is_of_the_first_matrix_that_is_wrong():
    actual = X.clone()
    actual[1:] += torch.ones(4, 4).triu(1)
    actual[1, 3, 0] = torch.inf
    assert picture_of(actual, X) == Picture([3, 4, 4], [1], [".xxx", "..xx", "...x", "n..."])
    assert picture_of(torch.tensor([1, 5, 3]), torch.tensor([1, 2, 3])) == Picture([3], [], [".x."])


@given(st.integers(1, 300), st.integers(1, 300), st.data())
def test_a_picture_is_small_and_loses_no_wrong_element(height, width, data):
    actual = torch.zeros(height, width)
    row, column = data.draw(st.integers(0, height - 1)), data.draw(st.integers(0, width - 1))
    actual[row, column] = 1
    rows = picture_of(actual, torch.zeros(height, width)).rows
    assert len(rows) <= 16
    assert len(rows[0]) <= 24
    [(y, x)] = [(y, x) for y, cells in enumerate(rows) for x, cell in enumerate(cells) if cell != "."]
    assert abs(y - row * len(rows) / height) < 2
    assert abs(x - column * len(rows[0]) / width) < 2


@given(st.integers(0, 2**53))
def test_draws_repeat_for_a_trial_keep_axes_apart_and_cover_every_option(seed):
    def draw(trial):
        current.set(Draws(seed, "check", trial))
        return randn("A B C D 1"), pick(*"abcde")

    trials = [draw(trial) for trial in range(5)]
    assert sorted(option for _, option in trials) == list("abcde")
    assert all(len(set(x.shape)) == 5 for x, _ in trials)
    assert torch.equal(draw(3)[0], trials[3][0])
    assert not torch.equal(trials[2][0], trials[3][0])
