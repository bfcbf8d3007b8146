/* palette.fit(rgb_bytes, n_colors, seed) -> (float64 colors, int32 labels, inertia), as bytes. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <kmeans_fast.h>

static const kmf_api *api;

static PyObject *fit(PyObject *module, PyObject *args) {
    const char *rgb;
    Py_ssize_t size;
    unsigned short n_colors;
    unsigned long long seed;
    if (!PyArg_ParseTuple(args, "y#HK", &rgb, &size, &n_colors, &seed)) return NULL;

    kmf_matrix pixels = kmf_packed(rgb, size / 3, 3, KMF_UINT8);
    PyObject *colors = PyBytes_FromStringAndSize(NULL, n_colors * 3 * sizeof(double));
    PyObject *labels = PyBytes_FromStringAndSize(NULL, pixels.n_rows * sizeof(int32_t));
    PyObject *answer = NULL;
    if (colors && labels) {
        kmf_error error;
        kmf_result result;
        kmf_status status;
        kmf_options options = kmf_default_options();
        options.seed = seed;
        options.error = &error;
        Py_BEGIN_ALLOW_THREADS
        status = api->fit(&pixels, n_colors, NULL, PyBytes_AS_STRING(colors),
                          (int32_t *)PyBytes_AS_STRING(labels), &result, &options);
        Py_END_ALLOW_THREADS
        if (status == KMF_OK) answer = Py_BuildValue("OOd", colors, labels, result.inertia);
        else PyErr_SetString(PyExc_ValueError, error.message);
    }
    Py_XDECREF(colors);
    Py_XDECREF(labels);
    return answer;
}

static PyMethodDef methods[] = {{"fit", fit, METH_VARARGS, NULL}, {NULL, NULL, 0, NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "palette", NULL, -1, methods};

PyMODINIT_FUNC PyInit_palette(void) {
    api = kmf_import();
    return api ? PyModule_Create(&definition) : NULL;
}
