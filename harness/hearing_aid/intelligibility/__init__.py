"""How much of the speech reaches a listener: the SII from spectra, the CSII from sound."""

from hearing_aid.intelligibility.audibility import sii
from hearing_aid.intelligibility.coherence import Csii, csii, i3

__all__ = ["Csii", "csii", "i3", "sii"]
