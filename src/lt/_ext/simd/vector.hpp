// One vector type under every routine, on GCC and Clang vector extensions.
#pragma once

#if defined(__AVX__)
#include <immintrin.h>
#endif

#include "routines.hpp"

#define LT_UNROLL _Pragma("GCC unroll 16")

namespace lt::LT_BUILD {

#if defined(LT_VECTOR_BYTES)  // set to test a width that the processor does not have
constexpr int vector_bytes = LT_VECTOR_BYTES;
#elif defined(__AVX512F__)
constexpr int vector_bytes = 64;
#elif defined(__AVX2__)
constexpr int vector_bytes = 32;
#else
constexpr int vector_bytes = 16;
#endif

template <class T, int bytes = vector_bytes>
struct VectorOf {
    typedef T type __attribute__((vector_size(bytes)));
};
template <class T>
using Vec = typename VectorOf<T>::type;
// Integer lanes as wide as T's, which is what a comparison gives.
template <class T>
using Bits = decltype(Vec<T>{} < Vec<T>{});

template <class T>
constexpr Index lanes = vector_bytes / sizeof(T);
constexpr int panel_vectors = 4;
template <class T>
constexpr Index panel_width = panel_vectors * lanes<T>;
template <class T>
constexpr T infinity = static_cast<T>(__builtin_huge_val());

template <class T>
LT_INLINE Vec<T> load(const T* from) {
    Vec<T> v;
    __builtin_memcpy(&v, from, sizeof v);
    return v;
}

template <class T>
LT_INLINE void store(T* to, Vec<T> v) {
    __builtin_memcpy(to, &v, sizeof v);
}

template <class T>
LT_INLINE Vec<T> splat(T x) {
    return x - Vec<T>{};
}

// Both give b where either argument is NaN.
template <class V>
LT_INLINE V max(V a, V b) {
    return a > b ? a : b;
}
template <class V>
LT_INLINE V min(V a, V b) {
    return a < b ? a : b;
}

// May be good to 11 bits only: for ranking, never for a result.
template <class V>
LT_INLINE V rough_reciprocal(V x) {
    return 1 / x;
}

// GCC turns the generic forms above into a comparison and a blend. The masked intrinsics avoid
// a false warning that GCC 12 gives for the plain ones.
#if defined(__AVX512F__)
LT_INLINE Vec<float> max(Vec<float> a, Vec<float> b) { return _mm512_maskz_max_ps(0xffff, a, b); }
LT_INLINE Vec<float> min(Vec<float> a, Vec<float> b) { return _mm512_maskz_min_ps(0xffff, a, b); }
LT_INLINE Vec<double> max(Vec<double> a, Vec<double> b) { return _mm512_maskz_max_pd(0xff, a, b); }
LT_INLINE Vec<double> min(Vec<double> a, Vec<double> b) { return _mm512_maskz_min_pd(0xff, a, b); }
LT_INLINE Vec<float> rough_reciprocal(Vec<float> x) { return _mm512_maskz_rcp14_ps(0xffff, x); }
LT_INLINE Vec<double> rough_reciprocal(Vec<double> x) { return _mm512_maskz_rcp14_pd(0xff, x); }
#elif defined(__AVX2__)
LT_INLINE Vec<float> max(Vec<float> a, Vec<float> b) { return _mm256_max_ps(a, b); }
LT_INLINE Vec<float> min(Vec<float> a, Vec<float> b) { return _mm256_min_ps(a, b); }
LT_INLINE Vec<double> max(Vec<double> a, Vec<double> b) { return _mm256_max_pd(a, b); }
LT_INLINE Vec<double> min(Vec<double> a, Vec<double> b) { return _mm256_min_pd(a, b); }
LT_INLINE Vec<float> rough_reciprocal(Vec<float> x) { return _mm256_rcp_ps(x); }
#endif

template <class T>
LT_INLINE Vec<T> abs(Vec<T> x) {
    return (Vec<T>)((Bits<T>)x & ~(Bits<T>)splat<T>(-0.0));
}

// For x that is positive, normal and finite. AVX-512's own root is slower than a whole
// exponential, so there an estimate of 14 bits is refined by the series of (1 − error)^−½.
template <class T>
LT_INLINE Vec<T> root(Vec<T> x) {
#if defined(__AVX512F__)
    if constexpr (sizeof(T) == 4) {
        const Vec<T> inverse = _mm512_maskz_rsqrt14_ps(0xffff, x), guess = x * inverse;
        return guess + (0.5f * guess) * (1 - guess * inverse);
    } else {
        const Vec<T> inverse = _mm512_maskz_rsqrt14_pd(0xff, x), guess = x * inverse;
        const Vec<T> error = 1 - guess * inverse;
        return guess + (guess * error) * (0.5 + error * (0.375 + error * 0.3125));
    }
#elif defined(__AVX2__)
    if constexpr (sizeof(T) == 4)
        return _mm256_sqrt_ps(x);
    else
        return _mm256_sqrt_pd(x);
#else
    LT_UNROLL for (int lane = 0; lane < lanes<T>; ++lane) x[lane] = __builtin_sqrt(x[lane]);
    return x;
#endif
}

// Folds a vector's halves together until one lane is left.
template <class T, int bytes = vector_bytes, class Combine>
LT_INLINE T reduce(typename VectorOf<T, bytes>::type v, Combine combine) {
    if constexpr (bytes == 2 * sizeof(T)) {
        return combine(v[0], v[1]);
    } else {
        typename VectorOf<T, bytes / 2>::type halves[2];
        __builtin_memcpy(halves, &v, sizeof v);
        return reduce<T, bytes / 2>(combine(halves[0], halves[1]), combine);
    }
}

template <class T>
LT_INLINE T sum(Vec<T> v) {
    return reduce<T>(v, [](auto a, auto b) { return a + b; });
}

template <class T>
LT_INLINE T largest(Vec<T> v) {
    return reduce<T>(v, [](auto a, auto b) { return a > b ? a : b; });
}

template <class T>
LT_INLINE bool any_above(Vec<T> v, T limit) {
#if defined(__AVX512F__)
    if constexpr (sizeof(T) == 4)
        return _mm512_cmp_ps_mask(v, splat(limit), _CMP_GT_OQ);
    else
        return _mm512_cmp_pd_mask(v, splat(limit), _CMP_GT_OQ);
#else
    return largest<T>(v) > limit;
#endif
}

// out[0..count) += the first lanes of v, in float64.
template <class T>
LT_INLINE void accumulate(double* out, Vec<T> v, Index count = lanes<T>) {
    if (count < lanes<T>) {
        for (Index lane = 0; lane < count; ++lane) out[lane] += v[lane];
        return;
    }
    constexpr int parts = sizeof(double) / sizeof(T);
    typename VectorOf<T, vector_bytes / parts>::type narrow[parts];
    __builtin_memcpy(narrow, &v, sizeof v);
    for (int part = 0; part < parts; ++part, out += lanes<double>) {
        store(out, load(out) + __builtin_convertvector(narrow[part], Vec<double>));
    }
}

}  // namespace lt::LT_BUILD
