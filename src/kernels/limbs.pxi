# The arithmetic of the exact sums that src/sums.pyx describes.


cdef inline void deposit(
    vd value, const Grid* grid, int n_limbs, int64_t width, double* target, double* source
) noexcept nogil:
    """Split a value into limbs, add them to `target` and take them from `source`."""
    cdef vd limb
    cdef int64_t i
    for i in range(n_limbs):
        limb = value
        if i < n_limbs - 1:
            limb = (value + vd_splat(grid.rounders[i])) - vd_splat(grid.rounders[i])
            value = value - limb
        vd_store(target + i * width, vd_load(target + i * width) + limb)
        if source:
            vd_store(source + i * width, vd_load(source + i * width) - limb)


cdef inline void deposit_pair(
    vd value, vd error, const Grid* grid, int n_limbs, int64_t width, double* target, double* source
) noexcept nogil:
    """Like a `deposit` of each, with one pass over the sums."""
    cdef vd limb, error_limb, rounder
    cdef int64_t i
    for i in range(n_limbs):
        limb, error_limb = value, error
        if i < n_limbs - 1:
            rounder = vd_splat(grid.rounders[i])
            limb, error_limb = (value + rounder) - rounder, (error + rounder) - rounder
            value, error = value - limb, error - error_limb
        deposit(limb + error_limb, grid, 1, width, target + i * width,
                source + i * width if source else NULL)


cdef inline void deposit_weighted(
    vd value, const double* weight, const Grid* grid, int n_limbs, int64_t width, double* target,
    double* source,
) noexcept nogil:
    cdef vd product
    if weight:
        # The product's rounding error goes in too, or one weighted row would not be its own mean.
        product = value * vd_splat(weight[0])
        deposit_pair(
            product, vd_fma(value, vd_splat(weight[0]), -product), grid, n_limbs, width, target,
            source)
    else:
        deposit(value, grid, n_limbs, width, target, source)


cdef inline double* count_member(char* sums, int64_t offset, int change) noexcept nogil:
    cdef Sum* head = <Sum*>(sums + offset)
    head.size += change
    head.changed = True
    return <double*>(head + 1)


cdef inline void move_rows_as(
    const Rows* rows, Dtype dtype, const Moves* moves, const double* weights, const Grid* grid,
    int n_limbs, char* sums,
) noexcept nogil:
    cdef Rows X = rows[0]
    cdef const double* scales = grid.scales
    cdef int64_t j, width = grid.width, stride = sum_bytes(grid), whole = X.d & -DLANES
    cdef int64_t last = whole if whole < X.d else 0  # even a load of nothing waits for its line
    cdef vd last_scales = vd_load(scales + whole), one = vd_load(grid.weight_column + whole)
    cdef uint32_t lanes = moves.rows
    cdef const char* row
    cdef const double* weight
    cdef double* target
    cdef double* source
    cdef int r
    while lanes:
        r = lowest_bit(lanes)
        lanes &= lanes - 1
        row = row_at(&X, moves.first + r)
        weight = weights + r if weights else NULL
        target = count_member(sums, moves.targets[r] * stride, 1)
        source = NULL
        if moves.sources[r] >= 0:
            source = count_member(sums, moves.sources[r] * stride, -1)
        for j from 0 <= j < whole by DLANES:
            deposit_weighted(
                load_doubles(row, dtype, j, DLANES) * vd_load(scales + j),
                weight, grid, n_limbs, width, target + j, source + j if source else NULL)
        deposit_weighted(
            load_doubles(row, dtype, last, <int>(X.d - whole)) * last_scales + one,
            weight, grid, n_limbs, width, target + whole, source + whole if source else NULL)


