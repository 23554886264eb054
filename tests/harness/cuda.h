// The part of CUDA C that generated kernels use, for the host's compiler. It includes no system header,
// as those would take longer to compile than the kernel.
#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __shared__ static __attribute__((section("shared_memory")))
#define memcpy __builtin_memcpy

struct Dimension { unsigned x; };
extern "C" {
extern Dimension threadIdx, blockIdx, blockDim;
void harness_barrier(int line);
unsigned harness_shuffle(unsigned mask, unsigned word, unsigned lane, int line);
float harness_from_half(unsigned short);
unsigned short harness_to_half(double);

#define UNARY(name) float name##f(float); double name(double);
#define BINARY(name) float name##f(float, float); double name(double, double);
UNARY(sqrt) UNARY(fabs) UNARY(floor) UNARY(ceil) UNARY(trunc) UNARY(rint) UNARY(exp) UNARY(exp2) UNARY(expm1)
UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p) UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos)
UNARY(atan) UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh) UNARY(erf) UNARY(erfc)
UNARY(lgamma) BINARY(fmod) BINARY(pow) BINARY(atan2)
float hypotf(float, float);  // not the float64 one, which is wrong in CUDA
float fmaf(float, float, float);
double fma(double, double, double);

// A block starts with rubbish in its shared memory.
extern char __start_shared_memory[] __attribute__((visibility("hidden")));
extern char __stop_shared_memory[] __attribute__((visibility("hidden")));
__shared__ volatile char so_that_the_section_exists;
void spoil_shared_memory() {
  so_that_the_section_exists = 0;
  __builtin_memset(__start_shared_memory, 0xe5, __stop_shared_memory - __start_shared_memory);
}
}

#define __syncthreads() harness_barrier(__LINE__)
#define __shfl_sync(mask, word, lane) harness_shuffle(mask, word, lane, __LINE__)
#define __ballot_sync(mask, vote) harness_ballot(mask, vote, __LINE__)
#define __popc __builtin_popcount
static inline unsigned harness_ballot(unsigned mask, bool vote, int line) {
  unsigned lane = threadIdx.x % 32, votes = (unsigned)vote << lane;
  for (unsigned gap = 1; gap < 32; gap *= 2) votes |= harness_shuffle(mask, votes, lane ^ gap, line);
  return votes;
}
#define from_half harness_from_half
#define to_half harness_to_half
static inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
static inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return (unsigned __int128)a * b >> 64;
}
