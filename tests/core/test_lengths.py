from sonar_atr.core.lengths import ClassLengths

LENGTHS = ClassLengths().including([("wreck", 20), ("wreck", 40), ("mine", 1), ("tyre", 0)])


def test_a_metre_is_no_wreck_but_lengths_like_those_seen_cost_nothing():
    assert LENGTHS.plausibility("wreck", 1) < 1e-6
    assert LENGTHS.plausibility("mine", 30) < 1e-6
    assert [LENGTHS.plausibility("wreck", length) for length in (10, 30, 80)] == [1, 1, 1]


def test_what_is_not_known_is_no_evidence():
    assert LENGTHS.plausibility("wreck", None) == LENGTHS.plausibility("tyre", 99) == 1


def test_an_object_cut_by_the_edge_may_be_longer_but_not_shorter():
    assert LENGTHS.plausibility("wreck", 1, is_cut=True) == 1
    assert LENGTHS.plausibility("mine", 30, is_cut=True) < 1e-6


def test_more_examples_of_one_length_leave_less_slack():
    many = LENGTHS.including([("mine", 1)] * 20)
    assert many.plausibility("mine", 2.9) < 0.2 < LENGTHS.plausibility("mine", 2.9) == 1
