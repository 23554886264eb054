"""A built-in function for Python that starts a brief kernel, without `struct` and `ctypes`.

It is bound to some bytes: the kernel's `whole`, the address of the launch's settings, and then a letter of
`struct` for each argument.
"""

from lazyt.lower_cpu import geometry
from lazyt.lower_cpu.builder import I8, I64, PTR, Builder, Type, Value
from lazyt.lower_cpu.target import Target

SYMBOL = "start"
MAX_ARGUMENTS, SCRATCH_BYTES = 64, 2048  # which lie on the stack
_READERS = {
    "n": ("PyLong_AsSsize_t", I64),
    "d": ("PyFloat_AsDouble", Type("double")),
    "q": ("PyLong_AsLongLong", I64),
    "Q": ("PyLong_AsUnsignedLongLongMask", I64),
}
IMPORTS = ("PyBytes_AsString", "PyErr_Occurred", "PyBool_FromLong", *(name for name, _ in _READERS.values()))


def source(target: Target) -> str:
    builder = Builder(target)
    with builder.function(SYMBOL, [PTR, PTR, I64], "ptr") as (bound, objects, count):
        head = builder.call("PyBytes_AsString", PTR, bound)
        words = builder.stack(8 * (geometry.LEADING_WORDS + MAX_ARGUMENTS))
        builder.store(builder.load(I64, builder.offset(head, 8)), words)
        builder.store(builder.stack(SCRATCH_BYTES), builder.offset(words, 8))
        with builder.loop(0, count) as each:
            given = builder.load(PTR, builder.offset(objects, each.index * 8))
            letter = builder.load(I8, builder.offset(head, each.index + 16))
            place = builder.offset(words, (each.index + geometry.LEADING_WORDS) * 8)
            for wanted, (reader, type) in _READERS.items():
                with builder.when(letter.eq(ord(wanted))):
                    builder.store(builder.call(reader, type, given), place)

        def started() -> list[Value]:
            builder.do(f"call void {builder.load(PTR, head).name}({words})")
            return [builder.call("PyBool_FromLong", PTR, count.like(0))]

        has_failed = builder.call("PyErr_Occurred", PTR).cast("ptrtoint", "i64").ne(0)
        (result,) = builder.either(has_failed, lambda: [Value(builder, PTR, "null")], started, rare=True)
        builder.do(f"ret {result}")
    return builder.source()
