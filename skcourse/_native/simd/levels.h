/* What every file of primitives shares.

A job's C file is compiled once for each level, with LEVEL set to baseline, avx2 or avx512. Its
functions are static, and it exports one table of them, under the name AT_LEVEL(table).

The code is for gcc and clang, whose vector types it uses. On Windows clang-cl compiles it.
*/
#ifndef SKCOURSE_LEVELS_H
#define SKCOURSE_LEVELS_H

#include <stddef.h>

enum { BASELINE, AVX2, AVX512 };

#define JOINED(name, level) name##_##level
#define EXPANDED(name, level) JOINED(name, level)
#define AT_LEVEL(name) EXPANDED(name, LEVEL)

/* Declares a table for each level, and the function name(level) that picks one. */
#ifdef __x86_64__
#define DECLARE_LEVELS(Table, name)                                                       \
    extern const Table name##_baseline, name##_avx2, name##_avx512;                       \
    static inline const Table *name(int level) {                                          \
        return level == AVX512 ? &name##_avx512                                           \
                               : level == AVX2 ? &name##_avx2 : &name##_baseline;         \
    }
#else
#define DECLARE_LEVELS(Table, name)                                                       \
    extern const Table name##_baseline;                                                   \
    static inline const Table *name(int level) { return (void)level, &name##_baseline; }
#endif

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

#define INLINE static inline __attribute__((always_inline))

#endif
