"""How regularly each band flickers.

A modulation pattern switches every band at a steady rate, whatever the order in which the bands take turns.
Each narrow band is therefore transformed over time on its own, and only the powers are pooled. That drops
the order, so it holds for patterns that the network never saw, and it finds stripes too faint for the
network's short filters.
"""

import torch
from torch import nn

from hearing_aid_models.detector.features import NETWORK_BINS, PLANES

HOP_FRAMES = 16
_WINDOW_FRAMES = 64
_CYCLES = range(5, _WINDOW_FRAMES // 2 + 1)  # periods from 82 ms down to two frames; shorter ones alias
_BAND_BINS = 8
_LIMIT = 2.5  # about 11 dB, so that one click or dropout weighs little


class Rhythm(nn.Module):
    """Planes (ears, frames, bins, PLANES) in; (ears, hops, bands, channels) out."""

    transform: torch.Tensor
    pooling: torch.Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        along = (torch.arange(_WINDOW_FRAMES) + 0.5) / _WINDOW_FRAMES
        angles, window = 2 * torch.pi * torch.tensor(_CYCLES)[:, None] * along, torch.sin(torch.pi * along)
        transform = torch.cat([angles.cos(), angles.sin()]) * window / window.norm()
        pairs, bands = (torch.arange(bins / 2, NETWORK_BINS, bins) for bins in (2, _BAND_BINS))
        triangles = (1 - (pairs[:, None] - bands).abs() / (1.5 * _BAND_BINS)).clamp(0)
        self.register_buffer("transform", transform[:, None, :, None], persistent=False)
        self.register_buffer("pooling", triangles / triangles.sum(dim=0), persistent=False)
        self.linear = nn.Linear(len(_CYCLES) + 2, channels)

    def forward(self, planes: torch.Tensor) -> torch.Tensor:
        level = self.spectra(planes)
        mean = level.mean(dim=3, keepdim=True)
        level = level - mean
        return self.linear(torch.cat([level, 2 * level.amax(dim=3, keepdim=True), mean], dim=3))

    def spectra(self, planes: torch.Tensor) -> torch.Tensor:
        """Log power at each rate of flicker, shaped (ears, hops, bands, rates)."""
        fine, smooth = (planes[..., PLANES.index(name)] for name in ("fine excess", "excess"))
        flicker = (fine - smooth).clamp_(-_LIMIT, _LIMIT)
        before = (_WINDOW_FRAMES - HOP_FRAMES) // 2
        pairs = nn.functional.pad(flicker[..., ::2] + flicker[..., 1::2], (0, 0, before, before + HOP_FRAMES))
        parts = nn.functional.conv2d(pairs[:, None], self.transform, stride=(HOP_FRAMES, 1))
        cosine, sine = parts.square_().chunk(2, dim=1)
        power = ((cosine + sine) @ self.pooling).float()
        return (power / 6 + 0.1).log().permute(0, 2, 3, 1)
