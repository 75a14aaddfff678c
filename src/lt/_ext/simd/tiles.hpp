// The tile engine's second pass. It applies the kernel's formula to a buffer of sums, and either
// stores the values or multiplies them into vectors, so K·v never stores K.
#pragma once

#include "measures.hpp"

namespace lt::LT_BUILD {

// Rows per buffer: it stays in L1, and no sum in T has more terms before it moves to float64.
constexpr Index chunk_rows = 8 * tile_rows;

// Calls use(first row, row count, buffer) with the formula's arguments, a chunk at a time.
template <class T, class Use>
LT_INLINE void for_each_chunk(const Strip<T>& strip, Use use) {
    alignas(64) T buffer[chunk_rows * panel_width<T>];
    for (Index first = 0; first < strip.rows; first += chunk_rows) {
        const Index count = min(chunk_rows, strip.rows - first);
        measure_chunk(strip, first, count, buffer);
        use(first, count, buffer);
    }
}

template <class F, class T>
static void transform(double shape, T* values, Index count) {
    const auto function = F::template function<T>(shape);
    Index i = 0;
    for (; i + lanes<T> <= count; i += lanes<T>) store(values + i, function(load(values + i)));
    if (i == count) return;
    Vec<T> tail{};
    __builtin_memcpy(&tail, values + i, (count - i) * sizeof(T));
    tail = function(tail);
    __builtin_memcpy(values + i, &tail, (count - i) * sizeof(T));
}

template <class F, class T>
static void store_strip(const Strip<T>& strip, T* out, Index stride) {
    const bool whole = strip.columns == panel_width<T>;
    const auto function = F::template function<T>(strip.shape);
    for_each_chunk(strip, [&](Index first, Index count, T* buffer) {
        for (Index r = first; r < first + count; ++r, buffer += panel_width<T>) {
            T* to = whole ? out + r * stride : buffer;
            LT_UNROLL for (int v = 0; v < panel_vectors; ++v) {
                store(to + v * lanes<T>, function(load(buffer + v * lanes<T>)));
            }
            if (!whole) __builtin_memcpy(out + r * stride, buffer, strip.columns * sizeof(T));
        }
    });
}

template <class F, class T>
static void apply_to_one(const Strip<T>& strip, const T* weights, double* out) {
    const auto function = F::template function<T>(strip.shape);
    for_each_chunk(strip, [&](Index first, Index count, const T* buffer) {
        Vec<T> totals[panel_vectors] = {};
        for (Index r = first; r < first + count; ++r, buffer += panel_width<T>) {
            LT_UNROLL for (int v = 0; v < panel_vectors; ++v) {
                totals[v] += weights[r] * function(load(buffer + v * lanes<T>));
            }
        }
        LT_UNROLL for (int v = 0; v < panel_vectors; ++v) {
            const Index left = strip.columns - v * lanes<T>;
            if (left > 0) accumulate<T>(out + v * lanes<T>, totals[v], left);
        }
    });
}

template <class F, class T>
static void apply_strip(const Strip<T>& strip, const T* weights, Index weight_stride, Index targets,
                        double* out, Index out_stride) {
    if (targets == 1) return apply_to_one<F>(strip, weights, out);
    for_each_chunk(strip, [&](Index first, Index count, T* buffer) {
        transform<F>(strip.shape, buffer, count * panel_width<T>);
        // The chunk of kernel values is itself a panel, and the weights are its rows.
        for (Index target = 0; target < targets; target += tile_rows) {
            alignas(64) T totals[tile_rows * panel_width<T>];
            tile<Product>(
                weights + target * weight_stride + first, weight_stride, 1, buffer, panel_width<T>,
                count, [](int, Index) { return Vec<T>{}; }, totals);
            for (Index t = 0; t < min(tile_rows, targets - target); ++t) {
                for (Index c = 0; c < strip.columns; c += lanes<T>) {
                    accumulate<T>(out + (target + t) * out_stride + c,
                                  load(totals + t * panel_width<T> + c), strip.columns - c);
                }
            }
        }
    });
}

template <class T>
static double stage_row(const double* x, const double* centre, const double* scales, double factor,
                        Index depth, T* out) {
    using Narrow = typename VectorOf<T, lanes<double> * sizeof(T)>::type;
    Vec<double> squares{};
    Index k = 0;
    for (; k + lanes<double> <= depth; k += lanes<double>) {
        const Vec<double> scaled = (load(x + k) - load(centre + k)) * (factor * load(scales + k));
        const Narrow rounded = __builtin_convertvector(scaled, Narrow);
        __builtin_memcpy(out + k, &rounded, sizeof rounded);
        squares += scaled * scaled;
    }
    double total = sum<double>(squares);
    for (; k < depth; ++k) {
        const double scaled = (x[k] - centre[k]) * (factor * scales[k]);
        out[k] = static_cast<T>(scaled);
        total += scaled * scaled;
    }
    return total;
}

template <class M>
LT_INLINE double measure_pair(const double* x, const double* y, Index depth) {
    constexpr Index step = lanes<double>;
    Vec<double> even{}, odd{};
    Index k = 0;
    for (; k + 2 * step <= depth; k += 2 * step) {
        even = M::add(even, load(x + k), load(y + k));
        odd = M::add(odd, load(x + k + step), load(y + k + step));
    }
    if (k + step <= depth) {
        even = M::add(even, load(x + k), load(y + k));
        k += step;
    }
    Vec<double> tail{};
    for (; k < depth; ++k) tail = M::add(tail, splat(x[k]), splat(y[k]));
    return sum<double>(even + odd) + tail[0];
}

static double measure(Metric metric, const double* x, const double* y, Index depth) {
    return with_metric(metric, [&](auto m) { return measure_pair<decltype(m)>(x, y, depth); });
}

static void measure_rows(Metric metric, const double* matrix, const Index* rows, Index count,
                         const double* y, Index depth, double* out) {
    with_metric(metric, [&](auto m) {
        for (Index i = 0; i < count; ++i)
            out[i] = measure_pair<decltype(m)>(matrix + rows[i] * depth, y, depth);
    });
}

}  // namespace lt::LT_BUILD
