"""Centers other than the plain mean: directions, medians, modes and medoids.

Medians and modes count weights in whole units, so that no order of adding them matters.
"""

from libc.math cimport INFINITY, ceil, ilogb, ldexp
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from kmeans_fast._core.job cimport Job, allocate, allocate_filled, fill, poll, release, run
from kmeans_fast._core.metric cimport as_centers_of, release_lengths
from kmeans_fast._core.residuals cimport copy_as_centers
from kmeans_fast._core.sort cimport sort_by_bits
from kmeans_fast._core.structs cimport (
    MEAN, MEDIAN, MEDOID, PADDING, U8, bits_for, dense_rows, item_bytes, lowest_bit, round_up,
    row_at, row_bytes, store_row,
)
from kmeans_fast._core.table cimport Table, index_at


cdef enum:
    COUNTED_COLUMNS = 32  # of bytes, whose histograms are filled together

# Values with their weights, which a search for the median or the mode reorders.
ctypedef struct Column:
    double* values
    int64_t* units
    int64_t n

ctypedef struct Mode:
    double value
    int64_t weight


cdef Rules open_rules(Stepper* stepper) noexcept nogil:
    cdef Rules rules
    cdef const Rows* held = &stepper.held
    memset(&rules, 0, sizeof(rules))
    rules.stepper = stepper
    rules.centers = dense_rows(
        allocate(stepper.job, held.n * held.d * item_bytes(held.dtype)), held.n, held.d, held.dtype)
    rules.has_changed = <uint8_t*>allocate_filled(stepper.job, held.n, 0)
    rules.scratch_bytes = round_up(held.d, PADDING) * sizeof(double)
    if stepper.data.table.X.dtype == U8:
        rules.scratch_bytes += COUNTED_COLUMNS * 256 * sizeof(int64_t)
    return rules


cdef void note_changes(
    Rules* rules, uint32_t lanes, const int32_t* sources, const int32_t* targets
) noexcept nogil:
    cdef int r
    while lanes:
        r = lowest_bit(lanes)
        lanes &= lanes - 1
        if not rules.has_changed[targets[r]]:  # only reading keeps the line shared among threads
            rules.has_changed[targets[r]] = True
        if sources[r] >= 0 and not rules.has_changed[sources[r]]:
            rules.has_changed[sources[r]] = True


cdef inline bint is_due(const Rules* rules, int64_t c) noexcept nogil:
    return rules.has_changed[c] and rules.stepper.sums.summaries[c].weight > 0


