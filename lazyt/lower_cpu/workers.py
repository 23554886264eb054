"""The thread pool's machine code: handing out tasks through atomics takes under a microsecond.

The pool is an array of cache-line pairs. The first holds the shared words, and each later one the
words of one thread; thread 0 is whichever caller holds the pool. Every thread starts with its own
share of the tasks, which suits the caches, and then takes from the others' shares. So a job never
waits for a worker that is asleep or has no core, unless that worker has a task in hand.

After a product, OpenBLAS's threads spin for a tenth of a second and never yield. A worker gets a core from
them only if it is woken from sleep, and on another core than the caller's. So an idle worker does not
yield, which would leave it in a queue behind them, and it keeps off the caller's core.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from lazyt.lower_cpu.builder import I1, I32, I64, PTR, Builder, Type, Value
from lazyt.lower_cpu.geometry import Settings
from lazyt.lower_cpu.target import Target

SYMBOLS = ("run", "work")
WORDS = 16  # in one entry

# The shared entry. ACQUIRE and RELEASE hold the addresses of CPython's portable lock functions.
THREADS, ACQUIRE, RELEASE, BUSY, GATE, JOB, JOB_THREADS, CALLER_CORE = range(8)
# A thread's entry. A worker sleeps by waiting for its LOCK, which is otherwise always held.
NUMBER, LOCK, SIGNAL, NEXT_TASK, END_TASK = range(5)

_IDLE, _CALLED, _ASLEEP = range(3)
_OPEN = 1 << 32  # in GATE, above the number of workers inside
_IDLE_PAUSES = 3072  # about 100 microseconds, after which a worker sleeps
_PATIENT_PAUSES, _PAUSES = 1024, 64  # a caller waits so long for the last task, and then between yields
_MASK_BYTES = 128  # of a set of cores, as in glibc


class _PoolWriter:
    def __init__(self, builder: Builder, shared: Value) -> None:
        self.builder, self.shared = builder, shared

    def entry(self, thread: Value) -> Value:
        return self.builder.offset(self.shared, (thread + 1) * (8 * WORDS))

    def read(self, entry: Value, word: int, type: Type = I64) -> Value:
        return self.builder.emit(
            type, f"load atomic {type}, {self.builder.offset(entry, 8 * word)} seq_cst, align 8"
        )

    def write(self, entry: Value, word: int, value: Value) -> None:
        self.builder.do(f"store atomic {value}, {self.builder.offset(entry, 8 * word)} release, align 8")

    def update(self, entry: Value, word: int, operation: str, amount: int) -> Value:
        """Gives the old value."""
        place = self.builder.offset(entry, 8 * word)
        return self.builder.emit(I64, f"atomicrmw {operation} {place}, i64 {amount} seq_cst")

    def swap_if(self, entry: Value, word: int, old: int, new: int) -> Value:
        place = self.builder.offset(entry, 8 * word)
        pair = self.builder.emit(I1, f"cmpxchg {place}, i64 {old}, i64 {new} seq_cst seq_cst")
        return self.builder.emit(I1, f"extractvalue {{i64, i1}} {pair.name}, 1")

    def setting(self, job: Value, name: str, type: Type = I64) -> Value:
        builder = self.builder
        return builder.load(type, builder.offset(builder.load(PTR, job), 8 * Settings._fields.index(name)))

    @contextmanager
    def forever(self) -> Iterator[str]:
        """Gives the label to leave by."""
        again, done = self.builder.fresh("again"), self.builder.fresh("done")
        self.builder.jump(again)
        self.builder.label(again)
        yield done
        self.builder.jump(again)
        self.builder.label(done)

    def leave_if(self, condition: Value, label: str) -> None:
        stay = self.builder.fresh("stay")
        self.builder.branch(condition, label, stay)
        self.builder.label(stay)

    def spin(self, entry: Value, word: int, wanted: int, pauses: Value | int, done: str) -> None:
        """Wait a moment for a word to have a value."""
        builder = self.builder
        with builder.loop(0, pauses):
            self.leave_if(self.read(entry, word).eq(wanted), done)
            if builder.target.x86:
                builder.call("llvm.x86.sse2.pause", None)
            else:
                builder.call("llvm.aarch64.hint", None, builder.constant(I32, 1))

    @property
    def knows_cores(self) -> bool:
        return "linux" in self.builder.target.triple

    def core(self) -> Value:
        return self.builder.call("sched_getcpu", I32).cast("sext", "i64")

    def leave_callers_core(self) -> None:
        """For any other that the process may use. If there is none, the system refuses."""
        builder, core = self.builder, self.core()
        is_known = (core >= 0) & (core < 8 * _MASK_BYTES)
        with builder.when(is_known & core.eq(self.read(self.shared, CALLER_CORE))):
            mask, size = builder.stack(_MASK_BYTES), core.like(_MASK_BYTES)
            failed = builder.call("sched_getaffinity", I32, builder.call("getpid", I32), size, mask)
            with builder.when(failed.eq(0)):
                word = builder.offset(mask, (core >> 6) * 8)
                builder.store(builder.load(I64, word) & ~(core.like(1) << (core & 63)), word)
                builder.call("sched_setaffinity", I32, failed.like(0), size, mask)

    def take_part(self, thread: Value) -> None:
        builder = self.builder
        job, threads = self.read(self.shared, JOB, PTR), self.read(self.shared, JOB_THREADS)
        # Each thread calls two more, so that waking many takes logarithmic time.
        with builder.loop(thread * 2 + 1, builder.intrinsic("smin", thread * 2 + 3, threads)) as child:
            entry = self.entry(child.index)
            with builder.when(self.update(entry, SIGNAL, "xchg", _CALLED).eq(_ASLEEP)):
                builder.do(
                    f"call void {self.read(self.shared, RELEASE, PTR).name}({self.read(entry, LOCK, PTR)})"
                )
        units, per_task = self.setting(job, "units"), self.setting(job, "units_per_task")
        with builder.loop(thread, thread + threads) as turn:
            share = self.entry(builder.binary("urem", turn.index, threads))
            end = self.read(share, END_TASK)
            with self.forever() as done:
                self.leave_if(self.read(share, NEXT_TASK) >= end, done)
                task = self.update(share, NEXT_TASK, "add", 1)
                self.leave_if(task >= end, done)
                first = task * per_task
                last = builder.intrinsic("smin", first + per_task, units)
                builder.do(f"call void {self.setting(job, 'run_units', PTR).name}({job}, {first}, {last})")


def _run(pool: _PoolWriter, job: Value) -> None:
    builder, shared = pool.builder, pool.shared
    units, per_task = pool.setting(job, "units"), pool.setting(job, "units_per_task")

    def together() -> list[Value]:
        tasks = (units + per_task - 1) / per_task
        threads = builder.intrinsic("smin", tasks, pool.read(shared, THREADS))
        with builder.loop(0, threads) as thread:
            pool.write(pool.entry(thread.index), NEXT_TASK, tasks * thread.index / threads)
            pool.write(pool.entry(thread.index), END_TASK, tasks * (thread.index + 1) / threads)
        pool.write(shared, JOB, job)
        pool.write(shared, JOB_THREADS, threads)
        if pool.knows_cores:
            pool.write(shared, CALLER_CORE, pool.core())
        pool.update(shared, GATE, "add", _OPEN)
        pool.take_part(units.like(0))
        pool.update(shared, GATE, "sub", _OPEN)
        done = builder.fresh("joined")
        pool.spin(shared, GATE, 0, _PATIENT_PAUSES, done)
        with pool.forever():
            builder.call("sched_yield", I32)  # a worker may be waiting for this core
            pool.spin(shared, GATE, 0, _PAUSES, done)
        builder.jump(done)
        builder.label(done)
        pool.write(shared, BUSY, units.like(0))
        return []

    def alone() -> list[Value]:
        builder.do(f"call void {pool.setting(job, 'run_units', PTR).name}({job}, i64 0, {units})")
        return []

    # If another Python thread has the pool, the cores are busy anyway.
    builder.either(pool.swap_if(shared, BUSY, 0, 1), together, alone)
    builder.do(f"call void {pool.setting(job, 'finish', PTR).name}({job})")


def _work(builder: Builder, entry: Value) -> None:
    thread = builder.load(I64, builder.offset(entry, 8 * NUMBER))
    pool = _PoolWriter(builder, builder.offset(entry, (thread + 1) * (-8 * WORDS)))
    with pool.forever():
        called = builder.fresh("called")
        pauses = thread.like(_IDLE_PAUSES)
        if pool.knows_cores:  # where it could not leave, spinning would hold the caller up
            pauses = builder.select(pool.core().eq(pool.read(pool.shared, CALLER_CORE)), 0, pauses)
        pool.spin(entry, SIGNAL, _CALLED, pauses, called)
        with builder.when(pool.swap_if(entry, SIGNAL, _IDLE, _ASLEEP)):
            builder.do(
                f"call i32 {pool.read(pool.shared, ACQUIRE, PTR).name}({pool.read(entry, LOCK, PTR)}, i32 1)"
            )
        builder.jump(called)
        builder.label(called)
        pool.update(entry, SIGNAL, "xchg", _IDLE)
        if pool.knows_cores:
            pool.leave_callers_core()
        # The job's memory is the caller's, and is valid only while the gate is open or we are inside.
        is_open = pool.update(pool.shared, GATE, "add", 1) >= _OPEN
        with builder.when(is_open & (thread < pool.read(pool.shared, JOB_THREADS))):
            pool.take_part(thread)
        pool.update(pool.shared, GATE, "sub", 1)


def source(target: Target) -> str:
    """`run(pool, arguments)` runs a launch, and `work(entry)` is a worker's whole life."""
    builder = Builder(target)
    with builder.function("run", [PTR, PTR]) as (shared, job):
        _run(_PoolWriter(builder, shared), job)
    with builder.function("work", [PTR]) as (entry,):
        _work(builder, entry)
    return builder.source()
