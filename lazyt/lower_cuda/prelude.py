"""The C++ helpers that kernels call. A kernel's source includes only those that it names."""

import re

TYPES = """\
typedef signed char i8; typedef short i16; typedef int i32; typedef long long i64;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef unsigned long long u64;
typedef u16 f16;
#define INLINE __device__ __forceinline__
"""

# Each is keyed by a pattern for the names that it defines, and may use those before it.
_HELPERS = {
    "bit_cast": """
template <class To, class From> INLINE To bit_cast(From from) {
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}""",
    "c64|c128": """
struct alignas(8) c64 { float real, imag; };
struct alignas(16) c128 { double real, imag; };""",
    "Divisor": """
// Division by a number that is fixed for the launch, as a multiplication and a shift.
struct Divisor { Index value, multiplier, shift; };
INLINE Index divide(Index n, const Divisor& by) {
  if (sizeof(Index) == 4) return __umulhi(2 * (u32)n, (u32)by.multiplier) >> by.shift;
  return __umul64hi(2 * (u64)n, (u64)by.multiplier) >> by.shift;
}""",
    "from_half|to_half": """
#ifdef __CUDACC__
INLINE float from_half(f16 h) { float x; asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(h)); return x; }
INLINE f16 to_half(float x) { f16 h; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(h) : "f"(x)); return h; }
INLINE f16 to_half(double x) { f16 h; asm("cvt.rn.f16.f64 %0, %1;" : "=h"(h) : "d"(x)); return h; }
#endif""",
    r"truncate_to_\w+": """
// C leaves values out of range undefined. These are x86's answers, which NumPy gives there.
template <class T> INLINE i32 truncate_to_i32(T x) {
  return x > -(T)0x1p31 && x < (T)0x1p31 ? (i32)x : (i32)0x80000000U;
}
template <class T> INLINE i64 truncate_to_i64(T x) {
  return x > -(T)0x1p63 && x < (T)0x1p63 ? (i64)x : (i64)(1ULL << 63);
}
template <class T> INLINE u64 truncate_to_u64(T x) {
  return x >= (T)0x1p63 ? (u64)truncate_to_i64(x - (T)0x1p63) ^ (1ULL << 63) : (u64)truncate_to_i64(x);
}""",
    "integer_power": """
template <class U> INLINE U integer_power(U base, U exponent) {
  U result = 1;
  for (; exponent; exponent >>= 1, base *= base)
    if (exponent & 1) result *= base;
  return result;
}""",
    "sigmoid": """
// `decay` is exp(-|x|), which cannot overflow.
template <class T> INLINE T sigmoid(T x, T decay) { return (x < 0 ? decay : (T)1) / (1 + decay); }""",
    "hypotenuse": """
INLINE float hypotenuse(float x, float y) { return hypotf(x, y); }
// CUDA's own float64 hypot overflows next to the largest double.
INLINE double hypotenuse(double x, double y) {
  const double infinity = bit_cast<double>(0x7ffULL << 52), a = fabs(x), b = fabs(y), larger = a > b ? a : b;
  if (a == infinity || b == infinity) return infinity;
  const double scale = larger > 0x1p500 ? 0x1p-600 : larger < 0x1p-400 ? 0x1p600 : 1.0;
  const double inverse = larger > 0x1p500 ? 0x1p600 : larger < 0x1p-400 ? 0x1p-600 : 1.0;
  return sqrt(fma(a * scale, a * scale, (b * scale) * (b * scale))) * inverse;
}""",
    "gather": """
// The element that lies `place` bytes into `limit` bytes of memory. Outside it, any value will do.
template <class T> INLINE T gather(const T* memory, u64 place, u64 limit) {
  return place < limit ? memory[place / sizeof(T)] : T{};
}""",
    "load_pack|store_pack": """
// N neighbours in one aligned access. With a STEP of -1 they run downwards from `at`.
template <int BYTES> struct alignas(BYTES) Words { u32 word[BYTES / 4]; };
template <> struct alignas(2) Words<2> { u16 word; };
template <int STEP, class T, int N> INLINE void load_pack(T (&lanes)[N], const T* at) {
  const Words<N * sizeof(T)> words = *(const Words<N * sizeof(T)>*)(STEP > 0 ? at : at - (N - 1));
  T items[N];
  memcpy(items, &words, sizeof(items));
#pragma unroll
  for (int lane = 0; lane < N; ++lane) lanes[lane] = items[STEP > 0 ? lane : N - 1 - lane];
}
template <int STEP, class T, int N> INLINE void store_pack(const T (&lanes)[N], T* at) {
  T items[N];
#pragma unroll
  for (int lane = 0; lane < N; ++lane) items[lane] = lanes[STEP > 0 ? lane : N - 1 - lane];
  Words<N * sizeof(T)> words;
  memcpy(&words, items, sizeof(items));
  *(Words<N * sizeof(T)>*)(STEP > 0 ? at : at - (N - 1)) = words;
}""",
    "Combined": """
template <class T, class Combine> struct Combined {
  T total;
  INLINE void add(T x, Index) { total = Combine::of(total, x); }
  INLINE void merge(Combined other) { add(other.total, 0); }
  INLINE T result() const { return total; }
};""",
    "ComplexProduct": """
template <class T> struct ComplexProduct {
  T total;
  INLINE void add(T x, Index) {
    total = {total.real * x.real - total.imag * x.imag, total.real * x.imag + total.imag * x.real};
  }
  INLINE void merge(ComplexProduct other) { add(other.total, 0); }
  INLINE T result() const { return total; }
};""",
    "WideSum": """
struct WideSum {
  double total;
  INLINE void add(float x, Index) { total += x; }
  INLINE void merge(WideSum other) { total += other.total; }
  INLINE double result() const { return total; }
};
// Neighbours are first added in pairs, which spares most of the float64 work.
template <int N> INLINE void add_run(WideSum& sum, float (&run)[N], Index) {
#pragma unroll
  for (int gap = 1; gap < N; gap *= 2) {
#pragma unroll
    for (int lane = 0; lane < N; lane += 2 * gap) run[lane] += run[lane + gap];
  }
  sum.total += run[0];
}""",
    "CompensatedSum": """
// Keeps the rounding errors beside the sum.
struct CompensatedSum {
  double total, error;
  INLINE void add(double x, Index) {
    const double sum = total + x, from_x = sum - total;
    error += (total - (sum - from_x)) + (x - from_x);
    total = sum;
  }
  INLINE void merge(CompensatedSum other) { error += other.error; add(other.total, 0); }
  INLINE double result() const { return error - error == 0 ? total + error : total; }
};""",
    "Extreme": """
// NaN wins.
template <bool LARGEST, class T> INLINE T extreme(T a, T b) {
  return b != b || (LARGEST ? b > a : b < a) ? b : a;
}
#if __CUDA_ARCH__ >= 800
template <bool LARGEST> INLINE float extreme(float a, float b) {
  if (LARGEST) asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  else asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
#endif
template <class T, bool LARGEST> struct Extreme {
  T best;
  INLINE void add(T x, Index) { best = extreme<LARGEST>(best, x); }
  INLINE void merge(Extreme other) { add(other.best, 0); }
  INLINE T result() const { return best; }
};""",
    "Position": """
// Of the first of equal extremes, or the first NaN. A thread adds its elements in order.
template <class T, bool LARGEST> struct Position {
  T best;
  Index at;
  static INLINE bool beats(T a, T b) { return b == b && !(LARGEST ? a <= b : a >= b); }
  INLINE void add(T x, Index position) {
    if (beats(x, best)) { best = x; at = position; }
  }
  INLINE void merge(Position other) {
    if (beats(other.best, best) || (!beats(best, other.best) && other.at < at)) *this = other;
  }
  INLINE i64 result() const { return at; }
};""",
    "add_run": """
template <class State, class T, int N> INLINE void add_run(State& state, T (&run)[N], Index position) {
#pragma unroll
  for (int lane = 0; lane < N; ++lane) state.add(run[lane], position + lane);
}""",
    "Slot|merge_team": """
struct alignas(16) Slot { u64 word[2]; };  // holds any reduction's state
template <class State> INLINE State state_of_lane(State state, u32 lane) {
  u32 words[sizeof(State) / 4];
  memcpy(words, &state, sizeof(State));
#pragma unroll
  for (u32 n = 0; n < sizeof(State) / 4; ++n) words[n] = __shfl_sync(0xffffffffU, words[n], lane);
  memcpy(&state, words, sizeof(State));
  return state;
}
// A team is the threads whose numbers differ only in the bits from `low` up to below `high`. All of them
// get the same merged state. Every thread of the block must call this.
template <class State> INLINE void merge_team(State& state, u32 low, u32 high, Slot* exchange) {
  if (low == high) return;
  const u32 thread = threadIdx.x, leader = thread & ~(high - low);
#pragma unroll
  for (u32 gap = 1; gap < 32; gap *= 2)
    if (gap >= low && gap < high) state.merge(state_of_lane(state, (thread ^ gap) & 31));
  if (high <= 32) {
    state = state_of_lane(state, leader & 31);
    return;
  }
  const u32 per_warp = low < 32 ? low : 32, warps_apart = low < 32 ? 1 : low / 32;
  if ((thread & 31) < per_warp) *(State*)&exchange[thread / 32 * per_warp + (thread & 31)] = state;
  __syncthreads();
  const Slot* slot = &exchange[leader / 32 * per_warp + (leader & 31)];
  state = *(const State*)slot;
#pragma unroll 1
  for (u32 warp = warps_apart; warp < high / 32; warp += warps_apart)
    state.merge(*(const State*)&slot[warp * per_warp]);
  __syncthreads();
}""",
}


def helpers_for(code: str) -> str:
    found: list[str] = []
    for names, helper in reversed(_HELPERS.items()):
        if re.search(rf"\b({names})\b", "".join([code, *found])):
            found.append(helper)
    return "\n".join(reversed(found))
