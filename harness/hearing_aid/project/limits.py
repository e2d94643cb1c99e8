"""The limits that a project, an aid or a scenario may set.

A ceiling or a floor holds whatever the baseline says. A margin is the change from the baseline that is always
allowed; the baseline's own spread may widen it, up to a stated factor.
"""

from typing import Self

from pydantic import Field

from hearing_aid.files.schema import Schema


class Limits(Schema):
    howl_ceiling_percent: float = Field(30, ge=0, le=100)
    howl_margin_s: float = Field(0.12, ge=0)
    alpha_ceiling_percent: float = Field(70, ge=0, le=100)
    alpha_margin_s: float = Field(0.2, ge=0)
    longest_howl_ceiling_s: float = Field(1.0, ge=0)
    longest_howl_margin_s: float = Field(0.15, ge=0)
    artefact_rise_percent: float = Field(50, ge=0)
    artefact_widening: float = Field(4, ge=1, le=10)

    gain_loss_margin_db: float = Field(1.5, ge=0)
    gain_rise_margin_db: float = Field(5, ge=0)
    intelligibility_margin: float = Field(0.04, ge=0, le=1)
    benefit_widening: float = Field(1.5, ge=1, le=10)

    timeline_mcc_floor: float = Field(0.8, ge=0, le=1)
    onset_tolerance_s: float = Field(0.15, ge=0)

    detector_mcc_floor: float = Field(0.8, ge=0, le=1)
    detector_mcc_margin: float = Field(0.02, ge=0, le=1)

    stable_gain_floor_db: float = 3
    added_gain_floor_db: float = 3
    stable_gain_margin_db: float = Field(2, ge=0)
    recovery_ceiling_s: float = Field(0.8, ge=0)
    recovery_margin_s: float = Field(0.15, ge=0)
    entrainment_ceiling_db: float = Field(-15, le=0)
    entrainment_margin_db: float = Field(4, ge=0)
    volume_ceiling_db: float | None = Field(None, ge=0)
    volume_margin_db: float = Field(1.5, ge=0)
    sii_lost_ceiling: float | None = Field(None, ge=0, le=1)
    sii_lost_margin: float = Field(0.04, ge=0, le=1)
    correction_ceiling_percent: float = Field(50, ge=0, lt=100)
    correction_margin_percent: float = Field(15, ge=0)
    bench_widening: float = Field(1.5, ge=1, le=10)

    pooled_rise_percent: float = Field(20, ge=0)
    pooled_gain_loss_margin_db: float = Field(1, ge=0)
    false_alarm_percent: float = Field(0.3, gt=0, le=50)

    def overlaid(self, *layers: Self) -> Self:
        """These limits, with those that each layer sets put in their place. The last layer wins."""
        return self.model_copy(
            update={key: getattr(layer, key) for layer in layers for key in layer.model_fields_set}
        )
