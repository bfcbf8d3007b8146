from libc.stdint cimport int32_t, int64_t

from kmeans_fast._core.job cimport Job
from kmeans_fast._core.query cimport Packed
from kmeans_fast._core.structs cimport Rows


# A copy of some centers, checked and packed once. Queries only read it.
ctypedef struct Index:
    Job job  # owns the memory
    Packed packed
    bint takes_any_dtype  # or only float64 rows can be framed
    int64_t workspace_bytes

cdef void build_index(Index* index, const Rows* centers) noexcept nogil
cdef Job query_index(
    const Index* index, const Rows* X, int64_t rank, int32_t* indices, double* distances,
    void* workspace,
) noexcept nogil
