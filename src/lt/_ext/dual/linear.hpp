// Dual coordinate descent for the linear kernel (Hsieh, Chang, Lin, Keerthi and Sundararajan,
// 2008): with the weight vector at hand, a step costs one row's non-zeros.
#pragma once

#include "../engine/row_matrix.hpp"
#include "state.hpp"

namespace lt {

// Moves the coefficients to near the optimum, leaving them feasible; the state's function values
// are not kept up. The working-set solver takes over the slow tail. At most one group.
void descend_linear(State&, Context&, const RowMatrix&);

}  // namespace lt
