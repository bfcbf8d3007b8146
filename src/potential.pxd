from libc.stdint cimport int64_t

from kmeans_fast._core.table cimport Table


# Each row's weight times its squared distance to the centers so far, as a whole number of units.
ctypedef struct Potential:
    const Table* table
    double* distances    # squared, by position
    int64_t* positions   # of each index, or NULL while they agree
    double per_unit      # a power of two
    int64_t total
    int64_t total_at_rescale
    int chunk_bits
    int64_t n_chunks
    int64_t stride
    int64_t* parts       # [n_threads][stride]: adding over threads gives each chunk of X's total
    int64_t* cumulative  # by chunk
    double* largest      # by thread, a cache line apart

cdef Potential open_potential(const Table* table) noexcept nogil
cdef void close_potential(Potential* potential) noexcept nogil
cdef void refresh(Potential* potential) noexcept nogil
cdef int64_t draw(const Potential* potential, double uniform) noexcept nogil


cdef inline double weighted(
    const Potential* potential, int64_t index, double distance
) noexcept nogil:
    cdef const double* weights = potential.table.weights.values
    return weights[index] * potential.table.weights.scale * distance if weights else distance


cdef inline int64_t units(
    const Potential* potential, int64_t index, double distance
) noexcept nogil:
    return <int64_t>(weighted(potential, index, distance) * potential.per_unit)


cdef inline void credit(
    const Potential* potential, int thread, int64_t index, int64_t change
) noexcept nogil:
    potential.parts[thread * potential.stride + (index >> potential.chunk_bits)] += change
