# Each cluster's nearest other cluster, by the three steps of every search: skip, screen, decide.
#
# The height of a pair is its distance over sqrt(share + share). With a share of 1 / (2 size) that
# is Ward's, and with 1 / 2 the distance itself. The slots are halved again and again into a tree of
# boxes, which are small if the slots are in the order of a k-d tree.

cdef extern from *:
    const double HEIGHT_ROOM "(1 + 0x1p-20)"  # over 16 roundings in float32; a reach takes six
    const double LEAST_REACH "0x1p-1000"  # squared; more than underflow takes from any square

cdef enum:
    BOXED_COLUMNS = 16  # with more, a box rules out too little
    LEAF_SLOTS = 64
    FIRST_BLOCKS = 2  # that try the screen before more is spent on it

MAX_BOXED_COLUMNS = BOXED_COLUMNS

# What is known of each slot's nearest neighbor.
ctypedef struct Pointers:
    int32_t* nearest  # or -1
    double* heights   # to it; if there is none, at most that

ctypedef struct Node:
    int32_t start  # in `alive`
    int32_t stop
    int32_t middle  # the first slot of the second child
    int32_t group   # of all its slots, or -1
    double largest_share

ctypedef struct Neighbors:
    Job* job
    Table table  # whose rows are the queries
    Codebook book
    Pointers pointers
    const int32_t* alive  # ascending
    const int32_t* groups
    double* shares
    Node* nodes  # node i has the children 2i and 2i + 1
    double* boxes  # by node: `width` lows, then as many highs
    int64_t width
    bint is_tried  # the screen, at its precision
    Effort* efforts  # by thread

# One block of queries, while it is searched.
ctypedef struct Queries:
    Rows rows
    const Block* block
    Rivalry rivalry
    Effort effort
    double points[BOXED_COLUMNS][BLOCK]
    double heights[BLOCK]
    double shares[BLOCK]
    int32_t nearest[BLOCK]


cdef inline bint is_nearer(
    int32_t slot, int32_t other, double height, int32_t nearest, double least
) noexcept nogil:
    """Ties are broken alike from both ends, and so that many equal heights make many pairs."""
    return height < least or (height == least and nearest >= 0 and slot ^ other < slot ^ nearest)


cdef Pointers new_pointers(Job* job, int64_t n) noexcept nogil:
    return Pointers(
        <int32_t*>allocate_filled(job, n * sizeof(int32_t), -1),
        <double*>allocate_filled(job, n * sizeof(double), 0))


cdef void open_neighbors(
    Neighbors* s, Job* job, const Rows* X, Pointers pointers, const int32_t* alive,
    const int32_t* groups,
) noexcept nogil:
    """Every share is 1 / 2 at first."""
    cdef int64_t slot, n_nodes = 4 * ceil_div(X.n, LEAF_SLOTS)
    cdef Plan plan = plan_query(job, X, max(X.n, <int64_t>BLOCK), 1)
    memset(s, 0, sizeof(Neighbors))
    s.job, s.pointers, s.alive, s.groups = job, pointers, alive, groups
    s.table = open_table(job, X, Weights(NULL, 1), choose_frame(job, X, NULL, X.dtype), plan)
    s.table.tiles_fetch_rows = False
    s.book.centers = X[0]
    s.book.centers.scales = NULL
    pack_codebook(&s.table, &s.book, NULL)
    s.width = X.d if X.d <= BOXED_COLUMNS and is_plain(X) else 0
    s.nodes = <Node*>allocate(job, n_nodes * sizeof(Node))
    s.boxes = <double*>allocate(job, n_nodes * 2 * s.width * sizeof(double))
    s.efforts = <Effort*>allocate_filled(job, job.n_threads * sizeof(Effort), 0)
    s.shares = <double*>allocate(job, X.n * sizeof(double))
    for slot in range(0 if job.status else X.n):
        s.shares[slot] = 0.5


