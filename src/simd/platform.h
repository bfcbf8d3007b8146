/* What only the preprocessor can know: OpenMP, prefetching, huge pages and what the CPU runs. */
#include <string.h>

#ifdef __clang__
#pragma STDC FP_CONTRACT OFF /* clang-cl does not take -ffp-contract=off */
#endif

#ifdef _OPENMP
#include <omp.h>
#define OPENMP_VERSION _OPENMP
#else
#define OPENMP_VERSION 0
#define omp_get_max_threads() 1
#define omp_get_num_procs() 1
#endif

/* gcc deletes a loop that does nothing but prefetch, unless an asm statement stands in it. */
#define prefetch(address, level) \
    do { __builtin_prefetch(address, 0, 4 - (level)); __asm__ volatile(""); } while (0)

/* Lets AddressSanitizer see into the padding that aligns an allocation. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define forbid_access ASAN_POISON_MEMORY_REGION
#define allow_access ASAN_UNPOISON_MEMORY_REGION
#else
#define forbid_access(start, size) ((void)0)
#define allow_access(start, size) ((void)0)
#endif

/* LLVM's OpenMP counts the CPUs once, and so misses a later change of affinity. But where OpenMP
 * binds threads, this thread's own mask is not the process's. */
#if defined(_OPENMP) && defined(__linux__)
#include <sched.h>
static inline int allowed_cpus(void) {
    cpu_set_t set;
    if (omp_get_proc_bind() || sched_getaffinity(0, sizeof set, &set)) return omp_get_num_procs();
    return CPU_COUNT(&set);
}
#else
#define allowed_cpus omp_get_num_procs
#endif

#ifdef __linux__
#include <sys/mman.h>
#define advise_huge_pages(start, size) madvise(start, size, MADV_HUGEPAGE)
#else
#define advise_huge_pages(start, size) ((void)0)
#endif

#if defined(__x86_64__)
#include <cpuid.h>

static inline int cpu_runs(const char *isa) {
    unsigned a = 0, b, c, d;
    __builtin_cpu_init();
    __get_cpuid_count(7, 1, &a, &b, &c, &d); /* older compilers have no name for AVX-VNNI */
    int avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    int avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw")
                 && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    if (!strcmp(isa, "avx2")) return avx2;
    if (!strcmp(isa, "avxvnni")) return avx2 && (a & 1 << 4);
    if (!strcmp(isa, "avx512")) return avx512;
    if (!strcmp(isa, "avx512vnni")) return avx512 && __builtin_cpu_supports("avx512vnni");
    return 1;
}

#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>

static inline int cpu_runs(const char *isa) {
    return strcmp(isa, "neondot") || (getauxval(AT_HWCAP) & HWCAP_ASIMDDP);
}

#elif defined(__ARM_FEATURE_DOTPROD)
static inline int cpu_runs(const char *isa) { return 1; }

#else
static inline int cpu_runs(const char *isa) { return strcmp(isa, "neondot") != 0; }
#endif
