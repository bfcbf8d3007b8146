from libc.stdint cimport int64_t

from kmeans_fast._core.job cimport Job
from kmeans_fast._core.structs cimport Codebook, Precision, Rows


# What makes the work lists.
ctypedef enum Stage:
    FLAT  # nothing: every block meets every center
    BOXES
    BOUNDS

ctypedef struct Plan:
    Precision precision  # to begin with
    Stage stage
    bint sort            # BOUNDS: group the rows by label
    bint copy_rows       # BOXES: keep a copy of the rows in curve order
    int64_t span         # BOUNDS: blocks that share their bounds
    int64_t cache_bytes  # for packed blocks
    int64_t held_clusters  # whose sums fit in memory at once
    int sum_copies
    bint direct      # FLOAT32 and FLAT: score the rows where they lie, without packing
    bint long_tiles  # scoring a block takes longer than fetching its rows

# What a pass did.
ctypedef struct Effort:
    int64_t blocks     # screened
    int64_t scores     # pairs of a block and a center
    int64_t decisions  # exact distances that a finer screen might have saved

cdef void plan_threads(Job* job, const Rows* X, int64_t k) noexcept nogil
cdef Plan plan_fit(
    Job* job, const Rows* X, int64_t k, bint weighted, int64_t sum_bytes) noexcept nogil
cdef Plan plan_update(Job* job, const Rows* X, int64_t k, int64_t sum_bytes) noexcept nogil
cdef Plan plan_query(Job* job, const Rows* X, int64_t k, int64_t rank) noexcept nogil
cdef Plan plan_swaps(Job* job, const Rows* X) noexcept nogil
cdef Plan plan_index(const Job* job, const Rows* centers) noexcept nogil
cdef Plan plan_indexed_query(const Rows* X, const Codebook* book, int64_t rank) noexcept nogil
cdef double block_cycles(const Job* job, Precision precision, int64_t d, double k) noexcept nogil
cdef Precision finer_precision(const Rows* X, Precision precision) noexcept nogil
cdef int64_t probe_size(const Job* job, Precision precision, int64_t n_blocks) noexcept nogil
cdef bint needs_finer_screen(
    const Job* job, Precision precision, int64_t d, const Effort* effort) noexcept nogil
