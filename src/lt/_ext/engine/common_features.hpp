// The features that many sparse rows share, such as common words. They make nearly all the matches
// between two rows, and the tiles sum them several times as fast as an inverted index would.
#pragma once

#include <unordered_map>

#include "../simd/metrics.hpp"
#include "kernel.hpp"

namespace lt {

// Sparse rows that are made one entry at a time.
struct GrowingRows {
    void add(Index feature, double value) {
        features.push_back(feature);
        values.push_back(value);
    }
    void end_row(Index depth) {
        starts.push_back(length(values));
        view = {length(starts) - 1, depth, values.data(), starts.data(), features.data()};
    }

    std::vector<double> values;
    std::vector<Index> features, starts{0};
    RowMatrix view;
};

class CommonFeatures {
public:
    CommonFeatures(const Kernel& kernel, const RowMatrix& left, const RowMatrix& right) {
        if (!kernel.squared || std::min(left.rows, right.rows) < least_rows) return;
        choose(right);
        if (chosen_.empty()) return;
        divide(left, left_, left_rest, [&](Index k, double x) {
            return with_metric(kernel.metric,
                               [&](auto m) { return m.shared(kernel.scale_of(k), x, 1); });
        });
        divide(right, right_, right_rest, [](Index, double y) { return y; });
        gram = panel_gram(Kernel("linear", {}), left_.view, right_.view);
    }
    CommonFeatures(const CommonFeatures&) = delete;  // the Gram points into it

    GramPtr gram;                       // of their share of the metric; null if there are none
    GrowingRows left_rest, right_rest;  // the rows without them

private:
    static constexpr Index least_rows = 256;     // fewer do not repay the copies
    static constexpr Index most_features = 256;  // a panel of them stays in L2
    static constexpr Index least_matches = 2;    // between two rows; the index is as quick below
    static constexpr Index rarest = 24;          // rows for each that has the feature

    void choose(const RowMatrix& x) {
        std::unordered_map<Index, Index> counts;
        for (Index s = 0; s < least_rows; ++s)
            x.for_each_nonzero(s * x.rows / least_rows, [&](Index k, double) { ++counts[k]; });
        std::vector<std::pair<Index, Index>> ranked;
        for (const auto& [feature, count] : counts) {
            if (rarest * count >= least_rows) ranked.emplace_back(-count, feature);
        }
        std::sort(ranked.begin(), ranked.end());
        ranked.resize(std::min(length(ranked), most_features));
        Index matches = 0;
        for (const auto& [count, feature] : ranked) matches += count * count;
        if (matches < least_matches * least_rows * least_rows) return;
        for (const auto& [count, feature] : ranked) chosen_.push_back(feature);
        std::sort(chosen_.begin(), chosen_.end());
    }

    template <class Value>
    void divide(const RowMatrix& x, GrowingRows& common, GrowingRows& rest, Value value) const {
        for (Index row = 0; row < x.rows; ++row) {
            auto next = chosen_.begin();
            x.for_each_nonzero(row, [&](Index k, double entry) {
                while (next != chosen_.end() && *next < k) ++next;
                if (next == chosen_.end() || *next != k) return rest.add(k, entry);
                common.add(next - chosen_.begin(), value(k, entry));
            });
            common.end_row(length(chosen_));
            rest.end_row(x.depth);
        }
    }

    std::vector<Index> chosen_;  // ascending
    GrowingRows left_, right_;
};

}  // namespace lt
