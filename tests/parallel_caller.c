/* Calls the API from its own OpenMP region. It knows the table's address, and nothing of Python. */
#include <kmeans_fast.h>

int fit_each(const kmf_api *api, const kmf_matrix *X, int n_fits, int32_t *labels, double *inertias);

int fit_each(const kmf_api *api, const kmf_matrix *X, int n_fits, int32_t *labels, double *inertias) {
    int failures = 0;
#ifdef _OPENMP
#pragma omp parallel for num_threads(3) reduction(+ : failures)
#endif
    for (int i = 0; i < n_fits; i++) {
        double centers[30 * 8];
        kmf_result result;
        kmf_options options = kmf_default_options();
        options.seed = (uint64_t)i;
        options.n_threads = i % 3;
        failures += api->fit(X, 30, NULL, centers, labels + i * X->n_rows, &result, &options) != KMF_OK;
        inertias[i] = result.inertia;
    }
    return failures;
}
