/* AArch64 NEON, with the dot product extension where the build enables it. */
#include <arm_neon.h>

#define LANES 4
#define TILE_CENTERS 8

#define vf_min vminq_f32
#define vf_max vmaxq_f32
#define vd_min vminq_f64
#define vd_max vmaxq_f64
#define vf_sqrt vsqrtq_f32
#define vd_sqrt vsqrtq_f64
#define vf_fma(a, b, c) vfmaq_f32(c, a, b)
#define vd_fma(a, b, c) vfmaq_f64(c, a, b)
#define vf_round vcvtnq_s32_f32

#define vf_bits(m) vaddvq_u32((uint32x4_t)(m) & (uint32x4_t){1, 2, 4, 8})
#define vd_bits(m) ((uint32_t)vaddvq_u64((uint64x2_t)(m) & (uint64x2_t){1, 2}))

#define vf_widen(v) vcvt_f64_f32(vget_low_f32(v))
#define vd_narrow(a, b) vcvt_high_f32_f64(vcvt_f32_f64(a), b)

#define INT16_COST 8
#define vi_dot16(sum, a, b) ((vi)((vu)(sum) + (vu)pair_products((int16x8_t)(a), (int16x8_t)(b))))
static inline int32x4_t pair_products(int16x8_t a, int16x8_t b) {
    return vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
}

#ifdef __ARM_FEATURE_DOTPROD
#define INT8_COST 2
#define vi_dot8(sum, a, b) vdotq_s32(sum, (int8x16_t)(a), (int8x16_t)(b))
#else
/* Two products of at most 127 * 127 fit an int16. */
#define INT8_COST 8
#define vi_dot8(sum, a, b) vpadalq_s16(sum, byte_pair_products((int8x16_t)(a), (int8x16_t)(b)))
static inline int16x8_t byte_pair_products(int8x16_t a, int8x16_t b) {
    return vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b));
}
#endif

#include "portable.h"
