"""The data that the core and the kernels share, and the table through which kernels are called."""

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t


cdef extern from "platform.h" nogil:
    int lowest_bit "__builtin_ctz"(uint32_t)
    int count_bits "__builtin_popcount"(uint32_t)
    void prefetch(const void*, int cache_level)

    # Lengths in a Frame. kernels/margin.pxi says why they have these values.
    const float TINY "0x1p-50f"
    const float WILD "0x1p62f"

    const double RIGHT_ANGLE "2.0"  # the cosine cost of a row that has no direction

    # Squared distances below this are too near underflow to be told apart.
    const double LEAST_SQUARED_SPREAD "0x1p-960"

cdef enum:
    BLOCK = 32  # rows that are searched together, so a uint32 names any set of them
    CACHE_LINE = 64
    PADDING = 16  # the widest vector; arrays read in whole vectors end on a multiple of this
    MAX_CLUSTERS = 1 << 30  # labels are int32
    MAX_THREADS = 1024
    SURVEY_CHUNK = 1024  # rows whose moments are added in order; a tree adds up the chunks
    MAX_TRIALS = 32  # of k-means++ for one center
    MAX_BOX_COLUMNS = 8
    MAX_CUTS = 31
    CELL_BITS = 21
    MAX_RANK = 64  # of the nearest centers that a screen looks for; each adds to its time
    # Sums scale values and weights up to these powers of two, far from underflow.
    VALUE_BITS = 500
    WEIGHT_BITS = 460
    MAX_LIMBS = 192  # enough to reach from there to 2^-1074 with 2^40 rows

# In the order of the public header.
ctypedef enum Dtype:
    F32
    F64
    F16
    U8

# The arithmetic of the screen, cheapest first. EXACT is no screen at all.
ctypedef enum Precision:
    INT8
    INT16
    FLOAT32
    EXACT

# In the order of the public header, which has no name for the last.
ctypedef enum Metric:
    EUCLIDEAN
    COSINE
    MANHATTAN
    MINKOWSKI
    HAMMING
    CHEBYSHEV

# What makes a center of a cluster's members. In the order of the public header.
ctypedef enum Rule:
    AUTO
    MEAN
    MEDIAN
    MODE
    MEDOID

# A matrix with contiguous rows, or in CSR form, and the metric in which its rows are compared.
#
# The core works with the cost of a pair: the squared distance for EUCLIDEAN, that between the unit
# rows for COSINE, and otherwise the distance itself.
ctypedef struct Rows:
    const char* data  # CSR: where each row's entries start, in integers of `stride` bytes
    const int64_t* selection  # row i lies at data + selection[i] * stride; NULL takes all in order
    int64_t n
    int64_t d
    int64_t stride
    Dtype dtype
    Metric metric
    double p
    const double* scales   # COSINE: one over each row's length, or 0, by its place in `data`
    const double* squares  # centers of CSR rows: each squared length, as a sum of two
    const char* columns    # CSR: each entry's, ascending within a row. NULL for dense rows
    const char* values

# Centers side by side, one in each lane, with what their Rows holds of them. The padding is zero.
ctypedef struct Strip:
    int64_t width
    double* columns  # [d][width]; COSINE: of the unit rows
    double* scales
    double* squares  # [2][width]

# Screens see (x - origin) * scale, so that their few bits go to what tells rows apart.
ctypedef struct Frame:
    double* origin
    float* float_origin  # the same values, unless the rows are float64
    double scale  # a power of two
    float unit  # if not 0, all rows lie within -128 and 127 of these, and about on whole ones

# BLOCK rows as a screen sees them, one in each lane. Their words follow, as int32[n_words][BLOCK].
ctypedef struct Block:
    float step[BLOCK]    # the value of one integer unit
    float length[BLOCK]  # of the rounded row
    float error[BLOCK]   # at least the distance from the row to the rounded row

# One center as a screen sees it. Its words follow.
ctypedef struct Code:
    float squared_length
    float factor  # -2 * step
    int32_t bias  # cancels INT8_ROW_BIAS in a dot product with this center

ctypedef struct Codebook:
    Rows centers
    Precision precision
    int64_t n_words
    char* codes
    int64_t code_bytes
    float* errors  # by center: at least the distance to its rounded form
    float* columns  # for CSR rows: the centers transposed, in place of their words
    float slop      # the relative error of a screened distance
    float max_error
    float max_error_per_length

