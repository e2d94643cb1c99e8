"""Results and model cards, in Markdown."""

import numpy as np

from hearing_aid.intelligibility.audiogram import Audiogram
from hearing_aid_models.volume.experiments import OUR_HIDDEN_UNITS, Outcome

_USE = """\
Predicts the flat gain in dB that a wearer prefers, from the sound at the head and the audiogram. It needs no
clean reference. The inputs are the level in dB SPL and, per third octave, the depth of 2 to 8 Hz modulation,
the share of the level and three percentiles of the short-time level."""


def table(outcome: Outcome) -> str:
    """Return a Markdown table, padded so that it also reads well in a terminal."""
    rows = [f"| {name:<32} | {s.mse_db2:>10.2f} | {s.sii_lost:>8.4f} |" for name, s in outcome.scores.items()]
    head = [f"| {'Learner':<32} | MSE (dB^2) | SII lost |", f"|{'-' * 34}|{'-' * 11}:|{'-' * 9}:|"]
    return "\n".join([f"{outcome.task}, with a simulated wearer. {outcome.material}.", "", *head, *rows])


def general_card(outcome: Outcome, command: str) -> str:
    return f"""\
# Volume learner

{_USE} The network has one hidden layer of {OUR_HIDDEN_UNITS} units.

## Training
Speech in noise at -10 to 30 dB SNR and 50 to 85 dB SPL, for Bisgaard's ten audiograms. The targets are
computed: the gain that maximises the SII under a comfort cap. No listener took part, so this is no fitting
rule. Training clips are varied in speed and spectrum. It has not heard noise without speech.

    {command}

## Results on speakers and noises that it was not trained on
{table(outcome)}
"""


def personal_result(chosen_db: np.ndarray, mse_db2: float) -> str:
    count = len(chosen_db)
    mean_mse_db2 = chosen_db.var() * (count / (count - 1)) ** 2
    return (
        f"Learned from {count} choices. Leaving one out at a time, the MSE is {mse_db2:.2f} dB^2; "
        f"predicting the mean gives {mean_mse_db2:.2f}."
    )


def personal_card(log_name: str, audiogram: Audiogram, result: str) -> str:
    points = zip(audiogram.frequencies_hz, audiogram.thresholds_db_hl, strict=True)
    thresholds = ", ".join(f"{hz:g}: {db:g}" for hz, db in points)
    return f"""\
# Volume learner for one wearer

{_USE}

Made by `hearing-aid volume learn` from `{log_name}`, as a linear correction to the general learner.
It holds for sounds like those of the log, and for this audiogram (Hz: dB HL): {thresholds}.

{result}
"""
