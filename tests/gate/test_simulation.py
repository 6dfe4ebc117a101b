"""A small run of the benchmark. Each bound is its target, widened by about three standard errors of this few runs."""

from random import Random

from benchmarks import simulate


def test_a_useless_change_is_rarely_promoted():
    assert simulate.first_trials(Random(1), 400, 20, 0.6, 0.6)["promoted"] <= 0.05 * 400


def test_a_large_gain_is_usually_promoted():
    assert simulate.first_trials(Random(1), 100, 100, 0.6, 0.8)["promoted"] >= 81


def test_a_loss_is_usually_called_a_regression():
    assert simulate.first_trials(Random(1), 30, 500, 0.6, 0.5)["regressed"] >= 24


def test_six_times_the_errors_rarely_pass():
    assert simulate.stable_despite_crashes(Random(1), 100, 100, 0.02, 0.12) <= 4


def test_persistence_fools_the_higher_mean_and_not_the_gate():
    assert simulate.career(Random(1), simulate.useless, 0.005).promoted <= 2
    assert simulate.career(Random(1), simulate.useless, None).promoted >= 33
