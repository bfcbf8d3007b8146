"""The C API, for `cimport kmeans_fast`. include/kmeans_fast.h documents it."""

from libc.stdint cimport int32_t, int64_t, uint64_t


cdef extern from "kmeans_fast.h" nogil:
    ctypedef int32_t kmf_status

    enum:
        KMF_API_VERSION

        KMF_OK
        KMF_BAD_ARGUMENT
        KMF_NO_MEMORY
        KMF_OVER_BUDGET
        KMF_CANCELLED
        KMF_NOT_FINITE
        KMF_OVERFLOW
        KMF_UNDERFLOW
        KMF_NEGATIVE_WEIGHT
        KMF_NO_WEIGHT
        KMF_BAD_LABEL

        KMF_FLOAT32
        KMF_FLOAT64
        KMF_FLOAT16
        KMF_UINT8

        KMF_EUCLIDEAN
        KMF_COSINE
        KMF_MANHATTAN
        KMF_MINKOWSKI
        KMF_HAMMING

        KMF_AUTO
        KMF_MEAN
        KMF_MEDIAN
        KMF_MODE
        KMF_MEDOID

    ctypedef struct kmf_matrix:
        const void* data
        int64_t n_rows
        int64_t n_columns
        int64_t row_stride
        int64_t dtype

    ctypedef struct kmf_error:
        int64_t row
        int64_t column
        char message[160]

    ctypedef struct kmf_options:
        int64_t size
        const double* sample_weight
        int64_t n_threads
        int64_t max_memory
        int (*cancel)(void* context) noexcept nogil
        void* cancel_context
        kmf_error* error
        uint64_t seed
        int64_t n_local_trials
        int64_t n_init
        int64_t max_iter
        double tol
        double inertia_tol
        int64_t metric
        double p
        int64_t center

    ctypedef struct kmf_step:
        int64_t n_iter
        int64_t n_moved
        double inertia
        int64_t converged

    ctypedef struct kmf_result:
        int64_t n_iter
        int64_t n_empty
        double inertia
        int64_t converged

    ctypedef struct kmf_stepper
    ctypedef struct kmf_index

    ctypedef struct kmf_api:
        int64_t version
        const char* (*message)(kmf_status status) noexcept nogil
        kmf_status (*assign)(
            const kmf_matrix* X, const kmf_matrix* centers, int32_t* labels, double* distances,
            const kmf_options* options) noexcept nogil
        kmf_status (*nearest)(
            const kmf_matrix* X, const kmf_matrix* centers, int64_t n_nearest, int32_t* indices,
            double* distances, const kmf_options* options) noexcept nogil
        kmf_status (*update_centers)(
            const kmf_matrix* X, const int32_t* labels, int64_t n_clusters, double* centers,
            double* counts, const kmf_options* options) noexcept nogil
        kmf_status (*kmeans_plusplus)(
            const kmf_matrix* X, int64_t n_clusters, int64_t* indices, void* centers,
            const kmf_options* options) noexcept nogil
        kmf_status (*fit)(
            const kmf_matrix* X, int64_t n_clusters, const void* init, void* centers,
            int32_t* labels, kmf_result* result, const kmf_options* options) noexcept nogil
        kmf_status (*stepper_create)(
            const kmf_matrix* X, int64_t n_clusters, const kmf_options* options,
            kmf_stepper** stepper) noexcept nogil
        kmf_status (*stepper_step)(
            kmf_stepper* stepper, void* centers, kmf_step* step) noexcept nogil
        kmf_status (*stepper_finish)(
            kmf_stepper* stepper, void* centers, int32_t* labels, kmf_result* result) noexcept nogil
        void (*stepper_free)(kmf_stepper* stepper) noexcept nogil
        kmf_status (*index_create)(
            const kmf_matrix* centers, const kmf_options* options, kmf_index** index) noexcept nogil
        int64_t (*index_workspace)(const kmf_index* index) noexcept nogil
        kmf_status (*index_query)(
            const kmf_index* index, const kmf_matrix* X, int64_t n_nearest, int32_t* indices,
            double* distances, void* workspace, kmf_error* error) noexcept nogil
        void (*index_free)(kmf_index* index) noexcept nogil

    kmf_options kmf_default_options()
    kmf_matrix kmf_packed(const void* data, int64_t n_rows, int64_t n_columns, int64_t dtype)

cdef extern from "kmeans_fast.h":
    const kmf_api* kmf_import() except NULL
