// Finds a built-in kernel, chooses its layout, and gives the linear kernel its weight vector.
#include "kernel.hpp"

#include <stdexcept>

namespace lt {
namespace {

template <class T>
class LinearColumns;

// Products go through w = Σ weight · row; blocks come from the usual layout.
struct LinearGram : GramOf<LinearGram, LinearColumns> {
    LinearGram(GramPtr blocks_, const RowMatrix& left_, const RowMatrix& right_)
        : GramOf(left_.rows, right_.rows), blocks(std::move(blocks_)), left(left_), right(right_) {
        traits = blocks->traits;
        traits.single_pays = false;
        traits.low_rank = true;
    }
    double diagonal(Index row) const override { return left.squared_norm(row); }
    const RowMatrix* linear_rows() const override { return &left; }

    const GramPtr blocks;
    const RowMatrix left, right;
};

template <class T>
class LinearColumns : public Columns<T> {
public:
    LinearColumns(const LinearGram& gram, Context&, Span<Index> which)
        : Columns<T>(which.size), gram_(gram), which_(which.begin(), which.end()) {}

    void store(Context& context, Span<Index> rows, T* out, Index stride) const override {
        std::call_once(packing_,
                       [&] { packed_ = gram_.blocks->template pack<T>(context, which_); });
        packed_->store(context, rows, out, stride);
    }

    void apply(Context& context, Span<Index> rows,
               const typename Columns<T>::Products& products) const override {
        std::vector<double> w;
        for (Index t = 0; t < products.targets; ++t) {
            context.checkpoint();
            w.assign(gram_.left.depth, 0.0);
            const double* weights = products.weights + t * products.weight_stride;
            for (Index i = 0; i < rows.size; ++i) gram_.left.add_row(rows[i], weights[i], w.data());
            double* out = products.out + t * products.out_stride;
            context.parallel_ranges(this->size, 10 + gram_.right.row_cost(),
                                    [&](Index first, Index last) {
                                        for (Index c = first; c < last; ++c)
                                            out[c] += gram_.right.dot_row(which_[c], w.data());
                                    });
        }
    }

private:
    const LinearGram& gram_;
    const std::vector<Index> which_;
    mutable std::once_flag packing_;
    mutable ColumnsPtr<T> packed_;
};

// A panel costs a row's non-zeros per vector of values, an inverted index the matches per value.
// They meet at a density of a few percent, which also bounds what dense panels can take in memory.
bool too_sparse_for_panels(const RowMatrix& x) {
    return x.sparse() && x.depth > 128 && 32.0 * x.starts[x.rows] < 1.0 * x.rows * x.depth;
}

GramPtr choose_layout(const Kernel& kernel, const RowMatrix& left, const RowMatrix& right) {
    if (too_sparse_for_panels(left) || too_sparse_for_panels(right)) {
        return inverted_gram(kernel, left, right);
    }
    if (right.rows <= 3) {  // too few to fill a panel
        if (left.sparse()) return inverted_gram(kernel, left, right);
        if (!right.sparse()) return pairwise_gram(kernel, left, right);
    }
    return panel_gram(kernel, left, right);
}

}  // namespace

Kernel::Kernel(const std::string& name, const std::vector<double>& parameters,
               std::vector<double> feature_weights)
    : weights(std::move(feature_weights)) {
    while (name != entry().name) {
        if (++index == instruction_set().kernel_count)
            throw std::invalid_argument("there is no native kernel called '" + name + "'");
    }
    if (length(parameters) != entry().parameter_count) {
        throw std::invalid_argument("'" + name + "' takes " +
                                    std::to_string(entry().parameter_count) +
                                    " parameter(s), not " + std::to_string(parameters.size()));
    }
    Constants::operator=(entry().constants(parameters.data()));
    if (fault) throw std::invalid_argument(fault);
    metric = entry().metric;
    MetricTraits::operator=(with_metric(metric, [](auto m) { return m.traits; }));
    if (!weights.empty() && metric != Metric::minus_squared_difference)
        throw std::invalid_argument("'" + name + "' takes no weights for its features");
}

std::vector<double> Kernel::feature_scales(Index depth) const {
    std::vector<double> scales(depth, 1.0);
    for (Index k = 0; distance && k < depth; ++k)
        scales[k] = squared ? std::sqrt(scale_of(k)) : scale_of(k);
    return scales;
}

GramPtr kernel_gram(const Kernel& kernel, const RowMatrix& left, const RowMatrix& right) {
    if (!kernel.weights.empty() && length(kernel.weights) != left.depth) {
        throw std::invalid_argument(
            "The kernel has scales for " + std::to_string(kernel.weights.size()) +
            " features, but the rows have " + std::to_string(left.depth) + ".");
    }
    GramPtr gram = choose_layout(kernel, left, right);
    if (kernel.entry().name != std::string("linear")) return gram;
    return std::make_shared<LinearGram>(std::move(gram), left, right);
}

}  // namespace lt
