import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lmkjax import LmkjaxError
from lmkjax.core import naming
from lmkjax.core.schemes import CAT_9, IBUG_68, WFLW_98, numbered
from lmkjax.data.drawn import draw_face

DOG = naming.named(["left_eye", "right_eye", "nose"])


@pytest.mark.parametrize(
    ("right", "left"),
    [
        ("right_eye", "left_eye"),
        ("RightEye", "LeftEye"),
        ("eye_r", "eye_l"),
        ("REye", "LEye"),
        ("righteye", "eyeleft"),
        ("R eye centre", "left-eye-centre"),
    ],
)
def test_names_give_mirror_pairs_and_eyes(right, left):
    scheme = naming.named(["tail", left, right])
    assert scheme.mirror_order.tolist() == [0, 2, 1]
    assert scheme.pupils == ((right,), (left,))
    assert naming.shared_points(scheme, DOG) == ("left_eye", "right_eye")


@pytest.mark.parametrize(
    "names",
    [
        ["left_eye", "right_eye", "left_paw"],
        ["lip", "rib"],
        ["right_eye_0", "left_eye_0", "right_eye_3", "left_eye_3"],
    ],
)
def test_names_that_do_not_settle_a_mirror_image_give_no_pairs(names):
    assert naming.named(names).mirror_pairs == ()


def test_two_names_of_one_meaning_keep_their_own_partners():
    scheme = naming.named(["left_eye", "left_pupil", "right_pupil", "right_eye"])
    assert scheme.mirror_order.tolist() == [3, 2, 1, 0]


def test_68_points_give_the_eye_centres_and_the_nose_tip():
    points = draw_face(np.random.default_rng(0))[1]
    left, right, nose = naming.carry(points, naming.correspondence(IBUG_68, DOG))
    expected = [points[42:48].mean(axis=0), points[36:42].mean(axis=0), points[30]]
    np.testing.assert_allclose([left, right, nose], expected)
    assert right[0] < left[0]


def test_a_cats_mouth_stands_in_for_its_nose_both_ways():
    assert naming.correspondence(CAT_9, DOG).argmax(axis=1).tolist() == [1, 0, 2]
    assert naming.shared_points(IBUG_68, CAT_9) == ("right_eye", "left_eye", "mouth")


def test_a_point_with_a_missing_part_or_no_counterpart_is_missing():
    points = np.ones((68, 2))
    points[37] = np.nan
    carried = naming.carry(points, naming.correspondence(IBUG_68, CAT_9))
    assert np.isfinite(carried).all(axis=1).tolist() == [False, True, True] + [False] * 6


def test_numbers_in_names_do_not_match_across_published_schemes():
    weights = naming.correspondence(WFLW_98, IBUG_68)
    found = {int(row): int(weights[row].argmax()) for row in np.flatnonzero(weights.any(axis=1))}
    assert (found[8], found[30], found[36], found[45], found[54]) == (16, 54, 60, 72, 82)
    assert 1 not in found
    assert naming.shared_points(numbered(5), numbered(4)) == ()


@pytest.mark.parametrize("scheme", [IBUG_68, WFLW_98, CAT_9])
def test_carrying_commutes_with_mirroring(scheme):
    plain, weights = naming.select(scheme, naming.common_names(scheme, IBUG_68))
    assert plain.mirror_pairs
    np.testing.assert_array_equal(weights[plain.mirror_order], weights[:, scheme.mirror_order])


@given(st.permutations(["left_eye", "right_eye", "nose", "tail_1", "tail_2", "鼻"]))
def test_the_order_of_the_names_does_not_matter(names):
    source, target = naming.named(names), naming.named(sorted(names))
    assert [names[i] for i in naming.correspondence(source, target).argmax(axis=1)] == sorted(names)


def test_a_selection_keeps_the_pairs_that_it_holds_whole():
    assert naming.select(IBUG_68, ["jaw_16", "jaw_8", "jaw_0"])[0].mirror_order.tolist() == [
        2,
        1,
        0,
    ]
    assert naming.select(IBUG_68, ["jaw_16", "jaw_8"])[0].mirror_pairs == ()
    with pytest.raises(LmkjaxError, match=r"ibug68 .* has no point 'tail'"):
        naming.select(IBUG_68, ["tail"])
