// The main layout: columns are packed into panels once, and rows are staged a block at a time
// straight from the user's data, so no second copy of the data is ever made.
// An *outlier* is a row or column that staging would spoil. The tiles see zeros in its place, and
// its values are computed pair by pair.
#include "pairwise_gram.hpp"
#include "survey.hpp"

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
          scales(kernel_.feature_scales(left_.depth)) {
        survey();
        // Sparse rows jump about in a panel, which is slow once it has outgrown L1.
        const double term_cost = sparse_rows && left.depth > 256 ? 3 : kernel.cost;
        traits.entry_cost = (12 + term_cost * terms) / 16;
        traits.column_bytes = 8.0 * (left.depth + 1);
        traits.single_pays = true;
    }

    // Finds a centre and the density from a sample of rows; any centre gives the same kernel.
    void survey() {
        const Survey sample(left);
        const Index depth = left.depth;
        // An overlap is the same in any unit, so it takes one in which float32 has room.
        if (overlap()) scales.assign(depth, sample.unit_scale());
        // A feature that is mostly zero has a mean below its spread, and needs no centring.
        const auto centred = [&](Index k) { return kernel.centred && sample.density[k] > 0.95; };
        for (Index k = 0; k < depth; ++k) terms += centred(k) ? 1 : sample.density[k];
        sparse_rows = terms < 0.3 * depth && kernel.squared;
        if (!sparse_rows) terms = depth;
        centre = sample.centre(scales,
                               [&](Index k) { return sparse_rows ? centred(k) : kernel.centred; });
        for (Index k = 0; k < depth; ++k) {
            if (std::abs(centre[k]) * scales[k] > remote) remote_features.push_back(k);
        }
    }

    bool overlap() const { return kernel.metric == Metric::overlap; }
    bool chi_squared() const { return kernel.metric == Metric::minus_chi_squared; }

    // Whether the distance may be summed as a term for each row, and one that they share.
    bool expandable() const {
        return kernel.metric == Metric::minus_squared_difference ||
               (chi_squared() && kernel.response() != Response::rough);
    }

    struct Staged {
        double own;  // its own term of an expanded distance or, for an overlap, its squared norm
        bool outlier;
    };

    // Writes a row as the tiles read it, times `factor`.
    template <class T>
    Staged stage(const double* x, double factor, T* out) const {
        const double norm =
            routines<T>().stage_row(x, centre.data(), scales.data(), factor, left.depth, out);
        if (!in_range<T>(x, norm) || (norm > remote * remote && drowned(x))) {
            std::fill_n(out, left.depth, 0);
            return {0, true};
        }
        if (chi_squared()) return {-dot(x, scales.data(), left.depth), false};
        return {kernel.distance ? -norm / (factor * factor) : norm, false};
    }

    // Whether T can hold the sums of a staged row with this squared norm.
    template <class T>
    bool in_range(const double* x, double norm) const {
        constexpr bool single = std::is_same_v<T, float>;
        if (overlap() && norm < (single ? 0x1p-80 : tiny_norm))
            return std::all_of(x, x + left.depth, [](double entry) { return entry == 0; });
        if (norm < (single ? 0x1p120 : 0x1p1016)) return true;
        // An exponential is zero long before a distance overflows, so only the entries must fit.
        return single && norm < 0x1p252 && kernel.response() == Response::exponential;
    }

    // Whether subtracting the centre costs an entry digits that the kernel would notice.
    bool drowned(const double* x) const {
        return std::any_of(remote_features.begin(), remote_features.end(), [&](Index k) {
            return x[k] != 0 && remote * std::abs(x[k]) < std::abs(centre[k]);
        });
    }

    double diagonal(Index row) const override { return kernel.diagonal(left, row); }

    // Within one sum over features the errors are taken to add as a random walk; the solver
    // checks the outcome against float64.
    double single_rounding(Index row) const override {
        const auto rounding = kernel.entry().rounding;
        if (rounding && overlap() && sums_are_safe())
            return 0x1p-24 * rounding(2, std::sqrt(terms));
        if (!rounding || !kernel.distance) return infinite;
        std::vector<double> scratch(left.depth);
        const double* x = left.dense_row(row, scratch.data());
        const double size = kernel.squared
                                ? routines<double>().stage_row(x, centre.data(), scales.data(), 1,
                                                               left.depth, scratch.data())
                                : -kernel.scale * instruction_set().measure(
                                                      kernel.metric, x, centre.data(), left.depth);
        const double expansion = std::min(size, largest_expanded_norm<float>);
        const double staging = kernel.squared ? std::sqrt(size) : size;
        // The two shifts and their sum are rounded too, however few the terms.
        const double shifts = expandable() ? 2 * expansion : 0;
        return 0x1p-24 * rounding(staging, std::sqrt(terms) * (1 + expansion) + shifts);
    }

    // Whether products can neither cancel nor leave the range of float32.
    bool sums_are_safe() const {
        std::call_once(scanning, [&] {
            const double least = 0x1p-40 / scales[0], most = 0x1p40 / scales[0];
            const auto safe = [&](double x) { return x == 0 || (least <= x && x <= most); };
            const auto all_safe = [&](const RowMatrix& x) {
                return std::all_of(x.values, x.values + x.entries(), safe);
            };
            safe_sums = all_safe(left) && (right.values == left.values || all_safe(right));
        });
        return safe_sums;
    }

    // In widths of the kernel. A centre that is nearer the origin can do no harm.
    static constexpr double remote = 1024;

    const Kernel kernel;
    const RowMatrix left, right;
    std::vector<double> centre, scales;
    std::vector<Index> remote_features;  // of the centre
    double terms = 0;                    // summed per kernel value
    bool sparse_rows = false;
    mutable std::once_flag scanning;
    mutable bool safe_sums = false;
};

