from kmeans_fast cimport kmf_error, kmf_status
from kmeans_fast._core.job cimport Job


cdef const char* status_message(kmf_status status) noexcept nogil
cdef void describe(const Job* job, kmf_error* error) noexcept nogil
