// What the bindings share: checked arrays, and calls that release the GIL but still hear Ctrl-C.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "../engine/gram.hpp"

namespace lt {

namespace py = pybind11;

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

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
    return Array<T>(items.size, items.data);
}

inline int threads_for(const Gram& gram, int threads) {
    return gram.traits.thread_safe ? threads : 1;
}

// Runs work(context) without the GIL. `report` is called now and then, with it.
template <class Work>
auto without_gil(int threads, Work work, const std::function<void()>& report = {}) {
    Context context(threads, [&] {
        py::gil_scoped_acquire gil;
        if (PyErr_CheckSignals()) throw py::error_already_set();
        if (report) report();
    });
    py::gil_scoped_release released;
    return work(context);
}

void bind_grams(py::module_&);
void bind_products(py::module_&);
void bind_dual(py::module_&);

}  // namespace lt
