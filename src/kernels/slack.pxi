# The arithmetic of the bounds that src/skip.pyx describes.

cdef extern from *:
    # Taken off a slack whenever it is read, to cover the few float32 roundings until it is stored.
    const float SLACK_DISCOUNT "(1 - 0x1p-20f)"
    const float RSQRT_ERROR "0x1p-11f"


cdef int32_t spend_slack(
    const uint16_t* stored, const float* drifts, int32_t k, float growth, float* slack,
    int32_t* work_list,
) noexcept nogil:
    """Take each center's drift off its slack, and list those left with no more than `growth`."""
    cdef vf left
    cdef uint32_t spent
    cdef int32_t c, count = 0
    for c from 0 <= c < k by LANES:
        left = vf_fma(vf_load_bf16(stored + c), vf_splat(SLACK_DISCOUNT), -vf_load(drifts + c))
        vf_store(slack + c, left)
        spent = vf_bits(vf_le(left, vf_splat(growth)))
        count += vi_store_where(work_list + count, spent, vi_count(c))
    while count and work_list[count - 1] >= k:  # the last vector's padding
        count -= 1
    return count


cdef inline vf least_of_pairs(vf a, vf b) noexcept nogil:
    return vf_min(vf_evens(a, b), vf_odds(a, b))


cdef inline vf largest_lane(vf values) noexcept nogil:
    """In every lane."""
    cdef int count = LANES // 2
    while count:
        values = vf_max(vf_evens(values, values), vf_odds(values, values))
        count //= 2
    return values


cdef inline vf four_slacks(
    const Margin* margins, const vf* costs, const float* values
) noexcept nogil:
    """Each quarter of the result holds the least slack of one of four consecutive entries."""
    cdef vf slacks[4]
    cdef vf square, slack
    cdef int i, v
    for i in range(4):
        for v in range(VECTORS):
            square = least_square(&margins[v], vf_load(values + i * BLOCK + v * LANES))
            slack = vf_fma(square, vf_rsqrt(square), costs[v])
            slacks[i] = vf_min(slacks[i], slack) if v else slack
    return least_of_pairs(
        least_of_pairs(slacks[0], slacks[1]), least_of_pairs(slacks[2], slacks[3]))


cdef float measure_slack(
    const Block* block, const Codebook* book, const Scores* scores, const Verdict* verdict,
    float* anchors, float* fresh, bint first_block,
) noexcept nogil:
    """Move a block's anchors to its new upper bounds, and return the most that one rose.

    Lowers `fresh`, by place in the work list, to the least slack of any row in the block.
    The centers' own errors are still to be taken off it.
    """
    cdef Margin margins[VECTORS]
    cdef vf costs[VECTORS]
    cdef vf tree[DLANES]
    cdef float rises[LANES]
    cdef vf slack, upper, rise = vf_splat(-INFINITY)
    # A slack is shrink * root - e - upper. Taking `shrink` out of the minimum saves a product.
    cdef float shrink = 1 - book.slop - RSQRT_ERROR
    cdef int32_t start
    cdef int i, v
    for v in range(VECTORS):
        upper = vf_load(verdict.upper + v * LANES)
        rise = vf_max(rise, upper - vf_load(anchors + v * LANES))
        vf_store(anchors + v * LANES, upper)
        margins[v] = margin_at(block, book, v * LANES)
        costs[v] = (margins[v].error + upper) * vf_splat(-1 / shrink)
    for start from 0 <= start < scores.n_centers by LANES:
        for i in range(LANES // 4):
            tree[i] = vf_splat(0)
            if start + 4 * i < scores.n_centers:  # up to three past the list, as padding allows
                tree[i] = four_slacks(
                    margins, costs, scores.values + <int64_t>(start + 4 * i) * BLOCK)
        for i in range(LANES // 4 - 1):
            tree[LANES // 4 + i] = least_of_pairs(tree[2 * i], tree[2 * i + 1])
        slack = tree[DLANES - 2] * vf_splat(shrink)
        vf_store(fresh + start, slack if first_block else vf_min(slack, vf_load(fresh + start)))
    vf_store(rises, largest_lane(rise))
    return rises[0]


cdef void store_slack(
    const float* slack, const float* fresh, const Codebook* book, float growth, float rise,
    uint16_t* stored,
) noexcept nogil:
    """Store `fresh` for the centers that `growth` listed, and slack - rise for the others.

    Rounds down. Zero stands for anything less: such a center is always listed.
    """
    cdef const float* errors = book.errors
    cdef vf left
    cdef int64_t c, k = book.centers.n
    for c from 0 <= c < k by LANES:
        left = vf_load(slack + c)
        left = vf_select(
            vf_le(left, vf_splat(growth)), vf_load(fresh + c) - vf_load(errors + c),
            left - vf_splat(rise))
        vf_store_bf16(stored + c, vf_max(left, vf_splat(0)))
