from libc.stdint cimport int64_t

from kmeans_fast._core.job cimport Job
from kmeans_fast._core.structs cimport Metric, Rows, Rule, Strip


cdef Metric simplest_metric(Metric metric, double p) noexcept nogil
cdef Rule rule_for(Metric metric, Rule wanted) noexcept nogil
cdef bint may_cycle(Metric metric, Rule rule) noexcept nogil
cdef void measure_scales(Job* job, const Rows* rows, double* scales) noexcept nogil
cdef Rows with_scales(Job* job, const Rows* rows) noexcept nogil
cdef Rows as_centers_of(Job* job, const Rows* X, const Rows* centers) noexcept nogil
cdef Strip as_strip(Job* job, const Rows* centers, int64_t width) noexcept nogil
cdef void release_lengths(Job* job, Rows* rows) noexcept nogil
