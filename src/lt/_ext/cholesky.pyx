# cython: language_level=3, boundscheck=False, wraparound=False
"""Sums of products and their Cholesky factor, in place on the lower triangle of a C-ordered matrix.

It goes tile by tile, with 64-bit offsets: single calls to OpenBLAS crash from 16,000 rows on, and
cannot be interrupted. The upper triangle is never read or written, so its pages stay untouched.
To Fortran, our lower triangle is an upper one.
"""

from cpython.exc cimport PyErr_CheckSignals
from scipy.linalg.cython_blas cimport dgemm, dsyrk, dtrsm, sgemm, ssyrk, strsm
from scipy.linalg.cython_lapack cimport dpotrf, spotrf

ctypedef fused real:
    float
    double


cdef int check_square(real[:, ::1] matrix, Py_ssize_t tile) except -1:
    if matrix.shape[0] != matrix.shape[1] or matrix.shape[0] >= 2**31:
        raise ValueError("the matrix must be square, with fewer than 2**31 rows")
    if not 1 <= tile <= 2**15:
        raise ValueError("tile must be between 1 and 2**15")
    return 0


def add_products(double[:, ::1] matrix not None, double[:, ::1] rows not None,
                 Py_ssize_t tile=4096):
    """Add ``rowsᵀ · rows`` to the lower triangle."""
    check_square(matrix, tile)
    if rows.shape[1] != matrix.shape[0] or rows.shape[0] >= 2**31:
        raise ValueError("each row must have one entry for each row of the matrix")
    cdef Py_ssize_t size = matrix.shape[0], i
    cdef int stride = <int>size, count = <int>rows.shape[0], height, before
    cdef double one = 1
    if count == 0:
        return
    for i in range(0, size, tile):
        height, before = <int>min(tile, size - i), <int>i
        with nogil:
            dgemm("N", "T", &before, &height, &count, &one, &rows[0, 0], &stride,
                  &rows[0, i], &stride, &one, &matrix[i, 0], &stride)
            dsyrk("U", "N", &height, &count, &one, &rows[0, i], &stride, &one,
                  &matrix[i, i], &stride)
        PyErr_CheckSignals()


def factor(real[:, ::1] matrix not None, Py_ssize_t tile=1024):
    """Overwrite the lower triangle with L, where matrix = L Lᵀ; False if it is not definite."""
    check_square(matrix, tile)
    cdef Py_ssize_t size = matrix.shape[0], k, i, j
    cdef int stride = <int>size, pivots, rows, columns, info = 0
    cdef real one = 1, minus_one = -1
    if real is float:
        gemm, syrk, trsm, potrf = sgemm, ssyrk, strsm, spotrf
    else:
        gemm, syrk, trsm, potrf = dgemm, dsyrk, dtrsm, dpotrf
    for k in range(0, size, tile):
        pivots = <int>min(tile, size - k)
        with nogil:
            potrf("U", &pivots, &matrix[k, k], &stride, &info)
        if info:
            return False
        for i in range(k + tile, size, tile):
            rows = <int>min(tile, size - i)
            with nogil:
                trsm("L", "U", "T", "N", &pivots, &rows, &one, &matrix[k, k], &stride,
                     &matrix[i, k], &stride)
                syrk("U", "T", &rows, &pivots, &minus_one, &matrix[i, k], &stride, &one,
                     &matrix[i, i], &stride)
            PyErr_CheckSignals()
            columns = <int>tile
            for j in range(k + tile, i, tile):
                with nogil:
                    gemm("T", "N", &columns, &rows, &pivots, &minus_one, &matrix[j, k], &stride,
                         &matrix[i, k], &stride, &one, &matrix[i, j], &stride)
                PyErr_CheckSignals()
    return True


def solve(real[:, ::1] lower not None, real[:, ::1] vectors not None, Py_ssize_t tile=1024):
    """Overwrite each row b of `vectors` with the x for which L Lᵀ x = b."""
    check_square(lower, tile)
    if vectors.shape[1] != lower.shape[0] or vectors.shape[0] >= 2**31:
        raise ValueError("each vector must have one entry for each row of the factor")
    cdef Py_ssize_t size = lower.shape[0], i
    cdef int stride = <int>size, count = <int>vectors.shape[0], rows, before
    cdef real one = 1, minus_one = -1
    if real is float:
        gemm, trsm = sgemm, strsm
    else:
        gemm, trsm = dgemm, dtrsm
    if count == 0:
        return
    for i in range(0, size, tile):
        rows, before = <int>min(tile, size - i), <int>i
        with nogil:
            gemm("T", "N", &rows, &count, &before, &minus_one, &lower[i, 0], &stride,
                 &vectors[0, 0], &stride, &one, &vectors[0, i], &stride)
            trsm("L", "U", "T", "N", &rows, &count, &one, &lower[i, i], &stride,
                 &vectors[0, i], &stride)
        PyErr_CheckSignals()
    for i in reversed(range(0, size, tile)):
        rows, before = <int>min(tile, size - i), <int>i
        with nogil:
            trsm("L", "U", "N", "N", &rows, &count, &one, &lower[i, i], &stride,
                 &vectors[0, i], &stride)
            gemm("N", "N", &before, &count, &rows, &minus_one, &lower[i, 0], &stride,
                 &vectors[0, i], &stride, &one, &vectors[0, 0], &stride)
        PyErr_CheckSignals()
