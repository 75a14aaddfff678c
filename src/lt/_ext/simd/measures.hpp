// The tile engine's first pass: register tiles sum a metric over the features into a small buffer.
#pragma once

#include <type_traits>

#include "metrics.hpp"
#include "vector.hpp"

namespace lt::LT_BUILD {

// 6 × 4 vectors fill 32 registers; with 16 registers a panel takes two passes of 6 × 2.
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int tile_vectors = 4;
#else
constexpr int tile_vectors = 2;
#endif

// out[r][c] = start(r, c) + Σ_k metric(rows[r · row_step + k · depth_step], panel[k][c]),
// for tile_rows × panel_width entries.
template <class M, class T, class Start>
LT_INLINE void tile(const T* rows, Index row_step, Index depth_step, const T* panel,
                    Index panel_step, Index depth, Start start, T* out) {
    for (Index first = 0; first < panel_width<T>; first += tile_vectors * lanes<T>) {
        Vec<T> totals[tile_rows][tile_vectors];
        LT_UNROLL for (int r = 0; r < tile_rows; ++r) {
            LT_UNROLL for (int v = 0; v < tile_vectors; ++v) {
                totals[r][v] = start(r, first + v * lanes<T>);
            }
        }
        for (Index k = 0; k < depth; ++k) {
            Vec<T> y[tile_vectors];
            LT_UNROLL for (int v = 0; v < tile_vectors; ++v) {
                y[v] = load(panel + k * panel_step + first + v * lanes<T>);
            }
            LT_UNROLL for (int r = 0; r < tile_rows; ++r) {
                const Vec<T> x = splat(rows[r * row_step + k * depth_step]);
                LT_UNROLL for (int v = 0; v < tile_vectors; ++v) {
                    totals[r][v] = M::add(totals[r][v], x, y[v]);
                }
            }
        }
        LT_UNROLL for (int r = 0; r < tile_rows; ++r) {
            LT_UNROLL for (int v = 0; v < tile_vectors; ++v) {
                store(out + r * panel_width<T> + first + v * lanes<T>, totals[r][v]);
            }
        }
    }
}

// Most sums of products start from these. An overlap's are squared norms, and are used afterwards.
template <class T>
LT_INLINE Vec<T> shifts_of(const Strip<T>& strip, Index row, Index column) {
    return load(strip.column_shifts + column) + strip.row_shifts[row];
}

template <class M, bool shifted, class T>
static void measure_dense(const Strip<T>& strip, Index first, Index count, T* __restrict buffer) {
    for (Index r = 0; r < count; r += tile_rows) {
        const auto start = [&](int row, Index column) {
            return shifted ? shifts_of(strip, first + r + row, column) : Vec<T>{};
        };
        tile<M>(strip.values + (first + r) * strip.depth, strip.depth, 1, strip.panel,
                panel_width<T>, strip.depth, start, buffer + r * panel_width<T>);
    }
}

template <bool shifted, class T>
static void measure_sparse(const Strip<T>& strip, Index first, Index count, T* __restrict buffer) {
    for (Index r = first; r < first + count; ++r, buffer += panel_width<T>) {
        Vec<T> totals[panel_vectors];
        LT_UNROLL for (int v = 0; v < panel_vectors; ++v) {
            totals[v] = shifted ? shifts_of(strip, r, v * lanes<T>) : Vec<T>{};
        }
        for (Index k = strip.starts[r]; k < strip.starts[r + 1]; ++k) {
            const T* feature = strip.panel + strip.features[k] * panel_width<T>;
            LT_UNROLL for (int v = 0; v < panel_vectors; ++v) {
                totals[v] += strip.values[k] * load(feature + v * lanes<T>);
            }
        }
        LT_UNROLL for (int v = 0; v < panel_vectors; ++v) store(buffer + v * lanes<T>, totals[v]);
    }
}

template <class T>
struct Fraction {
    Vec<T> above, below;
};

// Σ 1 / (x[k] + y[k]) over `count` features, a power of two, on a common denominator.
template <int count, class T>
LT_INLINE Fraction<T> reciprocals(const T* x, const Vec<T>* y) {
    if constexpr (count == 2) {
        const Vec<T> a = x[0] + y[0], b = x[1] + y[1];
        return {a + b, a * b};
    } else {
        const Fraction<T> a = reciprocals<count / 2>(x, y);
        const Fraction<T> b = reciprocals<count / 2>(x + count / 2, y + count / 2);
        return {a.above * b.below + b.above * a.below, a.below * b.below};
    }
}

// The expanded chi-squared distance. A division costs as much as 20 to 30 other operations, so as
// many features share one as the range of T allows.
template <class T>
static void measure_harmonic(const Strip<T>& strip, Index first, Index count,
                             T* __restrict buffer) {
    constexpr int group = sizeof(T) == 4 ? 4 : 8;
    constexpr T unit = harmonic_unit;
    const Index depth = strip.depth;
    for (Index top = 0; top < count; top += tile_rows) {
        const T* x = strip.values + (first + top) * depth;
        for (Index column = 0; column < panel_width<T>; column += lanes<T>) {
            Vec<T> totals[tile_rows] = {};
            Index k = 0;
            const auto add_groups = [&](auto& y) __attribute__((always_inline)) {
                constexpr int size = sizeof y / sizeof *y;
                for (; k + size <= depth; k += size) {
                    LT_UNROLL for (int i = 0; i < size; ++i) {
                        y[i] = load(strip.panel + (k + i) * panel_width<T> + column);
                    }
                    LT_UNROLL for (int r = 0; r < tile_rows; ++r) {
                        if constexpr (size == 1) {
                            totals[r] += 1 / (x[r * depth + k] + y[0]);
                        } else {
                            const Fraction<T> terms = reciprocals<size>(x + r * depth + k, y);
                            totals[r] += terms.above / terms.below;
                        }
                    }
                }
            };
            Vec<T> many[group], two[2], one[1];
            add_groups(many);
            add_groups(two);
            add_groups(one);
            LT_UNROLL for (int r = 0; r < tile_rows; ++r) {
                store(buffer + (top + r) * panel_width<T> + column,
                      shifts_of(strip, first + top + r, column) + unit * totals[r]);
            }
        }
    }
}

template <class T>
static void finish_overlaps(const Strip<T>& strip, Index first, Index count, T* __restrict buffer) {
    for (Index r = first; r < first + count; ++r, buffer += panel_width<T>) {
        LT_UNROLL for (int v = 0; v < panel_vectors; ++v) {
            T* at = buffer + v * lanes<T>;
            store(at, Overlap::of(load(at), shifts_of(strip, r, v * lanes<T>)));
        }
    }
}

// An expanded −‖x − y‖² has lost most of its digits where it is small beside ‖x‖². A row with any
// such value is measured again, by differences.
template <class T>
static void redo_close_rows(const Strip<T>& strip, Index first, Index count, T* __restrict buffer) {
    for (Index r = first; r < first + count; ++r, buffer += panel_width<T>) {
        Vec<T> closest = load(buffer);
        LT_UNROLL for (int v = 1; v < panel_vectors; ++v) {
            closest = max(closest, load(buffer + v * lanes<T>));
        }
        if (!any_above<T>(closest, strip.row_shifts[r] / 32)) continue;

        Vec<T> totals[panel_vectors] = {};
        Index next = strip.starts ? strip.starts[r] : r * strip.depth;
        for (Index k = 0; k < strip.depth; ++k) {
            const bool stored =
                !strip.starts || (next < strip.starts[r + 1] && strip.features[next] == k);
            const Vec<T> x = splat<T>(stored ? strip.values[next++] / 2 : 0);  // staged as 2x
            LT_UNROLL for (int v = 0; v < panel_vectors; ++v) {
                const Vec<T> y = load(strip.panel + k * panel_width<T> + v * lanes<T>);
                totals[v] = MinusSquaredDifference::add(totals[v], x, y);
            }
        }
        LT_UNROLL for (int v = 0; v < panel_vectors; ++v) store(buffer + v * lanes<T>, totals[v]);
    }
}

template <bool shifted, class T>
static void measure_products(const Strip<T>& strip, Index first, Index count, T* buffer) {
    if (strip.starts) return measure_sparse<shifted>(strip, first, count, buffer);
    measure_dense<Product, shifted>(strip, first, count, buffer);
}

// Fills the buffer with the formula's arguments for `count` rows.
template <class T>
static void measure_chunk(const Strip<T>& strip, Index first, Index count, T* buffer) {
    if (strip.expanded && strip.metric == Metric::minus_chi_squared) {
        measure_harmonic(strip, first, count, buffer);
    } else if (strip.expanded) {
        measure_products<true>(strip, first, count, buffer);
        if (strip.response == Response::rough) redo_close_rows(strip, first, count, buffer);
    } else {
        with_metric(strip.metric, [&](auto metric) {
            using M = decltype(metric);
            constexpr bool overlap = std::is_same_v<M, Overlap>;
            if constexpr (M::traits.distance) {
                measure_dense<M, false>(strip, first, count, buffer);
            } else {
                measure_products<!overlap>(strip, first, count, buffer);
            }
            if constexpr (overlap) finish_overlaps(strip, first, count, buffer);
        });
    }
}

}  // namespace lt::LT_BUILD