# A work list, and the screen's score for each entry against each row of one block.
ctypedef struct Scores:
    const int32_t* centers
    int32_t n_centers
    float* values  # [n_centers][BLOCK]
    float best[BLOCK]

# What a screen found out about one block.
ctypedef struct Verdict:
    int32_t labels[BLOCK]  # final, except for open rows
    float upper[BLOCK]     # at least the distance to the nearest center
    uint32_t open          # the rows that the exact distance must decide
    int32_t n_hits
    int32_t* hit_centers   # the centers that an open row may belong to, ascending
    uint32_t* hit_rows     # and for each, which rows
    int64_t n_decisions    # exact distances that a perfect screen would have saved
    int64_t block

# Memory that will be read next, for a tile to fetch while it computes.
ctypedef struct Lookahead:
    const char* start
    int64_t size

# A Z-order curve in a Frame. Each column is cut into 2^CELL_BITS cells, and each bit of a key,
# from the top, is the next bit of one column's cell.
ctypedef struct Curve:
    float starts[MAX_BOX_COLUMNS]
    float cells_per_unit[MAX_BOX_COLUMNS]
    int n_cuts
    int cut_columns[MAX_CUTS]
    int cut_bits[MAX_CUTS]

# Per-column totals over some rows.
ctypedef struct Columns:
    double* low
    double* high
    double* finest         # the least value of any row's lowest set bit, or less
    double* first_moment   # weighted, about the origin
    double* second_moment

ctypedef struct Weights:
    const double* values  # NULL when every row weighs 1
    double scale  # the power of two that brings the largest to at most 1

# How values split into limbs. Column d carries the weight.
ctypedef struct Grid:
    int64_t width
    int n_limbs
    double* scales    # powers of two that bring each column below 2^(VALUE_BITS + 1)
    double* unscales  # their inverses, and 0 from column d on
    double* weight_column  # 2^VALUE_BITS at column d, otherwise 0
    double weight_scale    # 1 without weights
    double moment_scale    # from weights so scaled to those of the survey's moments
    double rounders[MAX_LIMBS]  # adding and subtracting one rounds a value to that limb's grid

# The head of one cluster's sum. Its limbs follow, as double[n_limbs][width].
ctypedef struct Sum:
    int64_t size
    int64_t changed
    int64_t lock
    int64_t unused[5]  # keeps the limbs on a cache line boundary

# Some rows of one block that change cluster.
ctypedef struct Moves:
    int64_t first
    uint32_t rows
    const int32_t* sources  # by lane; negative for a row that had no cluster
    const int32_t* targets
    const double* weights   # by lane and scaled, or NULL

ctypedef struct Mean:
    double weight  # times the grid's weight_scale
    double explained  # how much nearer its members are to the center than to the origin

# Bounds on how much a trial center would lower the seeding potential.
ctypedef struct Gain:
    float low[BLOCK]
    float high[BLOCK]

# One row among k medoids, in the frame.
ctypedef struct Standing:
    int32_t medoid  # the nearest
    float weight
    float nearest   # at least the distance to it
    float second    # at most the distance to the next

# A block of clusters that look for their nearest, and how far they are through one work list.
ctypedef struct Rivalry:
    float heights[BLOCK]  # in the frame, and rounded up: to the nearest so far
    float shares[BLOCK]
    int32_t groups[BLOCK]
    const double* all_shares  # by center
    const int32_t* all_groups
    float largest_share  # in the list
    int32_t place

