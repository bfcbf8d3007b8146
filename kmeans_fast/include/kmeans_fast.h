/* The C API of kmeans_fast: a table of functions that the installed Python package provides.
 *
 * Include Python.h first in the one file that calls kmf_import(). Any other file needs only this
 * header and the table's address. There is nothing to link, and no function needs the GIL.
 */
#ifndef KMEANS_FAST_H
#define KMEANS_FAST_H

#include <stddef.h>
#include <stdint.h>

/* The table and the options only ever grow at their ends, and each addition raises the version. */
#define KMF_API_VERSION 1

/* Define this to the version that your code needs. It then runs on that and any later one. */
#ifndef KMF_TARGET_VERSION
#define KMF_TARGET_VERSION 1
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t kmf_status;
enum {
    KMF_OK = 0,
    KMF_BAD_ARGUMENT = 1, /* a null pointer, or a size, dtype, alignment or option out of range */
    KMF_NO_MEMORY = 2,
    KMF_OVER_BUDGET = 3,  /* max_memory is less than the job needs */
    KMF_CANCELLED = 4,
    KMF_NOT_FINITE = 5,
    KMF_OVERFLOW = 6,     /* squared distances or weights that float64 cannot hold */
    KMF_UNDERFLOW = 7,
    KMF_NEGATIVE_WEIGHT = 8,
    KMF_NO_WEIGHT = 9,
    KMF_BAD_LABEL = 10
};

enum { KMF_FLOAT32 = 0, KMF_FLOAT64 = 1, KMF_FLOAT16 = 2, KMF_UINT8 = 3 };

enum { KMF_EUCLIDEAN = 0, KMF_COSINE = 1, KMF_MANHATTAN = 2, KMF_MINKOWSKI = 3, KMF_HAMMING = 4 };
enum { KMF_AUTO = 0, KMF_MEAN = 1, KMF_MEDIAN = 2, KMF_MODE = 3, KMF_MEDOID = 4 };

/* Rows of contiguous, aligned values. Never written to. Centers are float32 or float64. */
typedef struct kmf_matrix {
    const void *data;
    int64_t n_rows;
    int64_t n_columns;
    int64_t row_stride; /* in bytes; may be negative, but not 0 */
    int64_t dtype;
} kmf_matrix;

/* Where a failure lay. */
typedef struct kmf_error {
    int64_t row;       /* of the bad value, or -1 */
    int64_t column;    /* or -1 */
    char message[160]; /* names the argument and the cause */
} kmf_error;

/* Start from kmf_default_options(). Functions ignore the fields that do not concern them, and take
 * NULL for all defaults. Fields mean what the arguments of kmeans_fast.kmeans do. */
typedef struct kmf_options {
    int64_t size;                /* of this struct, as your header has it */
    const double *sample_weight; /* one for each row, or NULL */
    int64_t n_threads;           /* 0 for the default */
    int64_t max_memory;          /* 0 for the default */
    /* Asked on the calling thread, about ten times a second. Not 0 ends the call. */
    int (*cancel)(void *context);
    void *cancel_context;
    kmf_error *error;            /* filled in on failure, unless NULL */
    uint64_t seed;               /* as an int random_state */
    int64_t n_local_trials;      /* 0 for the default */
    int64_t n_init;
    int64_t max_iter;
    double tol;
    double inertia_tol;
    int64_t metric;
    double p;
    int64_t center;
} kmf_options;

typedef struct kmf_step {
    int64_t n_iter;
    int64_t n_moved;
    double inertia;
    int64_t converged; /* by the options' tol and inertia_tol, or because no row moved */
} kmf_step;

typedef struct kmf_result {
    int64_t n_iter;
    int64_t n_empty;   /* clusters, if there are too few distinct rows */
    double inertia;
    int64_t converged;
} kmf_result;

typedef struct kmf_stepper kmf_stepper;
typedef struct kmf_index kmf_index;

/* Centers that a function writes, or takes as a plain pointer, are n_clusters packed rows: float32
 * if X is, otherwise float64. A call that fails may have written to its outputs. */
