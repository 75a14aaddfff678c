// What the bindings share: checked arrays, and calls that release the GIL but still hear Ctrl-C.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "../engine/gram.hpp"

namespace lt {

namespace py = pybind11;

// An array that came over the network may lie at any address, and is then copied.
template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast |
                                 py::detail::npy_api::NPY_ARRAY_ALIGNED_>;

inline void require(bool condition, const char* message) {
    if (!condition) throw py::value_error(message);
}

// The given indices, checked against `limit`, or all of them.
inline std::vector<Index> checked_indices(const std::optional<Array<Index>>& given, Index limit) {
    if (!given) return index_range(0, limit);
    require(given->ndim() == 1, "row indices must be one-dimensional");
    std::vector<Index> indices(given->data(), given->data() + given->size());
    for (Index i : indices) require(0 <= i && i < limit, "a row index is out of range");
    return indices;
}

template <class T>
Array<T> to_array(Span<T> items) {
    Array<T> array(items.size);  // NumPy's own copy would let go of the GIL
    std::copy(items.begin(), items.end(), array.mutable_data());
    return array;
}

// A RowMatrix that keeps its arrays alive.
struct OwnedRows {
    explicit OwnedRows(Array<double> dense) : values(std::move(dense)) {
        require(values.ndim() == 2 && values.shape(1) > 0,
                "rows must form a matrix with at least one column");
        view = {values.shape(0), values.shape(1), values.data()};
    }

    OwnedRows(Array<double> data, Array<Index> indices, Array<Index> indptr, Index depth)
        : values(std::move(data)), features(std::move(indices)), starts(std::move(indptr)) {
        require(starts.size() > 0 && depth > 0 && values.size() == features.size(),
                "the CSR arrays do not match");
        view = {starts.size() - 1, depth, values.data(), starts.data(), features.data()};
        require(view.starts[0] == 0 && view.starts[view.rows] <= values.size() &&
                    std::is_sorted(view.starts, view.starts + view.rows + 1),
                "the CSR row pointers are invalid");
        for (Index row = 0; row < view.rows; ++row) {
            Index previous = -1;
            view.for_each_nonzero(row, [&](Index feature, double) {
                require(previous < feature && feature < depth,
                        "CSR column indices must ascend and be in range");
                previous = feature;
            });
        }
    }

    Array<double> values;
    Array<Index> features, starts;
    RowMatrix view;
};

inline int threads_for(const Gram& gram, int threads) {
    return gram.traits.thread_safe ? threads : 1;
}

// For calls to Python's C API that may take the GIL. Once the interpreter is exiting, that ends
// the thread by unwinding its stack, which C++ frames do not survive; so it sleeps here instead.
template <class Call>
auto or_sleep(Call call) {
    try {
        return call();
    } catch (...) {
        for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
    }
}

inline py::object call_python(py::handle function, const py::tuple& arguments) {
    PyObject* result =
        or_sleep([&] { return PyObject_CallObject(function.ptr(), arguments.ptr()); });
    if (!result) throw py::error_already_set();
    return py::reinterpret_steal<py::object>(result);
}

// Lets go of the GIL for a scope, or takes it back within such a scope on the same thread.
// pybind11's guards look the thread's state up, which crashes once the interpreter is gone.
class Gil {
public:
    enum State { released, held };
    explicit Gil(State state) : state_(state) { set(state); }
    ~Gil() { set(state_ == held ? released : held); }

private:
    static void set(State state) {
        static thread_local PyThreadState* thread;
        if (state == held) return or_sleep([] { PyEval_RestoreThread(thread); });
        thread = PyEval_SaveThread();
    }
    const State state_;
};

// A visit to Python in the middle of a call. If exiting threads do not unwind, or_sleep cannot hold
// one back, and the pool would go on using its freed stack. So visits end before Python does.
class Visit {
public:
    Visit() { ++under_way_; }
    ~Visit() { --under_way_; }
    bool allowed() const { return !ended_; }

    static void end_all() {
        ended_ = true;
        const Gil gil(Gil::released);
        while (under_way_) system::nap();
    }

private:
    static inline std::atomic<int> under_way_{0};
    static inline std::atomic<bool> ended_{false};
};

// Runs work(context) without the GIL. `report` is called now and then, with it.
template <class Work>
auto without_gil(int threads, Work work, const std::function<void()>& report = {}) {
    Context context(threads, [&] {
        const Visit visit;
        if (!visit.allowed()) return;
        const Gil gil(Gil::held);
        if (PyErr_CheckSignals()) throw py::error_already_set();
        if (report) report();
    });
    const Gil gil(Gil::released);
    return work(context);
}

void bind_entries(py::module_&);
void bind_grams(py::module_&);
void bind_products(py::module_&);
void bind_delegation(py::module_&);
void bind_dual(py::module_&);
void bind_primal(py::module_&);

}  // namespace lt
