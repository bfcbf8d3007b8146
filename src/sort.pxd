from libc.stdint cimport int64_t, uint64_t

from kmeans_fast._core.job cimport Job


cdef uint64_t* sort_by_bits(
    Job* job, uint64_t* entries, int64_t n, int low_bit, int n_bits) noexcept nogil
