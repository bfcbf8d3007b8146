"""What mini-batches and streams do with rows that have been checked and labeled.

Unlike `update`, this adds in plain float64. Each cluster's rows are added in order by one thread,
so the bits still do not depend on the threads or the CPU.
"""

from libc.string cimport memset

from kmeans_fast._core.heap cimport sift_down
from kmeans_fast._core.job cimport allocate, choose_threads, run
from kmeans_fast._core.seeding cimport uniform_at
from kmeans_fast._core.sort cimport sort_by_bits
from kmeans_fast._core.structs cimport (
    F64, PADDING, bits_for, dense_rows, prefetch_rows, round_up, row_at, store_row,
)


cdef enum:
    PULL_AHEAD = 4  # rows in flight

ctypedef struct Pulling:
    Job* job
    const Means* means
    const Rows* X
    const double* weights
    const uint64_t* entries  # label << index_bits | row, ascending
    int index_bits
    double* scratch


cdef inline int64_t row_of(const Pulling* p, int64_t entry) noexcept nogil:
    return p.entries[entry] & ((<uint64_t>1 << p.index_bits) - 1)


cdef inline double weight_of(const Pulling* p, int64_t entry) noexcept nogil:
    return p.weights[row_of(p, entry)] if p.weights else 1


cdef void pull_mean(const Pulling* p, int64_t start, int64_t stop, double* mean) noexcept nogil:
    """Add the entries from start to stop, which are all of one cluster."""
    cdef int64_t j, entry, c = p.entries[start] >> p.index_bits, d = p.X.d
    cdef double* pull = mean + round_up(d, PADDING)
    cdef double* residual = p.means.residuals + c * d if p.means.residuals else NULL
    cdef const float* center = <const float*>row_at(&p.means.centers, c)
    cdef double share, count = p.means.counts[c]
    cdef int64_t heaviest = start
    cdef Rows as_row
    if not p.weights:
        count += stop - start
    for entry in range(start, stop if p.weights else start):
        count += weight_of(p, entry)
        if weight_of(p, entry) > weight_of(p, heaviest):
            heaviest = entry
    if weight_of(p, heaviest) == 0:
        return
    if p.means.counts[c] == 0:  # however far off the center was, it leaves no trace
        p.job.kernels.read_row(p.X, row_of(p, heaviest), mean)
    else:
        p.job.kernels.read_row(&p.means.centers, c, mean)
        for j in range(d if residual else 0):
            mean[j] += residual[j]
    share = 1 / count
    memset(pull, 0, round_up(d, PADDING) * sizeof(double))
    for entry in range(start, stop):
        if d > PADDING:
            prefetch_rows(p.X, row_of(p, min(entry + PULL_AHEAD, p.X.n - 1)), 1)
        if p.weights:
            share = weight_of(p, entry) / count
        p.job.kernels.add_offset(p.X, row_of(p, entry), mean, share, pull)
    if p.X.columns:
        share = p.means.counts[c] / count
        for j in range(d):
            mean[j] *= share
    for j in range(d):
        mean[j] += pull[j]
    if p.X.scales:  # a unit center, whose count is the length of its rows' sum
        as_row = dense_rows(mean, 1, d, F64)
        share = p.job.kernels.unit_scale(&as_row, 0)
        if not share:
            return
        for j in range(d):
            mean[j] *= share
        count /= share
    p.means.counts[c] = count
    store_row(&p.means.centers, c, mean)
    for j in range(d if residual else 0):
        residual[j] = mean[j] - center[j]


cdef void pull_clusters(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    """Take the clusters whose first entry is in this range."""
    cdef const Pulling* p = <Pulling*>context
    cdef int bits = p.index_bits
    cdef int64_t end
    while 0 < start < stop and p.entries[start] >> bits == p.entries[start - 1] >> bits:
        start += 1
    while start < stop:
        end = start + 1
        while end < p.X.n and p.entries[end] >> bits == p.entries[start] >> bits:
            end += 1
        pull_mean(p, start, end, p.scratch + thread * 2 * round_up(p.X.d, PADDING))
        start = end


cdef void pull_means(
    Job* job, const Means* means, const Rows* X, const double* weights, const int32_t* labels
) noexcept nogil:
    """Add rows to the running means in place. `weights` and `labels` are by position."""
    cdef Pulling p = Pulling(job, means, X, weights, NULL, bits_for(X.n), NULL)
    cdef uint64_t* entries = <uint64_t*>allocate(job, X.n * sizeof(uint64_t))
    cdef int64_t i
    choose_threads(job, X.n * (40.0 + X.d))
    p.scratch = <double*>allocate(job, job.n_threads * 2 * round_up(X.d, PADDING) * sizeof(double))
    for i in range(0 if job.status else X.n):
        entries[i] = <uint64_t>labels[i] << p.index_bits | i
    p.entries = entries
    if X.n > 1:
        p.entries = sort_by_bits(job, entries, X.n, p.index_bits, bits_for(means.centers.n))
    run(job, pull_clusters, &p, X.n, 40.0 + X.d)


cdef void offer_rows(
    Job* job, const Reservoir* reservoir, const Rows* X, const double* weights, uint64_t seed,
    int64_t first,
) noexcept nogil:
    """Priority sampling (Duffield, Lund and Thorup) of rows that are numbered from `first` on."""
    cdef double* values = <double*>allocate(job, round_up(X.d, PADDING) * sizeof(double))
    cdef double key, weight, uniform
    cdef int64_t i, slot
    for i in range(0 if job.status else X.n):
        weight = weights[i] if weights else 1
        uniform = 1 - uniform_at(seed, first + i)
        if weight > -reservoir.keys[0] * uniform:
            key = -weight / uniform
            slot = reservoir.slots[0]
            sift_down(reservoir.keys, reservoir.slots, reservoir.rows.n, 0, key, slot)
            job.kernels.read_row(X, i, values)
            store_row(&reservoir.rows, slot, values)
            reservoir.weights[slot] = weight
