from libc.stdint cimport int32_t, int64_t

from kmeans_fast cimport kmf_options, kmf_result, kmf_step
from kmeans_fast._core.job cimport Job
from kmeans_fast._core.lloyd cimport Lloyd
from kmeans_fast._core.prepare cimport Prepared
from kmeans_fast._core.stepper cimport StoppingRule
from kmeans_fast._core.structs cimport Rows


# One entry of a start's history, laid out like the structured array that Python returns.
ctypedef struct Record:
    double inertia
    int64_t n_moved

# The caller sets `job` and `options`. Must not be copied once it is open.
ctypedef struct Fit:
    Job job
    kmf_options options
    Prepared data
    Lloyd lloyd
    StoppingRule rule
    kmf_step last
    Record* history  # of the current start
    int64_t history_room
    Record* best_history

cdef void open_fit(Fit* fit, const Rows* X, int64_t n_clusters) noexcept nogil
cdef void seed_centers(Fit* fit, int64_t start, int64_t* indices, void* centers) noexcept nogil
cdef void take_step(Fit* fit, void* centers) noexcept nogil
cdef kmf_result finish_start(Fit* fit, void* centers, int32_t* labels) noexcept nogil
cdef kmf_result run_fit(Fit* fit, const void* init, void* centers, int32_t* labels) noexcept nogil
