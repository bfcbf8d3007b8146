from libc.stdint cimport int32_t, int64_t

from kmeans_fast._core.job cimport Job
from kmeans_fast._core.prepare cimport Prepared
from kmeans_fast._core.search cimport Search
from kmeans_fast._core.skip cimport Skipping
from kmeans_fast._core.structs cimport Rows
from kmeans_fast._core.sums cimport Members, Sums


# The stepper for dense rows. Must not be copied.
ctypedef struct Lloyd:
    Job* job
    Prepared* data
    Search search  # its centers are a copy of those last searched
    Skipping skipping
    Sums sums
    Members members
    int32_t* labels  # by position; lanes past the last row repeat its label
    float* drifts
    double* shifts
    const Rows* given
    const Rows* updated
    const char* centers_name  # in error messages
    int64_t n_passes  # of this start

# What one iteration did.
ctypedef struct Progress:
    double inertia  # of the new labels about the updated centers
    double shift    # the summed squared movement of the centers
    int64_t n_moved

ctypedef struct StoppingRule:
    double max_shift
    double inertia_tol
    double last_inertia

cdef void open_lloyd(Lloyd* lloyd, Prepared* data) noexcept nogil
cdef Progress step(Lloyd* lloyd, const Rows* centers, const Rows* updated) noexcept nogil
cdef double finish(Lloyd* lloyd, const Rows* centers, int32_t* labels) noexcept nogil
cdef int64_t count_empty(const Lloyd* lloyd) noexcept nogil
cdef StoppingRule stopping_rule(double variance, double tol, double inertia_tol) noexcept nogil
cdef bint has_converged(StoppingRule* rule, const Progress* progress) noexcept nogil
