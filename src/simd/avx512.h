/* AVX-512 F, BW, DQ and VL, with VNNI where the build enables it. */
#include <immintrin.h>

#define LANES 16
#define TILE_CENTERS 8
#define INT8_ROW_BIAS 128

#define FIRST(n) ((__mmask16)((1u << (n)) - 1))
#define INTS(v) ((__m512i)(v))

typedef __mmask16 vf_mask;
typedef __mmask8 vd_mask;
#define vf_le(a, b) _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ)
#define vd_le(a, b) _mm512_cmp_pd_mask(a, b, _CMP_LE_OQ)
#define vi_ne(a, b) _mm512_cmpneq_epi32_mask(INTS(a), INTS(b))
#define vf_select(m, a, b) _mm512_mask_blend_ps(m, b, a)
#define vd_select(m, a, b) _mm512_mask_blend_pd(m, b, a)
#define vf_bits(m) ((uint32_t)(m))
#define vd_bits(m) ((uint32_t)(m))

#define vf_min _mm512_min_ps
#define vf_max _mm512_max_ps
#define vd_min _mm512_min_pd
#define vd_max _mm512_max_pd
#define vf_sqrt _mm512_sqrt_ps
#define vd_sqrt _mm512_sqrt_pd
#define vf_rsqrt _mm512_rsqrt14_ps
#define vf_fma _mm512_fmadd_ps
#define vd_fma _mm512_fmadd_pd
/* Zen has as many pipes for products as for sums, and distances have more of the latter. */
#define vd_minus(a, b) _mm512_fnmadd_pd(b, _mm512_set1_pd(1), a)
#define vf_round(v) ((vi)_mm512_cvtps_epi32(v))

#define vf_load_f32(p, n) _mm512_maskz_loadu_ps(FIRST(n), p)
#define vd_load_f32(p, n) _mm512_cvtps_pd(_mm256_maskz_loadu_ps((__mmask8)FIRST(n), p))
#define vd_load_f64(p, n) _mm512_maskz_loadu_pd((__mmask8)FIRST(n), p)
#define vf_load_u8(p, n) _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(FIRST(n), p)))
#define vf_load_f16(p, n) _mm512_cvtph_ps(_mm256_maskz_loadu_epi16(FIRST(n), p))
#define vf_load_bf16(p) \
    ((vf)_mm512_slli_epi32(_mm512_cvtepu16_epi32(_mm256_loadu_si256((const __m256i *)(p))), 16))
#define vf_widen(v) _mm512_cvtps_pd(_mm512_castps512_ps256(v))
#define vd_narrow(a, b) \
    _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(a)), _mm512_cvtpd_ps(b), 1)

#define EVENS ((vi){0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30})
#define vf_evens(a, b) _mm512_permutex2var_ps(a, INTS(EVENS), b)
#define vf_lows(a, b) _mm512_insertf32x8(a, _mm512_castps512_ps256(b), 1)
#define vf_odds(a, b) _mm512_permutex2var_ps(a, INTS(EVENS + 1), b)

/* Compressing straight to memory is microcoded on Zen 4. */
#define vi_store_where(p, bits, v) \
    (_mm512_storeu_si512(p, _mm512_maskz_compress_epi32(bits, INTS(v))), __builtin_popcount(bits))

#ifdef __AVX512VNNI__
#define INT16_COST 2
#define INT8_COST 2
#define vi_dot16(sum, a, b) ((vi)_mm512_dpwssd_epi32(INTS(sum), INTS(a), INTS(b)))
#define vi_dot8(sum, a, b) ((vi)_mm512_dpbusd_epi32(INTS(sum), INTS(a), INTS(b)))
#else
#define INT16_COST 3
#define INT8_COST 5
#define INT8_CENTER_MAX 63 /* vpmaddubsw saturates at 2^15, and 2 * 255 * 63 stays below */
#define vi_dot16(sum, a, b) ((vi)_mm512_add_epi32(INTS(sum), _mm512_madd_epi16(INTS(a), INTS(b))))
#define vi_dot8(sum, a, b) \
    vi_dot16(sum, _mm512_maddubs_epi16(INTS(a), INTS(b)), _mm512_set1_epi16(1))
#endif

#define vf_load_quads vf_load_quads
static inline __m512 vf_load_quads(const float **rows, int n) {
    __m512 v = _mm512_castps128_ps512(_mm_maskz_loadu_ps((__mmask8)FIRST(n), rows[0]));
    v = _mm512_insertf32x4(v, _mm_maskz_loadu_ps((__mmask8)FIRST(n), rows[1]), 1);
    v = _mm512_insertf32x4(v, _mm_maskz_loadu_ps((__mmask8)FIRST(n), rows[2]), 2);
    return _mm512_insertf32x4(v, _mm_maskz_loadu_ps((__mmask8)FIRST(n), rows[3]), 3);
}

#define vd_sum vd_sum
static inline double vd_sum(__m512d v) {
    __m256d four = _mm512_castpd512_pd256(v) + _mm512_extractf64x4_pd(v, 1);
    __m128d two = _mm256_castpd256_pd128(four) + _mm256_extractf128_pd(four, 1);
    return two[0] + two[1];
}

#define vf_transpose vf_transpose
#include "portable.h"

#define ADD_QUARTERS(a, b, low, high) \
    (_mm512_shuffle_f64x2(a, b, low) + _mm512_shuffle_f64x2(a, b, high))
static inline __attribute__((always_inline)) vd vd_sums(const vd *v) {
    __m512d twos[2];
    for (int i = 0; i < 2; i++)
        twos[i] = ADD_QUARTERS(ADD_QUARTERS(v[i], v[i + 2], 0x44, 0xee),
                               ADD_QUARTERS(v[i + 4], v[i + 6], 0x44, 0xee), 0x88, 0xdd);
    return _mm512_unpacklo_pd(twos[0], twos[1]) + _mm512_unpackhi_pd(twos[0], twos[1]);
}

static inline __attribute__((always_inline)) void vf_transpose(vf *v) {
    __m512 t[16];
    for (int i = 0; i < 16; i += 2) {
        t[i] = _mm512_unpacklo_ps(v[i], v[i + 1]);
        t[i + 1] = _mm512_unpackhi_ps(v[i], v[i + 1]);
    }
    for (int i = 0; i < 16; i += 4)
        for (int j = 0; j < 2; j++) {
            v[i + 2 * j] = _mm512_shuffle_ps(t[i + j], t[i + j + 2], 0x44);
            v[i + 2 * j + 1] = _mm512_shuffle_ps(t[i + j], t[i + j + 2], 0xee);
        }
    for (int i = 0; i < 16; i += 8)
        for (int j = i; j < i + 4; j++) {
            t[j] = _mm512_shuffle_f32x4(v[j], v[j + 4], 0x88);
            t[j + 4] = _mm512_shuffle_f32x4(v[j], v[j + 4], 0xdd);
        }
    for (int j = 0; j < 8; j++) {
        v[j] = _mm512_shuffle_f32x4(t[j], t[j + 8], 0x88);
        v[j + 8] = _mm512_shuffle_f32x4(t[j], t[j + 8], 0xdd);
    }
}
