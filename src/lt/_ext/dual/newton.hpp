// A Newton step on the free variables, which crosses the narrow valleys where coordinate descent
// crawls (large C, kernels of low rank) and makes the answer to a small problem exact.
#pragma once

#include "../engine/context.hpp"

namespace lt {

class NewtonStep {
public:
    explicit NewtonStep(Index size);

    // Processor cycles, roughly, if no bound gets in the way.
    static double cost(double size) { return 2e3 + size * size * (12 + size / 24); }

    // Minimises over the variables, holding each at a bound from when it meets one. `rounding` is
    // the relative error of the Hessian's entries. Returns the cycles spent, roughly.
    double take(Context&, const std::function<void()>& fill_hessian, double rounding, int groups);

    double* hessian_row(Index i) { return factor_.data() + i * stride_; }  // upper triangle

    std::vector<double> gradient, coef, lower, upper;
    std::vector<uint8_t> group;

private:
    bool factorise(const std::function<void()>& fill_hessian, double rounding);
    void whiten(std::vector<double>& vector, Index first_nonzero);
    void unwhiten(std::vector<double>& vector);
    void constrain(std::vector<double> normal, Index first_nonzero);
    void centre(std::vector<double>& vector, int groups) const;

    const Index size_, stride_;
    Buffer<double> factor_;
    std::vector<bool> held_;
    std::vector<std::vector<double>> normals_;  // of the constraints: whitened, orthonormal
    std::vector<double> remaining_;             // the whitened step still to go
};

}  // namespace lt
