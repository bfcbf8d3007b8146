from libc.stdint cimport int32_t, int64_t, uint32_t

from kmeans_fast._core.plan cimport Effort
from kmeans_fast._core.structs cimport Block, Codebook, Rows, Scores, Verdict
from kmeans_fast._core.table cimport Table


# One thread's scratch and counters.
ctypedef struct Worker:
    int thread
    Scores scores
    const Block* block  # the one just screened
    # Blocks are settled one behind, which gives their rows time to arrive from memory.
    Verdict verdicts[2]
    Verdict* pending
    # For the stage that makes the work lists: each has room for k entries and PADDING more.
    int32_t* lists[3]
    uint32_t* masks[2]
    int64_t top_node  # boxes: whose candidates lists[0] holds in this pass, or -1
    int32_t top_count
    Effort effort
    int64_t n_moved
    bint suspect  # of NaN, overflow or underflow
    char gap[128]  # keeps neighbors off each other's cache lines

# What the search's owner does with each block's verdict, while it still has open rows.
ctypedef void (*Settle)(void* owner, Worker* worker, Verdict* verdict) noexcept nogil

ctypedef struct Search:
    Table* table
    Codebook book
    int64_t rank  # how many nearest centers each row needs
    int32_t* everyone  # the work list of all centers
    const int32_t* old_labels  # by position, if the owner reads the rows that move
    Worker* workers
    Settle settle
    void* owner

cdef Search open_search(Table* table, const Rows* centers, int64_t rank) noexcept nogil
cdef void close_search(Search* search) noexcept nogil
cdef void probe(Search* search) noexcept nogil
cdef void score_block(
    Search* search, Worker* worker, int64_t block, const int32_t* work_list, int32_t count
) noexcept nogil
cdef Verdict* search_block(
    Search* search, Worker* worker, int64_t block, const int32_t* work_list, int32_t count
) noexcept nogil
cdef void settle_pending(Search* search, Worker* worker) noexcept nogil
cdef void decide(Search* search, Worker* worker, Verdict* verdict) noexcept nogil
cdef void search_flat(Search* search) noexcept nogil
cdef Effort take_effort(Search* search) noexcept nogil
cdef bint refine_screen(Table* table, Codebook* book, Effort effort) noexcept nogil


cdef inline void move_effort(Effort* part, Effort* total) noexcept nogil:
    total.blocks += part.blocks
    total.scores += part.scores
    total.decisions += part.decisions
    part[0] = Effort(0, 0, 0)
