import pytest

from support.judged import alpha, gate, howl, take


def burst(start_s, **options):
    return take(howl(start_s, 0.15), alpha(start_s + 0.15, 0.5), **options)


USUAL = [burst(1.0), burst(1.03), burst(0.98)]


def test_artefacts_that_moved_fail_though_their_time_is_the_same(judge):
    judged = judge(USUAL, [burst(2.5)] * 3)
    assert judged.message.startswith("timeline: ")
    assert gate(judged, "timeline MCC").worst_at_s == pytest.approx(3.0, abs=0.01)


def test_an_artefact_that_comes_and_goes_has_not_moved(judge):
    assert judge(USUAL, [burst(2.5), burst(2.5), burst(1.0)]).verdict == "passed"
    assert judge(USUAL, [burst(2.5)] * 4 + [burst(1.0)]).message.startswith("timeline: ")


@pytest.mark.parametrize(
    "now",
    [burst(1.1), burst(1.0, lag_s=0.8), take(), take(alpha(1.15, 0.2))],
    ids=["late onset", "more latency", "all vanished", "some vanished"],
)
def test_what_does_not_count_against_a_run(judge, now):
    result = gate(judge(USUAL, [now] * 3), "timeline MCC")
    assert (result.outcome, result.value) == ("passed", 1)


@pytest.mark.parametrize(
    ("baseline", "why"),
    [
        ([take()] * 3, "no pattern"),
        ([burst(0.2), burst(1.5), burst(3)], "no pattern"),
        ([burst(1), burst(1), burst(3)], "repeats disagree"),
        ([burst(1)], "one take"),
    ],
)
def test_it_says_why_it_is_not_applicable(judge, baseline, why):
    result = gate(judge(baseline, baseline), "timeline MCC")
    assert result.outcome == "not applicable"
    assert why in result.message


def test_more_artefact_fails_on_its_amount_alone(judge):
    assert judge(USUAL, [take(howl(1, 0.15), alpha(1.15, 1.9))] * 3).message.startswith("alpha: ")
