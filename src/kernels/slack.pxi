# The arithmetic of the bounds that src/skip.pyx describes.

cdef extern from *:
    # Taken off a slack whenever it is read, to cover the few float32 roundings until it is stored.
    const float SLACK_DISCOUNT "(1 - 0x1p-20f)"


cdef int32_t spend_slack(
    const uint16_t* stored, const float* drifts, int32_t k, float growth, float* slack,
    int32_t* work_list,
) noexcept nogil:
    """Take each center's drift off its slack, and list those left with no more than `growth`."""
    cdef int32_t offsets[LANES]
    cdef vf left
    cdef uint32_t spent
    cdef int32_t c, count = 0
    for c in range(LANES):
        offsets[c] = c
    for c from 0 <= c < k by LANES:
        left = vf_fma(vf_load_bf16(stored + c), vf_splat(SLACK_DISCOUNT), -vf_load(drifts + c))
        vf_store(slack + c, left)
        spent = vf_bits(vf_le(left, vf_splat(growth)))
        count += vi_store_where(work_list + count, spent, vi_load(offsets) + vi_splat(c))
    while count and work_list[count - 1] >= k:  # the last vector's padding
        count -= 1
    return count


cdef float measure_slack(
    const Block* block, const Codebook* book, const Scores* scores, const Verdict* verdict,
    float* anchors, float* fresh,
) noexcept nogil:
    """Move a block's anchors to its new upper bounds, and return the most that one rose.

    Lowers `fresh`, by place in the work list, to the least slack of any row in the block.
    The centers' own errors are still to be taken off it.
    """
    cdef Margin margins[VECTORS]
    cdef vf square[LANES]
    cdef float rises[LANES]
    cdef vf least, upper, rise = vf_splat(-INFINITY)
    cdef const float* values
    cdef float most
    cdef int32_t start, last = scores.n_centers - 1
    cdef int i, v
    for v in range(VECTORS):
        upper = vf_load(verdict.upper + v * LANES)
        rise = vf_max(rise, upper - vf_load(anchors + v * LANES))
        vf_store(anchors + v * LANES, upper)
        margins[v] = margin_at(block, book, v * LANES)
        margins[v].error = margins[v].error + upper
    for start from 0 <= start < scores.n_centers by LANES:
        for i in range(LANES):
            values = scores.values + <int64_t>min(start + i, last) * BLOCK
            least = lower_bound(&margins[0], vf_load(values), vf_splat(0))
            for v in range(1, VECTORS):
                least = vf_min(
                    least, lower_bound(&margins[v], vf_load(values + v * LANES), vf_splat(0)))
            square[i] = least
        vf_transpose(square)
        least = vf_load(fresh + start)
        for i in range(LANES):
            least = vf_min(least, square[i])
        vf_store(fresh + start, least)
    vf_store(rises, rise)
    most = rises[0]
    for i in range(1, LANES):
        most = max(most, rises[i])
    return most


cdef void store_slack(const float* slack, int32_t k, float rise, uint16_t* stored) noexcept nogil:
    """Store slack - rise, rounded down. Zero stands for anything less: the center is unbounded."""
    cdef int32_t c
    for c from 0 <= c < k by LANES:
        vf_store_bf16(stored + c, vf_max(vf_load(slack + c) - vf_splat(rise), vf_splat(0)))
