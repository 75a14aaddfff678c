// Chooses among the builds of the vector routines.
#pragma once

#include <string>
#include <type_traits>
#include <vector>

#include "metrics.hpp"

namespace lt {

// The builds that this processor can run, best last.
const std::vector<const InstructionSet*>& runnable_instruction_sets();
const InstructionSet& instruction_set();
// Not to be called while any work is under way: panels depend on the vector width.
void use_instruction_set(const std::string& name);

template <class T>
const Routines<T>& routines() {
    if constexpr (std::is_same_v<T, float>) {
        return instruction_set().single;
    } else {
        return instruction_set().twice;
    }
}

inline double dot(const double* x, const double* y, Index count) {
    return instruction_set().measure(Metric::product, x, y, count);
}

inline void add_scaled(double scale, const double* x, double* y, Index count) {
    instruction_set().add_scaled(scale, x, y, count);
}

}  // namespace lt
