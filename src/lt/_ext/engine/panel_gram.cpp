// The main layout: columns are packed into panels once, and rows are staged a block at a time
// straight from the user's data, so no second copy of the data is ever made.
#include "kernel.hpp"

namespace lt {
namespace {

template <class T>
class PanelColumns;

struct PanelGram : GramOf<PanelGram, PanelColumns> {
    PanelGram(const Kernel& kernel_, const RowMatrix& left_, const RowMatrix& right_)
        : GramOf(left_.rows, right_.rows),
          kernel(kernel_),
          left(left_),
          right(right_),
          centre(left_.depth) {
        survey();
        traits.entry_cost = (12 + kernel.cost * terms) / 16;
        traits.column_bytes = 8.0 * (left.depth + 1);
        traits.single_pays = true;
    }

    // Finds a centre and the density from a sample of rows; any centre gives the same kernel.
    void survey() {
        const Index samples = std::min<Index>(left.rows, 256), depth = left.depth;
        std::vector<double> nonzeros(depth), scratch(depth);
        for (Index s = 0; s < samples; ++s) {
            const double* x = left.dense_row(s * left.rows / samples, scratch.data());
            for (Index k = 0; k < depth; ++k) {
                centre[k] += x[k] / samples;
                nonzeros[k] += x[k] != 0 ? 1.0 / samples : 0.0;
            }
        }
        // A feature that is mostly zero has a mean below its spread, and needs no centring.
        const auto centred = [&](Index k) { return kernel.centred && nonzeros[k] > 0.95; };
        for (Index k = 0; k < depth; ++k) terms += centred(k) ? 1 : nonzeros[k];
        sparse_rows = terms < 0.3 * depth && (kernel.metric == Metric::product || expandable());
        if (!sparse_rows) terms = depth;
        for (Index k = 0; k < depth; ++k) {
            if (!(sparse_rows ? centred(k) : kernel.centred)) centre[k] = 0;
        }
    }

    // Whether the metric may be summed as norms and a product.
    bool expandable() const {
        return kernel.metric == Metric::minus_squared_difference &&
               kernel.entry().formula.exponential;
    }

    // What features are multiplied by, so that a distance needs no scaling afterwards.
    double feature_scale() const {
        if (!kernel.distance) return 1;
        return kernel.squared ? std::sqrt(kernel.scale) : kernel.scale;
    }

    double diagonal(Index row) const override { return kernel.diagonal(left, row); }

    // Within one sum over features the errors are taken to add as a random walk; the solver
    // checks the outcome against float64.
    double single_rounding(Index row) const override {
        const auto rounding = kernel.entry().rounding;
        if (!rounding || !kernel.distance) return infinite;
        std::vector<double> scratch(left.sparse() ? left.depth : 0);
        const double* x = left.dense_row(row, scratch.data());
        const double size =
            -kernel.scale * instruction_set().measure(kernel.metric, x, centre.data(), left.depth);
        const double expansion = std::min(size, largest_expanded_norm<float>);
        const double staging = kernel.squared ? std::sqrt(size) : size;
        return 0x1p-24 * rounding(staging, std::sqrt(terms) * (1 + expansion));
    }

    const Kernel kernel;
    const RowMatrix left, right;
    std::vector<double> centre;
    double terms = 0;  // summed per kernel value
    bool sparse_rows = false;
};

template <class T>
class PanelColumns : public Columns<T> {
public:
    PanelColumns(const PanelGram& gram, Context& context, Span<Index> which)
        : Columns<T>(which.size),
          gram_(gram),
          depth_(gram.left.depth),
          width_(routines<T>().panel_width),
          count_(ceil_div(which.size, width_)),
          panels_(count_ * width_ * depth_),
          shifts_(count_ * width_),
          metric_(gram.kernel.metric) {
        context.parallel_ranges(count_, width_ * (20 + 2.0 * depth_), [&](Index first, Index last) {
            pack(which, first * width_, last * width_);
        });
        const T* shifts = shifts_.data();
        const auto near = [](T shift) { return -shift <= largest_expanded_norm<T>; };
        expanded_ = gram.expandable() && std::all_of(shifts, shifts + which.size, near);
        if (expanded_) metric_ = Metric::product;
    }

    void store(Context& context, Span<Index> rows, T* out, Index stride) const override {
        sweep(
            context, rows, 0, [](Index, Index) {},
            [&](const Strip<T>& strip, Index row, Index column) {
                gram_.kernel.template strips<T>().store(strip, out + row * stride + column, stride);
            });
    }

    void apply(Context& context, Span<Index> rows,
               const typename Columns<T>::Products& products) const override {
        const Index targets = products.targets;
        std::vector<T> weights;
        const auto stage_weights = [&](Index first, Index count) {
            weights.assign(round_up(targets, tile_rows) * count, 0);
            for (Index t = 0; t < targets; ++t) {
                const double* from = products.weights + t * products.weight_stride + first;
                std::copy_n(from, count, weights.begin() + t * count);
            }
        };
        sweep(
            context, rows, targets, stage_weights, [&](const Strip<T>& strip, Index, Index column) {
                gram_.kernel.template strips<T>().apply(strip, weights.data(), strip.rows, targets,
                                                        products.out + column, products.out_stride);
            });
    }

private:
    struct Stage {
        Buffer<T> values, shifts;
        Buffer<Index> starts;
        Buffer<int32_t> features;
    };

