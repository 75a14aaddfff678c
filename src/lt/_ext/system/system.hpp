// What the core needs from the operating system. system.cpp alone knows which one that is.
#pragma once

#include <cstddef>

namespace lt::system {

// Aligned to a cache line at least. Null if there is no memory.
void* allocate(std::size_t bytes);
void release(void* memory);

// Sleeps for a fraction of a millisecond.
void nap();

void call_in_forked_children(void (*function)());

// Whether a thread that is told to exit unwinds its stack, which a catch block can stop.
extern const bool exiting_threads_unwind;

#if defined(__x86_64__)
// Whether the processor has them, and the system saves their registers.
bool runs_avx2_and_fma();
bool runs_avx512_f_dq_vl();
#endif

}  // namespace lt::system
