import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as oracle

from hearing_aid.audio.events import FRAME_S, Event
from hearing_aid.labelled import metrics

frame_pairs = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=60)


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(derandomize=True, deadline=None, max_examples=100)
@given(frame_pairs)
def test_frame_scores_agree_with_scikit_learn(pairs):
    truth, said = np.array(pairs, dtype=np.uint8).T
    ours = metrics.frame_scores(metrics.confusion(truth, said))
    assert np.array_equal(ours.confusion, oracle.confusion_matrix(truth, said, labels=range(4)))
    assert ours.accuracy == pytest.approx(oracle.accuracy_score(truth, said))
    assert (ours.mcc or 0) == pytest.approx(oracle.matthews_corrcoef(truth, said), abs=1e-12)
    assert (ours.mcc is None) == (len(set(truth)) == 1 or len(set(said)) == 1)
    per_class = np.array([[r.precision, r.recall, r.f1] for r in ours.per_class.values()], dtype=float)
    theirs = oracle.precision_recall_fscore_support(
        truth, said, labels=range(4), average=None, zero_division=np.nan
    )
    np.testing.assert_allclose(per_class.T, theirs[:3])
    precision, recall, *_ = oracle.precision_recall_fscore_support(truth, said, average="macro")
    f1 = 2 * precision * recall / (precision + recall) if precision else 0
    assert (ours.macro.precision, ours.macro.recall, ours.macro.f1) == pytest.approx((precision, recall, f1))


def test_mcc_does_not_overflow_on_an_archive():
    matrix = np.array([[900, 20], [30, 50]])
    assert metrics.mcc(matrix * 10**9) == pytest.approx(metrics.mcc(matrix))


def test_frames_of_different_lengths_are_not_compared():
    with pytest.raises(ValueError, match="frames"):
        metrics.confusion(np.zeros(1, int), np.zeros(3, int))


def test_ears_merge_by_union_and_an_unknown_ear_counts_for_both():
    def event(kind, ear, start, stop):
        return Event(kind, ear, start * FRAME_S, stop * FRAME_S)

    events = [event("howl", "left", 1, 3), event("alpha", "right", 2, 4), event("howl", None, 5, 6)]
    assert metrics.classes(events, 6).tolist() == [0, 1, 3, 2, 0, 1]
    assert metrics.classes(events, 6, "right").tolist() == [0, 0, 2, 2, 0, 1]


def test_event_scores_of_a_worked_case():
    def howls(*times_s):
        return metrics.classes([Event("howl", None, *span) for span in times_s], 2000)

    truth = howls((1, 1.1), (1.3, 1.4), (3, 3.1), (5, 6))
    said = howls((1.35, 1.5), (3, 3.05), (8, 8.1), (8.2, 8.3))
    events = metrics.scores([metrics.tally(truth, said)]).events
    howl = events["howl"]
    assert (howl.true, howl.found, howl.long_true, howl.long_found) == (3, 2, 2, 1)
    assert (howl.predicted, howl.false_alarms, howl.f1) == (3, 1, pytest.approx(2 / 3))
    assert events["alpha"].f1 is None


def test_the_interval_resamples_recordings_not_frames():
    good, missed = np.diag([90, 10, 0, 0]), np.zeros((4, 4), int)
    missed[:2, 0] = 90, 10
    low, high = metrics.mcc_interval([good, missed] * 4)
    assert low < metrics.mcc(good + missed) < high
    assert metrics.mcc_interval([good * 1000, missed * 1000] * 4) == pytest.approx((low, high))
    assert np.diff(metrics.mcc_interval([good, missed] * 64)) < (high - low) / 3
    assert metrics.mcc_interval([good, missed]) == (0, 1)
    assert metrics.mcc_interval([good]) is None
