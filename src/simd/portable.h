/* Every vector operation, for any CPU, in the vector extension of gcc and clang.
 *
 * The header of an instruction set defines a macro for each operation that it does better, then
 * includes this file for the rest. simd.pxd says what the operations mean.
 */
#include <math.h>
#include <stdint.h>
#include <string.h>

#ifndef LANES
#define LANES 4
#define TILE_CENTERS 4
#endif
#define DLANES (LANES / 2)

#ifndef INT16_COST
#define INT16_COST 16
#endif
#ifndef INT8_COST
#define INT8_COST 32
#endif
#ifndef INT8_ROW_BIAS
#define INT8_ROW_BIAS 0
#endif
#ifndef INT8_CENTER_MAX
#define INT8_CENTER_MAX 127
#endif

#define VECTOR(type, lanes) \
    type __attribute__((vector_size(lanes * sizeof(type)), aligned(1), may_alias))
typedef VECTOR(float, LANES) vf;
typedef VECTOR(int32_t, LANES) vi;
typedef VECTOR(uint32_t, LANES) vu;
typedef VECTOR(uint16_t, LANES) vshort;
typedef VECTOR(float, DLANES) vf_half;
typedef VECTOR(double, DLANES) vd;
typedef VECTOR(int64_t, DLANES) vlong;

/* The vector whose lane i is `value` below `count`, and zero from there on. */
#define LANEWISE(type, count, value) __extension__({ \
    type result_ = {0}; \
    for (int i = 0; i < (int)(sizeof result_ / sizeof result_[0]); i++) \
        if (i < (count)) result_[i] = (value); \
    result_; })

#define vf_load(p) (*(const vf *)(p))
#define vi_load(p) (*(const vi *)(p))
#define vd_load(p) (*(const vd *)(p))
#define vf_store(p, v) (*(vf *)(p) = (v))
#define vi_store(p, v) (*(vi *)(p) = (v))
#define vd_store(p, v) (*(vd *)(p) = (v))
#define vf_splat(x) ((float)(x) - (vf){0})
#define vi_splat(x) ((int32_t)(x) - (vi){0})
#define vd_splat(x) ((double)(x) - (vd){0})
#define vi_count(start) ((start) + LANEWISE(vi, LANES, i))
#define vf_abs(v) ((vf)((vi)(v) & INT32_MAX))
#define vd_abs(v) ((vd)((vlong)(v) & INT64_MAX))
#define vf_as_ints(v) ((vi)(v))
#define vi_as_floats(v) ((vf)(v))
#define vi_to_floats(v) __builtin_convertvector(v, vf)
#define vi_shift_left(v, n) ((vi)((vu)(v) << (n)))
#define vd_round_to_float(v) __builtin_convertvector(__builtin_convertvector(v, vf_half), vd)

static inline vd vd_drop_lowest_bit(vd v) { return (vd)((vlong)v & ((vlong)v - 1)); }

#ifndef vf_le
typedef vi vf_mask;
typedef vi vd_mask; /* as vlong, gcc 12 crashes where the CPU has no 64-bit comparison */
#define vf_le(a, b) ((a) <= (b))
#define vd_le(a, b) ((vi)((a) <= (b)))
#define vi_ne(a, b) ((a) != (b))
#endif

#ifndef vf_select
static inline vf vf_select(vf_mask m, vf a, vf b) { return (vf)((m & (vi)a) | (~m & (vi)b)); }
static inline vd vd_select(vd_mask m, vd a, vd b) { return (vd)vf_select(m, (vf)a, (vf)b); }
#endif

#ifndef vf_bits
static inline uint32_t vf_bits(vf_mask m) {
    m &= (vi){1, 2, 4, 8};
    return m[0] | m[1] | m[2] | m[3];
}
static inline uint32_t vd_bits(vd_mask m) { return (m[0] & 1) | (m[2] & 2); }
#endif

#ifndef vf_min
static inline vf vf_min(vf a, vf b) { return vf_select(a < b, a, b); }
static inline vf vf_max(vf a, vf b) { return vf_select(a > b, a, b); }
static inline vd vd_min(vd a, vd b) { return vd_select((vi)(a < b), a, b); }
static inline vd vd_max(vd a, vd b) { return vd_select((vi)(a > b), a, b); }
static inline vf vf_sqrt(vf v) { return LANEWISE(vf, LANES, sqrtf(v[i])); }
static inline vd vd_sqrt(vd v) { return LANEWISE(vd, DLANES, sqrt(v[i])); }
static inline vf vf_fma(vf a, vf b, vf c) { return a * b + c; }
static inline vd vd_fma(vd a, vd b, vd c) { return LANEWISE(vd, DLANES, fma(a[i], b[i], c[i])); }
static inline vi vf_round(vf v) { return __builtin_convertvector(v + 0x3p22f - 0x3p22f, vi); }
#endif

