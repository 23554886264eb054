// Runs a grid on the host, with a fiber for each thread of a block.
//
// A warp runs as far as it can before the next one starts, and each of its threads as far as the next
// shuffle. So a missing barrier gives a wrong answer in one order or another.
//
// Kernels are built with the compiler's sanitizers, but call the checks below in place of their libraries.
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

namespace {
const unsigned WARP = 32, MAX_THREADS = 1024, STACK_BYTES = 256 << 10;
enum State { READY, AT_SHUFFLE, AT_BARRIER, FINISHED };

struct Fiber {
  jmp_buf context;
  bool exists;
  State state;
  int line;
  unsigned word, lane, received;
} fibers[MAX_THREADS];

jmp_buf scheduler;
void (*entry)(const void*);
const void* parameter;
char fault[200];
uintptr_t memory, memory_bytes;
const unsigned char* allowed;  // for each byte of that memory: 0 for nothing, 1 for anything, 2 for reading

// Counts to `count` forwards, backwards, or in large steps from the middle.
unsigned nth(unsigned n, unsigned count, int order) {
  return order == 0 ? n : order == 1 ? count - 1 - n : (n * 2147483647ULL + count / 2) % count;
}
}  // namespace

extern "C" {
struct Dimension { unsigned x; } threadIdx, blockIdx, blockDim;

static void fail(const char* what) {
  if (!fault[0]) snprintf(fault, sizeof fault, "%s (block %u, thread %u)", what, blockIdx.x, threadIdx.x);
}

static __attribute__((noinline)) void pause_at(State state, int line) {
  Fiber& fiber = fibers[threadIdx.x];
  fiber.state = state;
  fiber.line = line;
  if (!_setjmp(fiber.context)) _longjmp(scheduler, 1);
}

static void fiber_main() {
  for (;;) {
    entry(parameter);
    pause_at(FINISHED, 0);
  }
}

static __attribute__((noinline)) void resume(unsigned thread) {
  threadIdx.x = thread;
  if (_setjmp(scheduler)) return;
  if (fibers[thread].exists) _longjmp(fibers[thread].context, 1);
  static char* stacks = (char*)malloc((size_t)MAX_THREADS * STACK_BYTES);
  static ucontext_t start;
  getcontext(&start);
  start.uc_stack.ss_sp = stacks + (size_t)thread * STACK_BYTES;
  start.uc_stack.ss_size = STACK_BYTES;
  makecontext(&start, fiber_main, 0);
  fibers[thread].exists = true;
  setcontext(&start);
}

static void abandon(const char* what) {
  fail(what);
  _longjmp(scheduler, 1);
}

void harness_barrier(int line) { pause_at(AT_BARRIER, line); }

unsigned harness_shuffle(unsigned mask, unsigned word, unsigned lane, int line) {
  if (mask != 0xffffffff || lane >= WARP) abandon("a shuffle of less than a warp, or from outside it");
  Fiber& fiber = fibers[threadIdx.x];
  fiber.word = word;
  fiber.lane = lane;
  pause_at(AT_SHUFFLE, line);
  return fiber.received;
}

static bool together(const Fiber* first, unsigned count) {
  for (unsigned n = 1; n < count; ++n)
    if (first[n].state != first->state || first[n].line != first->line) return false;
  return true;
}

static void run_warp(unsigned first, int order) {
  Fiber* warp = fibers + first;
  do {
    for (unsigned n = 0; n < WARP && !fault[0]; ++n) resume(first + nth(n, WARP, order));
    if (!together(warp, WARP)) fail("a divergent barrier or shuffle");
    for (unsigned n = 0; n < WARP; ++n) warp[n].received = warp[warp[n].lane].word;
  } while (!fault[0] && warp->state == AT_SHUFFLE);
}

static void run_block(int order) {
  const unsigned warps = blockDim.x / WARP;
  do {
    for (unsigned n = 0; n < warps && !fault[0]; ++n) run_warp(nth(n, warps, order) * WARP, order);
    if (!together(fibers, blockDim.x)) fail("a divergent barrier");
  } while (!fault[0] && fibers->state == AT_BARRIER);
}

// Runs `count` blocks from number `first`. Gives what went wrong, or an empty string.
const char* harness_run(void (*kernel)(const void*), void (*spoil_shared_memory)(), const void* argument,
                        unsigned first, unsigned count, unsigned threads, int order) {
  entry = kernel;
  parameter = argument;
  blockDim.x = threads;
  fault[0] = 0;
  for (unsigned n = 0; n < count && !fault[0]; ++n) {
    blockIdx.x = first + nth(n, count, order);
    spoil_shared_memory();
    run_block(order);
  }
  if (fault[0]) memset(fibers, 0, sizeof fibers);
  return fault;
}

void harness_watch(uintptr_t start, uintptr_t bytes, const unsigned char* shadow) {
  memory = start;
  memory_bytes = bytes;
  allowed = shadow;
}

static inline void check(uintptr_t address, size_t bytes) {
  if (address - memory < memory_bytes && memchr(allowed + (address - memory), 0, bytes))
    abandon("an access outside the arrays");
}

static inline void check_store(uintptr_t address, size_t bytes) {
  check(address, bytes);
  if (address - memory < memory_bytes && memchr(allowed + (address - memory), 2, bytes))
    abandon("a write to memory that may only be read");
}

#define SIZED(bytes)                                                                \
  void __asan_load##bytes##_noabort(uintptr_t address) { check(address, bytes); }   \
  void __asan_store##bytes##_noabort(uintptr_t address) { check_store(address, bytes); }
SIZED(1) SIZED(2) SIZED(4) SIZED(8) SIZED(16)
void __asan_loadN_noabort(uintptr_t address, size_t bytes) { check(address, bytes); }
void __asan_storeN_noabort(uintptr_t address, size_t bytes) { check_store(address, bytes); }
void __asan_handle_no_return() {}

#define UNDEFINED(name, what) void __ubsan_handle_##name() { abandon(what); }
UNDEFINED(type_mismatch_v1, "a misaligned access")
UNDEFINED(add_overflow, "a signed overflow")
UNDEFINED(sub_overflow, "a signed overflow")
UNDEFINED(mul_overflow, "a signed overflow")
UNDEFINED(negate_overflow, "a signed overflow")
UNDEFINED(divrem_overflow, "an undefined division")
UNDEFINED(shift_out_of_bounds, "an undefined shift")
UNDEFINED(float_cast_overflow, "an undefined conversion to an integer")
UNDEFINED(out_of_bounds, "an index outside a local or shared array")

// Kernels use PTX instructions for these.
float harness_from_half(unsigned short bits) {
  _Float16 half;
  memcpy(&half, &bits, 2);
  return half;
}

unsigned short harness_to_half(double x) {
  const _Float16 half = (_Float16)x;
  unsigned short bits;
  memcpy(&bits, &half, 2);
  return bits;
}
}