cdef inline void move_together(
    const Rows* rows, Dtype dtype, const Moves* moves, const Grid* grid, int n_limbs, char* sums
) noexcept nogil:
    """A whole block of narrow rows, from one cluster to one other, is first added up in registers.

    Row by row, each addition would wait for the store of the one before.
    """
    cdef Rows X = rows[0]
    cdef double totals[2 * DLANES]
    cdef vd scales = vd_load(grid.scales), one = vd_load(grid.weight_column)
    cdef double* limbs
    cdef int i, r, side
    memset(totals, 0, sizeof(totals))
    for r in range(BLOCK):
        deposit(
            load_doubles(row_at(&X, moves.first + r), dtype, 0, <int>X.d) * scales + one, grid,
            n_limbs, DLANES, totals, NULL)
    for side in range(1, -2 if moves.sources[0] >= 0 else 0, -2):
        limbs = count_member(
            sums, (moves.targets if side > 0 else moves.sources)[0] * sum_bytes(grid), side * BLOCK)
        for i in range(n_limbs):
            vd_store(limbs, vd_load(limbs) + vd_load(totals + i * DLANES) * vd_splat(side))
            limbs += grid.width


cdef inline bint all_equal(const int32_t* labels) noexcept nogil:
    cdef uint32_t others = 0
    cdef int lane
    for lane from 0 <= lane < BLOCK by LANES:
        others |= vf_bits(vi_ne(vi_load(labels + lane), vi_splat(labels[0])))
    return not others


cdef inline void move_unweighted(
    const Rows* rows, Dtype dtype, const Moves* moves, const Grid* grid, char* sums
) noexcept nogil:
    cdef bint together = rows.d < DLANES and count_bits(moves.rows) == BLOCK and (
        all_equal(moves.targets) and all_equal(moves.sources))
    if grid.n_limbs == 1 and together:
        move_together(rows, dtype, moves, grid, 1, sums)
    elif grid.n_limbs == 1:
        move_rows_as(rows, dtype, moves, NULL, grid, 1, sums)
    elif grid.n_limbs == 2 and together:
        move_together(rows, dtype, moves, grid, 2, sums)
    elif grid.n_limbs == 2:
        move_rows_as(rows, dtype, moves, NULL, grid, 2, sums)
    elif grid.n_limbs == 3 and dtype == F64:
        move_rows_as(rows, dtype, moves, NULL, grid, 3, sums)
    else:
        move_rows_as(rows, dtype, moves, NULL, grid, grid.n_limbs, sums)


cdef inline void deposit_one(
    double value, const Grid* grid, double* target, double* source, int64_t j
) noexcept nogil:
    """`deposit` for one column."""
    cdef double limb
    cdef int i
    for i in range(grid.n_limbs):
        limb = value if i == grid.n_limbs - 1 else (value + grid.rounders[i]) - grid.rounders[i]
        value -= limb
        target[j + i * grid.width] += limb
        if source:
            source[j + i * grid.width] -= limb


cdef void move_sparse_rows(
    const Rows* rows, const Moves* moves, const Grid* grid, char* sums
) noexcept nogil:
    cdef uint32_t lanes = moves.rows
    cdef Entries entries
    cdef double* target
    cdef double* source
    cdef double value, weight
    cdef int64_t j, entry
    cdef int r
    while lanes:
        r = lowest_bit(lanes)
        lanes &= lanes - 1
        entries = entries_of(rows, row_at(rows, moves.first + r))
        weight = moves.weights[r] if moves.weights else 1
        target = count_member(sums, moves.targets[r] * sum_bytes(grid), 1)
        source = NULL
        if moves.sources[r] >= 0:
            source = count_member(sums, moves.sources[r] * sum_bytes(grid), -1)
        deposit_one(grid.weight_column[rows.d] * weight, grid, target, source, rows.d)
        for entry in range(entries.start, entries.stop):
            j = column_at(rows, entry)
            value = value_at(rows, entry) * grid.scales[j]
            deposit_one(value * weight, grid, target, source, j)
            if moves.weights:
                deposit_one(fma(value, weight, -(value * weight)), grid, target, source, j)


