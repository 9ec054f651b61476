# SPDX-License-Identifier: BSD-3-Clause
"""Trains a layer on several ranks, with each whole step replayed from one CUDA graph.

mpirun -n 2 python3 torch_graph.py

The sum of the gradients is captured with the kernels. It needs the package agate-mpi.
"""

import sys

import torch  # type: ignore[import-not-found, unused-ignore]
from agate_mpi.streams import StreamComm
from mpi4py import MPI

WIDTH = 256
STEPS = 200


def main() -> int:
    """Return 0 if every rank has found the weights that the targets were made with."""
    world = MPI.COMM_WORLD
    torch.cuda.set_device(world.rank % torch.cuda.device_count())
    stream = torch.cuda.Stream()
    comm = StreamComm(world, stream)

    with torch.cuda.stream(stream):
        torch.manual_seed(0)
        truth = torch.randn(WIDTH, WIDTH, device="cuda")
        torch.manual_seed(1 + world.rank)
        batch = torch.randn(16 * WIDTH, WIDTH, device="cuda")
        targets = batch @ truth
        weights = torch.zeros_like(truth)

    def step() -> None:
        gradient = batch.T @ (batch @ weights - targets)
        comm.Allreduce(MPI.IN_PLACE, gradient)
        weights.sub_(gradient, alpha=0.5 / (len(batch) * world.size))

    with torch.cuda.stream(stream):
        step()  # PyTorch sets up its libraries in the first
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        step()
    for _ in range(STEPS):
        graph.replay()

    right_here = torch.allclose(weights, truth, atol=1e-2)
    del graph
    comm.Free()
    print(f"rank {world.rank}: {'OK' if right_here else 'WRONG'}")
    return 0 if world.allreduce(right_here, op=MPI.LAND) else 1


if __name__ == "__main__":
    sys.exit(main())
