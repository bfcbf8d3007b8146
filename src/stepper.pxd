from libc.stdint cimport int32_t, int64_t, uint64_t

from kmeans_fast._core.job cimport Job
from kmeans_fast._core.prepare cimport Prepared
from kmeans_fast._core.structs cimport Dtype, Rows
from kmeans_fast._core.sums cimport Sums


# The states that a start has been in, for the pairs of metric and rule that can cycle.
ctypedef struct Visits:
    uint64_t* hashes  # of the centers
    int64_t count
    int64_t room
    char* best_centers
    double best_inertia

# What every way of making a pass has in common. It is the first field of each. Must not be copied.
ctypedef struct Stepper:
    Job* job
    Prepared* data
    Sums sums  # the clusters as the last pass left them
    const Rows* proposed  # their centers, for those that have weight
    Visits visits
    Rows held  # a copy of the centers that it began with
    double* shifts
    const Rows* updated
    const char* centers_name  # in error messages
    int64_t n_passes  # of this start
    # Make a pass, which sets `held` and `sums`. Return how many rows moved.
    int64_t (*assign)(Stepper*, const Rows* centers) noexcept nogil
    # The inertia of the last pass's labels, which are also written to `labels` unless that is NULL.
    double (*measure)(Stepper*, const Rows* centers, int32_t* labels) noexcept nogil
    # Move the centers without weight onto the farthest rows. Return how many moved.
    int64_t (*relocate)(Stepper*, const Rows* centers) noexcept nogil
    void (*end_start)(Stepper*) noexcept nogil  # frees what the next start cannot use, or NULL
    # For a stepper whose rows are in memory: the labels, in the order of its table.
    int32_t* labels

# What one iteration did.
ctypedef struct Progress:
    double inertia  # of the new labels about the updated centers
    double shift    # the summed squared movement of the centers
    int64_t n_moved
    bint cycled  # and so the updated centers are the best ones that this start has had

ctypedef struct StoppingRule:
    double max_shift
    double inertia_tol
    double last_inertia

cdef void open_stepper(Stepper* stepper, Prepared* data) noexcept nogil
cdef void allocate_centers(Stepper* stepper, Dtype dtype) noexcept nogil
cdef Progress step(Stepper* stepper, const Rows* centers, const Rows* updated) noexcept nogil
cdef double finish(Stepper* stepper, const Rows* centers, int32_t* labels) noexcept nogil
cdef int64_t count_empty(const Stepper* stepper) noexcept nogil
cdef StoppingRule stopping_rule(double variance, double tol, double inertia_tol) noexcept nogil
cdef bint has_converged(StoppingRule* rule, const Progress* progress) noexcept nogil
