from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from kmeans_fast._core.job cimport Job
from kmeans_fast._core.plan cimport Plan
from kmeans_fast._core.structs cimport (
    BLOCK, Block, Frame, Lookahead, Precision, Rows, Weights, prefetch_range, row_at,
)


# X as the search reads it. A row's position is its place in `rows`; its index is its place in X.
ctypedef struct Table:
    Job* job
    Plan plan
    Rows X
    Weights weights  # by index
    Frame frame
    Rows rows
    int64_t* order  # the index at each position, or NULL while they agree
    int64_t n_blocks
    Precision precision
    int64_t block_bytes
    char* cache  # the first n_cached blocks, packed on first use
    uint8_t* is_packed
    int64_t n_cached
    int64_t lead  # how many blocks ahead memory is fetched
    bint tiles_fetch_rows  # those to be packed next; otherwise packing fetches them
    char* scratch  # for each thread, the columns being packed and one block
    int64_t columns_bytes
    int64_t scratch_bytes

cdef Table open_table(
    Job* job, const Rows* X, Weights weights, Frame frame, Plan plan) noexcept nogil
cdef void set_precision(Table* table, Precision precision) noexcept nogil
cdef void reorder(Table* table, uint64_t* entries, int key_bits, int32_t* keys) noexcept nogil
cdef void labels_by_index(const Table* table, const int32_t* labels, int32_t* out) noexcept nogil


cdef inline int64_t index_at(const Table* table, int64_t position) noexcept nogil:
    return table.order[position] if table.order else position


cdef inline float* scratch_columns(const Table* table, int thread) noexcept nogil:
    return <float*>(table.scratch + thread * table.scratch_bytes)


cdef inline Block* scratch_block(const Table* table, int thread) noexcept nogil:
    return <Block*>(table.scratch + thread * table.scratch_bytes + table.columns_bytes)


cdef inline bint is_cached(const Table* table, int64_t block) noexcept nogil:
    return block < table.n_cached and table.is_packed[block]


cdef inline const Block* packed_block(Table* table, int64_t block, int thread) noexcept nogil:
    """Valid until this thread's next call."""
    cdef Block* packed = scratch_block(table, thread)
    if block < table.n_cached:
        packed = <Block*>(table.cache + block * table.block_bytes)
        if table.is_packed[block]:
            return packed
        table.is_packed[block] = True
    table.job.kernels.pack_rows(
        &table.rows, block * BLOCK, &table.frame, table.precision,
        0 if table.tiles_fetch_rows else table.lead * BLOCK, scratch_columns(table, thread), packed)
    return packed


cdef inline Lookahead look_ahead(const Table* table, int64_t block) noexcept nogil:
    """Start fetching what a pass will read soon after this block, and return the bulk of it."""
    cdef const char* start
    block += table.lead
    if is_cached(table, block):
        start = table.cache + block * table.block_bytes
        prefetch_range(start, sizeof(Block))
        return Lookahead(start + sizeof(Block), table.block_bytes - sizeof(Block))
    if table.tiles_fetch_rows and block < table.n_blocks:
        return Lookahead(row_at(&table.rows, block * BLOCK), BLOCK * table.rows.stride)
    return Lookahead(table.scratch, 0)