typedef struct kmf_api {
    int64_t version;

    /* A constant description of a status. */
    const char *(*message)(kmf_status status);

    /* Each row's nearest center and, unless `distances` is NULL, its unsquared distance. */
    kmf_status (*assign)(const kmf_matrix *X, const kmf_matrix *centers, int32_t *labels,
                         double *distances, const kmf_options *options);

    /* The n_nearest centers of each row, nearest first. Both outputs are n_rows by n_nearest. */
    kmf_status (*nearest)(const kmf_matrix *X, const kmf_matrix *centers, int64_t n_nearest,
                          int32_t *indices, double *distances, const kmf_options *options);

    /* Adds rows to float64 running means and their weights, in place. A failure changes neither. */
    kmf_status (*update_centers)(const kmf_matrix *X, const int32_t *labels, int64_t n_clusters,
                                 double *centers, double *counts, const kmf_options *options);

    /* The rows that greedy k-means++ chooses and, unless `centers` is NULL, their values. If
     * distinct rows run out, the first is repeated. */
    kmf_status (*kmeans_plusplus)(const kmf_matrix *X, int64_t n_clusters, int64_t *indices,
                                  void *centers, const kmf_options *options);

    /* A whole fit, once from `init`, or n_init times from k-means++ if that is NULL. It is
     * Python's with refine=False. */
    kmf_status (*fit)(const kmf_matrix *X, int64_t n_clusters, const void *init, void *centers,
                      int32_t *labels, kmf_result *result, const kmf_options *options);

    /* A stepper is for callers who own their loop, one thread at a time. X's data and whatever the
     * options point to must outlive it. After any failure but KMF_BAD_ARGUMENT, only free it. */
    kmf_status (*stepper_create)(const kmf_matrix *X, int64_t n_clusters,
                                 const kmf_options *options, kmf_stepper **stepper);
    /* One iteration: assigns the rows to `centers`, whatever they are now, and replaces those by
     * their clusters' centers. */
    kmf_status (*stepper_step)(kmf_stepper *stepper, void *centers, kmf_step *step);
    /* Labels the rows, moving any center that would be empty. The next step begins a new start. */
    kmf_status (*stepper_finish)(kmf_stepper *stepper, void *centers, int32_t *labels,
                                 kmf_result *result);
    void (*stepper_free)(kmf_stepper *stepper);

    /* An index is a copy of some centers, prepared for many small queries. Any number of threads
     * can query it at once, each with its own workspace of index_workspace() bytes. */
    kmf_status (*index_create)(const kmf_matrix *centers, const kmf_options *options,
                               kmf_index **index);
    int64_t (*index_workspace)(const kmf_index *index);
    /* Like `nearest`, on the calling thread alone and without allocating. `distances` may be NULL
     * if n_nearest is 1, and `error` may be NULL. */
    kmf_status (*index_query)(const kmf_index *index, const kmf_matrix *X, int64_t n_nearest,
                              int32_t *indices, double *distances, void *workspace,
                              kmf_error *error);
    void (*index_free)(kmf_index *index);

    /* Later versions add their functions here, under #if KMF_TARGET_VERSION >= their number. */
} kmf_api;

static inline kmf_options kmf_default_options(void) {
    kmf_options options = {sizeof(kmf_options), NULL, 0, 0, NULL, NULL, NULL, 0, 0, 1, 300, 1e-4, 0,
                           KMF_EUCLIDEAN, 2, KMF_AUTO};
    return options;
}

/* A matrix whose rows follow each other without gaps. */
static inline kmf_matrix kmf_packed(const void *data, int64_t n_rows, int64_t n_columns,
                                    int64_t dtype) {
    int64_t size = dtype == KMF_FLOAT64 ? 8 : dtype == KMF_FLOAT32 ? 4 : dtype == KMF_FLOAT16 ? 2 : 1;
    kmf_matrix matrix = {data, n_rows, n_columns, n_columns * size, dtype};
    return matrix;
}

#ifdef Py_PYTHON_H
/* Call once, holding the GIL. Returns the table, which lasts as long as the process, or NULL with
 * an exception set. */
static inline const kmf_api *kmf_import(void) {
    const kmf_api *api = NULL;
    PyObject *module = PyImport_ImportModule("kmeans_fast._core.capi");
    PyObject *capsule = module ? PyObject_GetAttrString(module, "table") : NULL;
    if (capsule) api = (const kmf_api *)PyCapsule_GetPointer(capsule, "kmeans_fast.api");
    Py_XDECREF(capsule);
    Py_XDECREF(module);
    if (api && api->version < KMF_TARGET_VERSION) {
        PyErr_Format(PyExc_ImportError,
                     "This extension needs version %d of the C API of kmeans_fast, but the one "
                     "installed has version %d. Upgrade kmeans_fast.",
                     (int)KMF_TARGET_VERSION, (int)api->version);
        return NULL;
    }
    return api;
}
#endif

#ifdef __cplusplus
}
#endif
#endif