// The positions of outliers, which any thread may find.
class Outliers {
public:
    void add(Index position) {
        std::lock_guard lock(mutex_);
        positions.push_back(position);
    }
    // Sums must run in an order that does not depend on the threads.
    void sort() { std::sort(positions.begin(), positions.end()); }

    std::vector<Index> positions;

private:
    std::mutex mutex_;
};

template <class T>
class PanelColumns : public Columns<T> {
public:
    PanelColumns(const PanelGram& gram, Context& context, Span<Index> which)
        : Columns<T>(which.size),
          gram_(gram),
          which_(which.begin(), which.end()),
          depth_(gram.left.depth),
          width_(routines<T>().panel_width),
          count_(ceil_div(which.size, width_)),
          panels_(count_ * width_ * depth_),
          shifts_(count_ * width_) {
        context.parallel_ranges(count_, width_ * (20 + 2.0 * depth_), [&](Index first, Index last) {
            pack(which, first * width_, last * width_);
        });
        const T* shifts = shifts_.data();
        const auto near = [](T shift) { return -shift <= largest_expanded_norm<T>; };
        expanded_ = gram.expandable() && std::all_of(shifts, shifts + which.size, near);
        if (expanded_ && gram.chi_squared()) {
            context.parallel_ranges(count_ * width_, 2.0 * depth_, [&](Index first, Index last) {
                make_harmonic(panels_.data() + first * depth_, (last - first) * depth_);
            });
        }
    }

    void store(Context& context, Span<Index> rows, T* out, Index stride) const override {
        const std::vector<Index> outlying_rows = sweep(
            context, rows, 0, [](Index, Index, Span<Index>) {},
            [&](const Strip<T>& strip, Index row, Index column) {
                gram_.kernel.template strips<T>().store(strip, out + row * stride + column, stride);
            });
        for (Index i : outlying_rows)
            std::copy_n(row_by_pairs(context, rows[i]).data(), this->size, out + i * stride);
        for (Index c : outliers_.positions) {
            const Buffer<double> values = column_by_pairs(context, rows, c);
            for (Index i = 0; i < rows.size; ++i)
                out[i * stride + c] = static_cast<T>(values.data()[i]);
        }
    }

