"""Failures in words, for Python and C alike."""

from libc.stdio cimport snprintf

from kmeans_fast cimport (
    KMF_BAD_ARGUMENT, KMF_BAD_LABEL, KMF_CANCELLED, KMF_NEGATIVE_WEIGHT, KMF_NO_MEMORY,
    KMF_NO_WEIGHT, KMF_NOT_FINITE, KMF_OK, KMF_OVER_BUDGET, KMF_OVERFLOW, KMF_UNDERFLOW,
)


cdef const char* status_message(kmf_status status) noexcept nogil:
    if status == KMF_OK:
        return "Success."
    if status == KMF_BAD_ARGUMENT:
        return "An argument is null or out of range."
    if status == KMF_NO_MEMORY:
        return "Could not allocate memory. max_memory lowers what a fit uses."
    if status == KMF_OVER_BUDGET:
        return "max_memory is too small."
    if status == KMF_CANCELLED:
        return "The call was cancelled."
    if status == KMF_NOT_FINITE:
        return "The input contains NaN or infinity."
    if status == KMF_OVERFLOW:
        return "The squared distances in X, or their weighted sum, overflow float64."
    if status == KMF_UNDERFLOW:
        return "The squared distances in X underflow float64. Scale X up."
    if status == KMF_NEGATIVE_WEIGHT:
        return "A weight or count is negative."
    if status == KMF_NO_WEIGHT:
        return "sample_weight is all zeros: at least one weight must be positive."
    if status == KMF_BAD_LABEL:
        return "A label is not the index of a center."
    return "Unknown status."


cdef void describe(const Job* job, kmf_error* error) noexcept nogil:
    cdef char* text = error.message
    cdef size_t size = sizeof(error.message)
    cdef long long row = job.row, column = job.column
    cdef kmf_status status = job.status
    error.row = -1 if status == KMF_OVER_BUDGET else row
    error.column = column
    if status == KMF_BAD_ARGUMENT:
        snprintf(text, size, "%s is null or out of range.", job.argument)
    elif status == KMF_OVER_BUDGET:
        snprintf(text, size, "max_memory=%lld is too small: this fit needs %lld bytes.",
                 <long long>job.max_memory, row)
    elif status == KMF_NOT_FINITE and column >= 0:
        snprintf(text, size, "%s contains NaN or infinity, first at row %lld, column %lld.",
                 job.argument, row, column)
    elif status == KMF_NOT_FINITE:
        snprintf(text, size, "%s contains NaN or infinity, first at row %lld.", job.argument, row)
    elif status == KMF_OVERFLOW and job.argument:
        snprintf(text, size, "The sum of %s overflows float64. Scale it down.", job.argument)
    elif status == KMF_UNDERFLOW and job.argument:
        snprintf(text, size, "The %s differ by too many orders of magnitude.", job.argument)
    elif status == KMF_NO_WEIGHT and job.argument:
        snprintf(text, size, "Every row of X that has weight is all zeros, so has no direction.")
    elif status == KMF_NEGATIVE_WEIGHT:
        snprintf(text, size, "%s is negative at row %lld.", job.argument, row)
    elif status == KMF_BAD_LABEL:
        snprintf(text, size, "labels[%lld] is not the index of a center.", row)
    else:
        snprintf(text, size, "%s", status_message(status))
