# SPDX-License-Identifier: BSD-3-Clause
"""Trains one model on several ranks, and times a step in two ways.

Blocking, the gradients are summed after the backward pass. Overlapped, each bucket
of them starts its Iallreduce as soon as the pass has filled it.

mpirun -n 2 agate-run python3 torch_data_parallel.py
"""

import argparse
import functools
import statistics
import sys
from typing import Any

import torch  # type: ignore[import-not-found, unused-ignore]
from mpi4py import MPI  # type: ignore[import-not-found, unused-ignore]

COMM = MPI.COMM_WORLD
WARM_UP_STEPS = 5


class Trainer:
    """A stack of layers. The gradients of each are views of one flat bucket."""

    def __init__(self, options: argparse.Namespace, *, overlaps: bool) -> None:
        """Start from the same weights on every rank, and with a batch of its own."""
        torch.manual_seed(0)
        width, device = options.width, options.device
        layers = [
            torch.nn.Linear(width, width, device=device) for _ in range(options.layers)
        ]
        self.model = torch.nn.Sequential(
            *(part for layer in layers for part in (layer, torch.nn.Tanh()))
        )
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.01 / COMM.size)
        torch.manual_seed(1 + COMM.rank)
        self.batch = torch.randn(options.batch, width, device=device)

        self.overlaps = overlaps
        self.buckets = [torch.zeros(width * (width + 1), device=device) for _ in layers]
        self.awaited: list[int] = []
        self.requests: list[Any] = []
        for index, layer in enumerate(layers):
            layer.weight.grad = self.buckets[index][width:].view(width, width)
            layer.bias.grad = self.buckets[index][:width]
            for parameter in layer.parameters():
                parameter.register_post_accumulate_grad_hook(
                    functools.partial(self.on_gradient, index)
                )

    def on_gradient(self, index: int, _parameter: object) -> None:
        """Start the sum of a bucket that is full.

        The call follows the kernels on the default stream, so nothing is synchronised.
        """
        self.awaited[index] -= 1
        if self.overlaps and self.awaited[index] == 0:
            self.requests.append(COMM.Iallreduce(MPI.IN_PLACE, self.buckets[index]))

    def step(self) -> float:
        """Take one step, and return its seconds."""
        COMM.Barrier()
        start = MPI.Wtime()
        self.optimizer.zero_grad(set_to_none=False)
        self.awaited = [2] * len(self.buckets)
        self.requests = []
        loss = self.model(self.batch).square().mean()
        loss.backward()
        MPI.Request.Waitall(self.requests)
        for bucket in [] if self.overlaps else self.buckets:
            COMM.Allreduce(MPI.IN_PLACE, bucket)
        self.optimizer.step()
        self.checksum()
        return float(MPI.Wtime() - start)

    def checksum(self) -> float:
        """Return the sum of the first layer's weights, which waits for the GPU."""
        return float(self.model[0].weight.detach().sum())


def main() -> int:
    """Print both times, and return 0 if all ranks ended with the same weights."""
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (
        ("layers", 16),
        ("width", 2048),
        ("batch", 1024),
        ("steps", 20),
    ):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--device", default="cuda")
    options = parser.parse_args()
    if options.device == "cuda":
        torch.cuda.set_device(COMM.rank % torch.cuda.device_count())

    checksums = []
    for name, overlaps in ("blocking", False), ("overlapped", True):
        trainer = Trainer(options, overlaps=overlaps)
        times = [trainer.step() for _ in range(WARM_UP_STEPS + options.steps)]
        checksums += COMM.allgather(trainer.checksum())
        if COMM.rank == 0:
            print(f"{name}: {1e3 * statistics.median(times[WARM_UP_STEPS:]):.2f} ms")
    agree = len(set(checksums)) == 1
    if COMM.rank == 0:
        print("OK" if agree else f"WRONG: the weights differ: {checksums}")
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
