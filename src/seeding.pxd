from libc.stdint cimport int64_t, uint64_t

from kmeans_fast._core.prepare cimport Prepared


cdef uint64_t seed_of_start(uint64_t seed, int64_t start) noexcept nogil
cdef int64_t kmeans_plusplus(
    Prepared* data, uint64_t seed, int n_trials, int64_t* indices) noexcept nogil
