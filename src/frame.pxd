from libc.stdint cimport int64_t

from kmeans_fast._core.job cimport Job
from kmeans_fast._core.structs cimport Columns, Dtype, Frame, Rows


cdef enum:
    FRAME_SAMPLE = 64  # rows that place the origin; it only has to be near the bulk of the data

cdef int sample_for_frame(int64_t n, const double* weights, int64_t* sample) noexcept nogil
cdef Frame frame_around(
    Job* job, const Rows* rows, int64_t* sample, int size, Dtype dtype) noexcept nogil
cdef Frame choose_frame(
    Job* job, const Rows* rows, const double* weights, Dtype dtype) noexcept nogil
cdef void fit_scale(Frame* frame, Dtype dtype, double squared_radius) noexcept nogil
cdef void snap_to_lattice(
    Job* job, Frame* frame, const Rows* rows, const Columns* columns) noexcept nogil
