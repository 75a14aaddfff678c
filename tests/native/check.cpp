// The native core against plain loops, with no Python, so that it can be cross-compiled and
// emulated.
#include <cmath>
#include <cstdio>
#include <random>

#include "../../src/lt/_ext/dual/problem.hpp"
#include "../../src/lt/_ext/engine/kernel.hpp"

using namespace lt;

namespace {

int failures = 0;

void report(const char* what, double error, double limit) {
    const bool passed = error <= limit;
    failures += !passed;
    std::printf("  %-8s %-22s %.1e  %s\n", instruction_set().name, what, error,
                passed ? "ok" : "FAILED");
}

// Unlike std::max, this keeps a NaN.
void raise(double& worst, double error) {
    worst = std::isnan(worst) || worst > error ? worst : error;
}

std::vector<double> normal(Index count, double density = 1) {
    static std::mt19937 random(0);
    std::vector<double> values(count);
    for (double& x : values) {
        x = std::bernoulli_distribution(density)(random) ? std::normal_distribution<>()(random) : 0;
    }
    return values;
}

constexpr double gamma_ = 0.1;
const std::pair<const char*, std::vector<double>> kernels[] = {
    {"gaussian", {gamma_}},
    {"laplacian", {gamma_}},
    {"linear", {}},
    {"polynomial", {3, gamma_, 1}},
    {"sigmoid", {gamma_, 0.5}},
    {"tanimoto", {}},
    {"matern_0.5", {gamma_}},
    {"matern_1.5", {gamma_}},
    {"matern_2.5", {gamma_}},
    {"rational_quadratic", {gamma_, 0.7}},
    {"chi2", {gamma_}},
    {"additive_chi2", {}}};
constexpr int first_chi2 = 10;

Kernel make_kernel(int kernel) { return {kernels[kernel].first, kernels[kernel].second}; }

double reference(int kernel, const double* x, const double* y, Index depth) {
    double product = 0, squares = 0, distance = 0, chi2 = 0;
    for (Index k = 0; k < depth; ++k) {
        product += x[k] * y[k];
        squares += (x[k] - y[k]) * (x[k] - y[k]);
        distance += std::abs(x[k] - y[k]);
        if (x[k] + y[k] > 0) chi2 -= (x[k] - y[k]) * (x[k] - y[k]) / (x[k] + y[k]);
    }
    const double r = std::sqrt(gamma_ * squares), r3 = std::sqrt(3) * r, r5 = std::sqrt(5) * r;
    const double values[] = {std::exp(-gamma_ * squares),
                             std::exp(-gamma_ * distance),
                             product,
                             std::pow(gamma_ * product + 1, 3),
                             std::tanh(gamma_ * product + 0.5),
                             squares + product > 0 ? product / (squares + product) : 1,
                             std::exp(-r),
                             (1 + r3) * std::exp(-r3),
                             (1 + r5 + r5 * r5 / 3) * std::exp(-r5),
                             std::pow(1 + r * r / 1.4, -0.7),
                             std::exp(gamma_ * chi2),
                             chi2};
    return values[kernel];
}

// The largest error of stored blocks and fused products, over every remainder of a tile.
template <class T>
double tile_error(Context& context) {
    double worst = 0;
    for (int kernel = 0; kernel < static_cast<int>(std::size(kernels)); ++kernel) {
        for (Index columns = 1; columns <= 130; ++columns) {
            const Index rows = 1 + columns * 7 % 55, depth = 1 + columns % 19;
            const double density = columns % 2 ? 1 : 0.15;
            auto x = normal(rows * depth, density), y = normal(columns * depth, density),
                 weights = normal(rows);
            if (kernel >= first_chi2) {
                for (double& value : x) value = std::abs(value);
                for (double& value : y) value = std::abs(value);
            }
            const GramPtr gram = kernel_gram(make_kernel(kernel), {rows, depth, x.data()},
                                             {columns, depth, y.data()});
            const auto packed = gram->pack<T>(context, index_range(0, columns));
            std::vector<T> block(rows * columns);
            std::vector<double> sums(columns);
            packed->store(context, index_range(0, rows), block.data(), columns);
            packed->apply(context, index_range(0, rows), {weights.data(), sums.data()});
            for (Index c = 0; c < columns; ++c) {
                for (Index r = 0; r < rows; ++r) {
                    const double value = reference(kernel, &x[r * depth], &y[c * depth], depth);
                    raise(worst, std::abs(block[r * columns + c] - value) / (1 + std::abs(value)));
                    sums[c] -= weights[r] * value;
                }
                raise(worst, std::abs(sums[c]) / rows);
            }
        }
    }
    return worst;
}

// The violation of the optimality conditions by a hinge fit, recomputed from its coefficients.
double hinge_violation(Context& context, Index rows, int groups, bool exact) {
    constexpr Index depth = 4;
    const auto x = normal(rows * depth), noise = normal(rows);
    const RowMatrix matrix{rows, depth, x.data()};
    const GramPtr gram = kernel_gram(make_kernel(0), matrix, matrix);
    const std::vector<Index> all = index_range(0, rows);
    std::vector<double> signs, lower, upper, coef(rows), values(rows);
    for (Index r = 0; r < rows; ++r) {
        signs.push_back(x[r * depth] * x[r * depth + 1] + 0.5 * noise[r] > 0 ? 1 : -1);
        lower.push_back(std::min(10 * signs[r], 0.0));
        upper.push_back(std::max(10 * signs[r], 0.0));
    }
    const Problem problem{gram.get(), all, signs,  lower,       upper,        {},
                          {},         {},  groups, coef.data(), values.data()};
    Options options;
    options.exact = exact;
    Progress progress;
    const Outcome outcome = solve_dual(context, {problem}, options, progress)[0];

    double worst = groups * std::abs(std::accumulate(coef.begin(), coef.end(), 0.0));
    for (Index r = 0; r < rows; ++r) {
        double gradient = problem.linear[r] - outcome.offsets[0];
        for (Index s = 0; s < rows; ++s) {
            gradient -= coef[s] * reference(0, &x[r * depth], &x[s * depth], depth);
        }
        if (coef[r] < problem.upper[r]) raise(worst, gradient);
        if (coef[r] > problem.lower[r]) raise(worst, -gradient);
    }
    return worst;
}

}  // namespace

int main() {
    for (const InstructionSet* set : runnable_instruction_sets()) {
        use_instruction_set(set->name);
        Context context(2);
        report("float64 tiles", tile_error<double>(context), 1e-13);
        report("float32 tiles", tile_error<float>(context), 1e-5);
        report("hinge, with offset", hinge_violation(context, 1500, 1, false), 1e-3);
        report("hinge, without", hinge_violation(context, 1500, 0, false), 1e-3);
        report("hinge, solved exactly", hinge_violation(context, 300, 1, true), 1e-8);
    }
    return failures != 0;
}
