"""What the `hearing_aid` fixture gives a custom test."""

from typing import Any

from hearing_aid.audio import Audio
from hearing_aid.errors import HearingAidError
from hearing_aid.files.toml import suggestion
from hearing_aid.project.scenario_files import make_scenario
from hearing_aid.records.folder import read_take
from hearing_aid.records.quantities import Readings
from hearing_aid.records.run import TakeRecord
from hearing_aid.runs.plan import Plan
from hearing_aid.runs.player import Player


class HearingAid:
    def __init__(self, plan: Plan, player: Player) -> None:
        self.name = plan.aid.name
        self.profile = plan.aid.profile
        self.fitting = player.fitting
        self._plan, self._player = plan, player
        self.fault: Exception | None = None
        """Why a take was invalid. It spoils the test even if the test catches it."""

    def play(self, scenario: str | None = None, *, volume_db: float = 0, **keys: Any) -> list[TakeRecord]:
        """Play a scenario, and return one valid take for each repeat.

        The keys are those of a scenario file, with paths relative to the project. With the name of one of
        the project's scenarios, they replace its own. `volume_db` is relative to the aid's setting.
        """
        project, known = self._plan.project, {one.name: one for one in self._plan.scenarios}
        try:
            if scenario is not None and scenario not in known:
                raise HearingAidError(
                    f"No scenario is named `{scenario}` (for a file, use audio=). "
                    f"{suggestion(scenario, known)}"
                )
            table = (
                dict(known[scenario]) if scenario else {"name": "custom", "repeats": project.settings.repeats}
            )
            made = make_scenario(table | keys, project.root, self._player.item)
            if made.procedure:
                raise HearingAidError(
                    f"`{made.name}` is a procedure, and `play` cannot run one. Run it as a scenario, as with "
                    f"-k {made.name}. To play only its sound, add procedure=None."
                )
            measures, repeats = self._plan.measures_of(made), range(1, made.repeats + 1)
            return list(
                map(self._filled, self._player.repeat(made.programme(), measures, repeats, volume_db))
            )
        except (HearingAidError, OSError) as error:
            self.fault = self.fault or error
            raise

    def recording(self, take: TakeRecord) -> Audio:
        """Return the take's audio in pascal, with a channel for each of its ears, left first."""
        audio = read_take(self._player.folder, take).recording
        return Audio(audio.samples * take.full_scale_pa, audio.rate_hz)

    def _filled(self, take: TakeRecord) -> TakeRecord:
        """A reading that does not suit the sound is None, so that only a misspelt name is an error."""
        blank = {one.reading: None for measure in self._plan.measures.values() for one in measure.quantities}
        return take.model_copy(
            update={"measures": {ear: Readings(blank | readings) for ear, readings in take.measures.items()}}
        )
