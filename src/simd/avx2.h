/* AVX2 with FMA and F16C, and AVX-VNNI where the build enables it. */
#include <immintrin.h>
#include <string.h>

#define LANES 8
#define TILE_CENTERS 6
#define INT8_ROW_BIAS 128

#define INTS(v) ((__m256i)(v))
#define FIRST32(n) INTS((vi_count(0) < (n)))
#define FIRST64(n) FIRST32(2 * (n))

#define vf_select(m, a, b) _mm256_blendv_ps(b, a, (__m256)(m))
#define vd_select(m, a, b) _mm256_blendv_pd(b, a, (__m256d)(m))
#define vf_bits(m) ((uint32_t)_mm256_movemask_ps((__m256)(m)))
#define vd_bits(m) ((uint32_t)_mm256_movemask_pd((__m256d)(m)))

#define vf_min _mm256_min_ps
#define vf_max _mm256_max_ps
#define vd_min _mm256_min_pd
#define vd_max _mm256_max_pd
#define vf_sqrt _mm256_sqrt_ps
#define vd_sqrt _mm256_sqrt_pd
#define vf_rsqrt _mm256_rsqrt_ps
#define vf_fma _mm256_fmadd_ps
#define vd_fma _mm256_fmadd_pd
#define vf_round(v) ((vi)_mm256_cvtps_epi32(v))

#define vf_load_f32(p, n) ((n) == 8 ? _mm256_loadu_ps(p) : _mm256_maskload_ps(p, FIRST32(n)))
#define vd_load_f32(p, n) _mm256_cvtps_pd( \
    (n) == 4 ? _mm_loadu_ps(p) : _mm_maskload_ps(p, _mm256_castsi256_si128(FIRST32(n))))
#define vd_load_f64(p, n) ((n) == 4 ? _mm256_loadu_pd(p) : _mm256_maskload_pd(p, FIRST64(n)))
#define vf_load_u8(p, n) _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(load_bytes(p, n)))
#define vf_load_f16(p, n) _mm256_cvtph_ps(load_bytes(p, 2 * (n)))
#define vf_load_bf16(p) ((vf)_mm256_slli_epi32(_mm256_cvtepu16_epi32(load_bytes(p, 16)), 16))
#define vf_widen(v) _mm256_cvtps_pd(_mm256_castps256_ps128(v))
#define vd_narrow(a, b) _mm256_set_m128(_mm256_cvtpd_ps(b), _mm256_cvtpd_ps(a))

#define QUAD(p, n) _mm_maskload_ps(p, _mm256_castsi256_si128(FIRST32(n)))
#define vf_load_quads(rows, n) _mm256_set_m128(QUAD((rows)[1], n), QUAD((rows)[0], n))
#define IN_ORDER(v) ((vf)_mm256_permute4x64_pd((__m256d)(v), 0xd8))
#define vf_evens(a, b) IN_ORDER(_mm256_shuffle_ps(a, b, 0x88))
#define vf_lows(a, b) _mm256_insertf128_ps(a, _mm256_castps256_ps128(b), 1)
#define vf_odds(a, b) IN_ORDER(_mm256_shuffle_ps(a, b, 0xdd))

#ifdef __AVXVNNI__
#define INT16_COST 2
#define INT8_COST 2
#define vi_dot16(sum, a, b) ((vi)_mm256_dpwssd_avx_epi32(INTS(sum), INTS(a), INTS(b)))
#define vi_dot8(sum, a, b) ((vi)_mm256_dpbusd_avx_epi32(INTS(sum), INTS(a), INTS(b)))
#else
#define INT16_COST 2
#define INT8_COST 4
#define INT8_CENTER_MAX 63 /* vpmaddubsw saturates at 2^15, and 2 * 255 * 63 stays below */
#define vi_dot16(sum, a, b) ((vi)_mm256_add_epi32(INTS(sum), _mm256_madd_epi16(INTS(a), INTS(b))))
#define vi_dot8(sum, a, b) \
    vi_dot16(sum, _mm256_maddubs_epi16(INTS(a), INTS(b)), _mm256_set1_epi16(1))
#endif

/* AVX2 masks no load finer than four bytes, and a row may end where its page does. */
static inline __m128i load_bytes(const void *p, int n) {
    const unsigned char *bytes = p;
    unsigned long long halves[2] = {0, 0};
    if (n == 16) return _mm_loadu_si128(p);
    if (n == 8) return _mm_loadl_epi64(p);
    if (n == 4) return _mm_loadu_si32(p);
    for (int i = 0; i < n && i < 8; i++) halves[0] |= (unsigned long long)bytes[i] << 8 * i;
    for (int i = 8; i < n; i++) halves[1] |= (unsigned long long)bytes[i] << 8 * (i - 8);
    return _mm_set_epi64x(halves[1], halves[0]);
}

#define vi_store_where(p, bits, v) store_where(p, bits, (__m256)(v))
static inline int store_where(int *p, unsigned bits, __m256 v) {
    /* The places of each nibble's set bits, two bits apiece. */
    static const int places[16] = {0, 0, 1, 4, 2, 8, 9, 36, 3, 12, 13, 52, 14, 56, 57, 228};
    __m256i order = _mm256_srlv_epi32(
        _mm256_set_m128i(_mm_set1_epi32(places[bits >> 4]), _mm_set1_epi32(places[bits & 15])),
        _mm256_setr_epi32(0, 2, 4, 6, 0, 2, 4, 6));
    v = _mm256_permutevar_ps(v, order);
    _mm256_storeu2_m128((float *)p + __builtin_popcount(bits & 15), (float *)p, v);
    return __builtin_popcount(bits);
}

#define vd_sum vd_sum
static inline double vd_sum(__m256d v) {
    __m128d two = _mm256_castpd256_pd128(v) + _mm256_extractf128_pd(v, 1);
    return two[0] + two[1];
}

#define vf_transpose vf_transpose
#include "portable.h"

#define ADD_HALVES(a, b) (_mm256_permute2f128_pd(a, b, 0x20) + _mm256_permute2f128_pd(a, b, 0x31))
static inline vd vd_sums(const vd *v) {
    return _mm256_hadd_pd(ADD_HALVES(v[0], v[2]), ADD_HALVES(v[1], v[3]));
}

static inline __attribute__((always_inline)) void vf_transpose(vf *v) {
    __m256 s[8], t[8];
    for (int i = 0; i < 8; i += 2) {
        s[i] = _mm256_unpacklo_ps(v[i], v[i + 1]);
        s[i + 1] = _mm256_unpackhi_ps(v[i], v[i + 1]);
    }
    for (int i = 0; i < 8; i += 4)
        for (int j = 0; j < 2; j++) {
            t[i + 2 * j] = _mm256_shuffle_ps(s[i + j], s[i + j + 2], 0x44);
            t[i + 2 * j + 1] = _mm256_shuffle_ps(s[i + j], s[i + j + 2], 0xee);
        }
    for (int j = 0; j < 4; j++) {
        v[j] = _mm256_permute2f128_ps(t[j], t[j + 4], 0x20);
        v[j + 4] = _mm256_permute2f128_ps(t[j], t[j + 4], 0x31);
    }
}
