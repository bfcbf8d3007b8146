"""What other modules that face Python take from this one."""

from libc.stdint cimport int64_t

from kmeans_fast._core.job cimport Job
from kmeans_fast._core.structs cimport Rows


cdef Rows rows_of(object array) except *
cdef Job open_job(int n_threads, int64_t max_memory) noexcept
cdef int close_and_check(Job* job) except -1