    void apply(Context& context, Span<Index> rows,
               const typename Columns<T>::Products& products) const override {
        const Index targets = products.targets;
        const auto weights_of = [&](Index t) {
            return products.weights + t * products.weight_stride;
        };
        const auto out_of = [&](Index t) { return products.out + t * products.out_stride; };
        std::vector<double> outlying_sums;  // replace what the tiles make of those columns
        for (Index c : outliers_.positions) {
            const Buffer<double> values = column_by_pairs(context, rows, c);
            for (Index t = 0; t < targets; ++t) {
                outlying_sums.push_back(out_of(t)[c] +
                                        dot(weights_of(t), values.data(), rows.size));
            }
        }

        std::vector<T> weights;
        const auto stage_weights = [&](Index first, Index count, Span<Index> left_out) {
            weights.assign(round_up(targets, tile_rows) * count, 0);
            for (Index t = 0; t < targets; ++t) {
                std::copy_n(weights_of(t) + first, count, weights.begin() + t * count);
                for (Index i : left_out) weights[t * count + i] = 0;
            }
        };
        const std::vector<Index> outlying_rows = sweep(
            context, rows, targets, stage_weights, [&](const Strip<T>& strip, Index, Index column) {
                gram_.kernel.template strips<T>().apply(strip, weights.data(), strip.rows, targets,
                                                        products.out + column, products.out_stride);
            });

        for (Index i : outlying_rows) {
            const Buffer<double> values = row_by_pairs(context, rows[i]);
            for (Index t = 0; t < targets; ++t)
                add_scaled(weights_of(t)[i], values.data(), out_of(t), this->size);
        }
        auto sum = outlying_sums.begin();
        for (Index c : outliers_.positions) {
            for (Index t = 0; t < targets; ++t) out_of(t)[c] = *sum++;
        }
    }

private:
    struct Stage {
        Buffer<T> values, shifts;
        // The same rows without their zeros.
        std::vector<T> nonzeros;
        std::vector<Index> starts;
        std::vector<int32_t> features;
        Outliers outliers;
    };

    Buffer<double> row_by_pairs(Context& context, Index row) const {
        context.checkpoint();
        return pairwise_values(context, gram_.kernel, gram_.right, which_, gram_.left, row);
    }

    Buffer<double> column_by_pairs(Context& context, Span<Index> rows, Index c) const {
        context.checkpoint();
        return pairwise_values(context, gram_.kernel, gram_.left, rows, gram_.right, which_[c]);
    }

    static void make_harmonic(T* values, Index count) {
        constexpr T quarter = harmonic_unit / 4, least = quarter / harmonic_cap<T>;
        for (Index i = 0; i < count; ++i) values[i] = quarter / (values[i] + least);
    }

    bool drops_zeros() const { return gram_.sparse_rows && (expanded_ || !gram_.kernel.distance); }

    // Fills columns [first, last), transposing a few at a time to write whole cache lines.
    void pack(Span<Index> which, Index first, Index last) {
        constexpr Index group = 8;
        Buffer<T> staged(group * depth_);
        Buffer<double> scratch(gram_.right.sparse() ? depth_ : 0);
        for (Index column = first; column < last; column += group) {
            for (Index c = 0; c < group; ++c) {
                T* to = staged.data() + c * depth_;
                double own = 0;
                if (column + c + group < which.size)
                    gram_.right.prefetch(which[column + c + group]);
                if (column + c < which.size) {
                    const double* x = gram_.right.dense_row(which[column + c], scratch.data());
                    const PanelGram::Staged row = gram_.stage(x, 1, to);
                    own = row.own;
                    if (row.outlier) outliers_.add(column + c);
                } else {
                    std::fill_n(to, depth_, 0);
                }
                shifts_.data()[column + c] =
                    gram_.kernel.distance || gram_.overlap() ? static_cast<T>(own) : 0;
            }
            T* panel = panels_.data() + column / width_ * width_ * depth_ + column % width_;
            const T* from = staged.data();
            for (Index k = 0; k < depth_; ++k) {
                for (Index c = 0; c < group; ++c) panel[k * width_ + c] = from[c * depth_ + k];
            }
        }
    }

