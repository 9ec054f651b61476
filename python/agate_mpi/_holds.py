# SPDX-License-Identifier: BSD-3-Clause
"""Keeps Python objects alive while a stream, or a graph that was captured on it, may use them."""

import collections
import ctypes
import threading

from ._native import agate, process

# Whatever the layer may still touch. It is never destroyed, because mpi4py finalizes MPI, which
# sees the queued calls through, only after the interpreter has cleared its modules.
in_use: set[object] = set()
ctypes.pythonapi.Py_IncRef(ctypes.py_object(in_use))


class _Graph:
    """What one captured graph uses.

    The driver tells of a graph's end on a thread of its own, perhaps while the interpreter waits
    for that thread or has ended. So it is given sem_post(), and no Python function.
    """

    def __init__(self, stream: ctypes.c_void_p) -> None:
        self.objects: list[object] = []
        self._semaphore = (ctypes.c_long * 4)()  # sem_t
        process.sem_init(self._semaphore, 0, 0)
        agate("agate_capture_retain", stream, process.sem_post, self._semaphore)

    def is_gone(self) -> bool:
        return bool(process.sem_trywait(self._semaphore) == 0)


# Graphs may outlive their communicators. The key is the stream's Holds and the capture's number.
_graphs: dict[tuple["Holds", int], _Graph] = {}
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_graphs))


def _release_graphs() -> None:
    for key, graph in _graphs.copy().items():
        if graph.is_gone():  # true for one thread only
            del _graphs[key]


class Holds:
    """The objects that one stream's queued work uses, each batch behind an event."""

    def __init__(self, stream: ctypes.c_void_p) -> None:
        self._stream = stream
        self._batches: collections.deque[tuple[ctypes.c_void_p, object]]
        self._batches = collections.deque()
        self._spare_events: list[ctypes.c_void_p] = []
        # Not shared with other streams, since a record blocks if this one is full. An array's
        # destructor may run under it, and make a call of its own.
        self._lock = threading.RLock()

    def capture(self) -> int:
        """Return the number of the capture that is under way on the stream, or 0."""
        number = ctypes.c_uint64()
        agate("agate_stream_get_capture", self._stream, ctypes.byref(number))
        return number.value

    def add(self, objects: object, capture: int) -> None:
        """Keep them until the stream has passed this point, or that capture's graph is gone."""
        with self._lock:
            if capture:
                key = self, capture
                if key not in _graphs:
                    _graphs[key] = _Graph(self._stream)
                _graphs[key].objects.append(objects)
                return
            event = self._spare_events.pop() if self._spare_events else self._event()
            agate("agate_event_record", event, self._stream)
            self._batches.append((event, objects))

    def release(self) -> None:
        """Let go of what is no longer used. Not during a capture, which a free might spoil."""
        done = ctypes.c_bool()
        with self._lock:
            _release_graphs()
            while self._batches:
                agate("agate_event_query", self._batches[0][0], ctypes.byref(done))
                if not done:
                    break
                self._spare_events.append(self._batches.popleft()[0])

    def close(self) -> None:
        """Wait for the stream's last use of anything, and free the events."""
        for event, _ in list(self._batches):
            agate("agate_event_sync", event)
        self.release()
        while self._spare_events:
            agate("agate_event_destroy", self._spare_events.pop())

    @staticmethod
    def _event() -> ctypes.c_void_p:
        event = ctypes.c_void_p()
        agate("agate_event_create", ctypes.byref(event))
        return event