cdef void normalize_means(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Rules* rules = <Rules*>context
    cdef Stepper* stepper = rules.stepper
    cdef double* unit = <double*>(rules.scratch + thread * rules.scratch_bytes)
    cdef int64_t c
    for c in range(start, stop):
        if not is_due(rules, c):
            continue
        if rules.means.scales[c]:
            stepper.job.kernels.read_row(&rules.means, c, unit)
            store_row(&rules.centers, c, unit)
        else:  # the members cancel, so that any direction is as good
            memcpy(
                <char*>row_at(&rules.centers, c), row_at(&stepper.held, c),
                row_bytes(&rules.centers))
        stepper.sums.summaries[c].explained = (
            stepper.sums.summaries[c].weight * stepper.sums.grid.moment_scale
            / (rules.means.scales[c] or INFINITY))


cdef int64_t move_forward(Column* column, double limit, bint inclusive) noexcept nogil:
    """Move the values below a limit to the front, cut them off, and return their weight."""
    cdef double* values = column.values
    cdef int64_t* units = column.units
    cdef double value
    cdef int64_t i, unit, goes, count = 0, weight = 0
    for i in range(column.n):  # without a branch on the outcome, which is a coin toss
        value, unit = values[i], units[i]
        goes = (value < limit) | (inclusive & (value == limit))
        values[i], units[i] = values[count], units[count]
        values[count], units[count] = value, unit
        count += goes
        weight += unit & -goes
    column[0] = Column(values + count, units + count, column.n - count)
    return weight


cdef inline double pivot_of(const Column* column, uint64_t* state) noexcept nogil:
    """A scattered choice, so that no order of the rows is slow. It changes only the time."""
    state[0] = state[0] * 6364136223846793005ULL + 1442695040888963407ULL
    return column.values[(state[0] >> 24) % column.n]


cdef inline double midpoint(double a, double b) noexcept nogil:
    return a + (b - a) / 2


cdef double median_of(Column column, int64_t total) noexcept nogil:
    """The value at half the weight, or midway between the two that share that place."""
    cdef Column rest
    cdef double pivot, next_value = INFINITY  # the least of those that are known to be above
    cdef int64_t i, weight, below = 0
    cdef uint64_t state = 0
    while True:
        pivot = pivot_of(&column, &state)
        rest = column
        weight = below + move_forward(&rest, pivot, False)
        if 2 * weight >= total:
            column.n -= rest.n
            next_value = pivot
            continue
        below = weight + move_forward(&rest, pivot, True)
        column = rest
        if 2 * below > total:
            return pivot
        if 2 * below == total:
            for i in range(column.n):
                next_value = min(next_value, column.values[i])
            return midpoint(pivot, next_value)


cdef void find_mode(Column column, int64_t total, Mode* best, uint64_t state) noexcept nogil:
    """Improve on `best`, skipping any range that weighs less than it does."""
    cdef Column lower
    cdef double pivot
    cdef int64_t below, equal
    while total and total >= best.weight:
        pivot = pivot_of(&column, &state)
        lower = column
        below = move_forward(&column, pivot, False)
        lower.n -= column.n
        equal = move_forward(&column, pivot, True)
        if equal > best.weight or (equal == best.weight and pivot < best.value):
            best[0] = Mode(pivot, equal)
        total -= below + equal
        if lower.n > column.n:  # recurse into the shorter part
            lower, column = column, lower
            below, total = total, below
        find_mode(lower, below, best, state)


cdef double from_histogram(
    const int64_t* counts, int n_values, int64_t total, bint median
) noexcept nogil:
    cdef int64_t below = 0
    cdef int value, best = 0
    for value in range(n_values):
        if not median:
            best = value if counts[value] > counts[best] else best
        elif counts[value]:
            if 2 * below == total:
                return midpoint(best, value)
            if 2 * below < total:
                best = value
            below += counts[value]
    return best


cdef void count_bytes(
    const Rules* rules, const int64_t* members, const int64_t* units, int64_t n, int64_t total,
    double* center,
) noexcept nogil:
    cdef const Rows* X = &rules.stepper.data.table.X
    cdef const double* highs = rules.stepper.data.survey.columns.high
    cdef int64_t* counts = <int64_t*>center + round_up(X.d, PADDING)
    cdef const uint8_t* row
    cdef int64_t i, j, unit, start, width, n_values
    for start from 0 <= start < X.d by COUNTED_COLUMNS:
        width = min(X.d - start, <int64_t>COUNTED_COLUMNS)
        n_values = 1
        for j in range(width):
            n_values = max(n_values, <int64_t>highs[start + j] + 1)
        memset(counts, 0, width * n_values * sizeof(int64_t))
        for i in range(n):
            row, unit = <const uint8_t*>row_at(X, members[i]) + start, units[i]
            for j in range(width):
                counts[j * n_values + row[j]] += unit
        for j in range(width):
            center[start + j] = from_histogram(
                counts + j * n_values, <int>n_values, total, rules.stepper.job.rule == MEDIAN)


cdef int64_t weigh_members(
    const Table* table, const int64_t* members, int64_t n, int64_t* units
) noexcept nogil:
    """In the least power of two that keeps twice their total within an int64, rounded up."""
    cdef const double* weights = table.weights.values
    cdef double largest = 0
    cdef int64_t i, total = 0
    cdef int shift
    for i in range(n if weights else 0):
        largest = max(largest, weights[members[i]])
    shift = 60 - bits_for(n) - ilogb(largest) if weights else 0
    for i in range(n):
        units[i] = max(<int64_t>ceil(ldexp(weights[members[i]], shift)), 1) if weights else 1
        total += units[i]
    return total


cdef void make_by_columns(Rules* rules, int64_t c, int thread) noexcept nogil:
    cdef Job* job = rules.stepper.job
    cdef const Table* table = &rules.stepper.data.table
    cdef double* center = <double*>(rules.scratch + thread * rules.scratch_bytes)
    cdef int64_t j, start = rules.starts[c], n = rules.starts[c + 1] - start
    cdef const int64_t* members = rules.members + start
    cdef Column column = Column(rules.values + start, rules.units + start, n)
    cdef int64_t total = weigh_members(table, members, n, column.units)
    cdef Mode mode
    if table.X.dtype == U8:
        count_bytes(rules, members, column.units, n, total, center)
    for j in range(0 if table.X.dtype == U8 else table.X.d):
        if job.status:
            return
        job.kernels.read_column(&table.X, members, n, j, column.values)
        if j and table.weights.values:
            weigh_members(table, members, n, column.units)
        if job.rule == MEDIAN:
            center[j] = median_of(column, total) + 0.0  # which turns -0 into 0
        else:
            mode = Mode(0, 0)
            find_mode(column, total, &mode, 0)
            center[j] = mode.value + 0.0
        if not thread and n > 1024:
            poll(job)
    store_row(&rules.centers, c, center)


cdef int64_t find_medoid(const Rules* rules, int64_t c) noexcept nogil:
    cdef const Rows* X = &rules.stepper.data.table.X
    cdef double cost, least = INFINITY
    cdef int64_t i, medoid = -1
    for i in range(rules.starts[c], rules.starts[c + 1]):
        cost = rules.stepper.job.kernels.distance(X, rules.members[i], &rules.means, c)
        if cost < least:
            least, medoid = cost, rules.members[i]
    return medoid


cdef void make_centers(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Rules* rules = <Rules*>context
    cdef int64_t c
    for c in range(start, stop):
        if is_due(rules, c) and rules.stepper.job.rule == MEDOID:
            rules.medoids[c] = find_medoid(rules, c)
        elif is_due(rules, c):
            make_by_columns(rules, c, thread)


cdef void key_members(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    """Rows without weight go to a cluster past the last."""
    cdef Rules* rules = <Rules*>context
    cdef const Table* table = &rules.stepper.data.table
    cdef int64_t position, index, label
    cdef int index_bits = bits_for(table.X.n)
    for position in range(start, stop):
        index, label = index_at(table, position), rules.stepper.labels[position]
        if table.weights.values and not table.weights.values[index]:
            label = rules.centers.n
        rules.members[index] = label << index_bits | index


cdef void strip_keys(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Rules* rules = <Rules*>context
    cdef int64_t i, mask = (<int64_t>1 << bits_for(rules.stepper.data.table.X.n)) - 1
    for i in range(start, stop):
        rules.members[i] &= mask


cdef void group_members(Rules* rules) noexcept nogil:
    cdef Job* job = rules.stepper.job
    cdef int64_t c, low, high, middle, n = rules.stepper.data.table.X.n, k = rules.centers.n
    rules.members = <int64_t*>allocate(job, n * sizeof(int64_t))
    rules.starts = <int64_t*>allocate(job, (k + 1) * sizeof(int64_t))
    run(job, key_members, rules, n, 3)
    rules.members = <int64_t*>sort_by_bits(
        job, <uint64_t*>rules.members, n, bits_for(n), bits_for(k + 1))
    for c in range(0 if job.status else k + 1):
        low, high = 0, n
        while low < high:
            middle = (low + high) // 2
            if rules.members[middle] < c << bits_for(n):
                low = middle + 1
            else:
                high = middle
        rules.starts[c] = low
    run(job, strip_keys, rules, n, 1)


cdef void apply_rule(Rules* rules) noexcept nogil:
    """Make the centers of the clusters that have changed, once their sums are divided."""
    cdef Job* job = rules.stepper.job
    cdef const Rows* X = &rules.stepper.data.table.X
    cdef int64_t k = rules.centers.n
    cdef double cycles = 50 + X.n * X.d / <double>k
    rules.scratch = <char*>allocate(job, job.n_threads * rules.scratch_bytes)
    rules.means = as_centers_of(job, X, &rules.stepper.sums.means)
    if job.rule == MEAN:
        run(job, normalize_means, rules, k, X.d)
    elif job.rule == MEDOID:
        group_members(rules)
        rules.medoids = <int64_t*>allocate_filled(job, k * sizeof(int64_t), -1)
        run(job, make_centers, rules, k, cycles)
        copy_as_centers(job, X, rules.medoids, &rules.centers)
    else:
        group_members(rules)
        rules.values = <double*>allocate(job, X.n * sizeof(double))
        rules.units = <int64_t*>allocate(job, X.n * sizeof(int64_t))
        run(job, make_centers, rules, k, cycles * (2 if X.dtype == U8 else 20))
    fill(job, rules.has_changed, k, 0)
    release_lengths(job, &rules.means)
    release(job, rules.scratch)
    release(job, rules.members)
    release(job, rules.starts)
    release(job, rules.medoids)
    release(job, rules.values)
    release(job, rules.units)
    rules.members = rules.starts = rules.medoids = rules.units = NULL
    rules.values = NULL
