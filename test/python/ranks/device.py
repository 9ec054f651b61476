# SPDX-License-Identifier: BSD-3-Clause
"""Arrays, a stream and graphs on the first device, through libagate and the CUDA driver."""

import contextlib
import ctypes
import os

import numpy

process = ctypes.CDLL(None)
BFLOAT16, FLOAT8 = 4, 10  # DLDataTypeCode
_pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def call(function, *arguments):
    assert function(*arguments) == 0, function.__name__


def make(function, *arguments):
    made = ctypes.c_void_p()
    call(function, *arguments, ctypes.byref(made))
    return made


class Array:
    """Exports NumPy's own DLPack capsule of a twin on the host, with the device's address."""

    def __init__(self, twin, base, address, code):
        self.twin, self.base, self.address, self.code = twin, base, address, code

    def __getitem__(self, index):
        return Array(self.twin[index], self.base, self.address, self.code)

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, stream=None):
        assert stream == -1, "any other value makes a producer synchronise"
        capsule = self.twin.__dlpack__()
        tensor = _pointer_of(capsule, b"dltensor")
        data = ctypes.c_void_p.from_address(tensor)
        ctypes.c_uint64.from_address(tensor + 40).value = (
            data.value or 0
        ) - self.base.ctypes.data
        data.value = self.address.value
        ctypes.c_int32.from_address(tensor + 8).value = 2
        if self.code is not None:
            ctypes.c_uint8.from_address(tensor + 20).value = self.code
        return capsule

    def set(self, values):
        self.base[...] = values
        self._copy(self.address, ctypes.c_void_p(self.base.ctypes.data))

    def get(self):
        self._copy(ctypes.c_void_p(self.base.ctypes.data), self.address)
        return self.twin.copy()

    def _copy(self, to, source):
        call(process.agate_copy, to, source, ctypes.c_size_t(self.base.nbytes))


class Device:
    """Its allocations last as long as the process, since a free would wait for the stream."""

    def __init__(self):
        self.device = make(process.agate_device_get, 0)
        if os.environ["AGATE_MCA_accelerator"] == "sim":
            self.stream = make(process.agate_stream_create, self.device)
            self.stream_arguments = {"stream": self.stream, "kind": "agate_stream_t"}
            return
        self.cuda = ctypes.CDLL("libcuda.so.1")
        context, self.stream = ctypes.c_void_p(), ctypes.c_void_p()
        call(self.cuda.cuDevicePrimaryCtxRetain, ctypes.byref(context), 0)
        call(self.cuda.cuCtxSetCurrent, context)
        call(self.cuda.cuStreamCreate, ctypes.byref(self.stream), 1)  # non-blocking
        self.stream_arguments = {"stream": self}

    def __cuda_stream__(self):
        return 0, self.stream.value

    def array(self, values, dtype=None, code=None):
        twin = numpy.array(values, dtype)
        size = ctypes.c_size_t(twin.nbytes)
        array = Array(
            twin, twin, make(process.agate_mem_alloc, self.device, size), code
        )
        array.set(twin)
        return array

    @contextlib.contextmanager
    def capture(self):
        graph, template = Graph(self), ctypes.c_void_p()
        call(self.cuda.cuStreamBeginCapture_v2, self.stream, 0)  # the global mode
        try:
            yield graph
        finally:
            call(self.cuda.cuStreamEndCapture, self.stream, ctypes.byref(template))
        instantiate = self.cuda.cuGraphInstantiateWithFlags
        call(instantiate, ctypes.byref(graph.handle), template, ctypes.c_uint64())
        call(self.cuda.cuGraphDestroy, template)


class Graph:
    def __init__(self, device):
        self.device, self.handle = device, ctypes.c_void_p()

    def launch(self):
        call(self.device.cuda.cuGraphLaunch, self.handle, self.device.stream)

    def destroy(self):
        call(self.device.cuda.cuGraphExecDestroy, self.handle)


def to_bfloat16(values):
    return (numpy.array(values, "float32").view("uint32") >> 16).astype("uint16")
