"""Loops over float32 arrays that do little but move memory, written in LLVM IR apart from lazyt's generator.

No one shape of loop is best on every processor, so there are several to choose from by trial.
"""

import ctypes
from itertools import product
from typing import NamedTuple

import llvmlite.binding as llvm
import numpy as np

CHUNK = 1 << 16  # the elements that a thread claims at once; an array is a whole number of chunks
_LINE = 16  # elements in a cache line
_STEP = 4  # lines in one iteration
_VECTOR = f"<{_LINE} x float>"
_PAGE_BYTES = 4096

# Each line of the result, from the lines `%x#` and `%y#`. `#` stands for the line's number in the iteration.
_BODIES = {
    "copy": f"%result# = bitcast {_VECTOR} %x# to {_VECTOR}",
    "one input": f"%result# = fadd {_VECTOR} %x#, %x#",
    "two inputs": f"%result# = fadd {_VECTOR} %x#, %y#",
    "sum": f"%result# = fadd {_VECTOR} %total#, %x#",
}


class Shape(NamedTuple):
    streaming: bool  # stores bypass the cache
    streams: int  # parts of a chunk that are walked side by side
    prefetch: int  # bytes ahead, or 0 for none


def shapes(kernel):
    stores = (False,) if kernel == "sum" else (True, False)
    return [Shape(*choice) for choice in product(stores, (1, 2, 4), (0, 1024))]


def aligned(elements):
    memory = np.zeros(elements + _PAGE_BYTES // 4, np.float32)
    skip = -memory.ctypes.data % _PAGE_BYTES // 4
    return memory[skip : skip + elements]


def _source(kernel, shape):
    """A sum stores one iteration's worth of partial sums for each chunk."""
    part, lines_per_stream = CHUNK // shape.streams, _STEP // shape.streams
    totals, body, ending = [], [], []
    for line in range(_STEP):
        stream, within = divmod(line, lines_per_stream)
        code = [f"%at# = add i64 %i, {stream * part + within * _LINE}"]
        for name in "xy" if kernel == "two inputs" else "x":
            code += [
                f"%{name}.at# = getelementptr float, ptr %{name}, i64 %at#",
                f"%{name}# = load {_VECTOR}, ptr %{name}.at#, align 64",
            ]
            if shape.prefetch:
                code += [
                    f"%{name}.ahead# = getelementptr i8, ptr %{name}.at#, i64 {shape.prefetch}",
                    f"call void @llvm.prefetch.p0(ptr %{name}.ahead#, i32 0, i32 3, i32 1)",
                ]
        code.append(_BODIES[kernel])
        store = f"store {_VECTOR} %result#, ptr %out.at#, align 64" + ", !nontemporal !0" * shape.streaming
        if kernel == "sum":
            phi = f"%total# = phi {_VECTOR} [zeroinitializer, %begin], [%result#, %loop]"
            place = f"%out.at# = getelementptr [{_STEP} x {_VECTOR}], ptr %out, i64 %chunk, i64 #"
            totals.append(phi.replace("#", str(line)))
            ending += [text.replace("#", str(line)) for text in (place, store)]
        else:
            code += ["%out.at# = getelementptr float, ptr %out, i64 %at#", store]
        body += [text.replace("#", str(line)) for text in code]
    totals, body, ending = map("\n".join, (totals, body, ending))
    return f"""
        declare void @llvm.prefetch.p0(ptr, i32, i32, i32)
        define void @run(ptr %x, ptr %y, ptr %out, ptr %claimed, i64 %chunks) {{
            br label %claim
        claim:
            %chunk = atomicrmw add ptr %claimed, i64 1 monotonic
            %any = icmp slt i64 %chunk, %chunks
            br i1 %any, label %begin, label %done
        begin:
            %start = mul i64 %chunk, {CHUNK}
            %stop = add i64 %start, {part}
            br label %loop
        loop:
            %i = phi i64 [%start, %begin], [%next, %loop]
            {totals}
            {body}
            %next = add i64 %i, {lines_per_stream * _LINE}
            %more = icmp slt i64 %next, %stop
            br i1 %more, label %loop, label %end
        end:
            {ending}
            br label %claim
        done:
            fence seq_cst
            ret void
        }}
        !0 = !{{i32 1}}
    """


class Loop:
    """Calling it runs `kernel` on the calling thread and on `helpers` more from `executor`."""

    def __init__(self, kernel, shape, x, y, out, executor, helpers):
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        machine = llvm.Target.from_default_triple().create_target_machine(
            llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), opt=3
        )
        module = llvm.parse_assembly(_source(kernel, shape))
        module.verify()
        self._code = llvm.create_mcjit_compiler(module, machine)
        self._code.finalize_object()
        signature = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4, ctypes.c_int64)
        self._run = signature(self._code.get_function_address("run"))
        chunks, self._claimed = x.size // CHUNK, np.zeros(1, np.int64)
        self._arrays = x, y, out, self._claimed
        self._arguments = *(array.ctypes.data for array in self._arrays), chunks
        self._executor, self._helpers = executor, helpers
        self._result = out[: chunks * _STEP * _LINE].sum if kernel == "sum" else out.view

    def __call__(self):
        self._claimed[0] = 0
        helping = [self._executor.submit(self._run, *self._arguments) for _ in range(self._helpers)]
        self._run(*self._arguments)
        for future in helping:
            future.result()
        return self._result()
