from libc.stdint cimport int64_t, uint64_t

from kmeans_fast._core.prepare cimport Prepared


cdef uint64_t seed_of_start(uint64_t seed, int64_t start) noexcept nogil
cdef int64_t kmeans_plusplus(
    Prepared* data, uint64_t seed, int n_trials, int64_t* indices) noexcept nogil


cdef inline double uniform_at(uint64_t seed, int64_t position) noexcept nogil:
    """One number of Steele, Lea and Flood's SplitMix64, as a multiple of 2^-53 in [0, 1)."""
    cdef uint64_t z = seed + <uint64_t>(position + 1) * 0x9E3779B97F4A7C15ULL
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL
    return <int64_t>((z ^ (z >> 31)) >> 11) / 9007199254740992.0
