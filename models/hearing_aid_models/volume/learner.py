"""Our learner as it is stored and used: a network for wearers in general, and a correction for one."""

from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from hearing_aid.audio import Audio
from hearing_aid.errors import HearingAidError
from hearing_aid.files import replacing, write_text
from hearing_aid.intelligibility.audiogram import Audiogram
from hearing_aid_models.volume.features import LEVEL_COLUMN, modulation_and_level, with_audiogram
from hearing_aid_models.volume.perceptron import Perceptron

SHIPPED = Path(__file__).with_name("volume.safetensors")
FORMAT = {"format": "hearing-aid volume 1"}


@dataclass(frozen=True)
class VolumeLearner:
    network: Perceptron
    correction: np.ndarray | None = None
    """Weights on a constant, the network's answer and its standardised inputs. Their sum is added."""

    def preferred_gain_db(self, sound: Audio, audiogram: Audiogram) -> float:
        """Return the preferred gain for mono sound in pascal at the head."""
        terms = self._terms(with_audiogram(modulation_and_level(sound), audiogram)[None])[0]
        return float(terms[1] + (0 if self.correction is None else terms @ self.correction))

    def personalised(self, inputs: np.ndarray, chosen_db: np.ndarray) -> tuple[VolumeLearner, float]:
        """The learner for a wearer who made these choices, and its leave-one-out MSE.

        It is a ridge regression, so that a short log moves the offset and the slope with level, and only a
        long one moves the rest.
        """
        terms = self._terms(inputs)
        residual_db = chosen_db - terms[:, 1]
        fits = []
        for detail_db in (0.01, 0.1, 0.3, 1):
            expected_size = np.r_[1000, 1, np.full(inputs.shape[1], detail_db)]
            expected_size[2 + LEVEL_COLUMN] = 10
            solver = np.linalg.solve(terms.T @ terms + np.diag((2 / expected_size) ** 2), terms.T)
            left_out_db = (residual_db - terms @ (solver @ residual_db)) / (
                1 - np.sum(terms * solver.T, axis=1)
            )
            fits.append((replace(self, correction=solver @ residual_db), float(np.mean(left_out_db**2))))
        return min(fits, key=lambda fit: fit[1])

    def _terms(self, inputs: np.ndarray) -> np.ndarray:
        general_db, standardised = self.network(inputs[None])[0], self.network.standardised(inputs[None])[0]
        return np.column_stack([np.ones(len(inputs)), general_db, standardised])

    def save(self, path: Path, card: str) -> None:
        """The model card goes beside the weights, with `.md` added to their name."""
        arrays = vars(self.network) | ({} if self.correction is None else {"correction": self.correction})
        with replacing(path) as partial:
            partial.write_bytes(safetensors.numpy.save({k: v.copy() for k, v in arrays.items()}, FORMAT))
        write_text(path.with_name(f"{path.name}.md"), card)


def load_learner(path: Path | None = None) -> VolumeLearner:
    """Load the learner from this file, or the shipped one."""
    remedy = "make it with `hearing-aid volume learn` or `hearing-aid volume wide`"
    try:
        with safetensors.safe_open(path or SHIPPED, "numpy") as file:
            if file.metadata() != FORMAT:
                raise HearingAidError(
                    f"{path}: is no volume model in a format that this version reads; {remedy}"
                )
            network = Perceptron(*(file.get_tensor(field.name) for field in fields(Perceptron)))
            names = file.keys()
            return VolumeLearner(network, file.get_tensor("correction") if "correction" in names else None)
    except (safetensors.SafetensorError, OSError) as error:
        raise HearingAidError(f"{path}: cannot be read as a volume model ({error}); {remedy}") from error
