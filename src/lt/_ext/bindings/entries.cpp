// Passes over the entries of rows that would cost NumPy more than a short fit or one prediction.
#include <cstring>

#include "common.hpp"

namespace lt {
namespace {

// What `_data/hashes.py` describes. Each half of a float64 has a salt of its own in each column.
struct Salts {
    Salts() = default;
    explicit Salts(Index column) : low(salt(2 * column + 1)), high(salt(2 * column + 2)) {}

    // The output of the SplitMix64 generator.
    static uint64_t salt(uint64_t step) {
        uint64_t bits = step * 0x9E3779B97F4A7C15u;
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9u;
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EBu;
        return bits ^ bits >> 31;
    }

    // `dropped` has the bits of the mantissa that are rounded away.
    uint64_t term(double value, uint64_t dropped) const {
        value += 0.0;  // −0 becomes 0
        uint64_t bits;
        std::memcpy(&bits, &value, sizeof bits);
        bits = (bits + (dropped + 1) / 2) & ~dropped;
        return (bits & 0xFFFFFFFFu) * low + (bits >> 32) * high;
    }

    uint64_t low = 0, high = 0;
};

uint64_t dropped_bits(int precision) {
    require(0 <= precision && precision <= 52, "a mantissa has at most 52 bits");
    return (uint64_t{1} << (52 - precision)) - 1;
}

Array<uint64_t> dense_keys(const Array<double>& rows, int precision, Index first_column,
                           int threads) {
    require(rows.ndim() == 2, "rows must form a matrix");
    const Index count = rows.shape(0), depth = rows.shape(1);
    const uint64_t dropped = dropped_bits(precision);
    std::vector<Salts> salts(depth);
    for (Index k = 0; k < depth; ++k) salts[k] = Salts(first_column + k);
    Array<uint64_t> keys(count);
    const double* x = rows.data();
    uint64_t* out = keys.mutable_data();
    without_gil(threads, [&](Context& context) {
        context.parallel_ranges(count, 3.0 * depth, [&](Index first, Index last) {
            for (Index row = first; row < last; ++row) {
                uint64_t key = 0;
                for (Index k = 0; k < depth; ++k) key += salts[k].term(x[row * depth + k], dropped);
                out[row] = key;
            }
        });
    });
    return keys;
}

// The columns of a row may come in any order.
Array<uint64_t> sparse_keys(const Array<double>& values, const Array<Index>& columns,
                            const Array<Index>& starts, int precision, Index first_column) {
    const Index count = starts.size() - 1, *start = starts.data();
    require(count >= 0 && values.size() == columns.size() && start[0] == 0 &&
                start[count] <= values.size() && std::is_sorted(start, start + count + 1),
            "the CSR arrays do not match");
    const uint64_t dropped = dropped_bits(precision);
    Array<uint64_t> keys(count);
    for (Index row = 0; row < count; ++row) {
        uint64_t key = 0;
        for (Index k = start[row]; k < start[row + 1]; ++k)
            key += Salts(first_column + columns.data()[k]).term(values.data()[k], dropped);
        keys.mutable_data()[row] = key;
    }
    return keys;
}

constexpr Index searches = 16;  // side by side, since each waits for its own comparisons

// For up to so many entries of one column, which lie `stride` apart.
void interpolate(Span<double> knots, const double* heights, const double* x, Index count,
                 Index stride, double* out) {
    Index at[searches] = {};
    for (Index left = knots.size - 1; left > 1; left -= left / 2) {
        for (Index i = 0; i < count; ++i)
            at[i] += left / 2 * (knots[at[i] + left / 2] <= x[i * stride]);
    }
    for (Index i = 0; i < count; ++i) {
        const Index low = at[i], high = std::min(low + 1, knots.size - 1);
        const double beyond = low < high ? x[i * stride] - knots[low] : 0;
        const double share = beyond > 0 ? std::min(beyond / (knots[high] - knots[low]), 1.0) : 0;
        out[i * stride] = (1 - share) * heights[low] + share * heights[high];
    }
}

// `np.interp` on each column, whose rising knots and their heights lie between two `starts`.
Array<double> interpolate_columns(const Array<double>& rows, const Array<double>& knots,
                                  const Array<double>& heights, const Array<Index>& starts) {
    const Index depth = starts.size() - 1, *start = starts.data();
    require(rows.ndim() == 2 && rows.shape(1) == depth && start[0] == 0 &&
                start[depth] == knots.size() && knots.size() == heights.size() &&
                std::is_sorted(start, start + depth + 1, std::less_equal<>()),
            "each column needs knots, and a height for each");
    Array<double> result({rows.shape(0), depth});
    for (Index row = 0; row < rows.shape(0); row += searches) {
        const Index count = std::min<Index>(searches, rows.shape(0) - row);
        const double* x = rows.data(row);
        double* out = result.mutable_data(row);
        for (Index k = 0; k < depth; ++k) {
            interpolate({knots.data() + start[k], start[k + 1] - start[k]},
                        heights.data() + start[k], x + k, count, depth, out + k);
        }
    }
    return result;
}

}  // namespace

void bind_entries(py::module_& module) {
    module.def("dense_keys", dense_keys);
    module.def("sparse_keys", sparse_keys);
    module.def("interpolate_columns", interpolate_columns);
}

}  // namespace lt