# kernels/ documents each function.
ctypedef struct Kernels:
    int lanes
    int max_direct_centers
    int word_cost[3]  # by Precision
    void (*read_row)(const Rows*, int64_t, double*) noexcept nogil
    void (*survey)(
        const Rows*, int64_t, int64_t, const Weights*, const double*, Columns*) noexcept nogil
    int64_t (*survey_entries)(
        const Rows*, int64_t, int64_t, const Weights*, const double*, Columns*, double*
    ) noexcept nogil
    double (*unit_scale)(const Rows*, int64_t) noexcept nogil
    void (*sum_center_squares)(const Rows*, int64_t, double*) noexcept nogil
    float (*screen_slop)(const Rows*) noexcept nogil
    void (*read_column)(const Rows*, const int64_t*, int64_t, int64_t, double*) noexcept nogil
    void (*bound_swaps)(
        const Block*, const Codebook*, const Scores*, const Standing*, float*) noexcept nogil
    double (*distance)(const Rows*, int64_t, const Rows*, int64_t) noexcept nogil
    void (*distances_to)(
        const Rows*, int64_t, uint32_t, const Rows*, int64_t, double*) noexcept nogil
    void (*own_distances)(const Rows*, int64_t, const Rows*, const int32_t*, double*) noexcept nogil
    bint (*all_distances)(const Rows*, int64_t, const Rows*, double*, char*, Dtype) noexcept nogil
    void (*strip_distances)(const Rows*, const Strip*, double*, double*) noexcept nogil
    void (*add_up_runs)(const double*, const int64_t*, int64_t, double*, double*) noexcept nogil
    bint (*decide)(const Rows*, const Rows*, Verdict*) noexcept nogil
    void (*pack_rows)(
        const Rows*, int64_t, const Frame*, Precision, int64_t, float*, Block*) noexcept nogil
    void (*pack_centers)(Codebook*, int64_t, const Frame*, float*, Block*) noexcept nogil
    void (*score)(const Block*, const Codebook*, Scores*, Lookahead) noexcept nogil
    void (*score_directly)(
        const Rows*, int64_t, const Frame*, const Codebook*, Scores*, Block*) noexcept nogil
    void (*shortlist)(const Block*, const Codebook*, const Scores*, Verdict*) noexcept nogil
    void (*shortlist_many)(const Block*, const Codebook*, Scores*, int, Verdict*) noexcept nogil
    int32_t (*centers_within)(
        const Block*, const Codebook*, const Scores*, int, float, int32_t*) noexcept nogil
    uint32_t (*rows_contested)(
        const Block*, const Codebook*, const float*, const Verdict*, float) noexcept nogil
    float (*distance_at_most)(
        const Block*, const Codebook*, const float*, int, float) noexcept nogil
    uint32_t (*next_rival)(const Block*, const Codebook*, const Scores*, Rivalry*) noexcept nogil
    uint32_t (*differing)(const int32_t*, const int32_t*) noexcept nogil
    int32_t (*spend_slack)(
        const uint16_t*, const float*, int32_t, float, float*, int32_t*) noexcept nogil
    float (*measure_slack)(
        const Block*, const Codebook*, const Scores*, const Verdict*, float*, float*, bint
    ) noexcept nogil
    void (*store_slack)(
        const float*, const float*, const Codebook*, float, float, uint16_t*) noexcept nogil
    void (*curve_keys)(const Block*, const Curve*, int, int32_t*) noexcept nogil
    void (*bound_block)(const Rows*, int64_t, double*) noexcept nogil
    void (*filter_boxes)(
        const double*, const Rows*, const int32_t*, int32_t, uint32_t*) noexcept nogil
    uint32_t (*boxes_within)(const double*, const Rows*, int64_t, const double*) noexcept nogil
    void (*move_rows)(const Rows*, const Moves*, const Grid*, char*) noexcept nogil
    void (*add_offset)(const Rows*, int64_t, const double*, double, double*) noexcept nogil
    void (*merge_sum)(const Grid*, Sum*, Sum*) noexcept nogil
    Mean (*divide_sum)(
        const Grid*, const Sum*, const double*, int64_t, Dtype, char*) noexcept nogil
    void (*bound_gains)(
        const Block*, const Codebook*, const Scores*, const float*, const float*, Gain*, uint32_t*
    ) noexcept nogil


cdef inline int64_t ceil_div(int64_t a, int64_t b) noexcept nogil:
    return (a + b - 1) // b


cdef inline int64_t round_up(int64_t a, int64_t multiple) noexcept nogil:
    return ceil_div(a, multiple) * multiple


cdef inline int bits_for(int64_t count) noexcept nogil:
    """The bits that number `count` things."""
    cdef int bits = 0
    while (<uint64_t>1 << bits) < <uint64_t>count:
        bits += 1
    return bits


cdef inline int32_t entries_with_bit(
    const int32_t* entries, const uint32_t* masks, int32_t count, int bit, int32_t* out
) noexcept nogil:
    cdef int32_t i, kept = 0
    for i in range(count):
        out[kept] = entries[i]
        kept += (masks[i] >> bit) & 1
    return kept


