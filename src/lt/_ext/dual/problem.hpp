// The problem behind every SVM:
//
//     min ½ cᵀ(K + diag(shift))c − linearᵀc   subject to   lower ≤ c ≤ upper,
//
// with the sum of c over each group held at its starting value. Variable v belongs to row
// v mod n, so a regression has two variables a row. The multiplier of a group is its offset.
#pragma once

#include "../engine/gram.hpp"

namespace lt {

struct Problem {
    GramPtr gram;
    std::vector<Index> rows;  // n rows of the Gram matrix
    std::vector<double> linear, lower, upper;
    std::vector<double> start;  // feasible
    std::vector<double> shift;  // or empty
    std::vector<uint8_t> group;
    int groups = 0;  // 0, 1 or 2; with none there is no constraint on any sum

    Index row_count() const { return length(rows); }
    Index size() const { return length(linear); }
    Index row_of(Index variable) const {
        return variable < row_count() ? variable : variable - row_count();
    }
    double shift_of(Index variable) const { return shift.empty() ? 0 : shift[variable]; }
};

struct Options {
    double tol = 1e-3;
    Index max_steps = -1;  // negative for a default that only a stalled solve reaches
    Clock::time_point deadline = Clock::time_point::max();
    double budget_bytes = 200e6;  // for kernel values, in each problem
    bool shrinking = true;
    bool exact = false;           // work in float64, go far past `tol`, and end with a Newton step
    bool exact_objective = true;  // else it rests on float32 values, which saves a pass
};

enum class Status { converged, max_iter, max_time, stalled, imprecise, unbounded, overflow };

struct Solution {
    std::vector<double> coef;    // by variable
    std::vector<double> values;  // Kc by row; to float32 accuracy where a row is firmly at a bound
    double offsets[2] = {0, 0};
    double objective = 0;  // of the dual, negated: a lower bound on the primal minimum
    double gap = 0;
    double violation = 0;
    Index steps = 0;
    Status status = Status::converged;
};

// Written by solvers, read by whoever shows progress.
struct Progress {
    std::atomic<Index> steps{0};
    std::atomic<double> violation{infinite};
};

// Solves independent problems side by side.
std::vector<Solution> solve_dual(Context&, std::vector<Problem>, const Options&, Progress&);

}  // namespace lt
