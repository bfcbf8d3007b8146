"""Centers, packed to meet a table's rows in a tile."""

from libc.math cimport ldexpf, sqrtf
from libc.stdint cimport int32_t

from kmeans_fast._core.job cimport allocate, allocate_filled, release, run
from kmeans_fast._core.metric cimport as_centers_of, release_lengths
from kmeans_fast._core.structs cimport (
    BLOCK, CACHE_LINE, EXACT, HAMMING, INT8, PADDING, Code, block_size, ceil_div, code_at,
    has_squared_costs, is_plain, round_up, words_for,
)
from kmeans_fast._core.table cimport scratch_block, scratch_columns


ctypedef struct Packing:
    const Table* table
    Codebook* book
    const float* drifts


cdef void pack_groups(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Packing* p = <Packing*>context
    cdef int64_t first, c
    cdef bint moved
    for first from start * BLOCK <= first < stop * BLOCK by BLOCK:
        moved = not p.drifts
        for c in range(0 if moved else block_size(&p.book.centers, first)):
            moved |= p.drifts[first + c] > 0
        if moved:
            p.table.job.kernels.pack_centers(
                p.book, first, &p.table.frame, scratch_columns(p.table, thread),
                scratch_block(p.table, thread))


cdef void pack_codebook(Table* table, Codebook* book, const float* drifts) noexcept nogil:
    """Bring the codes up to date with book.centers and the table's precision.

    A new book is all zeros but for its centers. Centers with a drift of zero are not packed again.
    """
    cdef Packing packing = Packing(table, book, drifts)
    cdef int64_t k = book.centers.n, d = book.centers.d
    if not is_plain(&table.X):
        release_lengths(table.job, &book.centers)
        book.centers = as_centers_of(table.job, &table.X, &book.centers)
    if table.precision == EXACT:
        book.precision = EXACT
        return
    if not book.codes or book.precision != table.precision:
        release(table.job, book.codes)
        book.precision = table.precision
        book.slop = table.job.kernels.screen_slop(&book.centers)
        book.n_words = words_for(book.precision, d)
        if table.X.columns:
            book.n_words = 0
            book.columns = <float*>allocate(
                table.job, round_up(k, PADDING) * round_up(d, PADDING) * sizeof(float))
        elif table.X.metric == HAMMING and book.precision == INT8:
            book.n_words = ceil_div(d, 32)
        book.code_bytes = round_up(
            sizeof(Code) + book.n_words * sizeof(int32_t), CACHE_LINE if table.plan.direct else 16)
        book.codes = <char*>allocate(table.job, CACHE_LINE + k * book.code_bytes)
        if not book.errors:
            book.errors = <float*>allocate_filled(
                table.job, round_up(k, PADDING) * sizeof(float), 0)
        packing.drifts = NULL
    run(table.job, pack_groups, &packing, ceil_div(k, BLOCK), 40.0 * (d + 8))
    if table.job.status:
        return
    book.max_error = book.max_error_per_length = 0
    note_errors(book, 0, k)


cdef void repack_centers(
    const Table* table, const Codebook* book, const int64_t* centers, int64_t count
) noexcept nogil:
    """Pack a few centers again, on the calling thread. The caller notes their errors."""
    cdef Codebook some = book[0]
    cdef Packing packing = Packing(table, &some, NULL)
    some.centers.selection, some.centers.n = centers, count
    if book.precision != EXACT:
        pack_groups(&packing, 0, ceil_div(count, BLOCK), 0)


cdef void note_errors(Codebook* book, int64_t start, int64_t stop) noexcept nogil:
    """Raise the book's largest errors to those of these centers."""
    cdef float shortest, ratio, no_bound = ldexpf(1, 120)
    cdef int64_t c
    for c in range(start, start if book.precision == EXACT else stop):
        # Neither the center nor its rounded form is shorter than this. The 1% is for rounding.
        shortest = <float>0.99 * sqrtf(code_at(book, c).squared_length) - book.errors[c]
        ratio = no_bound
        if shortest > book.errors[c] and has_squared_costs(&book.centers):
            ratio = book.errors[c] / shortest
        book.max_error = max(book.max_error, book.errors[c])
        book.max_error_per_length = max(book.max_error_per_length, ratio)
