from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from kmeans_fast._core.stepper cimport Stepper
from kmeans_fast._core.structs cimport Rows


ctypedef struct Rules:
    Stepper* stepper
    Rows centers
    uint8_t* has_changed  # by cluster, since its center was made
    # While the rule is applied:
    Rows means
    int64_t* members  # their indices in X, by cluster and ascending
    int64_t* starts   # of each cluster among those
    double* values    # like `members`
    int64_t* units    # their weights
    int64_t* medoids
    char* scratch
    int64_t scratch_bytes

cdef Rules open_rules(Stepper* stepper) noexcept nogil
cdef void note_changes(
    Rules* rules, uint32_t lanes, const int32_t* sources, const int32_t* targets) noexcept nogil
cdef void apply_rule(Rules* rules) noexcept nogil
