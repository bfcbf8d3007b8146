from libc.stdint cimport int64_t, uint64_t

from kmeans_fast._core.prepare cimport Prepared


cdef int64_t kmeans_plusplus(
    Prepared* data, uint64_t seed, int n_trials, int64_t* indices) noexcept nogil
