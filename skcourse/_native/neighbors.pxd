cdef double norm(const double* gaps, const double* weights, Py_ssize_t n, double p) noexcept nogil