    // `rows` are those of the stage from position `start` on.
    void stage_dense(Context& context, Span<Index> rows, Index start, Stage& stage) const {
        T *values = stage.values.data(), *shifts = stage.shifts.data() + start;
        const Kernel& kernel = gram_.kernel;
        // −‖x − y‖² = 2x·y − ‖x‖² − ‖y‖², and the 2 goes into the rows.
        const double factor = !kernel.distance ? kernel.scale : expanded_ && kernel.squared ? 2 : 1;
        context.parallel_ranges(rows.size, 60 + depth_, [&](Index first, Index last) {
            Buffer<double> scratch(gram_.left.sparse() ? depth_ : 0);
            for (Index i = first; i < last; ++i) {
                if (i + 8 < last) gram_.left.prefetch(rows[i + 8]);
                const double* x = gram_.left.dense_row(rows[i], scratch.data());
                const auto [own, outlier] = gram_.stage(x, factor, values + i * depth_);
                if (outlier) stage.outliers.add(start + i);
                shifts[i] = static_cast<T>(expanded_ || gram_.overlap() ? own : kernel.shift);
                if (expanded_ && gram_.chi_squared()) make_harmonic(values + i * depth_, depth_);
            }
        });
    }

    // A few rows at a time, so that only the non-zeros of the whole block need room.
    void stage_sparse(Context& context, Span<Index> rows, Stage& stage) const {
        constexpr Index step = 96;
        T* values = stage.values.reserve(std::min(step, rows.size) * depth_);
        stage.starts.assign(1, 0);
        Index kept = 0;
        for (Index first = 0; first < rows.size; first += step) {
            const Span<Index> some = rows.part(first, step);
            stage_dense(context, some, first, stage);
            for (const T* x = values; x < values + some.size * depth_; x += depth_) {
                stage.nonzeros.resize(std::max(length(stage.nonzeros), kept + depth_));
                stage.features.resize(stage.nonzeros.size());
                for (Index k = 0; k < depth_; ++k) {
                    stage.nonzeros[kept] = x[k];
                    stage.features[kept] = static_cast<int32_t>(k);
                    kept += x[k] != 0;
                }
                stage.starts.push_back(kept);
            }
        }
    }

    Strip<T> stage_rows(Context& context, Span<Index> rows, Stage& stage) const {
        const Index padded = round_up(rows.size, tile_rows);
        T* shifts = stage.shifts.reserve(padded);
        std::fill(shifts + rows.size, shifts + padded, 0);
        stage.outliers.positions.clear();
        Strip<T> strip{};
        strip.metric = gram_.kernel.metric;
        strip.expanded = expanded_;
        strip.response = gram_.kernel.response();
        strip.shape = gram_.kernel.shape;
        strip.depth = depth_;
        strip.rows = rows.size;
        strip.row_shifts = shifts;
        if (drops_zeros()) {
            stage_sparse(context, rows, stage);
            strip.values = stage.nonzeros.data();
            strip.starts = stage.starts.data();
            strip.features = stage.features.data();
        } else {
            T* values = stage.values.reserve(padded * depth_);
            stage_dense(context, rows, 0, stage);
            std::fill(values + rows.size * depth_, values + padded * depth_, 0);
            strip.values = values;
        }
        stage.outliers.sort();
        return strip;
    }

    // Calls begin(first row, count, outliers among them) for each block of rows, and then
    // use(strip, first row, first column) for each panel. A block stays in L2 while the panels
    // stream past it. Returns the positions of all outliers among the rows.
    template <class Begin, class Use>
    std::vector<Index> sweep(Context& context, Span<Index> rows, Index targets, Begin begin,
                             Use use) const {
        const Index staged_size = drops_zeros() ? 1 + static_cast<Index>(2 * gram_.terms) : depth_;
        const Index row_bytes = sizeof(T) * (staged_size + targets);
        const Index least_chunks = targets < 128 ? 2 : 4;  // each block passes over all the sums
        const Index block = 8 * tile_rows * std::clamp<Index>(8192 / row_bytes, least_chunks, 32);
        Stage stage;
        std::vector<Index> outliers;
        for (Index row = 0; row < rows.size; row += block) {
            context.checkpoint();
            const Strip<T> staged = stage_rows(context, rows.part(row, block), stage);
            begin(row, staged.rows, stage.outliers.positions);
            for (Index i : stage.outliers.positions) outliers.push_back(row + i);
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
        return outliers;
    }

    const PanelGram& gram_;
    const std::vector<Index> which_;
    const Index depth_, width_, count_;
    Buffer<T> panels_, shifts_;
    Outliers outliers_;
    bool expanded_ = false;
};

}  // namespace

GramPtr panel_gram(const Kernel& kernel, const RowMatrix& left, const RowMatrix& right) {
    return std::make_shared<PanelGram>(kernel, left, right);
}

}  // namespace lt
