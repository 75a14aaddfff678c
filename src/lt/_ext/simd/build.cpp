// Compiled once per instruction set, with LT_BUILD naming the build and its namespace.
#include "blocks.hpp"
#include "kernels.hpp"
#include "steps.hpp"

#define LT_QUOTE(name) #name
#define LT_NAME(name) LT_QUOTE(name)

namespace lt::LT_BUILD {

template <class T>
constexpr Routines<T> routines = {panel_width<T>,        stage_row<T>,  combine_rows<T>,
                                  multiply_both_ways<T>, pair_steps<T>, single_steps<T>,
                                  most_urgent<T>};

extern const InstructionSet instruction_set;
const InstructionSet instruction_set = {LT_NAME(LT_BUILD),
                                        routines<float>,
                                        routines<double>,
                                        kernels,
                                        sizeof kernels / sizeof *kernels,
                                        measure,
                                        measure_rows,
                                        add_scaled,
                                        factor,
                                        add_products};

}  // namespace lt::LT_BUILD
