// The boundary between portable code and the routines that are compiled once per instruction set.
// Only plain data crosses it: an inline function or a std template shared with those builds could
// be merged by the linker, and hand the baseline an AVX copy.
#pragma once

#include <stdint.h>

#define LT_INLINE static inline __attribute__((always_inline))

namespace lt {

using Index = int64_t;

// Rows of a register tile. Staged rows and weights are padded with zeros to a multiple of this.
constexpr Index tile_rows = 6;

// A kernel value is formula(row shift + column shift + Σ over features of metric(x, y)).
enum class Metric;

// How a formula of a distance answers a small absolute error in its argument.
enum class Response {
    exponential,  // 2^t: in proportion, and not at all far below zero
    smooth,       // at most in proportion
    rough         // out of proportion near zero, so close rows need their differences taken
};

// An expanded chi-squared term is 4xy / (x + y), which is harmonic_unit / (u + v) for features that
// are staged as u = harmonic_unit / 4x. The unit and the cap keep products of several u in range.
constexpr double harmonic_unit = 0x1p-20;
template <class T>
constexpr T harmonic_cap = sizeof(T) == 4 ? 0x1p29 : 0x1p100;

// Some staged rows against one panel: `panel_width` columns, stored feature by feature.
template <class T>
struct Strip {
    Metric metric;
    bool expanded;      // whether the rows' and columns' own terms of a distance are in the shifts
    Response response;  // of the formula
    double shape;       // of the formula
    Index depth;        // features
    Index rows;
    const T* values;          // rows × depth, or the non-zeros if `starts` is set
    const Index* starts;      // where each row's non-zeros begin (for sums of products only)
    const int32_t* features;  // the feature of each non-zero
    const T* row_shifts;
    Index columns;  // at most panel_width
    const T* panel;
    const T* column_shifts;
};

template <class T>
struct StripRoutines {
    // Writes the strip's kernel values to out[row · stride + column].
    void (*store)(const Strip<T>&, T* out, Index stride);
    // out[t · out_stride + column] += Σ over rows of weights[t · weight_stride + row] · value.
    void (*apply)(const Strip<T>&, const T* weights, Index weight_stride, Index targets,
                  double* out, Index out_stride);
};

// The routines that have one formula compiled into them.
struct Formula {
    StripRoutines<float> single;
    StripRoutines<double> twice;
    void (*transform)(double shape, double* values, Index count);
    Response response;
};

// K(x, y) = formula(shift + scale · Σ metric(x_k, y_k)). A distance has no shift.
struct Constants {
    double scale = 1, shift = 0;
    double shape = 0;             // the formula's own parameter
    const char* fault = nullptr;  // why the parameters are refused
};

struct KernelEntry {
    const char* name;
    Metric metric;
    Formula formula;
    // A float32 value's relative error, from the absolute errors that rounding the features and
    // summing over them leave in the formula's argument. All are in units of 2⁻²⁴.
    double (*rounding)(double staging, double summing);
    Index parameter_count;
    Constants (*constants)(const double* parameters);
};

// A working set of the dual problem. Arrays of T are padded to `stride`, a whole number of
// vectors; padding may neither rise nor fall.
template <class T>
struct Subproblem {
    Index stride;
    const T* const* rows;  // of kernel values; null where not yet computed
    const T* diagonal;
    T* gradient;
    T* rise_mask;  // 0 where the coefficient may rise, else −∞
    T* fall_mask;  // 0 where it may fall, else +∞
    double* coef;
    const double* lower;
    const double* upper;
    T least_diagonal;   // in size, leaving out zeros
    double relaxation;  // multiplies the exact step; any value in (0, 2) still descends
};

struct Steps {
    Index taken;
    Index missing_row;  // the one that the next step needs, or else −1
};

template <class T>
struct Routines {
    Index panel_width;

    // out = factor · scales · (x − centre), feature by feature; returns ‖out‖².
    double (*stage_row)(const double* x, const double* centre, const double* scales, double factor,
                        Index depth, T* out);

    // out += weightsᵀ · block, for a stored block.
    void (*combine_rows)(const T* block, Index stride, Index rows, Index columns,
                         const double* weights, double* out);
    // The same, and row_out += block · column_weights, in one pass over the block.
    void (*multiply_both_ways)(const T* block, Index stride, Index rows, Index columns,
                               const T* row_weights, const T* column_weights, double* row_out,
                               double* column_out);

    // Each steps until the violation is at most `target` or `max_steps` are taken.
    // Pair steps keep Σ coef; single steps do not.
    Steps (*pair_steps)(const Subproblem<T>&, double target, Index max_steps);
    Steps (*single_steps)(const Subproblem<T>&, double target, Index max_steps);
    // Where sign · (gradient + mask) + penalty is largest; −1 if it is −∞ everywhere.
    Index (*most_urgent)(const T* gradient, const T* mask, T sign, const T* penalty, Index stride);
};

struct InstructionSet {
    const char* name;
    Routines<float> single;
    Routines<double> twice;
    const KernelEntry* kernels;  // in the same order in every build
    Index kernel_count;

    double (*measure)(Metric, const double* x, const double* y, Index depth);
    // The same for each row of a C-ordered matrix that `rows` selects.
    void (*measure_rows)(Metric, const double* matrix, const Index* rows, Index count,
                         const double* y, Index depth, double* out);
    void (*add_scaled)(double scale, const double* x, double* y, Index count);
    // Overwrites the upper triangle with U, where A = UᵀU; false if A is not positive definite.
    // The stride is a multiple of the panel width, with `tile_rows` spare rows of zeros below.
    bool (*factor)(double* matrix, Index size, Index stride);
    // Adds leftᵀ · right to the upper triangle of a matrix that is laid out as for `factor`. Both
    // have `count` rows of the same stride.
    void (*add_products)(const double* left, const double* right, Index count, double* matrix,
                         Index size, Index stride);
};

}  // namespace lt
