"""The processors that code is generated for."""

from dataclasses import dataclass
from functools import cache, cached_property


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    features: str

    @cached_property
    def _enabled(self) -> frozenset[str]:
        return frozenset(flag[1:] for flag in self.features.split(",") if flag.startswith("+"))

    def has(self, feature: str) -> bool:
        return feature in self._enabled

    @cached_property
    def x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @cached_property
    def windows(self) -> bool:
        return "windows" in self.triple

    @cached_property
    def has_long_double(self) -> bool:
        """Whether C's long double is wider than double: 80 bits on x86, and 128 on ARM."""
        return not self.windows if self.x86 else "linux" in self.triple

    @cached_property
    def avx512(self) -> bool:
        return all(map(self.has, ("avx512f", "avx512bw", "avx512dq", "avx512vl")))

    @cached_property
    def has_scaling(self) -> bool:
        """Whether to use x86's own intrinsic for x * 2^n. The IR of a `level` must run on any host."""
        return self.avx512 and self.has("avx512cd")  # which every such processor has

    @cached_property
    def vector_bytes(self) -> int:
        return 64 if self.avx512 else 32 if self.has("avx2") else 16

    @cached_property
    def fma(self) -> bool:
        return not self.x86 or self.has("fma")

    @cached_property
    def converts_half(self) -> bool:
        """Whether there are instructions to convert between float16 and float32."""
        return not self.x86 or self.has("f16c")

    @property
    def is_zen(self) -> bool:
        return self.cpu.startswith("znver")

    @property
    def is_intel(self) -> bool:
        """Or a generic x86. There a prefetch to the first cache fetches sooner than one to the second."""
        return self.x86 and not self.is_zen

    @property
    def has_slow_gathers(self) -> bool:
        """From Skylake to Rocket Lake, the microcode against Downfall makes a load for each lane quicker."""
        return self.cpu.startswith(
            ("skylake", "cascadelake", "cooperlake", "icelake", "tigerlake", "rocketlake")
        )

    @property
    def level(self) -> str:
        if not self.x86:
            return "NEON"
        return {64: "AVX-512", 32: "AVX2", 16: "SSE4"}[self.vector_bytes]


@cache
def host() -> Target:
    import llvmlite.binding as llvm  # slow to load, and not needed while the disk cache answers

    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # as on some ARM systems, where the processor's name implies them
        features = ""
    triple = llvm.get_process_triple()
    if "windows" in triple:  # its calling convention and stack probes, in the format that our linker reads
        triple += "-elf"
    return Target(triple, llvm.get_host_cpu_name(), features)


def level(name: str) -> Target:
    """A generic processor of one instruction set: "sse4", "avx2", "avx512" or "neon"."""
    if name == "neon":
        return Target("aarch64-unknown-linux-gnu", "generic", "+neon")
    sse4 = "+sse4.1,+sse4.2"
    avx2 = sse4 + ",+avx,+avx2,+fma,+f16c"
    avx512 = avx2 + ",+avx512f,+avx512bw,+avx512dq,+avx512vl"
    cpu, features = {"sse4": ("v2", sse4), "avx2": ("v3", avx2), "avx512": ("v4", avx512)}[name]
    return Target(host().triple if host().x86 else "x86_64-unknown-linux-gnu", f"x86-64-{cpu}", features)