#ifndef vf_rsqrt
#define vf_rsqrt(v) (1 / vf_sqrt(v))
#endif

#ifndef vf_evens
static inline vf vf_evens(vf a, vf b) { return (vf){a[0], a[2], b[0], b[2]}; }
static inline vf vf_odds(vf a, vf b) { return (vf){a[1], a[3], b[1], b[3]}; }
static inline vf vf_lows(vf a, vf b) { return (vf){a[0], a[1], b[0], b[1]}; }
#endif

#ifndef vd_minus
#define vd_minus(a, b) ((a) - (b))
#endif

#ifndef vd_sum
static inline double vd_sum(vd v) { return v[0] + v[1]; }
static inline vd vd_sums(const vd *v) { return (vd){v[0][0], v[1][0]} + (vd){v[0][1], v[1][1]}; }
#endif

#ifndef vf_load_f32
static inline vf vf_load_f32(const float *p, int n) { return LANEWISE(vf, n, p[i]); }
static inline vd vd_load_f32(const float *p, int n) { return LANEWISE(vd, n, p[i]); }
static inline vd vd_load_f64(const double *p, int n) { return LANEWISE(vd, n, p[i]); }
#define vf_load_quads(rows, n) vf_load_f32((rows)[0], n)
#endif

#ifndef vf_load_u8
static inline vf vf_load_u8(const uint8_t *p, int n) { return LANEWISE(vf, n, p[i]); }
#endif

#ifndef vf_load_f16
static inline vf vf_load_f16(const uint16_t *p, int n) {
    vu half = LANEWISE(vu, n, p[i]);
    vu magnitude = (half & 0x7fff) << 13;
    vu not_finite = (vu)(magnitude >= 0x0f800000) & 0x7f800000;
    return (vf)((vu)((vf)magnitude * 0x1p112f) | not_finite | (half & 0x8000) << 16);
}
#endif

#ifndef vf_widen
static inline vd vf_widen(vf v) { return LANEWISE(vd, DLANES, v[i]); }
static inline vf vd_narrow(vd a, vd b) { return (vf){a[0], a[1], b[0], b[1]}; }
#endif

#ifndef vf_load_bf16
#define vf_load_bf16(p) ((vf)(__builtin_convertvector(*(const vshort *)(p), vu) << 16))
#endif
#define vf_store_bf16(p, v) (*(vshort *)(p) = __builtin_convertvector((vu)(v) >> 16, vshort))

#ifndef vi_store_where
static inline int vi_store_where(int32_t *p, uint32_t bits, vi v) {
    int n = 0;
    for (; bits; bits &= bits - 1) p[n++] = v[__builtin_ctz(bits)];
    return n;
}
#endif

#ifndef vf_transpose
static inline void vf_transpose(vf *v) {
    const vf a = v[0], b = v[1], c = v[2], d = v[3];
    for (int i = 0; i < 4; i++) v[i] = (vf){a[i], b[i], c[i], d[i]};
}
#endif

/* The products of the signed fields that start at `bit`, wrapping like the instructions do. */
#define FIELD(v, bit, width) ((vu)(vi_shift_left(v, 32 - (width) - (bit)) >> (32 - (width))))
#define FIELD_PRODUCT(a, b, bit, width) (FIELD(a, bit, width) * FIELD(b, bit, width))

#ifndef vi_popcount
static inline vi vi_popcount(vi v) {
    vu x = (vu)v - ((vu)v >> 1 & 0x55555555);
    x = (x & 0x33333333) + (x >> 2 & 0x33333333);
    return (vi)(((x + (x >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24);
}
#endif

#ifndef vi_dot16
static inline vi vi_dot16(vi sum, vi a, vi b) {
    return (vi)((vu)sum + FIELD_PRODUCT(a, b, 0, 16) + FIELD_PRODUCT(a, b, 16, 16));
}
#endif

#ifndef vi_dot8
static inline vi vi_dot8(vi sum, vi a, vi b) {
    for (int bit = 0; bit < 32; bit += 8) sum = (vi)((vu)sum + FIELD_PRODUCT(a, b, bit, 8));
    return sum;
}
#endif