    // Fills columns [first, last), transposing a few at a time to write whole cache lines.
    void pack(Span<Index> which, Index first, Index last) {
        constexpr Index group = 8;
        Buffer<T> staged(group * depth_);
        Buffer<double> scratch(gram_.right.sparse() ? depth_ : 0);
        const double scale = gram_.feature_scale();
        for (Index column = first; column < last; column += group) {
            for (Index c = 0; c < group; ++c) {
                T* to = staged.data() + c * depth_;
                double norm = 0;
                if (column + c + group < which.size)
                    gram_.right.prefetch(which[column + c + group]);
                if (column + c < which.size) {
                    const double* x = gram_.right.dense_row(which[column + c], scratch.data());
                    norm = routines<T>().stage_row(x, gram_.centre.data(), scale, depth_, to);
                } else {
                    std::fill_n(to, depth_, 0);
                }
                shifts_.data()[column + c] = gram_.kernel.distance ? static_cast<T>(-norm) : 0;
            }
            T* panel = panels_.data() + column / width_ * width_ * depth_ + column % width_;
            const T* from = staged.data();
            for (Index k = 0; k < depth_; ++k) {
                for (Index c = 0; c < group; ++c) panel[k * width_ + c] = from[c * depth_ + k];
            }
        }
    }

    Strip<T> stage_rows(Context& context, Span<Index> rows, Stage& stage) const {
        const Kernel& kernel = gram_.kernel;
        const Index padded = round_up(rows.size, tile_rows);
        T* values = stage.values.reserve(padded * depth_);
        T* shifts = stage.shifts.reserve(padded);
        // −‖x − y‖² = 2x·y − ‖x‖² − ‖y‖², and the 2 goes into the rows.
        const double scale =
            kernel.distance ? gram_.feature_scale() * (expanded_ ? 2 : 1) : kernel.scale;
        context.parallel_ranges(rows.size, 60 + depth_, [&](Index first, Index last) {
            Buffer<double> scratch(gram_.left.sparse() ? depth_ : 0);
            for (Index i = first; i < last; ++i) {
                if (i + 8 < last) gram_.left.prefetch(rows[i + 8]);
                const double* x = gram_.left.dense_row(rows[i], scratch.data());
                const double norm = routines<T>().stage_row(x, gram_.centre.data(), scale, depth_,
                                                            values + i * depth_);
                shifts[i] = static_cast<T>(expanded_ ? -norm / 4 : kernel.shift);
            }
        });
        std::fill(values + rows.size * depth_, values + padded * depth_, 0);
        std::fill(shifts + rows.size, shifts + padded, 0);

        Strip<T> strip{metric_, kernel.shape, depth_, rows.size, values, nullptr,
                       nullptr, shifts,       0,      nullptr,   nullptr};
        if (gram_.sparse_rows && metric_ == Metric::product) drop_zeros(strip, stage);
        return strip;
    }

    void drop_zeros(Strip<T>& strip, Stage& stage) const {
        T* values = stage.values.data();
        Index* starts = stage.starts.reserve(strip.rows + 1);
        int32_t* features = stage.features.reserve(strip.rows * depth_);
        Index kept = starts[0] = 0;
        for (Index i = 0; i < strip.rows; ++i) {
            for (Index k = 0; k < depth_; ++k) {
                const T value = values[i * depth_ + k];
                values[kept] = value;
                features[kept] = static_cast<int32_t>(k);
                kept += value != 0;
            }
            starts[i + 1] = kept;
        }
        strip.starts = starts;
        strip.features = features;
    }

    // Calls begin(first row, count) for each block of rows, and then use(strip, first row, first
    // column) for each panel. A block stays in L2 while the panels stream past it.
    template <class Begin, class Use>
    void sweep(Context& context, Span<Index> rows, Index targets, Begin begin, Use use) const {
        const Index row_bytes = sizeof(T) * (depth_ + targets);
        const Index block = 8 * tile_rows * std::clamp<Index>(8192 / row_bytes, 2, 32);
        Stage stage;
        for (Index row = 0; row < rows.size; row += block) {
            context.checkpoint();
            const Strip<T> staged = stage_rows(context, rows.part(row, block), stage);
            begin(row, staged.rows);
            const double panel_cost =
                4.0 * staged.rows * (12 + gram_.kernel.cost * gram_.terms + targets);
            context.parallel_ranges(count_, panel_cost, [&](Index first, Index last) {
                Strip<T> strip = staged;
                for (Index column = first * width_; column < last * width_; column += width_) {
                    strip.columns = std::min(width_, this->size - column);
                    strip.panel = panels_.data() + column * depth_;
                    strip.column_shifts = shifts_.data() + column;
                    use(strip, row, column);
                }
            });
        }
    }

    const PanelGram& gram_;
    const Index depth_, width_, count_;
    Buffer<T> panels_, shifts_;
    Metric metric_;
    bool expanded_ = false;
};

}  // namespace

GramPtr panel_gram(const Kernel& kernel, const RowMatrix& left, const RowMatrix& right) {
    return std::make_shared<PanelGram>(kernel, left, right);
}

}  // namespace lt
