"""The distribution that k-means++ draws rows from.

It is kept in integers, so that no total depends on the order of the rows or on the threads.
"""

from libc.math cimport ilogb, ldexp
from libc.string cimport memset

from kmeans_fast._core.job cimport Job, allocate, allocate_filled, fill, release, run
from kmeans_fast._core.structs cimport BLOCK, bits_for, ceil_div, round_up
from kmeans_fast._core.table cimport index_at


cdef enum:
    RESCALE_BITS = 8  # the unit is chosen anew once the total has lost this many bits
    LINE = 8  # doubles or int64 in a cache line


cdef void start_rows(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Potential* potential = <Potential*>context
    cdef int64_t position
    for position in range(start, stop):
        potential.distances[position] = position < potential.table.X.n
    if potential.positions:
        for position in range(start, min(stop, potential.table.X.n)):
            potential.positions[potential.table.order[position]] = position


cdef Potential open_potential(const Table* table) noexcept nogil:
    """Every distance starts at 1, so that the first row is drawn by weight alone."""
    cdef Job* job = table.job
    cdef int64_t n = table.X.n
    cdef Potential p
    memset(&p, 0, sizeof(p))
    p.table = table
    p.chunk_bits = bits_for(n) // 2  # a draw scans the chunks, then one chunk's rows
    p.n_chunks = ceil_div(n, <int64_t>1 << p.chunk_bits)
    p.stride = round_up(p.n_chunks, LINE)
    p.distances = <double*>allocate(job, table.n_blocks * BLOCK * sizeof(double))
    p.parts = <int64_t*>allocate_filled(job, job.n_threads * p.stride * sizeof(int64_t), 0)
    p.cumulative = <int64_t*>allocate(job, p.n_chunks * sizeof(int64_t))
    p.largest = <double*>allocate(job, job.n_threads * LINE * sizeof(double))
    if table.order:
        p.positions = <int64_t*>allocate(job, n * sizeof(int64_t))
    run(job, start_rows, &p, table.n_blocks * BLOCK, 5 if table.order else 1)
    return p


cdef void close_potential(Potential* potential) noexcept nogil:
    cdef Job* job = potential.table.job
    release(job, potential.distances)
    release(job, potential.positions)
    release(job, potential.parts)
    release(job, potential.cumulative)
    release(job, potential.largest)


cdef void find_largest(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Potential p = (<Potential*>context)[0]
    cdef double largest = p.largest[thread * LINE]
    cdef int64_t position
    for position in range(start, stop):
        largest = max(largest, weighted(&p, index_at(p.table, position), p.distances[position]))
    p.largest[thread * LINE] = largest


cdef void count_units(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Potential p = (<Potential*>context)[0]
    cdef int64_t position, index
    for position in range(start, stop):
        index = index_at(p.table, position)
        credit(&p, thread, index, units(&p, index, p.distances[position]))


cdef void accumulate(Potential* p) noexcept nogil:
    cdef int64_t chunk
    cdef int thread
    for thread in range(1, p.table.job.n_threads):
        for chunk in range(p.n_chunks):
            p.parts[chunk] += p.parts[thread * p.stride + chunk]
            p.parts[thread * p.stride + chunk] = 0
    p.total = 0
    for chunk in range(p.n_chunks):
        p.total += p.parts[chunk]
        p.cumulative[chunk] = p.total


cdef void refresh(Potential* p) noexcept nogil:
    """Bring the totals up to date. A `total_at_rescale` of 0 has them counted from scratch."""
    cdef Job* job = p.table.job
    cdef int64_t n = p.table.X.n
    cdef double largest = 0
    cdef int thread
    accumulate(p)
    if p.total_at_rescale and p.total > p.total_at_rescale >> RESCALE_BITS:
        return
    fill(job, p.largest, job.n_threads * LINE * sizeof(double), 0)
    run(job, find_largest, p, n, 2)
    for thread in range(job.n_threads):
        largest = max(largest, p.largest[thread * LINE])
    # n times the largest stays below 2^62.
    p.per_unit = ldexp(1, min(61 - bits_for(n) - ilogb(largest), 1023)) if largest else 0
    fill(job, p.parts, job.n_threads * p.stride * sizeof(int64_t), 0)
    run(job, count_units, p, n, 3)
    accumulate(p)
    p.total_at_rescale = p.total


cdef int64_t draw(const Potential* p, double uniform) noexcept nogil:
    """The first index at which the running total passes `uniform` times the whole."""
    cdef int64_t left = min(<int64_t>(uniform * p.total), p.total - 1)
    cdef int64_t index, middle, low = 0, high = p.n_chunks - 1
    while low < high:
        middle = (low + high) // 2
        if p.cumulative[middle] > left:
            high = middle
        else:
            low = middle + 1
    left -= p.cumulative[low - 1] if low else 0
    index = (low << p.chunk_bits) - 1
    while left >= 0:
        index += 1
        left -= units(p, index, p.distances[p.positions[index] if p.positions else index])
    return index
