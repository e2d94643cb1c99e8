"""A `[rigs.NAME.acoustics]` table: the room and the earmoulds of a simulated rig."""

from pydantic import Field

from hearing_aid.files.schema import Schema
from hearing_aid.files.toml import PathText


class MeasuredEarmould(Schema):
    """Impulse responses from receiver to microphone, in pascal per pascal: mono, or left and right."""

    rest: PathText = Field(description="The feedback path with nothing near the ear.")
    hand: PathText | None = Field(None, description="The path with a hand near. By default it is modelled.")
    phone: PathText | None = None
    hat: PathText | None = None
    leak_db: float = Field(-15, ge=-120, le=10, description="The gain of low sounds that pass the earmould.")
    leak_below_hz: float = Field(500, ge=50, le=20_000)


class Acoustics(Schema):
    room: PathText | None = Field(None, description="An impulse response from the loudspeaker to the ears.")
    room_noise_db_spl: float = Field(25, ge=0, le=70)
    variation: float = Field(1, ge=0, le=3, description="Scales how much takes and nights differ.")
    earmoulds: dict[str, MeasuredEarmould] = Field({}, description="The lab's own, by name.")
