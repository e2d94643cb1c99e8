"""Gradient descent on one network, with checkpoints."""

import itertools
import math
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch.nn.functional import binary_cross_entropy_with_logits

from hearing_aid.files import replacing
from hearing_aid_models.detector.examples import IN_SOME_EAR, UNKNOWN, Excerpts, Pool
from hearing_aid_models.detector.inputs import Inputs
from hearing_aid_models.detector.network import Network
from hearing_aid_models.detector.optimiser import Optimiser

_REPORTS = 20
_DRAWS_PER_EXCERPT = {"cpu": 4, "cuda": 64}
"""Reading is slow, so crops are used again. But a network soon learns a CPU's small pool by heart."""


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    learning_rate: float

    def rate_at(self, step: int) -> float:
        warm_up = min((step + 1) / (0.03 * self.steps), 1)
        return self.learning_rate * warm_up * (1 + math.cos(math.pi * step / self.steps)) / 2


def loss_of(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Both are (crops, ears, frames, KINDS). Where a label names no ear, the likelier ear answers for it."""
    logits = torch.where(targets == IN_SOME_EAR, logits.amax(dim=1, keepdim=True), logits)
    return binary_cross_entropy_with_logits(logits, (targets > 0).float(), (targets != UNKNOWN).float())


def fit(
    network: Network,
    excerpts: Excerpts,
    schedule: Schedule,
    device: torch.device,
    checkpoint: Path,
    progress: Callable[[str], None],
) -> Network:
    """Carries on from `checkpoint` if it exists; the optimiser's averages then start afresh."""
    first_step = 0
    if checkpoint.exists():
        stored = load_file(checkpoint)
        first_step = int(stored.pop("step"))
        network.load_state_dict(stored)
        progress(f"resuming at step {first_step}")
    network.to(device).train()
    has_bfloat16 = device.type == "cuda" or torch.cpu.get_capabilities().get("avx512_bf16", False)
    dtype = torch.bfloat16 if has_bfloat16 else torch.float32
    optimiser = Optimiser(network)
    total = torch.zeros((), device=device)
    every = max(schedule.steps // _REPORTS, 1)
    for step, (inputs, targets) in enumerate(
        _batches(excerpts, schedule, first_step, device, dtype), first_step + 1
    ):
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16):
            logits = network(inputs)
        loss = loss_of(logits.float().view(targets.shape), targets)
        network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step(schedule.rate_at(step - 1))
        total += loss.detach()
        if step % every == 0:
            progress(f"step {step} of {schedule.steps}, loss {total.item() / every:.4f}")
            total.zero_()
            state = {name: value.cpu().contiguous() for name, value in network.state_dict().items()}
            with replacing(checkpoint) as partial:
                save_file(state | {"step": torch.tensor(step)}, partial)
    return network.cpu().fold()


def _batches(
    excerpts: Excerpts, schedule: Schedule, first_step: int, device: torch.device, dtype: torch.dtype
) -> Iterator[tuple[Inputs, torch.Tensor]]:
    """Batches from a pool that is refilled between them, after a head start that mixes it."""
    on_gpu = device.type == "cuda"
    pool = Pool(torch.cuda.mem_get_info()[0] // 8 if on_gpu else 1_000_000_000, device)
    head_start, per_step = min(schedule.steps // 8, 300), schedule.batch / _DRAWS_PER_EXCERPT[device.type]
    first, read = math.floor(first_step * per_step), 0
    loader = torch.utils.data.DataLoader(
        excerpts,
        batch_size=None,
        sampler=itertools.count(first),
        num_workers=min((os.cpu_count() or 1) // 2, 4) if on_gpu else 0,
        pin_memory=on_gpu,
    )
    loaded = iter(loader)
    for step in range(schedule.steps - first_step):
        while read <= head_start + step * per_step:
            pool.add(*next(loaded))
            read += 1
        yield pool.draw(schedule.batch, dtype)
