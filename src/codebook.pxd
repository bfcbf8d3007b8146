from kmeans_fast._core.structs cimport Codebook
from kmeans_fast._core.table cimport Table


cdef void pack_codebook(Table* table, Codebook* book, const float* drifts) noexcept nogil
