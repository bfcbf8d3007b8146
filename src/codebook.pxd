from libc.stdint cimport int64_t

from kmeans_fast._core.structs cimport Codebook
from kmeans_fast._core.table cimport Table


cdef void pack_codebook(Table* table, Codebook* book, const float* drifts) noexcept nogil
cdef void repack_centers(
    const Table* table, const Codebook* book, const int64_t* centers, int64_t count) noexcept nogil
cdef void note_errors(Codebook* book, int64_t start, int64_t stop) noexcept nogil