cdef void move_rows(
    const Rows* rows, const Moves* moves, const Grid* grid, char* sums
) noexcept nogil:
    """Take rows out of their old clusters' sums and add them to their new ones."""
    if rows.columns:
        move_sparse_rows(rows, moves, grid, sums)
    elif moves.weights and rows.dtype == F32:
        move_rows_as(rows, F32, moves, moves.weights, grid, grid.n_limbs, sums)
    elif moves.weights:
        move_rows_as(rows, rows.dtype, moves, moves.weights, grid, grid.n_limbs, sums)
    elif rows.dtype == F32:
        move_unweighted(rows, F32, moves, grid, sums)
    elif rows.dtype == F64:
        move_unweighted(rows, F64, moves, grid, sums)
    else:
        move_unweighted(rows, rows.dtype, moves, grid, sums)


cdef void merge_sum(const Grid* grid, Sum* total, Sum* part) noexcept nogil:
    """Add `part` to `total`, and empty it."""
    cdef double* into = <double*>(total + 1)
    cdef double* limbs = <double*>(part + 1)
    cdef int64_t j
    for j from 0 <= j < grid.n_limbs * grid.width by DLANES:
        vd_store(into + j, vd_load(into + j) + vd_load(limbs + j))
        vd_store(limbs + j, vd_splat(0))
    total.size += part.size
    total.changed = True
    part.size = 0
    part.changed = False


cdef inline vd two_sum(vd a, vd b, vd* error) noexcept nogil:
    """Knuth's sum: the rounded result and its error add up to a + b exactly."""
    cdef vd total = a + b
    cdef vd b_part = total - a
    error[0] = (a - (total - b_part)) + (b - b_part)
    return total


cdef inline vd join_limbs(const Grid* grid, const double* limbs, int count, vd* low) noexcept nogil:
    """Some columns of a sum as high + low, to 106 bits."""
    cdef vd error, errors = vd_splat(0), high = vd_load_f64(limbs, count)
    cdef int i
    for i in range(1, grid.n_limbs):
        high = two_sum(high, vd_load_f64(limbs + i * grid.width, count), &error)
        errors = errors + error
    return two_sum(high, errors, low)


cdef Mean divide_sum(
    const Grid* grid, const Sum* head, const double* origin, int64_t d, Dtype dtype, char* center
) noexcept nogil:
    """Write a cluster's mean, rounded to float64 and then to `dtype`, unless it has no weight."""
    cdef const double* limbs = <const double*>(head + 1)
    cdef double values[ACCUMULATORS]
    cdef vd parts[PARTS]
    cdef vd weight_low, low, high, quotient, rest, unscale, mean, to_origin, to_center
    cdef vd weight = join_limbs(grid, limbs + d, 1, &weight_low)
    cdef double per_one = 1 / grid.weight_column[d]
    cdef Mean result = Mean(vd_sum(weight) * per_one, 0)
    cdef int64_t start, j
    cdef int p
    if result.weight == 0:
        return result
    weight = vd_splat(result.weight)
    weight_low = vd_splat(vd_sum(weight_low) * per_one)
    for p in range(PARTS):
        parts[p] = vd_splat(0)
    for start from 0 <= start < d by ACCUMULATORS:
        for p in range(PARTS):
            j = start + p * DLANES
            high = join_limbs(grid, limbs + j, DLANES, &low)
            quotient = high / weight
            rest = ((vd_fma(-quotient, weight, high) + low) - quotient * weight_low) / weight
            unscale = vd_load(grid.unscales + j)
            mean = (quotient + rest) * unscale
            if dtype == F32:
                mean = vd_round_to_float(mean)
            vd_store(values + p * DLANES, mean)
            to_origin = (quotient * unscale - vd_load(origin + j)) + rest * unscale
            to_center = (quotient * unscale - mean) + rest * unscale
            parts[p] = parts[p] + (to_origin * to_origin - to_center * to_center)
        if start + ACCUMULATORS <= d:
            store_values(values, ACCUMULATORS, center, dtype, start)
        else:
            store_values(values, <int>(d - start), center, dtype, start)
    result.explained = result.weight * grid.moment_scale * vd_sum(join_parts(parts))
    return result
