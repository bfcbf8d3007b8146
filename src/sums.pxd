from libc.stdint cimport int32_t, int64_t, uint32_t

from kmeans_fast._core.job cimport Job
from kmeans_fast._core.plan cimport Plan
from kmeans_fast._core.structs cimport Dtype, Grid, Mean, Rows, Sum, sum_bytes
from kmeans_fast._core.survey cimport Survey


# Rows and the clusters that they belong to.
ctypedef struct Members:
    const Rows* rows
    const int32_t* labels  # by position; NULL puts row i in cluster i
    const int64_t* order   # the index of each position's weight, or NULL
    const double* weights  # or NULL

ctypedef struct Sums:
    Job* job
    Grid grid
    const double* origin
    int64_t k
    int64_t first_held  # with too little memory, only a window of the clusters has sums
    int64_t n_held
    int n_copies  # one for each thread, or one in all
    bint is_shared  # so that threads must lock a sum
    char* copies
    # By cluster, as of the last `divide`. One without weight keeps its old row of `means`.
    Rows means
    Mean* summaries
    int64_t* sizes

cdef Grid choose_grid(
    Job* job, int64_t d, const Survey* surveys, int n_surveys, int64_t n_rows
) noexcept nogil
cdef Sums open_sums(
    Job* job, const Grid* grid, const Plan* plan, const double* origin, int64_t k, int64_t d,
    Dtype dtype,
) noexcept nogil
cdef void clear_sums(Sums* sums) noexcept nogil
cdef void move_members(
    Sums* sums, const Members* members, int thread, int64_t first, uint32_t lanes,
    const int32_t* sources, const int32_t* targets,
) noexcept nogil
cdef void divide_cluster(Sums* sums, int64_t held) noexcept nogil
cdef void divide(Sums* sums) noexcept nogil
cdef void add_members(Sums* sums, const Members* members, const int32_t* sources) noexcept nogil
cdef void sum_and_divide(Sums* sums, const Members* groups, int n_groups) noexcept nogil


cdef inline Sum* sum_at(const Sums* sums, int copy, int64_t held) noexcept nogil:
    return <Sum*>(sums.copies + (copy * sums.n_held + held) * sum_bytes(&sums.grid))
