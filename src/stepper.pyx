"""What follows a pass over the rows, however it was made, and the rule for when to stop."""

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset

from kmeans_fast._core cimport residuals
from kmeans_fast._core.job cimport allocate, grow, release, run
from kmeans_fast._core.metric cimport as_centers_of, may_cycle, release_lengths
from kmeans_fast._core.residuals cimport Assignment, measure_inertia
from kmeans_fast._core.structs cimport (
    MEAN, dense_rows, has_squared_costs, item_bytes, row_at, row_bytes,
)
from kmeans_fast._core.table cimport Table, labels_by_index


cdef extern from *:
    # Inertia comes from the sums, as the scatter less what the centers explain. Below this share
    # of the scatter too many digits cancel, and a pass over the rows measures it instead.
    const double LEAST_DERIVED_INERTIA "1e-6"


cdef void open_stepper(Stepper* stepper, Prepared* data) noexcept nogil:
    """For rows in memory. The caller sets `assign`."""
    memset(stepper, 0, sizeof(Stepper))
    stepper.job = data.table.job
    stepper.data = data
    stepper.centers_name = "centers"
    stepper.proposed = &stepper.sums.means
    stepper.measure = measure_table
    stepper.relocate = relocate_in_table


cdef void allocate_centers(Stepper* stepper, Dtype dtype) noexcept nogil:
    cdef int64_t k = stepper.data.k, d = stepper.data.table.X.d
    stepper.held = dense_rows(allocate(stepper.job, k * d * item_bytes(dtype)), k, d, dtype)
    stepper.shifts = <double*>allocate(stepper.job, k * sizeof(double))


cdef Assignment assignment_to(Stepper* stepper, const Rows* centers, int32_t* out) noexcept nogil:
    """The labels in the order of X, written to `out`, or to a new allocation if that is NULL."""
    cdef Table* table = &stepper.data.table
    if not out:
        out = <int32_t*>allocate(stepper.job, table.X.n * sizeof(int32_t))
    labels_by_index(table, stepper.labels, out)
    return Assignment(stepper.job, &table.X, table.weights.values, centers, out)


cdef double measure_table(Stepper* stepper, const Rows* centers, int32_t* labels) noexcept nogil:
    cdef Rows measured = as_centers_of(stepper.job, &stepper.data.table.X, centers)
    cdef Assignment assignment = assignment_to(stepper, &measured, labels)
    cdef double inertia = measure_inertia(&assignment)
    release_lengths(stepper.job, &measured)
    if not labels:
        release(stepper.job, assignment.labels)
    return inertia


cdef int64_t relocate_in_table(Stepper* stepper, const Rows* centers) noexcept nogil:
    cdef Rows measured = as_centers_of(stepper.job, &stepper.data.table.X, centers)
    cdef Assignment assignment = assignment_to(stepper, &measured, NULL)
    cdef int64_t n_moved = residuals.relocate(&assignment, stepper.sums.summaries)
    release_lengths(stepper.job, &measured)
    release(stepper.job, assignment.labels)
    return n_moved


cdef void give_centers(void* context, int64_t start, int64_t stop, int thread) noexcept nogil:
    cdef Stepper* stepper = <Stepper*>context
    cdef const Rows* source
    cdef int64_t c
    for c in range(start, stop):
        source = &stepper.held
        if stepper.sums.summaries[c].weight > 0:
            source = stepper.proposed
        memcpy(<char*>row_at(stepper.updated, c), row_at(source, c), row_bytes(source))
        stepper.shifts[c] = stepper.job.kernels.distance(source, c, &stepper.held, c)


cdef int64_t count_empty(const Stepper* stepper) noexcept nogil:
    """The clusters that the last pass left without weight."""
    cdef int64_t c, count = 0
    for c in range(0 if stepper.job.status else stepper.data.k):
        count += stepper.sums.summaries[c].weight == 0
    return count


