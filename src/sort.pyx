"""A parallel, stable radix sort."""

from libc.string cimport memset

from kmeans_fast._core.job cimport allocate, release, run
from kmeans_fast._core.structs cimport ceil_div


cdef enum:
    MAX_DIGIT_BITS = 12  # more buckets than this scatter to more lines than the cache holds
    CHUNKS_PER_THREAD = 4

ctypedef struct Digit:
    const uint64_t* source
    uint64_t* target
    int64_t* places  # [n_chunks][n_buckets]
    int64_t n
    int64_t chunk_size
    int64_t n_buckets
    int shift


cdef void count_chunks(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Digit digit = (<Digit*>context)[0]
    cdef int64_t* counts
    cdef int64_t chunk, i
    for chunk in range(start, stop):
        counts = digit.places + chunk * digit.n_buckets
        memset(counts, 0, digit.n_buckets * sizeof(int64_t))
        for i in range(chunk * digit.chunk_size, min((chunk + 1) * digit.chunk_size, digit.n)):
            counts[(digit.source[i] >> digit.shift) & (digit.n_buckets - 1)] += 1


cdef void scatter_chunks(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Digit digit = (<Digit*>context)[0]
    cdef int64_t* place
    cdef int64_t chunk, i, at
    cdef uint64_t entry
    for chunk in range(start, stop):
        for i in range(chunk * digit.chunk_size, min((chunk + 1) * digit.chunk_size, digit.n)):
            entry = digit.source[i]
            place = digit.places + chunk * digit.n_buckets + (
                (entry >> digit.shift) & (digit.n_buckets - 1))
            at = place[0]
            place[0] = at + 1
            digit.target[at] = entry


cdef uint64_t* sort_by_bits(
    Job* job, uint64_t* entries, int64_t n, int low_bit, int n_bits
) noexcept nogil:
    """Sort by the n_bits from low_bit up. Takes over `entries` and returns the sorted array."""
    cdef int64_t n_digits = ceil_div(max(n_bits, 1), MAX_DIGIT_BITS)
    cdef int digit_bits = <int>ceil_div(max(n_bits, 1), n_digits)
    cdef int64_t bucket, chunk, count, total, n_buckets = 1 << digit_bits
    cdef int64_t chunk_size = max(ceil_div(n, CHUNKS_PER_THREAD * job.n_threads), 8 * n_buckets)
    cdef int64_t n_chunks = ceil_div(n, chunk_size)
    cdef uint64_t* other = <uint64_t*>allocate(job, n * sizeof(uint64_t))
    cdef int64_t* places = <int64_t*>allocate(job, n_chunks * n_buckets * sizeof(int64_t))
    cdef Digit digit
    cdef int i
    for i in range(n_digits):
        digit = Digit(entries, other, places, n, chunk_size, n_buckets, low_bit + i * digit_bits)
        run(job, count_chunks, &digit, n_chunks, 2.0 * min(chunk_size, n))
        if job.status:
            return NULL
        total = 0
        for bucket in range(n_buckets):
            for chunk in range(n_chunks):
                count = places[chunk * n_buckets + bucket]
                places[chunk * n_buckets + bucket] = total
                total += count
        run(job, scatter_chunks, &digit, n_chunks, 6.0 * min(chunk_size, n))
        entries, other = other, entries
    release(job, other)
    release(job, places)
    return entries