cdef inline bint is_suspect(double squared_distance) noexcept nogil:
    """Whether it may come of NaN, overflow or underflow."""
    return not LEAST_SQUARED_SPREAD <= squared_distance < INFINITY


cdef inline int item_bytes(Dtype dtype) noexcept nogil:
    return 8 if dtype == F64 else 4 if dtype == F32 else 2 if dtype == F16 else 1


cdef inline int64_t row_bytes(const Rows* rows) noexcept nogil:
    return rows.d * item_bytes(rows.dtype)


cdef inline Rows dense_rows(const void* data, int64_t n, int64_t d, Dtype dtype) noexcept nogil:
    return Rows(
        <const char*>data, NULL, n, d, d * item_bytes(dtype), dtype, EUCLIDEAN, 2, NULL, NULL, NULL,
        NULL)


cdef inline bint is_plain(const Rows* rows) noexcept nogil:
    return rows.metric == EUCLIDEAN and not rows.columns


cdef inline bint has_squared_costs(const Rows* rows) noexcept nogil:
    return rows.metric <= COSINE


cdef inline double length_of(const Rows* rows, double cost) noexcept nogil:
    """What the screens measure, and the triangle inequality holds for."""
    return sqrt(cost) if has_squared_costs(rows) else cost


cdef inline double distance_of(const Rows* rows, double cost) noexcept nogil:
    """What users are told."""
    return cost / 2 if rows.metric == COSINE else length_of(rows, cost)


cdef inline int64_t position_of(const Rows* rows, const char* row) noexcept nogil:
    return (row - rows.data) // rows.stride if rows.stride else 0


cdef inline double scale_of(const Rows* rows, const char* row) noexcept nogil:
    return rows.scales[position_of(rows, row)] if rows.scales else 1


cdef inline int64_t index_of(const Rows* rows, int64_t i) noexcept nogil:
    return rows.selection[i] if rows.selection else i


cdef inline const char* row_at(const Rows* rows, int64_t i) noexcept nogil:
    return rows.data + index_of(rows, i) * rows.stride


cdef inline int block_size(const Rows* rows, int64_t first) noexcept nogil:
    return <int>min(rows.n - first, <int64_t>BLOCK)


cdef inline uint32_t block_mask(const Rows* rows, int64_t first) noexcept nogil:
    """The lanes that hold a row, in the block that starts at row `first`."""
    return <uint32_t>((<uint64_t>1 << block_size(rows, first)) - 1)


cdef inline void prefetch_range(const void* start, int64_t size) noexcept nogil:
    cdef int64_t offset
    for offset from 0 <= offset < size by CACHE_LINE:
        prefetch(<const char*>start + offset, 2)


cdef inline void prefetch_rows(const Rows* rows, int64_t first, uint32_t lanes) noexcept nogil:
    # A masked load waits for all the cache lines that its vector would cover.
    cdef int64_t size = round_up(rows.d, 8) * item_bytes(rows.dtype)
    cdef const char* row
    while lanes and not rows.columns:
        row = row_at(rows, first + lowest_bit(lanes))
        prefetch_range(row, size)
        prefetch(row + size - 1, 2)
        lanes &= lanes - 1


cdef inline int64_t words_for(Precision precision, int64_t d) noexcept nogil:
    return ceil_div(d, 4 if precision == INT8 else 2 if precision == INT16 else 1)


cdef inline int64_t block_bytes(Precision precision, int64_t d) noexcept nogil:
    return sizeof(Block) + words_for(precision, d) * BLOCK * sizeof(int32_t)


cdef inline Code* code_at(const Codebook* book, int64_t center) noexcept nogil:
    """The first center's words begin a cache line."""
    return <Code*>(book.codes + CACHE_LINE + center * book.code_bytes) - 1


cdef inline int64_t sum_bytes(const Grid* grid) noexcept nogil:
    return sizeof(Sum) + grid.n_limbs * grid.width * sizeof(double)


cdef inline void store_row(const Rows* rows, int64_t i, const double* values) noexcept nogil:
    """Into float32 or float64 rows."""
    cdef void* row = <void*>row_at(rows, i)
    cdef int64_t j
    if rows.dtype == F32:
        for j in range(rows.d):
            (<float*>row)[j] = <float>values[j]
    else:
        for j in range(rows.d):
            (<double*>row)[j] = values[j]