cdef uint64_t hash_of(const Rows* centers) noexcept nogil:
    cdef const uint32_t* words = <const uint32_t*>centers.data
    cdef uint64_t hashed = 0
    cdef int64_t i
    for i in range(centers.n * row_bytes(centers) // sizeof(uint32_t)):
        hashed = (hashed ^ words[i]) * 0x9E3779B97F4A7C15ULL + 1
        hashed ^= hashed >> 29
    return hashed


cdef bint has_cycled(Stepper* stepper, const Rows* updated) noexcept nogil:
    """Whether an earlier step gave these packed centers too. If so, replace them by the best."""
    cdef Visits* visits = &stepper.visits
    cdef int64_t i, size = updated.n * row_bytes(updated)
    cdef uint64_t hashed = hash_of(updated)
    cdef double inertia
    if not visits.best_centers:
        visits.best_centers = <char*>allocate(stepper.job, size)
    if visits.count == visits.room:
        visits.room = 2 * visits.room + 32
        visits.hashes = <uint64_t*>grow(stepper.job, visits.hashes, visits.room * sizeof(uint64_t))
    if visits.count:  # so the pass began with centers that a step gave
        inertia = stepper.measure(stepper, &stepper.held, NULL)
        if not stepper.job.status and (visits.count == 1 or inertia < visits.best_inertia):
            visits.best_inertia = inertia
            memcpy(visits.best_centers, stepper.held.data, size)
    if stepper.job.status:
        return False
    for i in range(visits.count):
        if visits.hashes[i] == hashed:
            memcpy(<char*>updated.data, visits.best_centers, size)
            return True
    visits.hashes[visits.count] = hashed
    visits.count += 1
    return False


cdef Progress step(Stepper* stepper, const Rows* centers, const Rows* updated) noexcept nogil:
    """Assign the rows to `centers`, and write the clusters' means to `updated`, which may be it."""
    cdef Job* job = stepper.job
    cdef Prepared* data = stepper.data
    cdef Progress progress = Progress(0, 0, stepper.assign(stepper, centers), False)
    cdef bint from_sums = job.rule == MEAN and has_squared_costs(&data.table.X)
    cdef double explained = 0
    cdef int64_t c
    stepper.updated = updated
    run(job, give_centers, stepper, data.k, 20 + centers.d)
    if job.status:
        return progress
    for c in range(data.k):
        explained += stepper.sums.summaries[c].explained
    progress.inertia = (data.scatter - explained) / data.inertia_scale
    if not (from_sums and data.scatter - explained >= LEAST_DERIVED_INERTIA * data.scatter):
        progress.inertia = stepper.measure(stepper, updated, NULL)
    if count_empty(stepper) and stepper.relocate(stepper, updated):
        for c in range(data.k):
            if stepper.sums.summaries[c].weight == 0:
                stepper.shifts[c] = job.kernels.distance(updated, c, &stepper.held, c)
    for c in range(data.k):
        progress.shift += stepper.shifts[c]
    if may_cycle(data.table.X.metric, job.rule) and progress.shift and progress.n_moved:
        progress.cycled = not job.status and has_cycled(stepper, updated)
    return progress


cdef double finish(Stepper* stepper, const Rows* centers, int32_t* labels) noexcept nogil:
    """End a start: label the rows, moving empty centers in place, and return the inertia.

    A moved center lies on a row that no other center is on, so it keeps that row and the loop ends.
    """
    cdef int64_t c
    for c in range(stepper.data.k + 1):
        stepper.assign(stepper, centers)
        if c == stepper.data.k or not count_empty(stepper):
            break
        if not stepper.relocate(stepper, centers):
            break
    stepper.n_passes = stepper.visits.count = 0
    if stepper.end_start and not stepper.job.status:
        stepper.end_start(stepper)
    return 0 if stepper.job.status else stepper.measure(stepper, centers, labels)


cdef StoppingRule stopping_rule(double variance, double tol, double inertia_tol) noexcept nogil:
    return StoppingRule(tol * variance if variance else 0, inertia_tol, INFINITY)


cdef bint has_converged(StoppingRule* rule, const Progress* progress) noexcept nogil:
    """To be asked once after each step."""
    cdef double last = rule.last_inertia
    rule.last_inertia = progress.inertia
    return (
        progress.n_moved == 0
        or progress.cycled
        or progress.shift <= rule.max_shift
        or (rule.inertia_tol > 0 and INFINITY > last - progress.inertia <= rule.inertia_tol * last)
    )
