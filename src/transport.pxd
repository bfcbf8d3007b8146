from libc.stdint cimport int32_t, int64_t

from kmeans_fast._core.job cimport Job
from kmeans_fast._core.structs cimport Rows, Weights


# Nodes are the k clusters and, last, the sink that they all pass their rows on to.
ctypedef struct Transport:
    Job* job
    const Rows* X
    const double* weights
    double weight_scale
    const Rows* centers
    int64_t k
    double* costs     # [n][k]
    int32_t* labels
    double* prices    # by node; they carry over from one pass to the next
    int64_t* passed   # by cluster: the rows that it passes on, which is always within the bounds
    int64_t* excess   # by node: the rows that it holds beyond that
    # The row of one cluster that is cheapest to move to another, or -1: [chunk][from][to]. One
    # more chunk stands for all rows.
    int64_t* cheapest
    int64_t chunk_rows
    int64_t n_chunks
    double* distances  # by node, during a search for a path
    int32_t* previous
    char* is_settled

cdef Transport open_transport(
    Job* job, const Rows* X, Weights weights, int64_t k) noexcept nogil
cdef void assign_within_bounds(Transport* t, const Rows* centers, bint afresh) noexcept nogil