cdef inline void take_in(
    Neighbors* s, int64_t at, const double* low, const double* high, int32_t group, double share
) noexcept nogil:
    cdef double* box = s.boxes + 2 * at * s.width
    cdef int64_t j
    for j in range(s.width):
        box[j] = min(box[j], low[j])
        box[s.width + j] = max(box[s.width + j], high[j])
    s.nodes[at].largest_share = max(s.nodes[at].largest_share, share)
    if s.nodes[at].group != group:
        s.nodes[at].group = -1


cdef void build_node(
    Neighbors* s, int64_t at, int32_t first_slot, int32_t end_slot, int32_t start, int32_t stop
) noexcept nogil:
    cdef double row[BOXED_COLUMNS]
    cdef double* box = s.boxes + 2 * at * s.width
    cdef int32_t i, cut = start, middle = first_slot + (end_slot - first_slot) // 2
    cdef int64_t j, child
    s.nodes[at] = Node(start, stop, middle, s.groups[s.alive[start]] if start < stop else -1, 0)
    for j in range(s.width):
        box[j], box[s.width + j] = INFINITY, -INFINITY
    if stop - start <= LEAF_SLOTS:
        for i in range(start, stop):
            if s.width:
                s.job.kernels.read_row(&s.table.X, s.alive[i], row)
            take_in(s, at, row, row, s.groups[s.alive[i]], s.shares[s.alive[i]])
        return
    i = stop
    while cut < i:
        if s.alive[cut + (i - cut) // 2] < middle:
            cut += (i - cut) // 2 + 1
        else:
            i = cut + (i - cut) // 2
    build_node(s, 2 * at, first_slot, middle, start, cut)
    build_node(s, 2 * at + 1, middle, end_slot, cut, stop)
    for child in range(2 * at, 2 * at + 2):
        box = s.boxes + 2 * child * s.width
        take_in(s, at, box, box + s.width, s.nodes[child].group, s.nodes[child].largest_share)


cdef bint may_hold_rival(const Neighbors* s, const Queries* q, int64_t at) noexcept nogil:
    cdef const double* box = s.boxes + 2 * at * s.width
    cdef double gaps[BLOCK]
    cdef double low, high, gap, share = s.nodes[at].largest_share
    cdef int64_t j
    cdef int r
    for r in range(BLOCK):
        gaps[r] = 0
    for j in range(s.width):
        low, high = box[j], box[s.width + j]
        for r in range(BLOCK):
            gap = q.points[j][r] - min(max(q.points[j][r], low), high)
            gaps[r] += gap * gap
    for r in range(q.rows.n):
        if q.rivalry.groups[r] != s.nodes[at].group and gaps[r] <= LEAST_REACH + (
                q.heights[r] * q.heights[r] * (q.shares[r] + share) * HEIGHT_ROOM):
            return True
    return False


cdef inline void point_at(
    const Neighbors* s, Queries* q, int r, int32_t other, double height
) noexcept nogil:
    q.nearest[r], q.heights[r] = other, height
    q.rivalry.heights[r] = <float>(height * s.table.frame.scale * HEIGHT_ROOM)


cdef void decide_rival(const Neighbors* s, Queries* q, int32_t other, uint32_t rows) noexcept nogil:
    cdef double costs[BLOCK]
    cdef double height
    cdef int r
    rows &= block_mask(&q.rows, 0)
    s.job.kernels.distances_to(&q.rows, 0, rows, &s.table.X, other, costs)
    while rows:
        r = lowest_bit(rows)
        rows &= rows - 1
        height = length_of(&q.rows, costs[r]) / sqrt(q.shares[r] + s.shares[other])
        if q.rivalry.groups[r] != s.groups[other] and is_nearer(
                <int32_t>q.rows.selection[r], other, height, q.nearest[r], q.heights[r]):
            point_at(s, q, r, other, height)
        else:
            q.effort.decisions += 1


cdef void search_leaf(const Neighbors* s, Queries* q, const Node* node) noexcept nogil:
    cdef const Kernels* kernels = s.job.kernels
    cdef float values[(LEAF_SLOTS + PADDING) * BLOCK]
    cdef Scores scores
    cdef uint32_t rows
    cdef int32_t i
    if s.table.precision == EXACT:
        for i in range(node.start, node.stop):
            decide_rival(s, q, s.alive[i], ~<uint32_t>0)
        return
    scores.centers, scores.n_centers = s.alive + node.start, node.stop - node.start
    scores.values = &values[0]
    kernels.score(q.block, &s.book, &scores, Lookahead(s.table.scratch, 0))
    q.effort.scores += scores.n_centers
    q.rivalry.place, q.rivalry.largest_share = -1, <float>node.largest_share
    while True:
        rows = kernels.next_rival(q.block, &s.book, &scores, &q.rivalry)
        if not rows:
            return
        decide_rival(s, q, scores.centers[q.rivalry.place], rows)


cdef void search_node(const Neighbors* s, Queries* q, int64_t at) noexcept nogil:
    cdef const Node* node = s.nodes + at
    cdef bint own_side = q.rows.selection[q.rows.n // 2] >= node.middle
    if node.start == node.stop or s.job.status or not may_hold_rival(s, q, at):
        return
    if node.stop - node.start <= LEAF_SLOTS:
        search_leaf(s, q, node)
    else:
        search_node(s, q, 2 * at + own_side)
        search_node(s, q, 2 * at + 1 - own_side)


cdef void search_queries(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Neighbors* s = <Neighbors*>context
    cdef double row[BOXED_COLUMNS]
    cdef Queries q
    cdef int64_t block, slot, j
    cdef int r
    q.rows, q.effort = s.table.rows, s.efforts[thread]
    q.rivalry.all_groups, q.rivalry.all_shares = s.groups, s.shares
    for block in range(start, stop):
        q.rows.selection = s.table.rows.selection + block * BLOCK
        q.rows.n = block_size(&s.table.rows, block * BLOCK)
        for r in range(BLOCK):
            slot = q.rows.selection[min(r, q.rows.n - 1)]
            q.shares[r] = s.shares[slot]
            q.rivalry.shares[r], q.rivalry.groups[r] = <float>s.shares[slot], s.groups[slot]
            point_at(s, &q, r, -1, s.pointers.heights[slot] if r < q.rows.n else 0)
            if s.width:
                s.job.kernels.read_row(&s.table.X, slot, row)
            for j in range(s.width):
                q.points[j][r] = row[j]
        if s.table.precision != EXACT:
            q.block = packed_block(&s.table, block, thread)
        search_node(s, &q, 1)
        q.effort.blocks += 1
        for r in range(q.rows.n):
            slot = q.rows.selection[r]
            s.pointers.nearest[slot], s.pointers.heights[slot] = q.nearest[r], q.heights[r]
    s.efforts[thread] = q.effort


cdef void review_screen(Neighbors* s) noexcept nogil:
    cdef Effort total = Effort(0, 0, 0)
    cdef int thread
    for thread in range(s.job.n_threads):
        move_effort(s.efforts + thread, &total)
    s.is_tried = not refine_screen(&s.table, &s.book, total)


cdef void find_neighbors(
    Neighbors* s, int64_t n_alive, const int64_t* queries, int64_t count
) noexcept nogil:
    """Point each query at its nearest slot in another group, if that is below its height now."""
    build_node(s, 1, 0, <int32_t>s.table.X.n, 0, <int32_t>n_alive)
    while count and not s.job.status:
        s.table.rows.selection = queries
        s.table.rows.n = count if s.is_tried else min(count, <int64_t>(FIRST_BLOCKS * BLOCK))
        run(s.job, search_queries, s, ceil_div(s.table.rows.n, BLOCK),
            block_cycles(s.job, s.table.precision, s.table.X.d, n_alive))
        queries, count = queries + s.table.rows.n, count - s.table.rows.n
        review_screen(s)
