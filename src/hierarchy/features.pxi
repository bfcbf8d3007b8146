# BIRCH's tree of clustering features. hierarchy/_birch.py owns the arrays and says what they hold.

ctypedef struct Feature:
    double* mean
    double weight
    double squares

ctypedef struct Features:
    Job* job
    Rows means  # of all entries: node i has `room` of them, from i * room on
    int64_t room
    double* weights
    double* squares
    int64_t* children
    int64_t* n_entries
    int64_t* next_leaves
    int64_t root
    int64_t n_nodes
    int64_t depth  # the levels above the leaves
    int64_t n_subclusters
    double* costs  # scratch for two nodes' entries
    int64_t* path  # the entry that was followed on each level


cdef inline Feature feature_at(const Features* f, int64_t entry) noexcept nogil:
    return Feature(<double*>row_at(&f.means, entry), f.weights[entry], f.squares[entry])


cdef inline Rows entries_of(const Features* f, int64_t node) noexcept nogil:
    return dense_rows(row_at(&f.means, node * f.room), f.n_entries[node], f.means.d, F64)


cdef inline void absorb(Features* f, int64_t entry, Feature other) noexcept nogil:
    """Only the leaves' entries need their squares, which the caller sets."""
    f.weights[entry] += other.weight
    pull_toward(
        <double*>row_at(&f.means, entry), other.mean, other.weight / f.weights[entry], f.means.d)


cdef void set_entry(Features* f, int64_t entry, Feature feature, int64_t child) noexcept nogil:
    if <char*>feature.mean != row_at(&f.means, entry):
        memcpy(<char*>row_at(&f.means, entry), feature.mean, f.means.stride)
    f.weights[entry], f.squares[entry], f.children[entry] = feature.weight, feature.squares, child


cdef inline int64_t new_entry(Features* f, int64_t node) noexcept nogil:
    f.n_entries[node] += 1
    return node * f.room + f.n_entries[node] - 1


cdef void summarize_node(Features* f, int64_t entry, int64_t node) noexcept nogil:
    cdef int64_t i
    set_entry(f, entry, feature_at(f, node * f.room), node)
    for i in range(1, f.n_entries[node]):
        absorb(f, entry, feature_at(f, node * f.room + i))


cdef int64_t split_node(Features* f, int64_t node) noexcept nogil:
    """Around its two farthest entries. Return the new node, which follows it among the leaves."""
    cdef Rows entries = entries_of(f, node)
    cdef int64_t i, j, a = 0, b = 0, entry, sibling = f.n_nodes
    cdef double farthest = 0
    for i in range(entries.n):
        costs_to(f.job, &entries, &entries, i, f.costs)
        for j in range(i + 1, entries.n):
            if f.costs[j] > farthest:
                farthest, a, b = f.costs[j], i, j
    costs_to(f.job, &entries, &entries, a, f.costs)
    costs_to(f.job, &entries, &entries, b, f.costs + f.room)
    f.n_nodes += 1
    f.n_entries[node] = f.n_entries[sibling] = 0
    f.next_leaves[sibling], f.next_leaves[node] = f.next_leaves[node], sibling
    for i in range(entries.n):
        entry = new_entry(f, node if i == a or f.costs[i] < f.costs[f.room + i] else sibling)
        set_entry(f, entry, feature_at(f, node * f.room + i), f.children[node * f.room + i])
    return sibling


cdef bint join_subcluster(
    Features* f, int64_t entry, Feature feature, double cost, double threshold
) noexcept nogil:
    """Unless its radius would then exceed the threshold. `cost` is between their means."""
    cdef double weight = f.weights[entry] + feature.weight
    cdef double squares = (
        f.squares[entry] + feature.squares + cost * (f.weights[entry] / weight * feature.weight))
    if not squares / weight <= threshold * threshold:
        return False
    absorb(f, entry, feature)
    f.squares[entry] = squares
    return True


cdef void insert_feature(Features* f, Feature feature, double threshold) noexcept nogil:
    cdef Rows entries, point = dense_rows(feature.mean, 1, f.means.d, F64)
    cdef int64_t level, sibling, place = 0, node = f.root
    for level in range(f.depth + 1 if f.n_subclusters else 0):
        node = f.children[f.path[level - 1]] if level else node
        entries = entries_of(f, node)
        costs_to(f.job, &entries, &point, 0, f.costs)
        place = place_of_least(f.costs, entries.n)
        f.path[level] = node * f.room + place
    if not (f.n_subclusters and join_subcluster(
            f, f.path[f.depth], feature, f.costs[place], threshold)):
        set_entry(f, new_entry(f, node), feature, -1)
        f.n_subclusters += 1
    for level in range(f.depth - 1, -1, -1):
        if f.n_entries[node] == f.room:
            sibling = split_node(f, node)
            summarize_node(f, f.path[level], node)
            summarize_node(f, new_entry(f, f.path[level] // f.room), sibling)
        else:
            absorb(f, f.path[level], feature)
        node = f.path[level] // f.room
    if f.n_entries[node] == f.room:
        sibling = split_node(f, node)
        f.root, f.n_nodes, f.depth = f.n_nodes, f.n_nodes + 1, f.depth + 1
        f.n_entries[f.root] = 0
        summarize_node(f, new_entry(f, f.root), node)
        summarize_node(f, new_entry(f, f.root), sibling)


def insert_features(
    tree, X, int64_t first, const double[::1] origin, const double[:, ::1] moments,
    int64_t max_subclusters,
):
    """Insert the rows of X from `first` on, less the origin. Return the first that is left.

    Stops when the arrays may be full, or there are too many subclusters. `moments` has each row's
    weight and squares, or is None for single points.
    """
    cdef Rows rows = rows_of(X)
    cdef double[:, ::1] weights = tree.weights, squares = tree.squares
    cdef int64_t[:, ::1] children = tree.children
    cdef int64_t[::1] n_entries = tree.n_entries, next_leaves = tree.next_leaves
    cdef int64_t j, capacity = weights.shape[0], room = weights.shape[1]
    cdef double threshold = tree.threshold
    cdef double[::1] row = np.empty(round_up(rows.d, PADDING)), costs = np.empty(2 * room)
    cdef int64_t[::1] path = np.empty(capacity, np.int64)
    cdef Job job = open_job(1, 0)
    cdef Features f = Features(
        &job, rows_of(tree.means.reshape(-1, rows.d)), room, &weights[0, 0], &squares[0, 0],
        &children[0, 0], &n_entries[0], &next_leaves[0], tree.root, tree.n_nodes, tree.depth,
        tree.n_subclusters, &costs[0], &path[0])
    cdef Feature feature = Feature(&row[0], 1, 0)
    with nogil:
        while (first < rows.n and f.n_nodes + f.depth + 2 <= capacity
               and f.n_subclusters <= max_subclusters and not job.status):
            job.kernels.read_row(&rows, first, feature.mean)
            for j in range(rows.d):
                feature.mean[j] -= origin[j]
            if moments is not None:
                feature.weight, feature.squares = moments[first, 0], moments[first, 1]
            insert_feature(&f, feature, threshold)
            first += 1
            if first % (POLLED_VALUES // (rows.d * room) + 1) == 0:
                poll(&job)
    close_and_check(&job)
    tree.root, tree.n_nodes, tree.depth = f.root, f.n_nodes, f.depth
    tree.n_subclusters = f.n_subclusters
    return first
