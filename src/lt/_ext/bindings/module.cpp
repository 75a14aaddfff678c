#include "common.hpp"

// threadpoolctl finds the library by these two symbols. Zero means no limit.
static std::atomic<int> thread_limit{0};
extern "C" {
PYBIND11_EXPORT int lt_get_thread_limit() { return thread_limit; }
PYBIND11_EXPORT void lt_set_thread_limit(int limit) { thread_limit = limit; }
}

PYBIND11_MODULE(_ltcore, module) {
    using namespace lt;
    py::register_local_exception_translator([](std::exception_ptr failure) {
        try {
            if (failure) std::rethrow_exception(failure);
        } catch (const std::bad_alloc&) {
            PyErr_SetString(PyExc_MemoryError,
                            "lt ran out of memory for kernel values or a solver's work space. "
                            "Lower cache_size or n_jobs, or use fewer rows or features.");
        }
    });
    if (!system::exiting_threads_unwind) {
        py::module_::import("atexit").attr("register")(py::cpp_function(Visit::end_all));
    }
    module.def("thread_limit", lt_get_thread_limit);
    module.def("instruction_set", [] { return instruction_set().name; });
    module.def("use_instruction_set", use_instruction_set);
    module.def("runnable_instruction_sets", [] {
        std::vector<std::string> names;
        for (const InstructionSet* set : runnable_instruction_sets()) names.push_back(set->name);
        return names;
    });
#ifdef __clang__
    module.attr("compiler") = __VERSION__;
#else
    module.attr("compiler") = "GCC " __VERSION__;
#endif
    bind_entries(module);
    bind_grams(module);
    bind_products(module);
    bind_delegation(module);
    bind_dual(module);
    bind_primal(module);
}
