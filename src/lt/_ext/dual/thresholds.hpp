// The numbers that steer the dual solver's rounds.
#pragma once

#include <algorithm>

#include "../simd/routines.hpp"

namespace lt::tuned {

// Storing a whole kernel matrix.
constexpr Index small_problem = 96;   // rows; packing them again and again costs more than storing
constexpr Index rows_per_sharer = 8;  // with more problems than that, each value is often read
constexpr double costly_entry = 4;    // cycles; a cheaper value is computed as fast as it is read
constexpr double descent_passes =
    1000;  // over the rows; as much as descent on weights tends to cost

// Working sets.
constexpr double cached_entry = 8;    // cycles; a cheaper value is computed as fast as it is cached
constexpr double cache_share = 0.8;   // of the budget, if rows are cached; the block has the rest
constexpr double block_share = 0.8;   // of the budget otherwise; few blocks grow so large
constexpr double least_set = 64;      // a smaller one gains too little in a round
constexpr double largest_set = 8192;  // a block costs the square of this to fill
constexpr double most_kept = 0.875;   // of the largest set; more free variables leave no room
constexpr double crowded_kept = 0.6;  // if they cannot all stay, more should change in a round
constexpr double linear_set = 128, linear_set_per_feature = 4;  // more is mostly null space
constexpr Index least_fresh = 128, most_fresh = 1024;  // many problems have few support vectors
constexpr double fresh_by_support = 0.25;  // a round passes over all rows, so many should move
constexpr double clear_violation = 0.06;   // of the worst; the very worst tend to be alike
constexpr double easy_steps = 1, hard_steps = 2;  // a variable; with few, most of a block is unread
constexpr double easy_free = 0.3;  // of the support; with fewer free, bounds explain the few steps
constexpr double easy_growth = 1.5;   // of the first violation; past it, moves disturb each other
constexpr double easy_halving = 1.5;  // steps a support vector, in which the violation must halve
constexpr Index easy_fresh = 512;     // all of a set, while free variables are not kept
constexpr Index least_opening = 192;  // up to here, the usual first round is as cheap
constexpr Index largest_opening = 2048;  // beyond it, steps over every variable cost too much
constexpr Index opening_steps = 2;       // per variable; a harder problem is better off in rounds

// How far a round goes: as shares of its goal, and of the violation that it starts from.
constexpr double opening_aim = 0.8, round_aim = 0.9;  // just past the goal, to save a round
constexpr double single_aim = 0.9;         // so that float32 errors seldom fail the verification
constexpr double partial_reduction = 0.2;  // rows outside the set would undo any more
constexpr double single_reduction = 1e-3, full_reduction = 1e-5;  // a block's gradient drifts
constexpr Index long_round = 10;      // steps a variable, after which a smaller set is worth making
constexpr double mostly_free = 0.75;  // of the set; with more, no set is much smaller
constexpr int idle_rounds = 2;        // sets are random, so one round without a move proves little

// Batches.
constexpr Index vast = 60'000;  // active rows, over which a pass costs far more than a set's steps
constexpr double overflowing = 1.5;  // free variables over the largest set; sets then gain little
constexpr Index first_batch = 1000;  // new variables; they grow with the support,
constexpr Index batch_fresh = 5000, rows_per_batch_fresh = 20;  // up to the larger of these
constexpr Index batch_kept = 2;    // free variables for each new one; more make its rounds long
constexpr Index batch_moves = 10;  // a variable; by then the other rows should have their say
constexpr double batch_clear_violation = 0.02;  // mild violators balance the others within a batch
constexpr double batch_reduction = 0.3;         // a batch that is solved further overshoots

// The small rounds within a batch.
constexpr Index inner_fresh = 600;  // their products are short, so a large block does not pay
constexpr double inner_kept = 300, inner_kept_per_move = 0.02;  // a slow batch needs more at once
constexpr double inner_clear_violation = 0.2;  // a batch is a varied choice already
constexpr double inner_aim = 0.6;  // of the batch's target, since the next round undoes some

// Newton steps.
constexpr double least_newton_share = 0.5, most_newton_share = 16;  // of coordinate steps' time
constexpr Index largest_newton = 3000;  // free variables; a step cannot be cut short
constexpr Index largest_finish = 256;   // beyond it, a last factorisation costs more than the fit
constexpr double finish_reduction = 3e-3;  // by then it is usually plain which variables are free

// Exact solves.
constexpr double exact_aim = 1e-6;    // of tol, so that the answer does not depend on the path
constexpr double least_goal = 1e-12;  // float64 resolves little below it
constexpr double exact_goal(double tol) {
    return std::min(tol, std::max(exact_aim * tol, least_goal));
}
constexpr Index polish_steps = 20'000, polish_steps_per_variable = 100;  // tol is already met
constexpr int polish_rounds = 40;  // likewise, where rounds take few steps

// Solves in units of the margin.
constexpr Index margin_steps = 1'000'000, margin_steps_per_row = 100;  // spent looking for one
constexpr double margin_noise = 20;  // times the rounding of a gradient; no margin shows below it

// Sleep.
constexpr Index least_to_sleep = 128;  // active rows; fewer cost little to update
constexpr double sleep_margin = 0.4;   // of the violation; a row this far inside seldom returns
constexpr double most_staying = 0.85;  // of the rows; a smaller cut does not repay repacking
constexpr double wake_gain = 100;      // waking early shows a wrong guess before much rests on it

// Rounding.
constexpr Index few_active = 2;  // rows per variable of the set, for which float64 is cheap
constexpr double single_error = 0x1p-22;      // of a kernel value: a few float32 roundings
constexpr double single_error_matters = 0.1;  // of tol; less fits in what single_aim leaves
constexpr double near_single_error = 100;     // a violation within this factor may be rounding
constexpr double least_gain = 0.8;            // of the best violation; less of a fall may be chance
constexpr int fruitless_rounds = 25;          // the violation does not fall in every round
constexpr Index single_step_divisor = 4;      // leaves most of the step limit to float64
constexpr double hopeless_error = 0.1;        // of the linear term; float32 has lost the problem
constexpr int single_checks = 6;              // each costs a float64 pass
constexpr double drift_matters = 0.01;        // of tol; less is not worth a pass
constexpr int drift_checks = 8;  // fresh values differ by the noise again, so checks must end

}  // namespace lt::tuned
