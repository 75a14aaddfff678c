// The layout for a few dense columns, as in predicting one row: nothing is staged or packed.
#include "kernel.hpp"

namespace lt {
namespace {

template <class T>
class PairwiseColumns;

struct PairwiseGram : GramOf<PairwiseGram, PairwiseColumns> {
    PairwiseGram(const Kernel& kernel_, const RowMatrix& left_, const RowMatrix& right_)
        : GramOf(left_.rows, right_.rows), kernel(kernel_), left(left_), right(right_) {
        if (!kernel.weights.empty()) scales = kernel.feature_scales(left.depth);
    }
    double diagonal(Index row) const override { return kernel.diagonal(left, row); }

    const Kernel kernel;
    const RowMatrix left, right;
    std::vector<double> scales;  // empty unless the features have weights
};

template <class T>
class PairwiseColumns : public Columns<T> {
public:
    PairwiseColumns(const PairwiseGram& gram, Context&, Span<Index> which)
        : Columns<T>(which.size), gram_(gram), which_(which.begin(), which.end()) {}

    void store(Context& context, Span<Index> rows, T* out, Index stride) const override {
        for (Index c = 0; c < this->size; ++c) {
            const Buffer<double> values = column(context, rows, which_[c]);
            for (Index i = 0; i < rows.size; ++i)
                out[i * stride + c] = static_cast<T>(values.data()[i]);
        }
    }

    void apply(Context& context, Span<Index> rows,
               const typename Columns<T>::Products& products) const override {
        for (Index c = 0; c < this->size; ++c) {
            const Buffer<double> values = column(context, rows, which_[c]);
            for (Index t = 0; t < products.targets; ++t) {
                products.out[t * products.out_stride + c] +=
                    dot(products.weights + t * products.weight_stride, values.data(), rows.size);
            }
        }
    }

private:
    Buffer<double> column(Context& context, Span<Index> rows, Index which) const {
        const Kernel& kernel = gram_.kernel;
        const Index depth = gram_.left.depth;
        const double* y = gram_.right.values + which * depth;
        const auto measure = instruction_set().measure;
        const bool weighted = !gram_.scales.empty(), overlap = kernel.metric == Metric::overlap;
        const double norm = overlap ? dot(y, y, depth) : 0;
        Buffer<double> values(rows.size);
        context.parallel_ranges(rows.size, 10 + depth / 2.0, [&](Index first, Index last) {
            Buffer<double> scratch(weighted ? depth : 0);
            for (Index i = first; i < last; ++i) {
                const double* x = gram_.left.values + rows[i] * depth;
                double& value = values.data()[i];
                if (weighted) {
                    value = -routines<double>().stage_row(x, y, gram_.scales.data(), 1, depth,
                                                          scratch.data());
                } else {
                    value = kernel.shift + kernel.scale * measure(kernel.metric, x, y, depth);
                }
                if (overlap) value = Overlap::of(value, dot(x, x, depth) + norm);
            }
            kernel.transform(values.data() + first, last - first);
        });
        return values;
    }

    const PairwiseGram& gram_;
    const std::vector<Index> which_;
};

}  // namespace

GramPtr pairwise_gram(const Kernel& kernel, const RowMatrix& left, const RowMatrix& right) {
    return std::make_shared<PairwiseGram>(kernel, left, right);
}

}  // namespace lt
