"""The vector operations that kernels are written in. The build names the header behind them."""

from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t


cdef extern from * nogil:
    "#include SIMD_HEADER"

    enum:
        LANES            # float32 or int32 values in a vector
        DLANES           # float64 values in a vector
        TILE_CENTERS     # 4, 6 or 8: as many as leave two accumulators for each in registers
        INT16_COST       # time of vi_dot16, where a float32 subtraction and vf_fma take 3
        INT8_COST        # time of vi_dot8, likewise
        INT8_ROW_BIAS    # what vi_dot8 needs added to its first factor, to make it unsigned
        INT8_CENTER_MAX  # the largest second factor that vi_dot8 takes

    # Declared as scalars so that Cython passes + - * / & | through; C applies them lane by lane.
    ctypedef float vf
    ctypedef int32_t vi
    ctypedef double vd
    ctypedef int vf_mask
    ctypedef int vd_mask

    # No address needs to be aligned.
    vf vf_load(const float*)
    vi vi_load(const int32_t*)
    vd vd_load(const double*)
    void vf_store(float*, vf)
    void vi_store(int32_t*, vi)
    void vd_store(double*, vd)
    vf vf_splat(float)
    vi vi_splat(int32_t)
    vd vd_splat(double)
    vi vi_count(int32_t start)  # start, start + 1, ...

    # The first `count` values, then zeros. Memory past them is not touched.
    vf vf_load_f32(const float*, int count)
    vf vf_load_f16(const uint16_t*, int count)
    vf vf_load_u8(const uint8_t*, int count)
    vd vd_load_f32(const float*, int count)
    vd vd_load_f64(const double*, int count)

    vf vf_load_quads(const float** rows, int count)  # LANES / 4 rows, each padded to four values

    vf vf_load_bf16(const uint16_t*)
    void vf_store_bf16(uint16_t*, vf)  # rounds toward zero
    # Stores the lanes in `bits` side by side and counts them. May write a whole vector.
    int vi_store_where(int32_t*, uint32_t bits, vi)

    vd vf_widen(vf)  # the low half
    vf vd_narrow(vd low, vd high)
    vd vd_round_to_float(vd)
    vi vf_round(vf)  # to nearest, for magnitudes below 2^22
    vf vi_to_floats(vi)
    vi vf_as_ints(vf)
    vf vi_as_floats(vi)

    vf_mask vf_le(vf, vf)
    vd_mask vd_le(vd, vd)
    vf_mask vi_ne(vi, vi)
    uint32_t vf_bits(vf_mask)
    uint32_t vd_bits(vd_mask)
    vf vf_select(vf_mask, vf if_set, vf if_clear)
    vd vd_select(vd_mask, vd if_set, vd if_clear)

    # What min and max make of NaN differs between CPUs.
    vf vf_min(vf, vf)
    vf vf_max(vf, vf)
    vd vd_min(vd, vd)
    vd vd_max(vd, vd)
    vf vf_abs(vf)
    vd vd_abs(vd)
    vf vf_sqrt(vf)
    vd vd_sqrt(vd)
    vf vf_rsqrt(vf)  # 1 / sqrt within 2^-11, for positive normal values
    vf vf_fma(vf a, vf b, vf c)  # a * b + c, rounded once or twice
    vd vd_fma(vd a, vd b, vd c)  # a * b + c, rounded once on every CPU
    vd vd_minus(vd a, vd b)  # the same bits as a - b, where that would wait for other sums
    double vd_sum(vd)  # adds the upper half to the lower until one lane is left
    vd vd_sums(vd* vectors)  # the vd_sum of each of DLANES vectors
    vd vd_drop_lowest_bit(vd)  # of the bit pattern
    vi vi_shift_left(vi, int)
    vi vi_popcount(vi)
    vf vf_evens(vf a, vf b)  # of a's lanes followed by b's
    vf vf_odds(vf a, vf b)
    vf vf_lows(vf a, vf b)  # the first half of each
    void vf_transpose(vf* square)

    # Each lane of `total` gains the dot product of two int16 or four int8, modulo 2^32.
    vi vi_dot16(vi total, vi rows, vi center)
    vi vi_dot8(vi total, vi rows, vi center)
