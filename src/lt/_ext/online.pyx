# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""The sequential part of online learning, on one block of rows whose kernel values are at hand.

    f ← shrinks[t] · f − steps[t] · V′(y[t], f(x[t]) + b) · K(x[t], ·)

Each update is pushed at once into f at the rows still to come, so the inner loop is contiguous,
has no reduction, and vectorises.
"""

from libc.math cimport copysign, exp, fabs, pow

cpdef enum Formula:
    SUPPLIED
    SQUARE
    TUBE
    HINGE
    LOGISTIC
    EXPONENTIAL


cdef inline double slope(Formula formula, double parameter, double y, double f) noexcept nogil:
    """The derivative of the loss in f, with the subgradients that lt.losses takes at kinks."""
    cdef double shortfall = 1 - y * f
    if formula == SQUARE:
        return 2 * (f - y)
    if formula == TUBE:
        return 0 if fabs(f - y) <= parameter else copysign(1, f - y)
    if formula == HINGE:
        return 0 if shortfall <= 0 else -y * parameter * pow(shortfall, parameter - 1)
    if formula == LOGISTIC:
        return -y / (1 + exp(y * f))
    return -y * exp(-y * f)


def sweep(
    const double[:, ::1] gram not None,
    const double[::1] y not None,
    const double[::1] steps not None,
    const double[::1] shrinks not None,
    double[::1] values not None,
    double[::1] coef not None,
    double offset,
    double norm_squared,
    bint learn_offset,
    Formula formula,
    double parameter,
    gradient,
):
    """Learn from the rows in order, and return the new offset and ‖f‖².

    `values` comes in as f at each row, and leaves as the prediction made just before that row
    was learned. `coef` receives each row's coefficient as it was born, before any shrinking.
    `gradient(y, f)` is called only if the formula is SUPPLIED.
    """
    cdef Py_ssize_t size = y.shape[0], t, j
    if not (
        size == gram.shape[0] == gram.shape[1] == steps.shape[0] == shrinks.shape[0]
        == values.shape[0] == coef.shape[0]
    ):
        raise ValueError("every array must have one entry for each row of the block")
    cdef double value, shrink, born
    with nogil:
        for t in range(size):
            value, shrink = values[t], shrinks[t]
            values[t] = value + offset
            if formula == SUPPLIED:
                with gil:
                    born = -steps[t] * float(gradient(y[t], values[t]))
            else:
                born = -steps[t] * slope(formula, parameter, y[t], values[t])
            coef[t] = born
            norm_squared *= shrink * shrink
            norm_squared += born * (2 * shrink * value + born * gram[t, t])
            if learn_offset:
                offset += born
            for j in range(t + 1, size):
                values[j] = shrink * values[j] + born * gram[t, j]
    return offset, norm_squared
