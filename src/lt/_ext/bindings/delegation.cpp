// A Gram matrix that hands its large products to Python, which may run them on other machines.
// Blocks, small products and all else come from an ordinary one.
#include "common.hpp"

namespace lt {
namespace {

// Holds the GIL on any thread: unlike `Gil`, also on those of the pool.
class AnyThreadGil {
public:
    ~AnyThreadGil() { PyGILState_Release(state_); }

private:
    const PyGILState_STATE state_ = or_sleep(PyGILState_Ensure);
};

// A Python object that is owned by code which runs without the GIL.
struct Owned {
    ~Owned() {
        if (!object) return;
        const AnyThreadGil gil;
        or_sleep([&] { Py_DECREF(object.release().ptr()); });
    }
    py::object object;
};

template <class T>
class DelegatedColumns;

// `prepare(columns, single)` gives a function of (rows, weights, splits). That starts a product,
// and returns a function to wait a moment with. It gives None until it can give a list: the sums of
// successive ranges of the columns, or nothing if the product has to be computed here after all.
struct DelegatedGram : GramOf<DelegatedGram, DelegatedColumns> {
    DelegatedGram(GramPtr local_, py::function prepare_, double trip_cycles_, double column_cycles_)
        : GramOf(local_->rows, local_->columns),
          local(std::move(local_)),
          prepare(std::move(prepare_)),
          trip_cycles(trip_cycles_),
          column_cycles(column_cycles_) {
        traits = local->traits;
    }

    double diagonal(Index row) const override { return local->diagonal(row); }
    double single_rounding(Index row) const override { return local->single_rounding(row); }

    const GramPtr local;
    const py::function prepare;
    const double trip_cycles, column_cycles;  // what a product must cost, to be handed over
};

template <class T>
class DelegatedColumns : public Columns<T> {
    using Products = typename Columns<T>::Products;
    static constexpr bool single = std::is_same_v<T, float>;

public:
    DelegatedColumns(const DelegatedGram& gram, Context&, Span<Index> which)
        : Columns<T>(which.size), gram_(gram), which_(which.begin(), which.end()) {}

    void store(Context& context, Span<Index> rows, T* out, Index stride) const override {
        local(context).store(context, rows, out, stride);
    }

    void apply(Context& context, Span<Index> rows, const Products& products) const override {
        apply_segments(context, rows, std::vector<Index>{0, rows.size}, products);
    }

    void apply_segments(Context& context, Span<Index> rows, Span<Index> splits,
                        Products products) const override {
        if (rows.size == 0 || this->size == 0) return;
        const double entry = gram_.traits.entry_cost * (single ? 1 : 2);
        const bool pays =
            (entry * rows.size - gram_.column_cycles) * this->size > gram_.trip_cycles;
        if (!(pays && delegate(context, rows, splits, products)))
            local(context).apply_segments(context, rows, splits, products);
    }

private:
    const Columns<T>& local(Context& context) const {
        std::call_once(packing_, [&] { local_ = gram_.local->template pack<T>(context, which_); });
        return *local_;
    }

    // Returns whether the sums came.
    bool delegate(Context& context, Span<Index> rows, Span<Index> splits,
                  const Products& products) const {
        Owned wait;
        start(rows, splits, products, wait.object);
        for (;; context.checkpoint()) {
            const AnyThreadGil gil;
            const py::object pieces = call_python(wait.object, py::tuple());
            if (!pieces.is_none()) return add(pieces, splits.size - 1, products);
        }
    }

    void start(Span<Index> rows, Span<Index> splits, const Products& products,
               py::object& wait) const {
        const AnyThreadGil gil;
        if (!multiply_.object) {
            multiply_.object =
                call_python(gram_.prepare, py::make_tuple(to_array<Index>(which_), single));
        }
        Array<double> weights({products.targets, rows.size});
        for (Index t = 0; t < products.targets; ++t) {
            std::copy_n(products.weights + t * products.weight_stride, rows.size,
                        weights.mutable_data(t));
        }
        wait = call_python(multiply_.object,
                           py::make_tuple(to_array(rows), weights, to_array(splits)));
    }

    bool add(const py::list& pieces, Index segments, const Products& products) const {
        Index first = 0;
        for (const py::handle piece : pieces) {
            const auto sums = or_sleep([&] { return Array<T>::ensure(piece); });
            require(sums && sums.ndim() == 3 && sums.shape(0) == segments &&
                        sums.shape(1) == products.targets && sums.shape(2) <= this->size - first,
                    "a piece of a product has the wrong shape or type");
            const Index width = sums.shape(2);
            for (Index k = 0; k < segments * products.targets; ++k) {
                const T* from = sums.data() + k * width;
                double* to = products.out + k * products.out_stride + first;
                for (Index c = 0; c < width; ++c) to[c] += from[c];
            }
            first += width;
        }
        require(pieces.empty() || first == this->size, "a product lacks some columns");
        return !pieces.empty();
    }

    const DelegatedGram& gram_;
    const std::vector<Index> which_;
    // Each is made when first needed.
    mutable ColumnsPtr<T> local_;
    mutable std::once_flag packing_;
    mutable Owned multiply_;
};

}  // namespace

void bind_delegation(py::module_& module) {
    module.def("delegated",
               [](GramPtr local, py::function prepare, double trip_cycles, double column_cycles) {
                   require(local != nullptr, "a delegated Gram matrix needs a local one");
                   return GramPtr(std::make_shared<DelegatedGram>(
                       std::move(local), std::move(prepare), trip_cycles, column_cycles));
               });
}

}  // namespace lt
