/* The highest level that this processor and its operating system support. */
#include "levels.h"

#if !HAS_X86_LEVELS
static int highest_level(void) { return BASELINE; }
#elif defined(_MSC_VER)
#include <isa_availability.h>
extern int __isa_available;
static int highest_level(void) {
    if (__isa_available >= __ISA_AVAILABLE_AVX512) return AVX512;
    return __isa_available >= __ISA_AVAILABLE_AVX2 ? AVX2 : BASELINE;
}
#else
static int highest_level(void) {
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return BASELINE;
    return __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") ? AVX512 : AVX2;
}
#endif
