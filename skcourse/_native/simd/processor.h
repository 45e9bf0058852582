/* The highest level that this processor and its operating system support.

The processor is asked directly, since __builtin_cpu_supports needs a library that Microsoft's
linker is not given.
*/
#include "levels.h"

#ifdef __x86_64__
typedef struct {
    unsigned eax, ebx, ecx, edx;
} Registers;

static Registers cpuid(unsigned leaf) {
    Registers r;
    __asm__("cpuid" : "=a"(r.eax), "=b"(r.ebx), "=c"(r.ecx), "=d"(r.edx) : "a"(leaf), "c"(0));
    return r;
}

/* The kinds of register that the operating system saves when it switches threads. */
static unsigned saved_registers(void) {
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

static int has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

static int highest_level(void) {
    const unsigned fma = 1u << 12, xgetbv = 1u << 27, avx = 1u << 28;                   /* leaf 1 */
    const unsigned avx2 = 1u << 5, avx512_f_dq_vl = 1u << 16 | 1u << 17 | 1u << 31;     /* leaf 7 */
    const unsigned avx_registers = 0x06, avx512_registers = 0xe0;
    if (cpuid(0).eax < 7 || !has_all(cpuid(1).ecx, fma | xgetbv | avx)) return BASELINE;
    const unsigned features = cpuid(7).ebx, saved = saved_registers();
    if (!has_all(features, avx2) || !has_all(saved, avx_registers)) return BASELINE;
    return has_all(features, avx512_f_dq_vl) && has_all(saved, avx512_registers) ? AVX512 : AVX2;
}
#else
static int highest_level(void) { return BASELINE; }
#endif
