from kmeans_fast._core.job cimport Job
from kmeans_fast._core.structs cimport Columns, Dtype, Frame, Rows


cdef Frame choose_frame(
    Job* job, const Rows* rows, const double* weights, Dtype dtype) noexcept nogil
cdef void fit_scale(Frame* frame, Dtype dtype, double squared_radius) noexcept nogil
cdef void snap_to_lattice(
    Job* job, Frame* frame, const Rows* rows, const Columns* columns) noexcept nogil
