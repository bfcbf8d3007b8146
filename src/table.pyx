"""The one preparation of X that seeding, the iterations and all starts share."""

from libc.string cimport memcpy, memset

from kmeans_fast._core.job cimport allocate, allocate_filled, fill, release, run
from kmeans_fast._core.sort cimport sort_by_bits
from kmeans_fast._core.structs cimport (
    EXACT, FLOAT32, PADDING, bits_for, block_bytes, ceil_div, dense_rows, prefetch, round_up,
    row_at, row_bytes,
)


cdef enum:
    GATHER_AHEAD = 32  # rows in flight while copying in a scattered order
    LEAD_BYTES = 4096  # in flight while streaming: about the memory's latency times its rate
    SMALL_CACHE = 1 << 20


cdef Table open_table(
    Job* job, const Rows* X, Weights weights, Frame frame, Plan plan
) noexcept nogil:
    cdef Table table
    memset(&table, 0, sizeof(table))
    table.job = job
    table.plan = plan
    table.X = X[0]
    table.weights = weights
    table.frame = frame
    table.rows = X[0]
    table.n_blocks = ceil_div(X.n, BLOCK)
    table.tiles_fetch_rows = plan.long_tiles and not X.selection and X.stride == row_bytes(X)
    if X.columns:
        table.scratch_bytes = sizeof(Block)
        table.scratch = <char*>allocate(job, job.n_threads * table.scratch_bytes)
    elif plan.precision != EXACT or plan.stage:
        table.columns_bytes = round_up(X.d, PADDING) * PADDING * sizeof(float)
        table.scratch_bytes = table.columns_bytes + block_bytes(FLOAT32, X.d)
        table.scratch = <char*>allocate(job, job.n_threads * table.scratch_bytes)
    set_precision(&table, plan.precision)
    return table


cdef void set_precision(Table* table, Precision precision) noexcept nogil:
    cdef Job* job = table.job
    cdef int64_t size = table.n_blocks * block_bytes(FLOAT32, table.X.d)
    release(job, table.cache)
    release(job, table.is_packed)
    table.precision = precision
    table.block_bytes = block_bytes(precision, table.X.d)
    table.lead = ceil_div(LEAD_BYTES, table.block_bytes)
    table.n_cached = min(table.n_blocks, table.plan.cache_bytes // (table.block_bytes + 1))
    table.cache = NULL
    table.is_packed = NULL
    if precision == EXACT:
        table.n_cached = 0
    # A small cache takes the same room at every precision. If it grew, it would leave a hole in
    # the heap, and glibc would then return and fault in those pages at every call.
    if size + table.n_blocks > min(table.plan.cache_bytes, <int64_t>SMALL_CACHE):
        size = table.n_cached * table.block_bytes
    if table.n_cached:
        table.cache = <char*>allocate(job, size)
        table.is_packed = <uint8_t*>allocate_filled(job, table.n_cached, 0)


ctypedef struct Reordering:
    const Table* table
    int32_t* keys
    int64_t* selection
    char* copy


cdef void split_entries(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Reordering r = (<Reordering*>context)[0]
    cdef Rows X = r.table.X
    cdef int64_t* order = r.table.order
    cdef int64_t position, size = row_bytes(&X)
    cdef int index_bits = bits_for(X.n)
    for position in range(start, stop):
        if r.keys:
            r.keys[position] = <int32_t>(<uint64_t>order[position] >> index_bits)
        order[position] &= (<int64_t>1 << index_bits) - 1
        if r.selection:
            r.selection[position] = X.selection[order[position]]
    if r.copy:
        for position in range(start, stop):
            prefetch(row_at(&X, order[min(position + GATHER_AHEAD, stop - 1)]), 1)
            copy_row(r.copy + position * size, row_at(&X, order[position]), size)


cdef inline void copy_row(char* target, const char* source, int64_t size) noexcept nogil:
    """memcpy, without the call that would take longer than a short row does."""
    cdef int64_t i
    if size < 8:
        for i in range(size):
            target[i] = source[i]
        return
    for i in range(0, size - 8, 8):
        memcpy(target + i, source + i, 8)
    memcpy(target + size - 8, source + size - 8, 8)


cdef void reorder(Table* table, uint64_t* entries, int key_bits, int32_t* keys) noexcept nogil:
    """Put the rows in the order of their keys, and write those by position unless NULL.

    Each entry is key << bits_for(n) | index. Takes over `entries`.
    """
    cdef Job* job = table.job
    cdef int64_t n = table.X.n
    cdef Reordering r = Reordering(table, keys, NULL, NULL)
    if table.rows.selection != table.X.selection:
        release(job, table.rows.selection)
    release(job, table.order)
    table.tiles_fetch_rows = False
    table.order = <int64_t*>sort_by_bits(job, entries, n, bits_for(n), key_bits)
    if table.plan.copy_rows:
        r.copy = <char*>allocate(job, n * row_bytes(&table.X))
        table.rows = dense_rows(r.copy, n, table.X.d, table.X.dtype)
    elif table.X.selection:
        r.selection = <int64_t*>allocate(job, n * sizeof(int64_t))
        table.rows.selection = r.selection
    else:
        table.rows.selection = table.order
    run(job, split_entries, &r, n, 10 if r.copy else 2)
    fill(job, table.is_packed, table.n_cached, 0)


ctypedef struct Relabeling:
    const int64_t* order
    const int32_t* labels
    int32_t* out


cdef void scatter_labels(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Relabeling r = (<Relabeling*>context)[0]
    cdef int64_t position
    if not r.order:
        memcpy(r.out + start, r.labels + start, (stop - start) * sizeof(int32_t))
        return
    for position in range(start, stop):
        r.out[r.order[position]] = r.labels[position]


cdef void labels_by_index(const Table* table, const int32_t* labels, int32_t* out) noexcept nogil:
    cdef Relabeling r = Relabeling(table.order, labels, out)
    run(table.job, scatter_labels, &r, table.X.n, 4 if table.order else 1)
