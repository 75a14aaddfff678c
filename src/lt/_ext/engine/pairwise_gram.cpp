// The layout for a few dense columns, as in predicting one row: nothing is staged or packed.
#include "pairwise_gram.hpp"

namespace lt {
namespace {

template <class T>
class PairwiseColumns;

struct PairwiseGram : GramOf<PairwiseGram, PairwiseColumns> {
    PairwiseGram(const Kernel& kernel_, const RowMatrix& left_, const RowMatrix& right_)
        : GramOf(left_.rows, right_.rows), kernel(kernel_), left(left_), right(right_) {}
    double diagonal(Index row) const override { return kernel.diagonal(left, row); }

    const Kernel kernel;
    const RowMatrix left, right;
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
        return pairwise_values(context, gram_.kernel, gram_.left, rows, gram_.right, which);
    }

    const PairwiseGram& gram_;
    const std::vector<Index> which_;
};

double tiny_overlap(const double* x, const double* y, Index depth) {
    double product = 0, norms = 0;
    for (Index k = 0; k < depth; ++k) {
        const double a = magnifier * x[k], b = magnifier * y[k];
        product += a * b;
        norms += a * a + b * b;
    }
    return Overlap::of(product, norms);
}

}  // namespace

Buffer<double> pairwise_values(Context& context, const Kernel& kernel, const RowMatrix& left,
                               Span<Index> rows, const RowMatrix& right, Index column) {
    const Index depth = left.depth;
    const Buffer<double> dense_column(right.sparse() ? depth : 0);
    const double* y = right.dense_row(column, dense_column.data());
    const auto measure = instruction_set().measure;
    const bool weighted = !kernel.weights.empty(), overlap = kernel.metric == Metric::overlap;
    const std::vector<double> scales = kernel.feature_scales(weighted ? depth : 0);
    const double norm = overlap ? dot(y, y, depth) : 0;
    Buffer<double> values(rows.size);
    // The usual case, in which a call for each row would cost more than the row.
    const auto measure_together = [&](Index first, Index last) {
        double* out = values.data();
        instruction_set().measure_rows(kernel.metric, left.values, rows.begin() + first,
                                       last - first, y, depth, out + first);
        for (Index i = first; i < last; ++i) out[i] = kernel.shift + kernel.scale * out[i];
    };
    const auto measure_each = [&](Index first, Index last) {
        const Buffer<double> scratch(weighted ? depth : 0), dense_row(left.sparse() ? depth : 0);
        for (Index i = first; i < last; ++i) {
            const double* x = left.dense_row(rows[i], dense_row.data());
            double& value = values.data()[i];
            if (weighted) {
                value =
                    -routines<double>().stage_row(x, y, scales.data(), 1, depth, scratch.data());
            } else {
                value = kernel.shift + kernel.scale * measure(kernel.metric, x, y, depth);
            }
            if (!overlap) continue;
            const double norms = dot(x, x, depth) + norm;
            value = norms < tiny_norm ? tiny_overlap(x, y, depth) : Overlap::of(value, norms);
        }
    };
    context.parallel_ranges(rows.size, 10 + depth / 2.0, [&](Index first, Index last) {
        if (weighted || overlap || left.sparse()) {
            measure_each(first, last);
        } else {
            measure_together(first, last);
        }
        kernel.transform(values.data() + first, last - first);
    });
    return values;
}

GramPtr pairwise_gram(const Kernel& kernel, const RowMatrix& left, const RowMatrix& right) {
    return std::make_shared<PairwiseGram>(kernel, left, right);
}

}  // namespace lt
